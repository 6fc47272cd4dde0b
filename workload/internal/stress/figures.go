package stress

import (
	"math"
	"slices"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/internal/stress/interpreter"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
)

// A partial is how far a program has come. Its dispatches are all that it should run.
type partial struct {
	results.Counts
	worker int
	wallNs int64
}

func (r *stressRun) count(a attempt, ledger *model.Ledger, times *interpreter.Times, outcome *model.Outcome, binding *results.Binding) {
	r.mu.Lock()
	defer r.mu.Unlock()
	w, plan := &r.workers[a.worker], a.Plan
	r.unfinished = nil
	addWork(w, results.Counts{
		Dispatched: uint64(plan.Count(model.KernelRun)), Executed: uint64(len(ledger.Kernels)), Lost: uint64(outcome.Lost), Doubled: uint64(outcome.Doubled),
	}, times.End-times.Start)
	w.OSThreadID, w.Binding, w.EndUnixNs = times.Threads[0].ID, binding, new(harness.UnixNs(times.End))
	for _, m := range plan.Markers {
		if m.Begin == m.End {
			w.Marks++
		} else {
			w.Ranges++
		}
	}
	for i := range plan.Work {
		switch work := &plan.Work[i]; {
		case work.Kind == model.KernelRun && work.Signed.Ordered:
			r.detail.Ordered++
		case work.Kind == model.HostRun && work.Stream != model.None:
			r.detail.HostFunctions++
		}
	}
	r.detail.Operations += uint64(plan.Steps())
	r.detail.Copies += uint64(plan.Count(model.CopyRun))
	r.detail.Memsets += uint64(plan.Count(model.MemsetRun))
	r.features |= a.features
}

func addWork(w *results.Worker, counts results.Counts, wallNs int64) {
	resultset.AddCounts(&w.Counts, counts)
	if w.WallNs != nil {
		wallNs += *w.WallNs
	}
	w.WallNs = &wallNs
	w.DispatchesPerSecond = harness.PerSecond(w.Executed, w.WallNs)
}

// record puts the kernels on the host's clock by one offset: the least with
// which none starts before its call. A program is too short for the clocks to drift.
func (r *stressRun) record(a attempt, ledger *model.Ledger, times *interpreter.Times, outcome *model.Outcome) {
	if r.h.Records() == nil {
		return
	}
	toUnix := harness.UnixNs(0)
	run := &results.ProgramRun{Text: a.Text, StartUnixNs: times.Start + toUnix, EndUnixNs: times.End + toUnix}
	for _, thread := range times.Threads {
		for i := range thread.Bounds {
			thread.Bounds[i] += toUnix
		}
		run.Threads = append(run.Threads, results.ProgramThread{OSThreadID: thread.ID, BoundsUnixNs: thread.Bounds})
	}
	rate, offset := r.devices[a.worker].Info().WallClockKHz, int64(math.MinInt64)
	for i, index := range outcome.Records {
		work := &a.Plan.Work[i]
		if work.Kind != model.KernelRun || index == model.None || rate == 0 {
			continue
		}
		k, nanoseconds := &ledger.Kernels[index], func(ticks uint64) int64 { return int64(float64(int64(ticks)) * 1e6 / float64(rate)) }
		start := nanoseconds(k.Start - ledger.Kernels[0].Start)
		run.Kernels = append(run.Kernels, results.Kernel{Stream: work.Stream, Sequence: uint64(i), StartUnixNs: start, DurationNs: nanoseconds(k.End - k.Start)})
		offset = max(offset, run.StartUnixNs-start)
		if work.Signed.Ordered {
			offset = max(offset, run.Threads[work.Call.Thread].BoundsUnixNs[work.Call.Index]-start)
		}
	}
	for i := range run.Kernels {
		run.Kernels[i].StartUnixNs += offset
	}
	r.h.Records().Put(&results.Batch{Run: r.id, Worker: a.worker, Index: r.batches[a.worker], SyncedUnixNs: run.EndUnixNs, Program: run})
	r.batches[a.worker]++
}

// describe gives the figures so far. Only time inside programs counts towards the rate.
func (r *stressRun) describe(run *results.Run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	detail := r.detail
	detail.Features = r.features.List()
	run.Stress, run.Workers = &detail, slices.Clone(r.workers)
	if p := r.unfinished; p != nil {
		addWork(&run.Workers[p.worker], p.Counts, p.wallNs)
	}
	run.Totals.Figures = harness.TotalFigures(run.Workers)
	var wall time.Duration
	for _, w := range run.Workers {
		if w.WallNs != nil {
			wall += time.Duration(*w.WallNs)
		}
	}
	run.Totals.WallNs = harness.Known(int64(wall))
	run.Totals.DispatchesPerSecond = harness.PerSecond(run.Totals.Executed, run.Totals.WallNs)
}

func (r *stressRun) share() float64 {
	if start := r.region.Start(); r.config.DurationNs != 0 && start != 0 {
		return float64(hip.Now()-start) / float64(r.config.DurationNs)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return float64(r.detail.Programs) / float64(max(r.config.Programs, 1))
}
