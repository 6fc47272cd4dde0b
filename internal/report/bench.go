package report

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/gpuspin/gpuspin/internal/cli/plain"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

// writeBench writes a line of the Go benchmark format for each trial that
// ended ok. benchstat compares only lines under the same header, so the header
// holds nothing that differs between two builds on like machines.
func writeBench(w io.Writer, result *results.Result) {
	points := metric.Points(result)
	fmt.Fprintf(w, "backend: %s\ndevice: %s\ncpu: %s\n", plain.Line(quantity.OrUnknown(result.Backend)),
		plain.Line(deviceModels(result, points)), plain.Line(quantity.OrUnknown(result.Host.CPUModel)))
	if result.Status != results.OK {
		fmt.Fprintln(w, "# status", plain.Line(string(result.Status)))
	}
	metrics := metricsNamed("rate", "time", "busbw", "launch.p50", "latency.p50", "round_trip.p50", "round_trip.p99")
	declared := map[string]bool{}
	for _, point := range points {
		for _, m := range metrics {
			if unit := benchUnit(m, point.Workload); m.Better > 0 && m.AppliesTo(point.Workload) && !declared[unit] {
				declared[unit] = true
				fmt.Fprintln(w, "Unit", unit, "better=higher")
			}
		}
		for _, trial := range point.Trials {
			name := benchName(point, trial.Ranks())
			if _, known := metric.Rate.Worst(trial); !known || trial.Status() != results.OK {
				fmt.Fprintf(w, "# %s left out: %s\n", name, cmp.Or(trouble(trial.Status()), "no rate"))
				continue
			}
			fmt.Fprint(w, name, " ", max(trial.Counts().Executed, 1))
			for _, m := range metrics {
				if reading, known := m.Worst(trial); known {
					fmt.Fprint(w, " ", strconv.FormatFloat(reading.Value, 'g', 7, 64), " ", benchUnit(m, point.Workload))
				}
			}
			fmt.Fprintln(w)
		}
	}
}

func benchUnit(m metric.Metric, workload results.Workload) string {
	switch m.Name {
	case "rate":
		return m.Unit(workload)
	case "time":
		return "ns/op"
	}
	return strings.ReplaceAll(m.Name, ".", "-") + "-" + m.Unit(workload)
}

func benchName(point metric.Point, ranks int) string {
	name := "Benchmark" + strings.ToUpper(string(point.Workload[:1])) + string(point.Workload[1:])
	for _, setting := range metric.Notable(point.Config) {
		name += "/" + strings.Map(func(r rune) rune {
			if unicode.IsSpace(r) || r == '/' {
				return '_'
			}
			return r
		}, plain.Line(setting.String()))
	}
	if ranks > 1 {
		name += fmt.Sprint("/ranks=", ranks)
	}
	return name
}
