package harness

import (
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/results"
)

func TestSeriesIsEvenAndOfFixedSize(t *testing.T) {
	var s Series
	// A steady 1,000 records per finest interval, collected at another rhythm.
	const step = finestInterval * 7 / 4
	for i := range int64(4000) {
		s.Add(i*step, (i+1)*step, 1750)
	}
	got := s.Result()
	full := got.Executed[:len(got.Executed)-1]
	want := uint64(1000 * got.IntervalNs / finestInterval)
	if len(got.Executed) > seriesLength || slices.Min(full) < want-2 || slices.Max(full) > want+2 || s.Total() != 4000*1750 {
		t.Errorf("want %d in each: %+v", want, got)
	}
}

func TestConditionsWarnOnlyWhenTheyMoved(t *testing.T) {
	warnings := func(after results.Clocks, throttledNs int64) string {
		before := results.Clocks{CoreMHz: new(1980), MemoryMHz: new(2619)}
		return strings.Join(conditionWarnings(&results.Conditions{
			Devices: []results.DeviceConditions{{Before: &before, After: &after}, {}}, CPUThrottledNs: &throttledNs,
		}), "\n")
	}
	if got := warnings(results.Clocks{CoreMHz: new(1965)}, 0); got != "" {
		t.Errorf("a steady machine gives %q", got)
	}
	got := warnings(results.Clocks{CoreMHz: new(1200), Throttling: []string{"power cap"}}, 5)
	for _, want := range []string{"clocks moved", "throttled: power cap", "CPU quota"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}
