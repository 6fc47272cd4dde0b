package hip

// #include "device.h"
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"
)

// Stream is a queue of work on a device. Its methods return once the work is
// queued. It is for one goroutine at a time.
type Stream struct {
	device *Device
	handle unsafe.Pointer
}

// NewStream returns a stream that does not wait for the default one.
func (d *Device) NewStream() (*Stream, error) {
	var handle unsafe.Pointer
	if err := d.check(C.gs_stream_create(d.c, nil, &handle)); err != nil {
		return nil, err
	}
	return &Stream{d, handle}, nil
}

// Close destroys the stream.
func (s *Stream) Close() error { return s.device.check(C.gs_stream_destroy(s.device.c, s.handle)) }

// Handle returns the vendor's stream, for other libraries.
func (s *Stream) Handle() unsafe.Pointer { return s.handle }

// Synchronize waits until all queued work is done.
func (s *Stream) Synchronize() error { return s.device.check(C.gs_stream_sync(s.device.c, s.handle)) }

// Idle reports whether all queued work is done.
func (s *Stream) Idle() (bool, error) {
	status := C.gs_stream_query(s.device.c, s.handle)
	if status.code == C.GS_NOT_READY {
		return false, nil
	}
	return status.code == 0, s.device.check(status)
}

// Wait holds later work back until the event's latest recording has happened.
func (s *Stream) Wait(event *Event) error {
	return s.device.check(C.gs_stream_wait(s.device.c, s.handle, event.handle))
}

// Spin launches one block of BareKernel, which leaves no record.
func (s *Stream) Spin(cycles uint32) error {
	return s.device.check(C.gs_launch_bare(s.device.c, s.handle, 1, 32, C.gs_bare_args{cycles: C.gs_u32(cycles)}))
}

// Copy copies all of from to the start of to, with a copy engine. At least one
// of them is device memory.
func (s *Stream) Copy(to, from Buffer) error {
	direction, err := copyDirection(to, from)
	if err != nil {
		return err
	}
	return s.device.check(C.gs_stream_copy(s.device.c, s.handle, direction, to.address, from.address, C.size_t(from.size)))
}

func copyDirection(to, from Buffer) (C.gs_direction, error) {
	switch {
	case to.size < from.size:
		return 0, errShortBuffer
	case to.kind == DeviceMemory && from.kind == DeviceMemory:
		return C.GS_ON_DEVICE, nil
	case to.kind == DeviceMemory:
		return C.GS_TO_DEVICE, nil
	case from.kind == DeviceMemory:
		return C.GS_TO_HOST, nil
	}
	return 0, errors.New("a copy engine does not copy from host to host")
}

var errShortBuffer = errors.New("the target of a copy is smaller than its source")

// CopyByKernel is Copy by one launch of CopyKernel. Both buffers are aligned to
// 16 bytes, and neither is pageable.
func (s *Stream) CopyByKernel(to, from Buffer) error {
	args, err := s.device.copyArgs(to, from)
	if err != nil {
		return err
	}
	return s.device.check(C.gs_launch_copy(s.device.c, s.handle, args.threads/args.block, args.block, args))
}

func (d *Device) copyArgs(to, from Buffer) (args C.gs_copy_args, err error) {
	const chunk, block, blocksPerMultiprocessor = 16, 256, 8
	switch {
	case to.size < from.size:
		return args, errShortBuffer
	case to.kind == PageableMemory || from.kind == PageableMemory:
		return args, errors.New("a kernel cannot reach pageable memory")
	case (uintptr(to.address)|uintptr(from.address))%chunk != 0:
		return args, fmt.Errorf("a kernel copies only buffers aligned to %d bytes", chunk)
	}
	grid := min(from.size/(chunk*block)+1, uint64(d.info.Multiprocessors*blocksPerMultiprocessor))
	return C.gs_copy_args{to: to.address, from: from.address, bytes: C.gs_u64(from.size), block: block, threads: C.gs_u32(grid * block)}, nil
}

// Graph is captured work that can be launched again and again.
type Graph struct {
	device *Device
	c      C.gs_graph
}

// Capture turns the work that queue puts on the stream into a graph, and runs
// none of it.
func (s *Stream) Capture(queue func() error) (*Graph, error) {
	// A capture must end on the thread that began it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := s.device.check(C.gs_capture_begin(s.device.c, s.handle)); err != nil {
		return nil, err
	}
	queueErr := queue()
	var captured C.gs_graph
	endErr := s.device.check(C.gs_capture_end(s.device.c, s.handle, &captured))
	graph := &Graph{s.device, captured}
	if err := errors.Join(queueErr, endErr); err != nil {
		return nil, errors.Join(err, graph.Close())
	}
	return graph, nil
}

// Launch queues one replay of a graph.
func (s *Stream) Launch(graph *Graph) error {
	return s.device.check(C.gs_graph_launch(s.device.c, s.handle, graph.c))
}

// Close destroys the graph.
func (g *Graph) Close() error { return g.device.check(C.gs_graph_destroy(g.device.c, g.c)) }
