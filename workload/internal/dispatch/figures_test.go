package dispatch

import (
	"testing"
)

func TestOverlapsAreNotGaps(t *testing.T) {
	a := newWorkerStats(&worker{}, 1)
	for _, kernel := range [][2]int64{{0, 100}, {150, 100}, {240, 100}, {340, 10}} {
		a.addKernel(&a.streams[0], kernel[0], kernel[1])
	}
	if gap := a.Timings().Gap; a.overlaps != 1 || gap.Count != 2 || gap.MinNs != 0 || gap.MaxNs != 50 {
		t.Errorf("%d overlaps, gaps %+v", a.overlaps, gap)
	}
}
