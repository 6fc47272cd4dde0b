package dispatch

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// mostFaultsNamed keeps the error readable when every one of 4,096 streams is wrong.
const mostFaultsNamed = 8

// report fills in the run after the collectors have finished, and returns err
// with the verdict of the count.
func (d *dispatchRun) report(run *results.Run, err error) error {
	var (
		all    measures
		faults []error
		now    = hip.Now()
	)
	run.Workers = make([]results.Worker, len(d.workers))
	for _, c := range d.collectors {
		for _, a := range c.stats {
			w := &run.Workers[a.worker.index]
			*w = d.describeWorker(a, now)
			all.merge(&a.measures)
			faults = append(faults, countFaults(w, a.worker)...)
			if stall, ok := errors.AsType[*watchdog.StallError](err); ok && stall.Task == harness.WorkerName(w.Index) {
				err = fmt.Errorf("%w: %s", err, lastDispatch(w))
			}
		}
		if clock := c.timeline.clock; clock.Windows > 0 {
			run.Clocks = append(run.Clocks, results.ClockMapping{Device: c.device.Info().Ordinal, Windows: clock.Windows, MaxErrorNs: clock.MaxError})
		}
	}
	run.Totals.Figures = harness.TotalFigures(run.Workers)
	run.Totals.Timings, run.Series = all.Timings(), d.series.Result()
	if len(faults) > mostFaultsNamed {
		faults = append(faults[:mostFaultsNamed], fmt.Errorf("and %d more streams", len(faults)-mostFaultsNamed))
	}
	err = errors.Join(err, exit.Check.Wrap(errors.Join(faults...)))
	if err == nil {
		run.Limit = findLimit(run, &all)
	}
	return err
}

func (d *dispatchRun) describeWorker(a *workerStats, now int64) results.Worker {
	w := results.Worker{
		Index: a.worker.index, OSThreadID: int(a.worker.threadID.Load()),
		Device: a.worker.collector.device.Info().Ordinal, Streams: []results.Stream{},
	}
	ready := a.worker.ready.Load()
	if ready == nil {
		return w
	}
	for i := range a.streams {
		tally := ready.loop.Tally(i)
		stream := results.Stream{
			Index: w.Index*len(a.streams) + i, RingRecords: tally.RingRecords, PeakBacklog: tally.PeakBacklog,
			Counts: results.Counts{
				Dispatched: tally.Dispatched, Executed: tally.Executed, Lost: tally.Lost, Doubled: tally.Doubled,
				WarmupDispatched: tally.WarmupDispatched, WarmupExecuted: tally.WarmupExecuted,
			},
		}
		if d.config.Partitions != 0 {
			stream.Partition = new((d.firstPartition(a.worker) + i) % d.config.Partitions)
		}
		resultset.AddCounts(&w.Counts, stream.Counts)
		w.Streams = append(w.Streams, stream)
	}
	progress := ready.loop.Progress()
	w.Binding, w.Timings, w.Overlaps = ready.binding, a.Timings(), a.overlaps
	w.Marks, w.Ranges, w.HeldNs = progress.Marks, a.worker.ranges.Load(), int64(progress.Held)
	w.SetupNs, w.FirstLaunchNs = new(int64(ready.setup)), harness.Known(int64(progress.FirstLaunch))
	if d.config.GraphSize > 0 {
		w.GraphBuildNs = new(int64(progress.GraphBuild))
	}
	if start := d.region.Start(); start != 0 && start < now {
		end := cmp.Or(a.worker.end.Load(), now)
		w.EndUnixNs, w.WallNs = new(harness.UnixNs(end)), new(end-start)
		w.DispatchesPerSecond = harness.PerSecond(w.Executed, w.WallNs)
		if d.config.Wait == "event" {
			w.EventNs = harness.Known(int64(progress.Events))
		}
	}
	return w
}

// countFaults has an error for each stream whose ledger disagrees with its
// launches. A stopped worker's kernels may just not have run yet.
func countFaults(w *results.Worker, state *worker) (faults []error) {
	finished := state.end.Load() != 0
	for i, s := range w.Streams {
		if s.Lost == 0 && s.Doubled == 0 && (!finished || s.Executed == s.Dispatched && s.WarmupExecuted == s.WarmupDispatched) {
			continue
		}
		tally := state.ready.Load().loop.Tally(i)
		faults = append(faults, fmt.Errorf("worker %d, stream %d: dispatched %d, executed %d%s%s", w.Index, s.Index,
			s.Dispatched, s.Executed, fault(s.Lost, "lost", tally.FirstLost), fault(s.Doubled, "doubled", tally.FirstDoubled)))
	}
	return faults
}

func fault(count uint64, kind string, first *uint64) string {
	switch {
	case count == 0:
		return ""
	case first == nil:
		return fmt.Sprintf(", %d %s", count, kind)
	}
	return fmt.Sprintf(", %d %s (first at dispatch %d)", count, kind, *first)
}

// lastDispatch says where a stalled worker stood, on its stream that is furthest behind.
func lastDispatch(w *results.Worker) string {
	var behind results.Stream
	owed := func(s results.Stream) int64 {
		return int64(s.Dispatched + s.WarmupDispatched - s.Executed - s.WarmupExecuted)
	}
	for i, s := range w.Streams {
		if i == 0 || owed(s) > owed(behind) {
			behind = s
		}
	}
	phase, dispatched, executed := "", behind.Dispatched, behind.Executed
	if dispatched == 0 {
		phase, dispatched, executed = "warm-up ", behind.WarmupDispatched, behind.WarmupExecuted
	}
	if dispatched == 0 {
		return fmt.Sprintf("it had made no dispatch on device %d", w.Device)
	}
	return fmt.Sprintf("its last was %sdispatch %d on stream %d of device %d, where %d of %d have executed",
		phase, dispatched-1, behind.Index, w.Device, executed, dispatched)
}
