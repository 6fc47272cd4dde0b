// Package emulator checks the committed AMD machine code without a GPU. It
// disassembles the code of every chip, and executes that of gfx90a, gfx942 and gfx950 on
// mgpusim, which has no RDNA and does not model memory ordering.
//
// It is a module of its own, to keep mgpusim out of gpuspin's dependencies.
package emulator

// #include "../../hip/ledger.h"
import "C"

import "unsafe"

// Arguments and records go through the host's own header, so that a kernel
// which disagrees with it fails.
const (
	spinSymbol = C.GS_SPIN_SYMBOL
	copySymbol = C.GS_COPY_SYMBOL
	addSymbol  = C.GS_ADD_SYMBOL
	bareSymbol = C.GS_BARE_SYMBOL

	maxStreams   = C.GS_MAX_STREAMS
	counterBytes = C.GS_COUNTER_STRIDE * C.sizeof_gs_u32
	recordBytes  = C.sizeof_gs_record
	maxID        = C.GS_ID_MASK
	maxStart     = C.GS_START_MASK
	maxDuration  = C.GS_DURATION_MASK

	int32Type   = C.GS_INT32
	int64Type   = C.GS_INT64
	float32Type = C.GS_FLOAT32
	float64Type = C.GS_FLOAT64

	onWallClock  = C.GS_SPIN_WALL_CLOCK
	earlyRelease = C.GS_SPIN_EARLY_RELEASE
)

type spinArgs struct {
	ring, spin                uint64
	counter, id, shift, flags uint32
}

func (a spinArgs) bytes() []byte {
	args := C.gs_spin_args{
		spin: C.gs_u64(a.spin), counter: C.gs_u32(a.counter), id: C.gs_u32(a.id),
		ring_shift: C.gs_u32(a.shift), flags: C.gs_u32(a.flags),
	}
	*(*uint64)(unsafe.Pointer(&args.ring)) = a.ring
	return C.GoBytes(unsafe.Pointer(&args), C.sizeof_gs_spin_args)
}

func copyArgs(to, from, bytes uint64, grid, block int) []byte {
	args := C.gs_copy_args{bytes: C.gs_u64(bytes), block: C.gs_u32(block), threads: C.gs_u32(grid * block)}
	*(*uint64)(unsafe.Pointer(&args.to)) = to
	*(*uint64)(unsafe.Pointer(&args.from)) = from
	return C.GoBytes(unsafe.Pointer(&args), C.sizeof_gs_copy_args)
}

func addArgs(sum, a, b uint64, count int, kind, reduction uint32, grid, block int) []byte {
	args := C.gs_add_args{count: C.gs_u64(count), _type: C.gs_u32(kind), reduction: C.gs_u32(reduction), block: C.gs_u32(block), threads: C.gs_u32(grid * block)}
	*(*uint64)(unsafe.Pointer(&args.sum)) = sum
	*(*uint64)(unsafe.Pointer(&args.a)) = a
	*(*uint64)(unsafe.Pointer(&args.b)) = b
	return C.GoBytes(unsafe.Pointer(&args), C.sizeof_gs_add_args)
}

type record struct {
	startLap, durationLap, id, start, duration uint64
}

func decodeRecord(data []byte) record {
	r := *(*C.gs_record)(unsafe.Pointer(&data[:recordBytes][0]))
	return record{
		startLap:    uint64(r.start >> C.GS_LAP_SHIFT),
		durationLap: uint64(r.duration >> C.GS_LAP_SHIFT),
		id:          uint64(r.duration >> C.GS_ID_SHIFT & maxID),
		start:       uint64(r.start & maxStart),
		duration:    uint64(r.duration & maxDuration),
	}
}
