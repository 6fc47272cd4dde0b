package verify

import (
	"runtime/debug"
	"unsafe"
)

// A pile gathers values in blocks of a bounded size. Growing one slice to tens
// of millions would copy it over and over, and leave as much again in garbage.
type pile[T any] struct {
	full [][]T
	last []T
}

func (p *pile[T]) add(value T) {
	const mostInBlock = 1 << 14
	if size := cap(p.last); len(p.last) == size {
		if size > 0 {
			p.full = append(p.full, p.last)
		}
		p.last = make([]T, 0, min(2*size+2, mostInBlock))
	}
	p.last = append(p.last, value)
}

// take empties the pile into one slice.
func (p *pile[T]) take(memory *releaser) []T {
	size := len(p.last)
	for _, block := range p.full {
		size += len(block)
	}
	all := make([]T, 0, size)
	for i, block := range p.full {
		all, p.full[i] = append(all, block...), nil
		memory.add(len(block) * int(unsafe.Sizeof(block[0])))
	}
	all = append(all, p.last...)
	*p = pile[T]{}
	return all
}

// A releaser gives freed blocks back to the system as they add up, so that a
// trace is never in memory twice.
type releaser struct {
	bytes int
	used  bool
}

func (r *releaser) add(bytes int) {
	const step = 48 << 20
	r.bytes += bytes
	if r.bytes > step {
		r.used = true
		r.flush()
	}
}

func (r *releaser) flush() {
	if r.used {
		debug.FreeOSMemory()
		r.bytes = 0
	}
}

type bitSet []uint64

func newBitSet(size int) bitSet { return make(bitSet, (size+63)/64) }

func (s bitSet) has(i int) bool { return s[i/64]&(1<<(i%64)) != 0 }

// add reports whether i is new.
func (s bitSet) add(i int) bool {
	fresh := !s.has(i)
	s[i/64] |= 1 << (i % 64)
	return fresh
}
