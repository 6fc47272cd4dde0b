package hip

// #include "device.h"
import "C"

import (
	"errors"
	"fmt"
)

// Element is a type of number that [Stream.Reduce] knows.
type Element int

// The elements. The CPU device has neither Float16 nor BFloat16.
const (
	Int32    Element = C.GS_INT32
	Int64    Element = C.GS_INT64
	Float16  Element = C.GS_FLOAT16
	Float32  Element = C.GS_FLOAT32
	Float64  Element = C.GS_FLOAT64
	BFloat16 Element = C.GS_BFLOAT16
)

// Reduction is a way to make one number of two.
type Reduction int

// The reductions. Sums and products of integers wrap around.
const (
	Sum     Reduction = C.GS_SUM
	Product Reduction = C.GS_PROD
	Max     Reduction = C.GS_MAX
	Min     Reduction = C.GS_MIN
)

// Add is [Stream.Reduce] with Sum.
func (s *Stream) Add(sum, a, b Buffer, element Element) error {
	return s.Reduce(sum, a, b, element, Sum)
}

// Reduce combines a and b into out, element by element, with one launch of
// AddKernel. The three are device memory of one size, and out may be one of the others.
func (s *Stream) Reduce(out, a, b Buffer, element Element, reduction Reduction) error {
	const block, blocksPerMultiprocessor = 256, 8
	switch {
	case a.size != out.size || b.size != out.size:
		return errors.New("the buffers of a reduction differ in size")
	case element < Int32 || element > BFloat16:
		return fmt.Errorf("unknown element type %d", element)
	case reduction < Sum || reduction > Min:
		return fmt.Errorf("unknown reduction %d", reduction)
	}
	count := out.size / [...]uint64{Int32: 4, Int64: 8, Float16: 2, Float32: 4, Float64: 8, BFloat16: 2}[element]
	grid := min(count/block+1, uint64(s.device.info.Multiprocessors*blocksPerMultiprocessor))
	args := C.gs_add_args{
		sum: out.address, a: a.address, b: b.address, count: C.gs_u64(count), _type: C.gs_u32(element),
		block: block, threads: C.gs_u32(grid * block), reduction: C.gs_u32(reduction),
	}
	return s.device.check(C.gs_launch_add(s.device.c, s.handle, C.uint(grid), block, args))
}
