package copy

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// A copier is the worker for one route.
type copier struct {
	route
	index  int
	run    *copyRun
	layout layout

	streams []copyStream
	// staging is pinned memory through which a device is filled and checked.
	staging hip.Buffer
	// releases undo the set-up, and waits are what must come before them.
	waits, releases []func() error

	// The worker may be left behind in the driver, so the report reads only these.
	loop  atomic.Pointer[hip.CopyLoop]
	mu    sync.Mutex
	state workerState
}

type workerState struct {
	threadID int
	binding  *results.Binding
	setupNs  *int64
	// end is the time of the final sync, or 0.
	end int64
	// fills and checks are the copies through the staging buffer.
	fills, checks []results.CopyCount
	checked       *checkResult
}

// A copyStream is one stream with its buffers.
type copyStream struct {
	index    int
	stream   *hip.Stream
	from, to hip.Buffer
	pattern  pattern
}

// A checkResult is the outcome of a worker's check.
type checkResult struct {
	checked, wrong uint64
	// first describes the first wrong byte.
	first string
}

func (c *copier) note(change func(*workerState)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.state)
}

func (c *copier) work(t *watchdog.Task) error {
	begin := time.Now()
	// Pinning comes first, so that the host's buffers are near the worker.
	binding, err := c.run.h.Pin(c.device())
	c.note(func(f *workerState) { f.threadID, f.binding = t.ThreadID(), binding })
	if err != nil {
		return err
	}
	if err := c.setUp(t); err != nil {
		return err
	}
	c.note(func(f *workerState) { f.setupNs = new(int64(time.Since(begin))) })
	if err := c.copyRounds(t); err != nil {
		return err
	}
	if err := c.run.region.Leave(t); err != nil {
		return err
	}
	// The check of a peer copy is on the target device, so it does not cross the link under test.
	return withStream(c.to, func(stream *hip.Stream) error { return c.check(t, stream) })
}

// withStream gives use a stream that lasts for the call, or nil for the host.
// Streams share the device's queues and copy engines, so the timed ones do
// nothing else and have no others beside them.
func withStream(place *hip.Device, use func(*hip.Stream) error) error {
	if place == nil {
		return use(nil)
	}
	stream, err := place.NewStream()
	if err != nil {
		return err
	}
	err = use(stream)
	if err != nil {
		_ = stream.Synchronize() // A copy may still be using the buffers.
	}
	return cmp.Or(err, stream.Close())
}

func (c *copier) setUp(t *watchdog.Task) (err error) {
	c.staging, err = c.allocate(c.device(), hip.PinnedMemory, c.layout.stagingBytes())
	if err != nil {
		return err
	}
	c.streams = make([]copyStream, c.run.config.Streams)
	for i := range c.streams {
		// A new seed for every stream and run, since a freed buffer may come back as it was.
		l := &c.streams[i]
		l.index, l.pattern = c.index*len(c.streams)+i, pattern(rand.Uint64())
		if err := c.setUpStream(t, l); err != nil {
			return err
		}
	}
	err = withStream(c.from, func(stream *hip.Stream) (err error) {
		for i := 0; i < len(c.streams) && err == nil; i++ {
			err = c.fill(t, &c.streams[i], stream)
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.newLoop()
}

func (c *copier) setUpStream(t *watchdog.Task, l *copyStream) (err error) {
	l.stream, err = c.newStream(c.device())
	if err != nil {
		return err
	}
	l.from, err = c.allocateAt(c.from, c.layout.SourceBytes())
	if err != nil {
		return err
	}
	l.to, err = c.allocateAt(c.to, c.layout.TargetBytes())
	if err != nil || c.to != nil {
		return err
	}
	// Otherwise the timed copies would pay for each page's first touch.
	return inPieces(t, l.to, func(piece hip.Buffer, _ uint64) error { clear(piece.Bytes()); return nil })
}

func (c *copier) newStream(device *hip.Device) (*hip.Stream, error) {
	stream, err := device.NewStream()
	if err == nil {
		c.waits, c.releases = append(c.waits, stream.Synchronize), append(c.releases, stream.Close)
	}
	return stream, err
}

func (c *copier) allocateAt(place *hip.Device, bytes uint64) (hip.Buffer, error) {
	switch {
	case place != nil:
		return c.allocate(place, hip.DeviceMemory, bytes)
	case c.run.config.Memory == "pinned":
		return c.allocate(c.device(), hip.PinnedMemory, bytes)
	}
	return c.allocate(c.device(), hip.PageableMemory, bytes)
}

func (c *copier) allocate(device *hip.Device, kind hip.Memory, bytes uint64) (hip.Buffer, error) {
	buffer, err := device.Alloc(kind, bytes)
	if err != nil {
		return buffer, setting.Errorf("%w: lower %s or %s", err, setting.Field("SizeBytes"), setting.Field("Streams"))
	}
	c.releases = append(c.releases, buffer.Free)
	return buffer, nil
}

// inPieces keeps work on a large buffer within the staging buffer's size, in
// the watchdog's sight and open to a signal.
func inPieces(t *watchdog.Task, buffer hip.Buffer, visit func(piece hip.Buffer, offset uint64) error) error {
	for offset := uint64(0); offset < buffer.Size(); offset += stagingBytes {
		if err := cmp.Or(visit(buffer.Slice(offset, min(stagingBytes, buffer.Size()-offset)), offset), t.Stopped()); err != nil {
			return err
		}
		t.Tick()
	}
	return nil
}

func (c *copier) fill(t *watchdog.Task, l *copyStream, stream *hip.Stream) error {
	return inPieces(t, l.from, func(piece hip.Buffer, offset uint64) error {
		if c.from == nil {
			l.pattern.fill(piece.Bytes(), offset)
			return nil
		}
		staged := c.staging.Slice(0, piece.Size())
		l.pattern.fill(staged.Bytes(), offset)
		return c.stage(&c.state.fills, results.CopyCount{Purpose: "fill", Direction: "h2d", Device: c.from.Info().Ordinal}, stream, piece, staged)
	})
}

// stage makes one copy that fills or checks, lists it and waits for it.
func (c *copier) stage(list *[]results.CopyCount, kind results.CopyCount, stream *hip.Stream, to, from hip.Buffer) error {
	if err := stream.Copy(to, from); err != nil {
		return err
	}
	kind.Engine, kind.Count, kind.Bytes = "dma", 1, from.Size()
	c.note(func(*workerState) { *list = addCopies(*list, kind) })
	return stream.Synchronize()
}

// check compares each slot with what the last round to write it should have left.
func (c *copier) check(t *watchdog.Task, stream *hip.Stream) error {
	var v checkResult
	rounds := c.arrived() / uint64(len(c.streams))
	for i := range c.streams {
		l := &c.streams[i]
		err := inPieces(t, l.to, func(piece hip.Buffer, offset uint64) error {
			if c.to != nil {
				staged := c.staging.Slice(0, piece.Size())
				// What was staged before could pass for a check that copied nothing.
				clear(staged.Bytes())
				if err := c.stage(&c.state.checks, results.CopyCount{Purpose: "check", Direction: "d2h", Device: c.to.Info().Ordinal}, stream, staged, piece); err != nil {
					return err
				}
				piece = staged
			}
			v.compare(l, c.layout, rounds, piece.Bytes(), offset)
			return nil
		})
		if err != nil {
			return err
		}
	}
	c.note(func(f *workerState) { f.checked = &v })
	return nil
}

// compare checks the part of a stream's target that begins at offset.
func (v *checkResult) compare(l *copyStream, shape layout, rounds uint64, data []byte, offset uint64) {
	for slot := offset / shape.SlotBytes; slot < min(shape.Slots, rounds); slot++ {
		start := slot * shape.SlotBytes
		low, high := max(start, offset), min(start+shape.Size, offset+uint64(len(data)))
		if start >= offset+uint64(len(data)) {
			return
		}
		if low >= high {
			continue
		}
		round := shape.lastRound(slot, rounds)
		v.checked += high - low
		l.pattern.compare(data[low-offset:high-offset], round%sourceStarts*sourceStep+low-start, func(at int, got, want byte) {
			v.wrong++
			if v.wrong == 1 {
				v.first = fmt.Sprintf("byte %d of copy %d on stream %d is %#02x, and should be %#02x", low-start+uint64(at), round, l.index, got, want)
			}
		})
	}
}

// tearDown goes on after an error, to release all that it can.
func (c *copier) tearDown() (first error) {
	for _, step := range slices.Concat(c.waits, c.releases) {
		first = cmp.Or(first, step())
	}
	return first
}
