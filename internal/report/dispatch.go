package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

// Past this many workers or ranks, a table lists only those worth a look.
const mostRows = 16

// dispatchSections show one run by worker, by device and by timing.
func dispatchSections(run *results.Run, suffix string) []section {
	if len(run.Workers) == 0 {
		return nil
	}
	workers, notes := notableWorkers(run)
	sections := []section{workerSection(run, workers, "Workers"+suffix, notes)}
	if shares := (metric.Trial{run}).Devices(); len(shares) > 1 {
		sections = append(sections, deviceSection(shares, "Devices"+suffix))
	}
	if timings := timingSection(run, "Timings"+suffix); len(timings.table.rows) > 0 {
		sections = append(sections, timings)
		if len(workers) > 1 {
			sections = append(sections, workerTimingSection(workers, "Median timings by worker"+suffix))
		}
	}
	return sections
}

func miscounted(c results.Counts) bool {
	return c.Executed != c.Dispatched || c.Lost > 0 || c.Doubled > 0
}

// notableWorkers picks all of a few workers. Of many it picks those with a
// wrong count, the slowest, the median and the fastest.
func notableWorkers(run *results.Run) ([]*results.Worker, []string) {
	workers := make([]*results.Worker, len(run.Workers))
	for i := range workers {
		workers[i] = &run.Workers[i]
	}
	if len(workers) <= mostRows {
		return workers, nil
	}
	slices.SortStableFunc(workers, func(a, b *results.Worker) int {
		return cmp.Compare(metric.Number(a.DispatchesPerSecond), metric.Number(b.DispatchesPerSecond))
	})
	var shown []*results.Worker
	wrong := 0
	for i, worker := range workers {
		if miscounted(worker.Counts) {
			wrong++
		}
		if i < 3 || i == len(workers)/2 || i == len(workers)-1 || miscounted(worker.Counts) && wrong <= mostRows/2 {
			shown = append(shown, worker)
		}
	}
	note := "Of " + quantity.Plural(len(workers), "worker") + ", these are the three slowest, the median and the fastest"
	if wrong > 0 {
		note += fmt.Sprintf(", with %d of the %d whose counts differ", min(wrong, mostRows/2), wrong)
	}
	return shown, []string{note + ". The result file has them all."}
}

func workerSection(run *results.Run, workers []*results.Worker, heading string, notes []string) section {
	t := &table{columns: slices.Concat([]column{{name: "worker", words: true}},
		numbers("device", "dispatched", "executed", "rate", "wall", "event", "set-up", "first launch"),
		[]column{{name: "CPUs", words: true, spare: true}})}
	add := func(name, device, cpus string, f *results.Figures) {
		rowTone := neutral
		if miscounted(f.Counts) {
			rowTone = bad
		}
		t.add(rowTone, name, device, quantity.Count(f.Dispatched), quantity.Count(f.Executed),
			metric.Rate.Format(results.Dispatch, metric.Number(f.DispatchesPerSecond)),
			duration(metric.Number(f.WallNs)), optionalDuration(metric.Number(f.EventNs)),
			duration(metric.Number(f.SetupNs)), duration(metric.Number(f.FirstLaunchNs)), cpus)
	}
	for _, worker := range workers {
		cpus := ""
		if worker.Binding != nil {
			cpus = worker.Binding.CPUs
		}
		add(fmt.Sprint(worker.Index), deviceName(run, worker.Device), cpus, &worker.Figures)
	}
	add("total", "", "", &run.Totals.Figures)
	if ns := run.Totals.GraphBuildNs; ns != nil {
		notes = append(notes, "Building graphs took "+duration(float64(*ns))+" of the set-up.")
	}
	if run.Totals.HeldNs > 0 {
		notes = append(notes, "Full ledger rings held the workers back for "+duration(float64(run.Totals.HeldNs))+".")
	}
	return section{heading: heading, table: t.compact(), notes: notes}
}

// deviceName is such as cuda:0, so that no row of CPU figures can pass for a GPU's.
func deviceName(run *results.Run, index int) string {
	for i := range run.Devices {
		if run.Devices[i].Index == index {
			return fmt.Sprintf("%s:%d", run.Devices[i].Backend, index)
		}
	}
	return fmt.Sprint(index)
}

func deviceSection(shares []metric.DeviceShare, heading string) section {
	t := &table{columns: append([]column{{name: "device", words: true}, {name: "name", words: true}}, numbers("workers", "executed", "rate")...)}
	for _, share := range shares {
		t.add(neutral, fmt.Sprintf("%s:%d", share.Device.Backend, share.Device.Index), share.Device.Name,
			fmt.Sprint(share.Workers), quantity.Count(share.Executed), metric.Rate.Format(results.Dispatch, share.Rate))
	}
	return section{heading: heading, table: t}
}

func timingSection(run *results.Run, heading string) section {
	s := section{heading: heading, table: &table{
		columns: slices.Concat([]column{{name: "timing", words: true}}, numbers("count"), numbers(metric.Statistics...)),
	}}
	var missing []string
	for _, timing := range metric.Timings {
		distribution := timing.Of(&run.Totals.Timings)
		if distribution == nil {
			missing = append(missing, timing.Name)
			continue
		}
		cells := []string{timing.Name, quantity.Count(distribution.Count)}
		for _, ns := range metric.Describe(distribution) {
			cells = append(cells, duration(ns))
		}
		s.table.add(neutral, cells...)
	}
	if missing != nil {
		s.notes = append(s.notes, "No samples of "+strings.Join(missing, ", ")+".")
	}
	var clockError int64
	for _, mapping := range run.Clocks {
		clockError = max(clockError, mapping.MaxErrorNs)
	}
	if clockError > 0 && run.Totals.Timings.Latency != nil {
		s.notes = append(s.notes, "Latency (launch to kernel start) spans two clocks, and may be off by "+duration(float64(clockError))+".")
	}
	if run.Totals.Overlaps > 0 {
		s.notes = append(s.notes, quantity.Count(run.Totals.Overlaps)+" kernels overlapped the one before, and have no gap.")
	}
	return s
}

func workerTimingSection(workers []*results.Worker, heading string) section {
	t := &table{columns: []column{{name: "worker", words: true}}}
	for _, timing := range metric.Timings {
		t.columns = append(t.columns, column{name: timing.Name})
	}
	for _, worker := range workers {
		cells := []string{fmt.Sprint(worker.Index)}
		for _, timing := range metric.Timings {
			if distribution := timing.Of(&worker.Timings); distribution != nil {
				cells = append(cells, duration(float64(distribution.P50Ns)))
			} else {
				cells = append(cells, absent)
			}
		}
		t.add(neutral, cells...)
	}
	return section{heading: heading, table: t.compact()}
}
