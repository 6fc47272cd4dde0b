package histogram

import (
	"math"
	"testing"
)

func TestSinceHasOnlyTheLaterDurations(t *testing.T) {
	var whole, earlier Set
	var later Histogram
	for ns := range int64(1000) {
		whole.Latency.Add(7 + ns)
	}
	earlier.Latency.Merge(&whole.Latency)
	for ns := range int64(500) {
		whole.Latency.Add(50_000 + 100*ns)
		later.Add(50_000 + 100*ns)
	}
	added := whole.Since(&earlier)
	got, want := added.Timings().Latency, later.Distribution()
	if got.Count != 500 || got.P50Ns != want.P50Ns || got.MaxNs != want.MaxNs || math.Abs(float64(got.MinNs)/50_000-1) > 0.01 ||
		math.Abs(got.MeanNs-want.MeanNs) > 1e-6 || math.Abs(got.StdDevNs-want.StdDevNs) > 1e-3 {
		t.Errorf("got %+v, want %+v", got, want)
	}
	histograms, counted := added.Histograms(), uint64(0)
	for _, bar := range histograms[0].Bars {
		counted += bar.Count
	}
	if len(histograms) != 1 || histograms[0].Name != "latency" || counted != 500 {
		t.Errorf("the bars count %d in %+v", counted, histograms)
	}
}
