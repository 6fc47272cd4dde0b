package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/plain"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

// A record is a line of CSV, with the name of each cell.
type record []fact

func (r *record) text(name, value string) { *r = append(*r, fact{name, plain.Cell(value)}) }

func (r *record) count(name string, n uint64) { *r = append(*r, fact{name, strconv.FormatUint(n, 10)}) }

// number leaves an unknown value empty.
func (r *record) number(name string, value float64) {
	text := ""
	if !math.IsNaN(value) {
		text = strconv.FormatFloat(value, 'f', -1, 64)
	}
	*r = append(*r, fact{name, text})
}

// writeRecords writes a header with every name in use, and then the records.
func writeRecords(w io.Writer, records []record) error {
	var header []string
	position := map[string]int{}
	for _, r := range records {
		for _, cell := range r {
			if _, known := position[cell.name]; !known {
				position[cell.name], header = len(header), append(header, cell.name)
			}
		}
	}
	lines := [][]string{header}
	for _, r := range records {
		line := make([]string, len(header))
		for _, cell := range r {
			line[position[cell.name]] = cell.value
		}
		lines = append(lines, line)
	}
	return csv.NewWriter(w).WriteAll(lines)
}

// runRecords has a record for each run. A result with no run still gets one,
// so that a failure cannot look like an empty sweep.
func runRecords(result *results.Result) []record {
	var records []record
	for i := range result.Runs {
		run := &result.Runs[i]
		r := runRecord(result, run)
		views[run.Workload].addFigures(&r, run)
		r.text("error", orEmpty(run.Error))
		r.history(result, run.BeginUnixNs, run.Devices)
		records = append(records, r)
	}
	if records == nil {
		var r record
		r.text("status", string(result.Status))
		r.text("backend", orEmpty(result.Backend))
		r.text("error", orEmpty(result.Error))
		r.text("host", result.Host.Name)
		r.history(result, result.StartUnixNs, result.Devices)
		return []record{r}
	}
	return records
}

// workerRecords has a record for each worker of each dispatch run.
func workerRecords(result *results.Result) []record {
	var records []record
	for i := range result.Runs {
		run := &result.Runs[i]
		head := runRecord(result, run)
		for j := range run.Workers {
			worker, r := &run.Workers[j], head[:len(head):len(head)]
			r.number("worker", float64(worker.Index))
			r.number("os_thread_id", float64(worker.OSThreadID))
			r.number("device_index", float64(worker.Device))
			r.figures(&worker.Figures)
			r.history(result, run.BeginUnixNs, run.Devices)
			records = append(records, r)
		}
	}
	return records
}

// history adds what it takes to plot a record over time, and to explain a step.
func (r *record) history(result *results.Result, unixNs int64, devices []results.Device) {
	when := ""
	if unixNs > 0 {
		when = time.Unix(0, unixNs).UTC().Format("2006-01-02T15:04:05.000Z")
	}
	r.text("time", when)
	var drivers, runtimes []string
	for i := range devices {
		drivers, runtimes = append(drivers, orEmpty(devices[i].DriverVersion)), append(runtimes, orEmpty(devices[i].RuntimeVersion))
	}
	r.text("driver", strings.Join(unique(drivers), ", "))
	r.text("runtime", strings.Join(unique(runtimes), ", "))
	r.text("gpuspin", result.Gpuspin)
	for _, key := range slices.Sorted(maps.Keys(result.Labels)) {
		r.text("label_"+plain.Line(key), result.Labels[key])
	}
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

func runRecord(result *results.Result, run *results.Run) record {
	var r record
	r.text("workload", string(run.Workload))
	r.text("status", string(run.Status))
	r.text("backend", orEmpty(result.Backend))
	r.text("device", runModels(run))
	r.text("host", run.Host.Name)
	r.number("point", float64(run.Point))
	r.number("repeat", float64(run.Repeat))
	r.number("rank", float64(run.Rank))
	for _, setting := range results.Settings(run.Config) {
		if number, err := strconv.ParseFloat(setting.Value, 64); err == nil && !math.IsInf(number, 0) && math.Abs(number) < 1<<53 {
			r.number(setting.Name, number)
		} else {
			r.text(setting.Name, setting.Value)
		}
	}
	return r
}

func runModels(run *results.Run) string {
	var names []string
	for _, share := range (metric.Trial{run}).Devices() {
		names = append(names, share.Device.Name)
	}
	return strings.Join(unique(names), ", ")
}

func (r *record) ledger(run *results.Run) {
	r.figures(&run.Totals.Figures)
	r.text("limited_by", strings.TrimPrefix(limitOf(run), absent))
}

func (r *record) figures(f *results.Figures) {
	r.count("dispatched", f.Dispatched)
	r.count("executed", f.Executed)
	r.count("lost", f.Lost)
	r.count("doubled", f.Doubled)
	r.count("warmup_dispatched", f.WarmupDispatched)
	r.count("warmup_executed", f.WarmupExecuted)
	r.number("dispatches_per_second", metric.Number(f.DispatchesPerSecond))
	r.number("wall_ns", metric.Number(f.WallNs))
	r.number("event_ns", metric.Number(f.EventNs))
	r.number("setup_ns", metric.Number(f.SetupNs))
	r.number("graph_build_ns", metric.Number(f.GraphBuildNs))
	r.number("first_launch_ns", metric.Number(f.FirstLaunchNs))
	r.number("held_ns", float64(f.HeldNs))
	r.count("overlaps", f.Overlaps)
	for _, timing := range metric.Timings {
		distribution, count := timing.Of(&f.Timings), uint64(0)
		if distribution != nil {
			count = distribution.Count
		}
		r.count(timing.Name+"_count", count)
		for i, ns := range metric.Describe(distribution) {
			r.number(fmt.Sprintf("%s_%s_ns", timing.Name, strings.ReplaceAll(metric.Statistics[i], ".", "_")), ns)
		}
	}
}

func (r *record) transfer(run *results.Run) {
	if transfer := run.Totals.Transfer; transfer != nil {
		r.count("bytes", transfer.Bytes)
		r.number("gigabytes_per_second", metric.Number(transfer.GigabytesPerSecond))
		r.number("wrong", metric.Number(transfer.Wrong))
	}
	r.number("wall_ns", metric.Number(run.Totals.WallNs))
	if run.Collective == nil {
		return
	}
	r.number("ranks", float64(run.Collective.Ranks))
	for i, timing := range []*results.CollectiveTiming{run.Collective.OutOfPlace, run.Collective.InPlace} {
		if prefix := []string{"out_of_place_", "in_place_"}[i]; timing != nil {
			r.number(prefix+"time_ns", timing.TimeNs)
			r.number(prefix+"algorithm_gigabytes_per_second", timing.AlgorithmGigabytesPerSecond)
			r.number(prefix+"bus_gigabytes_per_second", timing.BusGigabytesPerSecond)
			r.number(prefix+"wrong", metric.Number(timing.Wrong))
		}
	}
}
