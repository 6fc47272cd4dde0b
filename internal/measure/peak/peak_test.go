package peak

import (
	"slices"
	"testing"
	"time"

	"github.com/gpuspin/gpuspin/internal/measure/peak/climb"
	"github.com/gpuspin/gpuspin/internal/measure/sweep"
	"github.com/gpuspin/gpuspin/results"
)

func TestPeakKeepsTimeToConfirmItsBest(t *testing.T) {
	s, err := NewSearch(sweep.Dispatch{}, 30*time.Second)
	if err != nil {
		t.Fatal(err)
	}
	s.options.Repeat = ConfirmingRuns
	best, other := results.DispatchConfig{Streams: 8}, results.DispatchConfig{Streams: 1}
	s.rates[best], s.rates[other] = 2, 1
	// Five runs of 0.4 s, each with this trial's 1.6 s of set-up and backlog, need 10 s.
	s.took[best], s.took[other] = 1700*time.Millisecond, time.Second
	if !s.affords(19*time.Second, other) || s.affords(19*time.Second, best) || s.affords(18*time.Second, best, other) {
		t.Error("the search should end by 20 s")
	}
}

func TestPeakAtCadenceOneStartsFromTheQuickestRoundTrip(t *testing.T) {
	s, err := NewSearch(sweep.Dispatch{SyncEvery: []uint64{1}}, 30*time.Second)
	if err != nil {
		t.Fatal(err)
	}
	quickest := func(seed climb.Point) bool {
		c := s.config(seed)
		return c.Launch == "graph" && c.GraphSize == 1 && c.SyncEvery == 1 && c.Wait == "poll" && c.Streams == 1 && c.ThreadsPerDevice == 1
	}
	if !slices.ContainsFunc(s.seeds(), quickest) {
		t.Error("no seed is one stream of one-node graphs that polls")
	}
}
