package histogram

import (
	"math"
	"slices"
	"testing"

	"github.com/montanaflynn/stats"
	"pgregory.net/rapid"

	_ "github.com/gpuspin/gpuspin/test/seeded"
)

func TestEmptyIsUnknown(t *testing.T) {
	var h Histogram
	if h.Merge(new(Histogram)); h.Distribution() != nil {
		t.Error("an empty histogram has figures")
	}
}

func TestMergedPartsDescribeTheWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SliceOfN(rapid.SliceOfN(rapid.Int64Range(0, 20e9), 1, 200), 1, 5).Draw(t, "parts")
		var merged Histogram
		for _, part := range parts {
			var h Histogram
			for _, ns := range part {
				h.Add(ns)
			}
			merged.Merge(&h)
		}
		all := slices.Sorted(slices.Values(slices.Concat(parts...)))
		got, n := merged.Distribution(), len(all)
		if got.Count != uint64(n) || got.MinNs != all[0] || got.MaxNs != all[n-1] {
			t.Fatalf("%+v", got)
		}
		mean, _ := stats.LoadRawData(all).Mean()
		deviation, _ := stats.LoadRawData(all).StandardDeviationSample()
		if math.Abs(got.MeanNs-mean) > 1e-3 || n > 1 && math.Abs(got.StdDevNs-deviation) > 1e-6*deviation+1e-3 {
			t.Fatalf("%+v, want mean %v and deviation %v", got, mean, deviation)
		}
		for share, value := range map[float64]int64{0.5: got.P50Ns, 0.9: got.P90Ns, 0.99: got.P99Ns, 0.999: got.P999Ns} {
			rank := share * float64(n)
			low, high := all[max(int(rank)-1, 0)], all[min(int(rank), n-1)]
			if value < low || float64(value) > 1.01*float64(high) {
				t.Fatalf("percentile %v is %d, want %d to %d", share, value, low, high)
			}
		}
	})
}

func TestSmallSpreadOfLongDurations(t *testing.T) {
	var h Histogram
	for i := range int64(1000) {
		h.Add(10e9 + i%2*2)
	}
	if got := h.Distribution().StdDevNs; math.Abs(got-1) > 0.001 {
		t.Errorf("deviation %v, want 1", got)
	}
}
