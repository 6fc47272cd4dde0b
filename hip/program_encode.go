package hip

// #include "program.h"
import "C"

import (
	"encoding/binary"
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
	"github.com/gpuspin/gpuspin/internal/stress/ptx"
)

// stepCodes has the operations whose step does not depend on their operands.
var stepCodes = map[program.Code]C.gs_step_code{
	program.Load: C.GS_DO_LOAD, program.Unload: C.GS_DO_UNLOAD, program.Launch: C.GS_DO_LAUNCH,
	program.NewStream: C.GS_DO_STREAM, program.NewEvent: C.GS_DO_EVENT, program.Record: C.GS_DO_RECORD, program.Wait: C.GS_DO_WAIT,
	program.Memset: C.GS_DO_MEMSET, program.Check: C.GS_DO_CHECK, program.Callback: C.GS_DO_CALLBACK,
	program.NewGraph: C.GS_DO_GRAPH, program.KernelNode: C.GS_DO_KERNEL_NODE, program.EmptyNode: C.GS_DO_EMPTY_NODE,
	program.ChildNode: C.GS_DO_CHILD_NODE, program.IfNode: C.GS_DO_IF_NODE, program.WhileNode: C.GS_DO_WHILE_NODE,
	program.BeginCapture: C.GS_DO_BEGIN_CAPTURE, program.EndCapture: C.GS_DO_END_CAPTURE, program.Clone: C.GS_DO_CLONE,
	program.Instantiate: C.GS_DO_INSTANTIATE, program.Replay: C.GS_DO_REPLAY, program.SetNode: C.GS_DO_SET_NODE,
	program.EditNode: C.GS_DO_EDIT_NODE, program.Update: C.GS_DO_UPDATE, program.Enable: C.GS_DO_ENABLE, program.Disable: C.GS_DO_DISABLE,
	program.Mark: C.GS_DO_MARK, program.Push: C.GS_DO_PUSH, program.Pop: C.GS_DO_POP,
	program.BeginRange: C.GS_DO_BEGIN_RANGE, program.EndRange: C.GS_DO_END_RANGE, program.Pause: C.GS_DO_PAUSE, program.Resume: C.GS_DO_RESUME,
	program.NewThread: C.GS_DO_START, program.Join: C.GS_DO_JOIN,
}

var (
	syncCodes    = map[program.Kind]C.gs_step_code{program.Stream: C.GS_DO_SYNC_STREAM, program.Event: C.GS_DO_SYNC_EVENT}
	destroyCodes = map[program.Kind]C.gs_step_code{
		program.Stream: C.GS_DO_DESTROY_STREAM, program.Event: C.GS_DO_DESTROY_EVENT, program.Graph: C.GS_DO_DESTROY_GRAPH, program.Exec: C.GS_DO_DESTROY_EXEC,
	}
)

// This does not compile unless every symbol fits the interpreter's buffer.
const _ = uint(C.GS_MOST_SYMBOL - program.MaxSymbol)

// An encoder writes a plan's steps in C memory. It does all that can be done before the program starts.
type encoder struct {
	*programRun
	objects []C.gs_object
	// images and symbols are by kernel.
	images  []unsafe.Pointer
	symbols []*C.char
}

func (r *programRun) encode() error {
	objects, err := inC[C.gs_object](r, len(r.plan.Objects))
	if err != nil {
		return err
	}
	r.threads, err = inC[C.gs_program_thread](r, len(r.plan.Threads))
	if err != nil {
		return err
	}
	e := encoder{programRun: r, objects: objects}
	r.c.objects, r.c.object_count, r.c.threads = &e.objects[0], C.size_t(len(e.objects)), &r.threads[0]
	C.gs_name_built_in_streams(&e.objects[model.DefaultStream], &e.objects[model.PerThreadStream])
	for _, k := range r.plan.Kernels {
		if err := e.code(k); err != nil {
			return err
		}
	}
	for i, thread := range r.plan.Threads {
		steps, err := inC[C.gs_step](r, len(thread.Steps))
		if err != nil {
			return err
		}
		r.threads[i] = C.gs_program_thread{program: r.c, steps: unsafe.SliceData(steps), count: C.size_t(len(steps))}
		if r.timeSteps && len(steps) > 0 {
			bounds, err := inC[C.int64_t](r, len(steps)+1)
			if err != nil {
				return err
			}
			r.threads[i].bounds = &bounds[0]
		}
		for j := range steps {
			if err := e.step(&steps[j], &thread.Steps[j]); err != nil {
				return err
			}
		}
	}
	return nil
}

// code adds a kernel's image and symbol.
func (e *encoder) code(k model.Kernel) error {
	code := C.gs_program_code{id: C.gs_u32(k.ID()), words: C.gs_u32(k.ArgBytes / 4), args: e.ledgerArgs()}
	built, err := e.device.runtime.row.programImage(e.device, k, &code)
	if err != nil {
		return err
	}
	image, err := e.text(string(built))
	if err != nil {
		return err
	}
	symbol, err := e.text(k.Symbol)
	e.images, e.symbols = append(e.images, unsafe.Pointer(image)), append(e.symbols, symbol)
	return err
}

func (r *programRun) ledgerArgs() C.gs_program_args {
	return C.gs_program_args{records: r.c.records, counters: r.c.counters, capacity: r.c.capacity}
}

func (r *programRun) started(ticket int) uint32 {
	return atomic.LoadUint32((*uint32)(&r.records[ticket].started))
}

// text ends in a zero. HIP reads an image for as long as its module lives.
func (e *encoder) text(text string) (*C.char, error) {
	memory, err := inC[byte](e.programRun, len(text))
	copy(memory, text)
	return (*C.char)(unsafe.Pointer(unsafe.SliceData(memory))), err
}

func (e *encoder) buffer(object int) (unsafe.Pointer, *model.Buffer) {
	b := e.plan.Buffers[object]
	if b.OnHost {
		return unsafe.Add(e.hostMemory, b.Offset), b
	}
	return unsafe.Add(e.deviceMemory, b.Offset), b
}

func (e *encoder) step(c *C.gs_step, s *model.Step) (err error) {
	*c = C.gs_step{code: stepCodes[s.Code], number: C.int(s.Number), program: e.c, args: e.ledgerArgs(), first: C.int(s.Index), count: C.int(s.Count)}
	c.args.tag = C.gs_u32(s.Tag)
	for i, object := range s.Objects {
		if object != model.None {
			c.objects[i] = &e.objects[object]
		}
	}
	if s.Buffer != model.None {
		address, b := e.buffer(s.Buffer)
		c.from, c.bytes = address, C.size_t(b.Bytes)
		c.args.reads, c.args.last_word = (*C.gs_u32)(address), C.gs_u32(b.Bytes/4-1)
	}
	if s.Kernel != model.None {
		e.kernel(c, s)
	}
	if len(s.Dependencies) > 0 {
		after, err := inC[*C.gs_object](e.programRun, len(s.Dependencies))
		if err != nil {
			return err
		}
		for i, object := range s.Dependencies {
			after[i] = &e.objects[object]
		}
		c.after, c.count = &after[0], C.int(len(after))
	}
	switch s.Code {
	case program.Sync:
		c.code = syncCodes[e.plan.Objects[s.Objects[0]]]
	case program.Destroy:
		c.code = destroyCodes[e.plan.Objects[s.Objects[0]]]
	case program.Mark, program.Push, program.BeginRange:
		c.text, err = e.text(e.plan.Markers[s.Index].Text)
	case program.HostBuffer, program.Copy, program.Memset:
		e.memory(c, s)
	case program.NewStream:
		err = e.stream(c, s)
	}
	return err
}

func (e *encoder) kernel(c *C.gs_step, s *model.Step) {
	for axis := range s.Shape.Grid {
		c.launch.grid[axis], c.launch.block[axis] = C.uint(s.Shape.Grid[axis]), C.uint(s.Shape.Block[axis])
	}
	c.launch.shared_bytes, c.image, c.text = C.uint(s.Shape.SharedBytes), e.images[s.Kernel], e.symbols[s.Kernel]
	c.arg_words, c.pattern = C.uint(e.plan.Kernels[s.Kernel].ArgBytes/4), C.gs_u32(model.Pattern(s.Tag, 0).First)
	c.args.spin = C.gs_u32(math.Ceil(s.Spin.Seconds() * 1000 * float64(e.device.info.WallClockKHz)))
	if s.Overwrite {
		c.code = C.GS_DO_LOAD_AND_OVERWRITE
	}
	if s.Cooperative {
		c.code = C.GS_DO_LAUNCH_COOPERATIVE
	}
	if s.Code == program.WhileNode {
		c.args.passes, c.args.counter = C.gs_u32(s.Number), C.gs_u32(1+s.Index)
	}
}

func (e *encoder) memory(c *C.gs_step, s *model.Step) {
	address, to := e.buffer(s.Objects[0])
	c.to, c.bytes = address, C.size_t(to.Bytes)
	if s.Code == program.HostBuffer {
		content, bytes := model.Pattern(s.Tag, to.Bytes), unsafe.Slice((*byte)(address), to.Bytes)
		for i := range content.Words {
			binary.LittleEndian.PutUint32(bytes[4*i:], content.Word(i))
		}
	}
	if s.Code != program.Copy {
		return
	}
	address, from := e.buffer(s.Objects[1])
	c.from = address
	switch {
	case from.OnHost:
		c.code = C.GS_DO_COPY_TO_DEVICE
	case to.OnHost:
		c.code = C.GS_DO_COPY_TO_HOST
	default:
		c.code = C.GS_DO_COPY_ON_DEVICE
	}
}

func (e *encoder) stream(c *C.gs_step, s *model.Step) error {
	if !s.Blocking {
		c.stream_flags = C.GS_STREAM_NON_BLOCKING
	}
	if s.Priority != 0 {
		c.code, c.number = C.GS_DO_STREAM_PRIORITY, C.int(s.Priority)
	}
	if s.Partition == 0 {
		return nil
	}
	c.code, c.number = C.GS_DO_STREAM_PARTITION, C.int(s.Partition-1)
	if e.c.partitions != nil {
		return nil
	}
	partitions, err := e.device.Partition(programPartitions)
	if err == nil {
		e.c.partitions, e.releases = &partitions.parts[0], append(e.releases, partitions.Close)
	}
	return err
}

func nvidiaProgramImage(_ *Device, k model.Kernel, code *C.gs_program_code) ([]byte, error) {
	ledger := ptx.Ledger{Records: uintptr(unsafe.Pointer(code.args.records)), Counters: uintptr(unsafe.Pointer(code.args.counters)), Capacity: uint32(code.args.capacity)}
	return []byte(ptx.Text(k, ledger)), nil
}

func cpuProgramImage(_ *Device, _ model.Kernel, code *C.gs_program_code) ([]byte, error) {
	return C.GoBytes(unsafe.Pointer(code), C.sizeof_gs_program_code), nil
}
