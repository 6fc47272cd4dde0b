package verify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/results"
)

// A shape is a launch geometry, with 0 for a part that the trace does not give.
type shape struct {
	grid  uint32
	block int64
}

func (s shape) String() string {
	var parts []string
	if s.grid != 0 {
		parts = append(parts, fmt.Sprint("grid ", s.grid))
	}
	if s.block != 0 {
		parts = append(parts, fmt.Sprint("block ", s.block))
	}
	return cmp.Or(strings.Join(parts, " and "), "a size of 0")
}

func axes(a profile.Axes) string { return fmt.Sprintf("%dx%dx%d", a[0], a[1], a[2]) }

// tagPeriod is the number of dispatches after which a tag's grid repeats.
var tagPeriod = uint64(results.DispatchConfig{Tag: true}.ShapePeriod())

// shapeCounts is a histogram that spares the map for the small grids of tags.
type shapeCounts struct {
	fields profile.Fields
	counts map[shape]uint64
}

func (h shapeCounts) add(s shape, n uint64) {
	if !h.fields.Has(profile.HasGrid) {
		s.grid = 0
	}
	if !h.fields.Has(profile.HasBlock) {
		s.block = 0
	}
	h.counts[s] += n
}

func (h shapeCounts) addEach(block int64, n uint64, grid func(uint64) uint32) {
	var small [256]uint64
	for i := range n {
		if g := grid(i); g < uint32(len(small)) {
			small[g]++
		} else {
			h.add(shape{g, block}, 1)
		}
	}
	for g, n := range small {
		if n > 0 {
			h.add(shape{uint32(g), block}, n)
		}
	}
}

// checkGeometry compares shapes as a whole, so it does not rest on any pairing.
func (q *verification) checkGeometry(r *run, doubled uint64) {
	t := &q.check.geometry
	if r.found == 0 || r.kernels.most == 0 {
		return
	}
	if r.fields&(profile.HasGrid|profile.HasBlock) == 0 {
		t.skip("the trace gives no grid or block")
		return
	}
	if q.offAxis > 0 {
		t.headline = fmt.Sprintf("%s a y or z other than 1, such as grid %s and block %s, but every launch was along x",
			have(q.offAxis, "kernel"), axes(q.skewed[0]), axes(q.skewed[1]))
	}
	seen, launched := shapeCounts{r.fields, map[shape]uint64{}}, shapeCounts{r.fields, map[shape]uint64{}}
	for _, l := range r.sets {
		seen.addEach(l.block, uint64(len(l.kernels)), func(i uint64) uint32 { return l.kernels[i].grid })
	}
	// Where records were lost or doubled, only a shape that never ran is a fault.
	complete := r.found == r.kernels.most && doubled == 0
	for _, s := range r.streams {
		switch {
		case !s.config.Tag:
			launched.add(shape{s.grid(0), s.block()}, s.records.most)
		case complete:
			launched.addEach(s.block(), s.records.most, s.grid)
		default:
			launched.addEach(s.block(), min(s.warmup, tagPeriod), s.grid)
			launched.addEach(s.block(), min(s.records.most-s.warmup, tagPeriod), func(i uint64) uint32 { return s.grid(s.warmup + i) })
		}
	}
	for _, s := range slices.SortedFunc(maps.Keys(seen.counts), func(a, b shape) int {
		return cmp.Or(cmp.Compare(a.block, b.block), cmp.Compare(a.grid, b.grid))
	}) {
		switch found, ran := seen.counts[s], launched.counts[s]; {
		case ran == 0 && len(launched.counts) == 1:
			t.fault("%s%s %v, but the launches had %v", r.prefix, have(found, "kernel"), s, slices.Collect(maps.Keys(launched.counts))[0])
		case ran == 0:
			t.fault("%s%s %v, which no launch had", r.prefix, have(found, "kernel"), s)
		case complete && found > ran:
			t.echo("%s%s %v, but only %s had", r.prefix, have(found, "kernel"), s, quantity.Plural(ran, "dispatch"))
		}
	}
	if !r.fields.Has(profile.HasGrid | profile.HasBlock) {
		t.skip("the trace gives only one of grid and block")
	}
	t.hold(r.found, "kernel", " with the grid and block that were launched")
}
