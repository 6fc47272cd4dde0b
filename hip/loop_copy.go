package hip

// #include "loop_copy.h"
import "C"

import (
	"errors"
	"sync/atomic"
	"unsafe"
)

// CopyPlaces says which part of a stream's source each round of a [CopyLoop]
// reads, and which part of its target it writes.
type CopyPlaces struct {
	// Size is the bytes in one copy.
	Size uint64
	// Round r reads from (r mod SourceStarts) * SourceStep. The warm-up and the
	// rounds before KeptFrom read from the next start after those.
	SourceStep, SourceStarts uint64
	// The target has Slots, SlotBytes apart. The warm-up and the rounds up to
	// KeptFrom write the first. Each later round writes the next, and those that
	// find no more write the last.
	SlotBytes, Slots, KeptFrom uint64
}

// SourceBytes is the size of a stream's source.
func (p CopyPlaces) SourceBytes() uint64 { return p.SourceStarts*p.SourceStep + p.Size }

// TargetBytes is the size of a stream's target.
func (p CopyPlaces) TargetBytes() uint64 { return (p.Slots-1)*p.SlotBytes + p.Size }

// CopyLane is a stream with its buffers. All of a loop's lanes have one direction.
type CopyLane struct {
	Stream   *Stream
	To, From Buffer
}

// CopyLoopConfig describes one thread's copies. A round is one copy on each lane.
type CopyLoopConfig struct {
	Lanes  []CopyLane
	Places CopyPlaces
	// ByKernel launches CopyKernel in place of using a copy engine.
	ByKernel bool
	// An event ends each Window of rounds, and at most Depth windows, up to 8, are queued.
	Window, Depth uint64
	// Log keeps each timed copy's times for Collect. They are the device's if
	// Window is 1, and otherwise those of the call.
	Log bool
}

// CopyLoop is the timed loop over a thread's streams. One goroutine runs it and
// one other collects it. Stop and Progress are safe from any, up to Close.
type CopyLoop struct {
	device *Device
	c      *C.gs_copy_loop
}

// NewCopyLoop makes a loop's events, and copies nothing.
func (d *Device) NewCopyLoop(config CopyLoopConfig) (*CopyLoop, error) {
	places := config.Places
	if len(config.Lanes) == 0 || min(config.Window, config.Depth, places.SourceStarts, places.Slots) == 0 || config.Depth > C.GS_COPY_MOST_DEPTH {
		return nil, errors.New("a copy loop needs a lane, a source, a slot, a window, and a depth from 1 to 8")
	}
	l := &CopyLoop{d, allocate[C.gs_copy_loop](1)}
	if l.c == nil {
		return nil, errNoMemory
	}
	err := l.configure(config)
	if err == nil {
		err = d.check(C.gs_copy_open(l.c))
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *CopyLoop) configure(config CopyLoopConfig) (err error) {
	// That is over 100 ms of the smallest copies.
	const logSize = 1 << 16
	c, places := l.c, config.Places
	c.device, c.window, c.depth = l.device.c, C.uint64_t(config.Window), C.uint64_t(config.Depth)
	c.source_step, c.source_starts = C.uint64_t(places.SourceStep), C.uint64_t(places.SourceStarts)
	c.slot_bytes, c.slots, c.kept_from = C.uint64_t(places.SlotBytes), C.uint64_t(places.Slots), C.uint64_t(places.KeptFrom)
	c.args.bytes = C.gs_u64(places.Size)
	c.lanes = allocate[C.gs_copy_lane](len(config.Lanes))
	if config.Log {
		c.log, c.log_size = allocate[C.gs_copy_span](logSize), logSize
	}
	if c.lanes == nil || config.Log && c.log == nil {
		return errNoMemory
	}
	c.lane_count = C.uint32_t(len(config.Lanes))
	for i, lane := range config.Lanes {
		if lane.From.size < places.SourceBytes() || lane.To.size < places.TargetBytes() {
			return errors.New("a lane's buffer is too small for the copies")
		}
		unsafe.Slice(c.lanes, c.lane_count)[i] = C.gs_copy_lane{stream: lane.Stream.handle, to: (*C.char)(lane.To.address), from: (*C.char)(lane.From.address)}
		to, from := lane.To.Slice(min(places.Slots-1, 1)*places.SlotBytes, places.Size), lane.From.Slice(places.SourceStep, places.Size)
		if config.ByKernel {
			c.args, err = l.device.copyArgs(to, from)
		} else {
			c.direction, err = copyDirection(to, from)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Warm makes untimed rounds and waits for them. It comes before Run, even with none to make.
func (l *CopyLoop) Warm(rounds uint64) error {
	var end C.int64_t
	if err := l.device.check(C.gs_copy_run(l.c, C.gs_copy_phase{warmup: true, rounds: C.uint64_t(rounds)}, &end)); err != nil {
		return err
	}
	return l.device.check(C.gs_copy_anchor(l.c))
}

// Run makes the timed rounds, once, and returns the time at which all had
// arrived. Their number may be Unlimited. It does not pace them.
func (l *CopyLoop) Run(rounds uint64, schedule Schedule) (end int64, err error) {
	var at C.int64_t
	phase := C.gs_copy_phase{rounds: C.uint64_t(rounds), start: C.int64_t(schedule.Start), deadline: C.int64_t(schedule.Deadline)}
	err = l.device.check(C.gs_copy_run(l.c, phase, &at))
	return int64(at), err
}

// Stop makes the loop return once the copies that it has queued have arrived.
func (l *CopyLoop) Stop() { atomic.StoreUint32((*uint32)(unsafe.Pointer(&l.c.stop)), 1) }

// Progress counts the warm-up copies and the timed ones that were queued, and
// the timed ones that are known to have arrived.
func (l *CopyLoop) Progress() (warmup, timed, arrived uint64) {
	arrived = shared(&l.c.arrived)
	return shared(&l.c.called[1]), shared(&l.c.called[0]), arrived
}

// Collect passes visit each copy that is new in the log, in order. Times are on
// the clock of [Now]. The loop stops when its log is full, so Collect must be
// called every few milliseconds.
func (l *CopyLoop) Collect(visit func(lane int, round uint64, begin, end int64)) {
	log, lanes := unsafe.Slice(l.c.log, l.c.log_size), uint64(l.c.lane_count)
	logged := shared(&l.c.logged)
	for n := uint64(l.c.collected); n < logged; n++ {
		span := log[n%uint64(len(log))]
		visit(int(n%lanes), n/lanes, int64(span.begin), int64(span.end))
	}
	atomic.StoreUint64((*uint64)(unsafe.Pointer(&l.c.collected)), logged)
}

// Close frees the loop, but not its streams or buffers.
func (l *CopyLoop) Close() error {
	err := l.device.check(C.gs_copy_close(l.c))
	free(l.c.lanes)
	free(l.c.log)
	free(l.c)
	return err
}
