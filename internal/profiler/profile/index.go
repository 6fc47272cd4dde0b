package profile

import (
	"cmp"
	"iter"
	"slices"
)

// An index finds values by an id that a later record will quote. There are
// millions of ids and few distinct values, so each value is kept once.
type index[V comparable] struct {
	entries []indexEntry
	values  []V
	places  map[V]int32
	sorted  bool
}

type indexEntry struct {
	id    int64
	value int32
}

func (x *index[V]) has(value V) bool {
	_, ok := x.places[value]
	return ok
}

func (x *index[V]) add(id int64, value V) error {
	place, ok := x.places[value]
	switch {
	case len(x.entries) == maxIndexed:
		return pastLimit(maxIndexed, "launch calls or markers")
	case !ok && len(x.values) == maxNames:
		return pastLimit(maxNames, "distinct launches or marker texts")
	case !ok:
		if x.places == nil {
			x.places = map[V]int32{}
		}
		place = int32(len(x.values))
		x.places[value], x.values = place, append(x.values, value)
	}
	x.entries, x.sorted = append(x.entries, indexEntry{id, place}), false
	return nil
}

// all yields the distinct values that were added under id.
func (x *index[V]) all(id int64) iter.Seq[V] {
	if !x.sorted {
		slices.SortFunc(x.entries, func(a, b indexEntry) int { return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.value, b.value)) })
		x.entries, x.sorted = slices.Compact(x.entries), true
	}
	return func(yield func(V) bool) {
		at, _ := slices.BinarySearchFunc(x.entries, id, func(e indexEntry, id int64) int { return cmp.Compare(e.id, id) })
		for _, entry := range x.entries[at:] {
			if entry.id != id || !yield(x.values[entry.value]) {
				return
			}
		}
	}
}

// A launch is the host call that a kernel's correlation id leads to.
type launch struct {
	process, thread number
	grid, block     [3]number
}

// launchOf finds a kernel's call, within its process if that is known. Calls
// from several threads leave open whatever they disagree on.
func launchOf(launches *index[launch], correlation, process number) launch {
	var found launch
	if !correlation.known {
		return found
	}
	for call := range launches.all(correlation.value) {
		switch {
		case process.known && call.process != process:
		case found == launch{}:
			found = call
		case found.process != call.process:
			return launch{}
		case found.thread != call.thread:
			return launch{process: call.process}
		}
	}
	return found
}

// A dispatchSet remembers the dispatches seen, in formats that repeat them.
type dispatchSet map[[2]int64]uint64

// add reports whether the dispatch is new.
func (s dispatchSet) add(process, id int64) (bool, error) {
	const mostWords = 4 * maxNames
	key, bit := [2]int64{process, id >> 6}, uint64(1)<<(id&63)
	word := s[key]
	s[key] = word | bit
	if len(s) > mostWords {
		return false, pastLimit(mostWords, "scattered dispatch ids")
	}
	return word&bit == 0, nil
}

func (s dispatchSet) has(process, id int64) bool {
	return s[[2]int64{process, id >> 6}]&(1<<(id&63)) != 0
}

// A repeatCounter is for formats with a row for each counter of a dispatch. It
// tells a dispatch's further rows from those of a second record of it.
type repeatCounter struct {
	// seen has a set for each counter and each time that it has repeated.
	seen map[repeat]dispatchSet
}

type repeat struct {
	counter string
	// record is true for the sets of dispatches that have been given a record.
	record bool
	times  int
}

// add takes a row, and reports whether it begins a record.
func (c *repeatCounter) add(process, dispatch int64, counter string) (bool, error) {
	const mostRepeats, mostSets = 8, 1 << 16
	if c.seen == nil {
		c.seen = map[repeat]dispatchSet{}
	}
	if len(c.seen) > mostSets {
		return false, pastLimit(mostSets, "counters")
	}
	add := func(key repeat) (bool, error) {
		if c.seen[key] == nil {
			c.seen[key] = dispatchSet{}
		}
		return c.seen[key].add(process, dispatch)
	}
	for times := range mostRepeats {
		if fresh, err := add(repeat{counter: counter, times: times}); err != nil {
			return false, err
		} else if fresh {
			return add(repeat{record: true, times: times})
		}
	}
	return true, nil
}
