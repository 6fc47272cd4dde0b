package results

import (
	"encoding/binary"
	"errors"
)

// Batch is consecutive work of one worker in the timed region. It ends at a
// sync, or with the launch that brings it to 1,024 dispatches. A worker's
// batches come in order, mixed with those of other workers.
type Batch struct {
	// Run is the ID of a Run, and Worker the Index of one of its workers.
	Run    string
	Worker int
	// Index counts the worker's batches from 0.
	Index uint64
	// SyncedUnixNs is when the closing sync returned, or 0 without one. The
	// wait began when the last launch returned.
	SyncedUnixNs int64
	Launches     []Launch
	// Kernels are in launch order. A lost dispatch has none, and neither has
	// any dispatch on a device whose clock rate is unknown.
	Kernels []Kernel
	Copies  []Copied
	// Program is set in a stress run, whose batches hold nothing else. It is never changed once it is written.
	Program *ProgramRun
}

// Launch is one launch call, which follows one `iteration` mark.
type Launch struct {
	// Stream is the Index of a Stream.
	Stream int
	// Sequence is that of the launch's first dispatch. It counts the stream's
	// dispatches from 0, without warm-up.
	Sequence uint64
	// Dispatches is 1, or the nodes of a graph.
	Dispatches  int
	BeginUnixNs int64
	CallNs      int64
}

// Kernel is one ledger record, with its start put on the host's clock.
type Kernel struct {
	Stream      int
	Sequence    uint64
	StartUnixNs int64
	DurationNs  int64
}

// Copied is one timed copy.
type Copied struct {
	Stream   int
	Sequence uint64
	// Direction is h2d, d2h, d2d or peer.
	Direction   string
	Bytes       uint64
	StartUnixNs int64
	DurationNs  int64
}

// batchEncoder writes varints, each time as a difference from the last.
type batchEncoder struct {
	data []byte
	last int64
}

func (e *batchEncoder) number(v uint64) { e.data = binary.AppendUvarint(e.data, v) }

func (e *batchEncoder) text(s string) {
	e.number(uint64(len(s)))
	e.data = append(e.data, s...)
}

func (e *batchEncoder) time(t int64) {
	e.data = binary.AppendVarint(e.data, t-e.last)
	e.last = t
}

func (e *batchEncoder) span(stream int, sequence uint64, start, duration int64) {
	e.number(uint64(stream))
	e.number(sequence)
	e.time(start)
	e.number(uint64(duration))
}

// programFollows tells a program from whatever a later release may add at the end of a batch.
const programFollows = 'P'

func (b *Batch) appendTo(data []byte) []byte {
	e := batchEncoder{data: data}
	e.text(b.Run)
	e.number(uint64(b.Worker))
	e.number(b.Index)
	e.number(uint64(len(b.Launches)))
	for _, l := range b.Launches {
		e.span(l.Stream, l.Sequence, l.BeginUnixNs, l.CallNs)
		e.number(uint64(l.Dispatches))
	}
	e.number(uint64(len(b.Kernels)))
	for _, k := range b.Kernels {
		e.span(k.Stream, k.Sequence, k.StartUnixNs, k.DurationNs)
	}
	e.number(uint64(len(b.Copies)))
	for _, c := range b.Copies {
		e.span(c.Stream, c.Sequence, c.StartUnixNs, c.DurationNs)
		e.text(c.Direction)
		e.number(c.Bytes)
	}
	e.time(b.SyncedUnixNs)
	if b.Program != nil {
		e.number(programFollows)
		b.Program.encode(&e)
	}
	return e.data
}

// batchDecoder reads zeros once it has met damage, so that one check at the end serves.
type batchDecoder struct {
	data    []byte
	last    int64
	damaged bool
}

func (d *batchDecoder) skip(n int) {
	if n <= 0 {
		d.data, d.damaged = nil, true
		return
	}
	d.data = d.data[n:]
}

func (d *batchDecoder) number() uint64 {
	v, n := binary.Uvarint(d.data)
	d.skip(n)
	return v
}

// upTo reads a number that is damage if it passes limit.
func (d *batchDecoder) upTo(limit int) int {
	v := d.number()
	if v > uint64(limit) {
		d.skip(0)
		return 0
	}
	return int(v)
}

// text returns previous if that is what it reads, to save an allocation.
func (d *batchDecoder) text(previous string) string {
	n := d.upTo(max(len(d.data)-1, 0))
	if n > len(d.data) {
		d.skip(0)
		return ""
	}
	raw := d.data[:n]
	d.data = d.data[n:]
	if string(raw) == previous {
		return previous
	}
	return string(raw)
}

func (d *batchDecoder) time() int64 {
	delta, n := binary.Varint(d.data)
	d.skip(n)
	d.last += delta
	return d.last
}

const maxIndex = 1<<31 - 1

func (d *batchDecoder) span() Kernel {
	return Kernel{d.upTo(maxIndex), d.number(), d.time(), int64(d.upTo(1<<63 - 1))}
}

// decode reuses the batch's slices. It ignores bytes past the known fields,
// which is how a later release can add some.
func (b *Batch) decode(data []byte) error {
	const leastSpanBytes = 4
	d := batchDecoder{data: data}
	b.Run, b.Worker, b.Index = d.text(b.Run), d.upTo(maxIndex), d.number()
	b.Launches, b.Kernels, b.Copies = b.Launches[:0], b.Kernels[:0], b.Copies[:0]
	for range d.upTo(len(d.data) / leastSpanBytes) {
		s := d.span()
		b.Launches = append(b.Launches, Launch{s.Stream, s.Sequence, d.upTo(maxIndex), s.StartUnixNs, s.DurationNs})
	}
	for range d.upTo(len(d.data) / leastSpanBytes) {
		b.Kernels = append(b.Kernels, d.span())
	}
	direction := ""
	for range d.upTo(len(d.data) / leastSpanBytes) {
		s := d.span()
		direction = d.text(direction)
		b.Copies = append(b.Copies, Copied{s.Stream, s.Sequence, direction, d.number(), s.StartUnixNs, s.DurationNs})
	}
	b.SyncedUnixNs, b.Program = d.time(), nil
	if len(d.data) > 0 && d.data[0] == programFollows {
		d.skip(1)
		b.Program = decodeProgram(&d)
	}
	if d.damaged {
		return errors.New("damaged batch")
	}
	return nil
}
