package harness

import (
	"sync"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/results"
)

// The offset is taken once, so that a step of the wall clock cannot reorder times.
var epochOffset = sync.OnceValue(func() int64 { return time.Now().UnixNano() - hip.Now() })

// UnixNs converts a time from the clock of hip.Now.
func UnixNs(monotonic int64) int64 { return monotonic + epochOffset() }

// Known turns a zero that means "unknown" into nil.
func Known[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// TotalFigures has all but the timings, which merge as histograms.
func TotalFigures(workers []results.Worker) results.Figures {
	longer := func(a, b *int64) *int64 {
		if a == nil || b != nil && *b > *a {
			return b
		}
		return a
	}
	var (
		total   results.Figures
		eventNs int64
	)
	for i := range workers {
		w := &workers[i]
		resultset.AddCounts(&total.Counts, w.Counts)
		total.WallNs, total.SetupNs = longer(total.WallNs, w.WallNs), longer(total.SetupNs, w.SetupNs)
		total.GraphBuildNs, total.FirstLaunchNs = longer(total.GraphBuildNs, w.GraphBuildNs), longer(total.FirstLaunchNs, w.FirstLaunchNs)
		total.HeldNs += w.HeldNs
		total.Overlaps += w.Overlaps
		total.Marks += w.Marks
		total.Ranges += w.Ranges
		if w.EventNs != nil {
			eventNs += *w.EventNs
		}
	}
	total.EventNs, total.DispatchesPerSecond = Known(eventNs), PerSecond(total.Executed, total.WallNs)
	return total
}

// PerSecond is nil without a time.
func PerSecond(count uint64, ns *int64) *float64 {
	if ns == nil || *ns <= 0 {
		return nil
	}
	return new(float64(count) * 1e9 / float64(*ns))
}
