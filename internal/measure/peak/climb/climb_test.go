package climb

import (
	"fmt"
	"slices"
	"testing"
)

func TestFindsTheHigherHillWithoutRepeats(t *testing.T) {
	tried := map[string]bool{}
	ranked := Search([]int{20, 20}, []Point{{0, 0}, {12, 19}, {9, 9}}, func(p Point) (float64, bool) {
		if tried[fmt.Sprint(p)] {
			t.Errorf("%v was tried twice", p)
		}
		tried[fmt.Sprint(p)] = true
		hill := func(x, y int, height float64) float64 {
			return height / float64(1+max(p[0]-x, x-p[0])+max(p[1]-y, y-p[1]))
		}
		if p[0] == 9 {
			return 0, true
		}
		return max(hill(1, 1, 10), hill(16, 14, 12)), true
	})
	if !slices.Equal(ranked[0].Point, Point{16, 14}) || len(ranked) > 100 {
		t.Errorf("found %v in %d tries", ranked[0], len(ranked))
	}
}

func TestStopsWhenTold(t *testing.T) {
	tries := 0
	ranked := Search([]int{100}, []Point{{0}}, func(p Point) (float64, bool) {
		tries++
		return float64(1 + p[0]), tries < 5
	})
	if tries != 5 || ranked[0].Score != 5 {
		t.Errorf("%d tries gave %v", tries, ranked[0])
	}
}
