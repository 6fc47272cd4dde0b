package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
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
	metrics := metricsNamed("rate", "busbw", "launch.p50", "latency.p50", "round_trip.p50", "round_trip.p99")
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
			cost, costUnit := benchCost(trial)
			if !(cost > 0) || math.IsInf(cost, 0) || trial.Status() != results.OK {
				fmt.Fprintf(w, "# %s left out: %s\n", name, cmp.Or(trouble(trial.Status()), "no rate"))
				continue
			}
			fmt.Fprint(w, name, " ", max(trial.Counts().Executed, 1), " ", strconv.FormatFloat(cost, 'g', 7, 64), " ", costUnit)
			for _, m := range metrics {
				if reading, known := m.Worst(trial); known {
					fmt.Fprint(w, " ", strconv.FormatFloat(reading.Value, 'g', 7, 64), " ", benchUnit(m, point.Workload))
				}
			}
			fmt.Fprintln(w)
		}
	}
}

// benchCost is a line's first figure. Dashboards take that one to be better
// when it is smaller, so it is a time: of an operation, or else the inverse of the rate.
func benchCost(trial metric.Trial) (ns float64, unit string) {
	if operation, known := metricsNamed("time")[0].Worst(trial); known {
		return operation.Value, "ns/op"
	}
	rate, _ := metric.Rate.Worst(trial)
	if metric.TraitsOf(trial[0].Workload).CountsDispatches {
		return 1e9 / rate.Value, "ns/op"
	}
	return 1e6 / rate.Value, "ns/MB"
}

func benchUnit(m metric.Metric, workload results.Workload) string {
	if m.Name == metric.Rate.Name {
		return m.Unit(workload)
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
