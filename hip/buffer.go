package hip

// #include "device.h"
import "C"

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Memory says where a buffer lives.
type Memory int

// The kinds of memory.
const (
	DeviceMemory Memory = iota
	// PinnedMemory is host memory that the device can reach directly.
	PinnedMemory
	// PageableMemory is ordinary host memory.
	PageableMemory
)

// Buffer is a range of memory outside Go's heap, with unspecified contents.
type Buffer struct {
	device  *Device
	kind    Memory
	address unsafe.Pointer
	size    uint64
}

// Alloc returns a page-aligned or 256-byte-aligned buffer. The caller frees it.
func (d *Device) Alloc(kind Memory, bytes uint64) (Buffer, error) {
	var (
		address unsafe.Pointer
		err     error
	)
	// The vendors disagree on what an empty allocation does.
	length := max(bytes, 1)
	if kind == PageableMemory {
		address, err = unix.MmapPtr(-1, 0, nil, uintptr(length), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	} else {
		err = d.check(C.gs_buffer_alloc(d.c, kind == PinnedMemory, C.size_t(length), &address))
	}
	if err != nil {
		return Buffer{}, fmt.Errorf("cannot allocate %d bytes: %w", bytes, err)
	}
	return Buffer{d, kind, address, bytes}, nil
}

// Free releases a buffer that Alloc returned, not a slice of one. It does
// nothing on the zero Buffer.
func (b Buffer) Free() error {
	switch {
	case b.address == nil:
		return nil
	case b.kind == PageableMemory:
		return unix.MunmapPtr(b.address, uintptr(max(b.size, 1)))
	}
	return b.device.check(C.gs_buffer_free(b.device.c, b.kind == PinnedMemory, b.address))
}

// Size returns the buffer's length in bytes.
func (b Buffer) Size() uint64 { return b.size }

// Address returns the buffer's start, for other libraries.
func (b Buffer) Address() unsafe.Pointer { return b.address }

// Slice returns a part of the buffer. It panics if that is out of range.
func (b Buffer) Slice(offset, bytes uint64) Buffer {
	if offset > b.size || bytes > b.size-offset {
		panic(fmt.Sprintf("hip: %d bytes at %d are outside a buffer of %d", bytes, offset, b.size))
	}
	return Buffer{b.device, b.kind, unsafe.Add(b.address, offset), bytes}
}

// Bytes returns the contents, or nil for a GPU's own memory.
func (b Buffer) Bytes() []byte {
	if b.address == nil || b.kind == DeviceMemory && b.device.runtime.row.IsGPU() {
		return nil
	}
	return unsafe.Slice((*byte)(b.address), b.size)
}
