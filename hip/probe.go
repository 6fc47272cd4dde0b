package hip

// #include "runtime.h"
import "C"

import (
	"runtime"
	"sync/atomic"
	"unsafe"
)

// Probe shows other goroutines which vendor call a thread is in. The zero
// value is ready for use.
type Probe struct {
	c C.gs_probe
}

// Watch runs f with the probe attached to the calling thread, and locks the
// goroutine to that thread meanwhile.
func (p *Probe) Watch(f func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var pinner runtime.Pinner
	pinner.Pin(p)
	defer pinner.Unpin()
	C.gs_probe_attach(&p.c)
	defer C.gs_probe_attach(nil)
	f()
}

// Call returns the call in progress, or "".
func (p *Probe) Call() string { return probeCall(&p.c) }

func probeCall(probe *C.gs_probe) string {
	return C.GoString((*C.char)(atomic.LoadPointer((*unsafe.Pointer)(unsafe.Pointer(&probe.call)))))
}

// Returns counts the calls that have returned.
func (p *Probe) Returns() uint64 { return shared(&p.c.returns) }

// shared reads a 64-bit field that a C thread publishes.
func shared[T ~uint64 | ~int64](field *T) uint64 {
	return atomic.LoadUint64((*uint64)(unsafe.Pointer(field)))
}
