package collective

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/system/collective"
)

// A dynamicTransfer goes from rank 0 to a peer that does not know its size.
type dynamicTransfer struct {
	*collectiveRun
	compute   *hip.Stream
	rowLength int
	// next counts transfers, and picks their communicators.
	next int
	// received is the peer's latest data.
	received hip.Buffer
}

func (r *collectiveRun) measureDynamic() (err error) {
	var own reading
	if r.rank == 0 || r.rank == r.config.Peer {
		d := &dynamicTransfer{collectiveRun: r, compute: r.spinStream}
		d.rowLength, _ = rowLength(r.config.Shape)
		if r.config.Stream == "compute" {
			d.compute = r.stream
		}
		own, err = d.measure()
		if err != nil {
			return err
		}
		r.outOfPlace, err = share(r.endpoint, own)
		return err
	}
	// The two that work are watched, and a stall of theirs ends the job.
	if err := r.enter(); err != nil {
		return err
	}
	return r.task.Rest(func() error {
		_, err = r.timeLoop(0, func() error { return nil })
		if err == nil {
			r.outOfPlace, err = share(r.endpoint, own)
		}
		return err
	})
}

func (d *dynamicTransfer) measure() (own reading, err error) {
	if d.rank == 0 {
		err = d.fill(d.message, d.source())
	}
	if err == nil {
		// A communicator connects on its first use, so each gets the whole warm-up.
		err = d.repeat(d.config.Warmup*uint64(d.config.Rings), d.batch(), d.transfer)
	}
	if err == nil {
		err = cmp.Or(d.compute.Synchronize(), d.enter())
	}
	if err == nil {
		own, err = d.timeLoop(d.config.Iterations, func() error { return d.repeat(d.config.Iterations, d.batch(), d.transfer) })
	}
	for ring := 0; ring < d.config.Rings && d.config.Check && err == nil; ring++ {
		var wrong uint64
		wrong, err = d.checkOne()
		own.Wrong += wrong
	}
	if err != nil {
		return own, err
	}
	own.Rows = d.received.Size() / uint64(d.message.Type.Size()*d.rowLength)
	return own, d.compute.Synchronize()
}

func (d *dynamicTransfer) source() hip.Buffer {
	return d.buffers[collective.Source].Slice(0, d.message.Bytes())
}

// transfer launches a spin kernel, and then moves the count and the data.
func (d *dynamicTransfer) transfer() error {
	comm := d.next % d.config.Rings
	d.next++
	d.work.Kernels++
	err := d.compute.Spin(uint32(d.config.SpinCycles))
	if err == nil && d.onCPU && d.compute == d.stream {
		err = d.stream.Synchronize() // MPI knows no streams.
	}
	if err != nil {
		return err
	}
	if d.rank == 0 {
		return d.send(comm)
	}
	return d.receive(comm)
}

func (d *dynamicTransfer) send(comm int) error {
	header := d.notes.Slice(0, 8)
	err := d.write(header, func(chunk []byte, _ int) { binary.LittleEndian.PutUint64(chunk, uint64(d.message.Count)) })
	if err == nil {
		err = d.move(comm, header, collective.Int64)
	}
	if err != nil {
		return err
	}
	return d.move(comm, d.source(), d.message.Type)
}

// receive uses the message for its type alone.
func (d *dynamicTransfer) receive(comm int) error {
	var count int64
	header := d.notes.Slice(0, 8)
	err := d.move(comm, header, collective.Int64)
	if err == nil {
		err = d.read(header, func(chunk []byte, _ int) { count = int64(binary.LittleEndian.Uint64(chunk)) })
	}
	if err != nil {
		return err
	}
	size := int64(d.message.Type.Size())
	if err := checkCount(count, int64(d.largest)/size, int64(d.rowLength)); err != nil {
		return exit.Check.Errorf("refused rank 0's count of %d elements: %w", count, err)
	}
	target := &d.buffers[collective.Target]
	if target.Size() < uint64(count*size) {
		old := *target
		*target = hip.Buffer{}
		if err := old.Free(); err != nil {
			return err
		}
		*target, err = d.device.Alloc(hip.DeviceMemory, uint64(count*size))
		if err != nil {
			return err
		}
	}
	d.received = target.Slice(0, uint64(count*size))
	return d.move(comm, d.received, d.message.Type)
}

func checkCount(count, limit, rowLength int64) error {
	switch {
	case count < 0:
		return errors.New("it is negative")
	case count > limit:
		return setting.Errorf("it is past the limit of %d, which %s sets", limit, setting.Field("CollectiveConfig.SizeBytes"))
	case count%rowLength != 0:
		return fmt.Errorf("it is not a whole number of rows of %d", rowLength)
	}
	return nil
}

// move sends a buffer from rank 0, or receives it on the peer.
func (d *dynamicTransfer) move(comm int, buffer hip.Buffer, t collective.Type) error {
	address, count := uintptr(buffer.Address()), int(buffer.Size())/t.Size()
	request := collective.Request{Operation: collective.SendRecv, Type: t, To: collective.Nobody, From: collective.Nobody}
	if d.rank == 0 {
		request.In, request.InCount, request.To = address, count, d.config.Peer
	} else {
		request.Out, request.OutCount, request.From = address, count, 0
	}
	return d.call(comm, &request)
}

// checkOne makes a transfer into a poisoned buffer. Only here does the peer use
// its own config's size, to count elements that are missing or too many.
func (d *dynamicTransfer) checkOne() (uint64, error) {
	if err := d.poison(d.received); err != nil {
		return 0, err
	}
	if err := d.repeat(1, 1, d.transfer); err != nil || d.rank == 0 {
		return 0, err
	}
	got, want := int(d.received.Size())/d.message.Type.Size(), d.message.Count
	wrong, err := d.countWrong(d.message, d.received, collective.Part{Source: 0, Count: min(got, want)})
	return wrong + uint64(max(got-want, want-got)), err
}
