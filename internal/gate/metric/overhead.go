package metric

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// The metrics of a profiler's overhead. They are read from a validation, not from a run.
var (
	Slowdown    = Metric{Name: "slowdown", Kind: Ratio, Better: -1}
	AddedTime   = Metric{Name: "added_time", Kind: Duration, Better: -1}
	AddedMemory = Metric{Name: "added_memory", Kind: Bytes, Better: -1}
	TraceBytes  = Metric{Name: "trace_bytes", Kind: Bytes, Better: -1}
)

// Overheads lists the metrics of a validation. Its rate is that under the profiler.
func Overheads() []Metric { return []Metric{Slowdown, AddedTime, AddedMemory, TraceBytes, Rate} }

// FindOverhead is Find for a validation.
func FindOverhead(name string) (Metric, error) {
	var names []string
	for _, m := range Overheads() {
		names = append(names, m.Name)
	}
	if i := slices.Index(names, strings.ToLower(name)); i >= 0 {
		return Overheads()[i], nil
	}
	return Metric{}, fmt.Errorf("a validation has no metric %q: choose from %s", name, strings.Join(names, ", "))
}

func formatBytes(bytes float64) string {
	switch size := math.Abs(bytes); {
	case size >= 1<<20:
		return fmt.Sprintf("%.1f MiB", bytes/(1<<20))
	case size >= 10<<10:
		return fmt.Sprintf("%.0f KiB", bytes/(1<<10))
	}
	return fmt.Sprintf("%.0f B", bytes)
}

// Row is one workload of a validation.
type Row struct {
	// Settings identify it, and Label tells it from the others.
	Settings, Label string
	// Values has a metric's value in each attempt that measured it.
	Values func(Metric) []float64
}
