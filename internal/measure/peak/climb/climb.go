// Package climb looks for the best point of a grid that is too large to try
// whole, where each try is slow and a little noisy.
package climb

import (
	"cmp"
	"slices"
)

// A gain smaller than this is taken for noise, and is not followed.
const leastGain = 1.01

// Point has an index for each axis.
type Point []int

// Scored is a point that was tried. A score of 0 means that it cannot run.
type Scored struct {
	Point Point
	Score float64
}

// Search tries the seeds, and then climbs from each, best first, for as long as
// try says to go on. It returns every point tried, best first. sizes are the
// lengths of the axes, along which neighbours should be alike.
func Search(sizes []int, seeds []Point, try func(Point) (score float64, goOn bool)) []Scored {
	s := &search{sizes: sizes, try: try, goOn: true}
	for _, seed := range seeds {
		s.score(seed)
	}
	for _, start := range s.ranked() {
		if start.Score > 0 {
			s.climb(start)
		}
	}
	return s.ranked()
}

type search struct {
	sizes []int
	try   func(Point) (float64, bool)
	goOn  bool
	tried []Scored
}

func (s *search) ranked() []Scored {
	return slices.SortedStableFunc(slices.Values(s.tried), func(a, b Scored) int { return cmp.Compare(b.Score, a.Score) })
}

func (s *search) score(p Point) (score float64) {
	if i := slices.IndexFunc(s.tried, func(t Scored) bool { return slices.Equal(t.Point, p) }); i >= 0 {
		return s.tried[i].Score
	}
	if s.goOn {
		score, s.goOn = s.try(p)
		s.tried = append(s.tried, Scored{p, score})
	}
	return score
}

// climb takes steps of one first, and then of two, which cross a dip.
func (s *search) climb(best Scored) {
	for stride := 1; stride <= 2 && s.goOn; stride++ {
		before := best.Score
		for axis := range s.sizes {
			best = s.walk(s.walk(best, axis, stride), axis, -stride)
		}
		if best.Score > before {
			stride = 0
		}
	}
}

// walk goes along an axis while that pays.
func (s *search) walk(best Scored, axis, step int) Scored {
	for {
		next := slices.Clone(best.Point)
		next[axis] += step
		if next[axis] < 0 || next[axis] >= s.sizes[axis] {
			return best
		}
		score := s.score(next)
		if score < best.Score*leastGain {
			return best
		}
		best = Scored{next, score}
	}
}
