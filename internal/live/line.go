package live

import (
	"fmt"
	"strings"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/results"
)

// An ErrorCount is one kind of hardware error.
type ErrorCount struct {
	// Kind is for a program, and Noun for a person.
	Kind, Noun string
	Count      uint64
}

// HardwareErrors lists the counts that are known.
func HardwareErrors(health *results.Health) (known []ErrorCount) {
	add := func(kind, noun string, count *uint64) {
		if count != nil {
			known = append(known, ErrorCount{kind, noun, *count})
		}
	}
	add("corrected", "corrected ECC error", health.CorrectedECC)
	add("uncorrected", "uncorrected ECC error", health.UncorrectedECC)
	add("retired_row", "retired memory row", health.RetiredRows)
	add("pcie_replay", "PCIe replay", health.PCIeReplays)
	add("event", "driver fault event", health.EventCount)
	return known
}

// Line is a snapshot for a log. The rate and the latency are the interval's,
// and the counts are the run's so far.
func (s *Snapshot) Line() string {
	run, interval := s.Run, &s.Interval
	var parts []string
	add := func(format string, args ...any) { parts = append(parts, fmt.Sprintf(format, args...)) }
	if job := s.Result.Job; job != nil && job.Size > 1 {
		add("rank %d", job.Rank)
	}
	if run.Point > 0 || run.Repeat > 0 {
		add("point %d, repeat %d", run.Point, run.Repeat)
	}
	switch {
	case run.StartUnixNs == nil:
		add("setting up")
	case interval.DispatchesPerSecond != nil:
		add("%s dispatches/s, %s executed", quantity.Rate(*interval.DispatchesPerSecond), quantity.Count(run.Totals.Executed))
	case interval.GigabytesPerSecond != nil:
		add("%s GB/s, %s bytes", quantity.Rate(*interval.GigabytesPerSecond), quantity.Count(run.Totals.Bytes))
	default:
		add("running")
	}
	if latency := interval.Timings.Latency; latency != nil {
		add("latency p50 %s, p99 %s", quantity.Nanoseconds(float64(latency.P50Ns)), quantity.Nanoseconds(float64(latency.P99Ns)))
	}
	if hottest := hottestC(interval.Health); hottest != nil {
		add("%.0f C", *hottest)
	}
	add("%s", quantity.Plural(Errors(run), "error"))
	for i := range interval.Health {
		for _, kind := range HardwareErrors(&interval.Health[i]) {
			if kind.Count > 0 {
				add("%s on device %d", quantity.Plural(kind.Count, kind.Noun), interval.Health[i].Device)
			}
		}
	}
	elapsed := time.Duration(interval.EndUnixNs - s.Result.StartUnixNs).Round(100 * time.Millisecond)
	return fmt.Sprintf("at %v: %s", elapsed, strings.Join(parts, ", "))
}

func hottestC(devices []results.Health) (hottest *float64) {
	for _, health := range devices {
		for _, sample := range health.Samples {
			if sample.TemperatureC != nil && (hottest == nil || *sample.TemperatureC > *hottest) {
				hottest = sample.TemperatureC
			}
		}
	}
	return hottest
}
