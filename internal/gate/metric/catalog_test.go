package metric

import (
	"slices"
	"testing"

	"github.com/gpuspin/gpuspin/results"
)

func TestACollectiveWithOnlyTotalsRunsAtItsSlowestRank(t *testing.T) {
	rank := func(rate *float64) *results.Run {
		run := &results.Run{Workload: results.Collective}
		run.Totals.Transfer = &results.Transfer{GigabytesPerSecond: rate}
		return run
	}
	if got := Rate.read(Trial{rank(new(12.0)), rank(new(9.5))}); !slices.Equal(got, []Reading{{Value: 9.5}}) {
		t.Errorf("got %v, want 9.5", got)
	}
	if got := Rate.read(Trial{rank(new(12.0)), rank(nil)}); got != nil {
		t.Errorf("with a rank unmeasured, got %v", got)
	}
}
