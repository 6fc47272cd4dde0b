package emulator

// #include "../../hip/program_kernel.h"
import "C"

import "unsafe"

const programRecordBytes = C.sizeof_gs_program_record

type programArgs struct {
	records, counters, reads      uint64
	capacity, tag, spin, lastWord uint32
}

func (a programArgs) inC() C.gs_program_args {
	args := C.gs_program_args{capacity: C.gs_u32(a.capacity), tag: C.gs_u32(a.tag), spin: C.gs_u32(a.spin), last_word: C.gs_u32(a.lastWord)}
	*(*uint64)(unsafe.Pointer(&args.records)) = a.records
	*(*uint64)(unsafe.Pointer(&args.counters)) = a.counters
	*(*uint64)(unsafe.Pointer(&args.reads)) = a.reads
	return args
}

func (a programArgs) bytes() []byte {
	args := a.inC()
	return C.GoBytes(unsafe.Pointer(&args), C.sizeof_gs_program_args)
}

func programCode(id uint32, argBytes int, builtIn programArgs) []byte {
	code := C.gs_program_code{id: C.gs_u32(id), words: C.gs_u32(argBytes / 4), args: builtIn.inC()}
	return C.GoBytes(unsafe.Pointer(&code), C.sizeof_gs_program_code)
}

type programRecord struct {
	ticks                            uint64
	id, tag, checksum, read, started uint32
	grid, block                      [3]int
	sharedBytes                      int
}

func decodeProgramRecord(data []byte) programRecord {
	r := *(*C.gs_program_record)(unsafe.Pointer(&data[:programRecordBytes][0]))
	axes := func(a [3]C.gs_u32) [3]int { return [3]int{int(a[0]), int(a[1]), int(a[2])} }
	return programRecord{
		ticks: uint64(r.end - r.start), id: uint32(r.id), tag: uint32(r.tag), checksum: uint32(r.checksum), read: uint32(r.read),
		started: uint32(r.started), grid: axes(r.grid), block: axes(r.block), sharedBytes: int(r.shared_bytes),
	}
}
