package collective

import (
	"bytes"
	"math"
	"math/bits"
	"unsafe"
)

// Type is an element type, by its name on the command line.
type Type string

// The types.
const (
	Int32    Type = "int32"
	Int64    Type = "int64"
	Float16  Type = "float16"
	Float32  Type = "float32"
	Float64  Type = "float64"
	BFloat16 Type = "bfloat16"
)

// Types lists them all.
var Types = []Type{Int32, Int64, Float16, Float32, Float64, BFloat16}

// Size is an element's bytes.
func (t Type) Size() int {
	switch t {
	case Float16, BFloat16:
		return 2
	case Int64, Float64:
		return 8
	}
	return 4
}

// exactBits is how large a whole number the type holds without rounding.
func (t Type) exactBits() int {
	switch t {
	case Int32:
		return 31
	case Int64:
		return 63
	case Float16:
		return 11
	case BFloat16:
		return 8
	case Float32:
		return 24
	}
	return 53
}

// MaxRanks is the most ranks whose sum the type can hold exactly.
func (t Type) MaxRanks() int { return 1 << (t.exactBits() - 1) }

// Reduced stands for the reduction over all ranks, as a [Part]'s Source.
const Reduced = -1

// A Part is a run of elements: those of Source's input from First on.
type Part struct {
	Source, First, Count int
}

// Expected returns what a rank's output must hold, in order.
func (m Message) Expected(rank int) []Part {
	switch m.Operation {
	case AllReduce:
		return []Part{{Reduced, 0, m.Count}}
	case Reduce:
		if rank != 0 {
			return nil
		}
		return []Part{{Reduced, 0, m.Count}}
	case ReduceScatter:
		return []Part{{Reduced, rank * m.Count, m.Count}}
	case Broadcast:
		return []Part{{0, 0, m.Count}}
	case SendRecv:
		return []Part{{(rank + m.Ranks - 1) % m.Ranks, 0, m.Count}}
	}
	parts := make([]Part, m.Ranks)
	for source := range parts {
		parts[source] = Part{source, 0, m.Count}
		if m.Operation == AllToAll {
			parts[source].First = rank * m.Count
		}
	}
	return parts
}

// Generate fills data with a source's elements from first on.
//
// Elements are whole numbers made from a hash of their position and from their
// rank. They are never zero, and one from the wrong place or rank stands out.
// They are small enough that a reduction is exact in any order, so no tolerance is needed.
func (m Message) Generate(data []byte, source, first int) {
	p := m.sumPattern(source)
	if m.Operation.Reduces() && m.Reduction.Number() > 0 {
		p = pattern{mask: 1<<(m.Type.exactBits()-3) - 1, element: m.inTurns(source)}
	}
	p.first = uint64(first)
	switch m.Type {
	case Int32:
		generate(view[int32](data), p)
	case Int64:
		generate(view[int64](data), p)
	case Float32:
		generate(view[float32](data), p)
	case Float64:
		generate(view[float64](data), p)
	case Float16:
		halves := view[uint16](data)
		generate(halves, p)
		for i, whole := range halves {
			// Moving the exponent's bias from 127 to 15 is exact up to 2,048.
			halves[i] = uint16(math.Float32bits(float32(whole))>>13 - (127-15)<<10)
		}
	case BFloat16:
		halves := view[uint16](data)
		generate(halves, p)
		for i, whole := range halves {
			halves[i] = uint16(math.Float32bits(float32(whole)) >> 16)
		}
	}
}

// sumPattern makes an element 1, plus the hash, plus its rank.
func (m Message) sumPattern(source int) pattern {
	width := m.Type.exactBits() - 1
	if m.Operation.Reduces() {
		width = max(width-bits.Len(uint(m.Ranks-1)), 0)
	}
	mask := uint64(1)<<width - 1
	p := pattern{mask: mask, terms: 1, base: 1 + uint64(source)&mask}
	if source == Reduced {
		p.terms, p.base = uint64(m.Ranks), 0
		for rank := range uint64(m.Ranks) {
			p.base += 1 + rank&mask
		}
	}
	return p
}

// inTurns makes the elements of a product, maximum or minimum. The ranks take
// turns to hold the one that decides the result, so none can be left out unseen.
func (m Message) inTurns(source int) func(position, hash uint64) uint64 {
	ranks, rank, reduction := uint64(m.Ranks), uint64(source), m.Reduction
	return func(position, hash uint64) uint64 {
		deciding := hash + 3
		switch {
		case source == Reduced && reduction == Prod && ranks > 1:
			return 2 * deciding
		case source == Reduced || position%ranks == rank:
			return deciding
		case reduction == Max:
			return deciding - 1
		case reduction == Min:
			return deciding + 1
		case (position+1)%ranks == rank:
			// With only ones beside it, a product would equal the maximum.
			return 2
		}
		return 1
	}
}

// Differing counts the elements whose bits differ between two equally long slices.
func (t Type) Differing(got, want []byte) (count uint64) {
	if bytes.Equal(got, want) {
		return 0
	}
	for i, size := 0, t.Size(); i < len(want); i += size {
		if !bytes.Equal(got[i:i+size], want[i:i+size]) {
			count++
		}
	}
	return count
}

type element interface {
	uint16 | int32 | int64 | float32 | float64
}

type pattern struct {
	first, mask, terms, base uint64
	// element, if set, replaces terms and base.
	element func(position, hash uint64) uint64
}

func generate[T element](elements []T, p pattern) {
	const odd = 0x9e3779b97f4a7c15
	position := (p.first + 1) * odd
	for i := range elements {
		hash := (position ^ position>>32) * odd
		hash = (hash ^ hash>>32) & p.mask
		if p.element != nil {
			elements[i] = T(int64(p.element(p.first+uint64(i), hash)))
		} else {
			elements[i] = T(int64(p.base + p.terms*hash))
		}
		position += odd
	}
}

func view[T element](data []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(T(0))))
}
