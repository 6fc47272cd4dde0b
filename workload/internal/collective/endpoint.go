package collective

import (
	"encoding/binary"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/system/collective"
	"github.com/gpuspin/gpuspin/internal/system/nccl"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
	"github.com/gpuspin/gpuspin/workload/internal/ranks"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// chunkBytes is how much data is made or checked at a time.
const chunkBytes = 4 << 20

// A communicator carries a request out, or on a GPU puts it on the endpoint's stream.
type communicator func(*collective.Request) error

// An endpoint is one rank's side of the collectives. One task at a time uses it.
type endpoint struct {
	h       *harness.Harness
	job     *ranks.Job
	task    *watchdog.Task
	device  *hip.Device
	binding *results.Binding
	onCPU   bool

	rank, ranks, ranksPerNode int
	// library is nil, and comms empty, for a lone rank on the CPU.
	library   *string
	algorithm collective.Algorithm
	nccl      *nccl.Library
	comms     []communicator
	watched   []*nccl.Comm

	stream, spinStream *hip.Stream
	events             [4]*hip.Event
	buffers            [collective.Buffers]hip.Buffer
	// largest is the bytes of the largest message of any run.
	largest uint64
	// notes is where ranks exchange small values, and staging is the host's way to a GPU.
	notes, staging hip.Buffer
	expected       []byte
	// owned frees all of the above, last first.
	owned []func() error

	// work is what was issued since the last run's report.
	work results.CollectiveWork
}

func (e *endpoint) slice(t collective.Type, r collective.Region) hip.Buffer {
	return e.buffers[r.Buffer].Slice(uint64(r.Offset*t.Size()), uint64(r.Count*t.Size()))
}

// compile returns a function that issues one operation, and allocates nothing.
func (e *endpoint) compile(m collective.Message, program collective.Program) func() error {
	var steps []func() error
	for _, step := range program.Steps {
		in, out := e.slice(m.Type, step.In), e.slice(m.Type, step.Out)
		request := &collective.Request{
			Operation: m.Operation, Type: m.Type, Reduction: m.Reduction, In: uintptr(in.Address()), InCount: m.Count,
			Out: uintptr(out.Address()), OutCount: m.Count, InPlace: step.In.Buffer == step.Out.Buffer,
		}
		switch step.Action {
		case collective.Exchange:
			request.Operation, request.To, request.From = collective.SendRecv, step.To, step.From
			request.InCount, request.OutCount = step.In.Count, step.Out.Count
			fallthrough
		case collective.Call:
			steps = append(steps, func() error { return e.call(0, request) })
		case collective.Copy:
			steps = append(steps, func() error { return e.copy(out, in) })
		case collective.Add:
			other, element, reduction := e.slice(m.Type, step.Other), elements[m.Type], reductions[m.Reduction]
			steps = append(steps, func() error { return e.add(out, in, other, element, reduction) })
		}
	}
	return func() error {
		for _, step := range steps {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	}
}

var elements = map[collective.Type]hip.Element{
	collective.Int32: hip.Int32, collective.Int64: hip.Int64, collective.BFloat16: hip.BFloat16,
	collective.Float16: hip.Float16, collective.Float32: hip.Float32, collective.Float64: hip.Float64,
}

var reductions = map[collective.Reduction]hip.Reduction{
	collective.Sum: hip.Sum, collective.Prod: hip.Product, collective.Max: hip.Max, collective.Min: hip.Min,
}

func (e *endpoint) call(comm int, request *collective.Request) error {
	e.work.Calls++
	return e.comms[comm](request)
}

// copy and add keep their order among calls. MPI knows no streams, so on the
// CPU they are done when they return.
func (e *endpoint) copy(to, from hip.Buffer) error {
	if e.onCPU {
		copy(to.Bytes(), from.Bytes())
		return nil
	}
	e.work.Copies++
	return e.stream.Copy(to, from)
}

func (e *endpoint) add(out, a, b hip.Buffer, element hip.Element, reduction hip.Reduction) error {
	e.work.Kernels++
	if err := e.stream.Reduce(out, a, b, element, reduction); err != nil || !e.onCPU {
		return err
	}
	return e.stream.Synchronize()
}

// alive tells the watchdog of progress, and returns the reason to stop, if any.
func (e *endpoint) alive() error {
	e.task.Tick()
	return e.task.Stopped()
}

// repeat issues work and waits for it. On a GPU it stays a few batches ahead
// and no more, so that the watchdog sees the device progress.
func (e *endpoint) repeat(times, batch uint64, issue func() error) error {
	const depth = uint64(len(e.events))
	for done := uint64(1); done <= times; done++ {
		err := issue()
		if batches := done / batch; err == nil && !e.onCPU && done%batch == 0 && done < times {
			event := e.events[batches%depth]
			if batches > depth {
				err = event.Synchronize()
			}
			if err == nil {
				err = event.Record(e.stream)
			}
		}
		if err == nil {
			err = e.alive()
		}
		if err != nil {
			return err
		}
	}
	return e.stream.Synchronize()
}

// write fills a buffer, a chunk at a time.
func (e *endpoint) write(to hip.Buffer, fill func(chunk []byte, offset int)) error {
	return e.inChunks(to, func(device, host hip.Buffer, offset int) error {
		fill(host.Bytes(), offset)
		if e.onCPU {
			return nil
		}
		return e.copyNow(device, host)
	})
}

// read shows a buffer, as it is after the work on the stream, a chunk at a time.
func (e *endpoint) read(from hip.Buffer, see func(chunk []byte, offset int)) error {
	return e.inChunks(from, func(device, host hip.Buffer, offset int) error {
		if !e.onCPU {
			if err := e.copyNow(host, device); err != nil {
				return err
			}
		}
		see(host.Bytes(), offset)
		return nil
	})
}

func (e *endpoint) inChunks(buffer hip.Buffer, do func(device, host hip.Buffer, offset int) error) error {
	for offset := uint64(0); offset < buffer.Size(); offset += chunkBytes {
		device := buffer.Slice(offset, min(chunkBytes, buffer.Size()-offset))
		host := device
		if !e.onCPU {
			host = e.staging.Slice(0, device.Size())
		}
		if err := do(device, host, int(offset)); err != nil {
			return err
		}
		if err := e.alive(); err != nil {
			return err
		}
	}
	return nil
}

func (e *endpoint) copyNow(to, from hip.Buffer) error {
	if err := e.copy(to, from); err != nil {
		return err
	}
	return e.stream.Synchronize()
}

// fill writes this rank's input, and poison writes what no output may hold.
func (e *endpoint) fill(m collective.Message, input hip.Buffer) error {
	return e.write(input, func(chunk []byte, offset int) { m.Generate(chunk, e.rank, offset/m.Type.Size()) })
}

func (e *endpoint) poison(output hip.Buffer) error {
	return e.write(output, func(chunk []byte, _ int) { clear(chunk) })
}

// countWrong compares every element of an output with the parts that it should hold.
func (e *endpoint) countWrong(m collective.Message, output hip.Buffer, parts ...collective.Part) (wrong uint64, err error) {
	if e.expected == nil {
		e.expected = make([]byte, chunkBytes)
	}
	var start uint64
	for _, part := range parts {
		size := uint64(part.Count * m.Type.Size())
		err := e.read(output.Slice(start, size), func(chunk []byte, offset int) {
			expected := e.expected[:len(chunk)]
			m.Generate(expected, part.Source, part.First+offset/m.Type.Size())
			wrong += m.Type.Differing(chunk, expected)
		})
		if err != nil {
			return 0, err
		}
		start += size
	}
	return wrong, nil
}

// share gives every rank the notes of all, and so is also a barrier. A note has
// a fixed size, which is a multiple of 8 bytes.
func share[Note any](e *endpoint, note Note) ([]Note, error) {
	if e.ranks == 1 {
		return []Note{note}, nil
	}
	data, err := binary.Append(nil, binary.LittleEndian, note)
	if err != nil {
		return nil, err
	}
	size := uint64(len(data))
	all := e.notes.Slice(0, size*uint64(e.ranks))
	own := all.Slice(size*uint64(e.rank), size)
	if err := e.write(own, func(chunk []byte, _ int) { copy(chunk, data) }); err != nil {
		return nil, err
	}
	err = e.call(0, &collective.Request{
		Operation: collective.AllGather, Type: collective.Int64, InPlace: true,
		In: uintptr(own.Address()), InCount: len(data) / 8, Out: uintptr(all.Address()), OutCount: len(data) / 8,
	})
	if err != nil {
		return nil, err
	}
	data = data[:0]
	if err := e.read(all, func(chunk []byte, _ int) { data = append(data, chunk...) }); err != nil {
		return nil, err
	}
	notes := make([]Note, e.ranks)
	_, err = binary.Decode(data, binary.LittleEndian, notes)
	return notes, err
}
