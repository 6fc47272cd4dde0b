package stress

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/internal/stress/interpreter"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
	"github.com/gpuspin/gpuspin/workload/internal/histogram"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// A stressRun is one task that starts each program and waits for it. The
// program's own threads make the vendor's calls.
type stressRun struct {
	h       *harness.Harness
	id      string
	config  results.StressConfig
	region  *harness.Region
	devices []*hip.Device
	// next returns the program with that number.
	next func(uint64) (*subject, error)
	// current is the program that is running, or has failed.
	current atomic.Pointer[attempt]
	// callLines are the lines that calls named last.
	callLines atomic.Pointer[[]int]

	// The task may be left behind in the driver, so the report reads these under the lock.
	mu       sync.Mutex
	workers  []results.Worker
	batches  []uint64
	detail   results.StressDetail
	features program.Features
}

// An attempt is a program on a device.
type attempt struct {
	*subject
	worker int
	// run is nil until it has started.
	run interpreter.Run
}

const taskName = "a stress program"

// A programError is a check that a program failed.
type programError struct{ model.Failure }

func (e *programError) Error() string { return e.Detail }

func newStressRun(h *harness.Harness, config results.StressConfig, run *results.Run, devices []*hip.Device) *stressRun {
	r := &stressRun{h: h, id: run.ID, config: config, region: h.NewRegion(run, 1), devices: devices, batches: make([]uint64, len(devices))}
	for i, device := range devices {
		r.workers = append(r.workers, results.Worker{Index: i, Device: device.Info().Ordinal, Streams: []results.Stream{}})
	}
	r.region.Live = func(run *results.Run, _ *histogram.Set) { r.describe(run) }
	return r
}

func (r *stressRun) execute(run *results.Run) error {
	group := r.h.NewGroup()
	group.Start(taskName, r.work)
	err := r.h.Await(group, r.share)
	r.region.Record(run)
	r.describe(run)
	failed := r.current.Load()
	if err == nil || failed == nil {
		return err
	}
	if exit.Of(err) != exit.Check {
		// The program's threads may still be in the runtime.
		r.h.LeaveBusy()
	}
	found, blamed := r.failureOf(err)
	if !blamed {
		return err
	}
	failure := results.StressFailure{
		Check: found.Check, Detail: found.Detail, Lines: found.Lines, Seed: failed.seed, Device: r.devices[failed.worker].Info().Ordinal, Text: failed.text,
	}
	run.Stress.Failure, run.Stress.Programs = &failure, run.Stress.Programs+1
	name := "the program"
	if failed.seed != nil {
		name = fmt.Sprint("the program of seed ", *failed.seed)
	}
	return exit.Of(err).Errorf("%s failed the %s check: %s", name, failure.Check, failure.Detail)
}

// failureOf is false where the program is not to blame, as after a signal.
func (r *stressRun) failureOf(err error) (model.Failure, bool) {
	if stall, ok := errors.AsType[*watchdog.StallError](err); ok && stall.Task == taskName {
		detail := fmt.Sprintf("no progress for %v in %s", stall.Timeout, cmp.Or(stall.Call, "any thread"))
		return model.Failure{Check: model.HangCheck, Detail: detail, Lines: *cmp.Or(r.callLines.Load(), new([]int))}, true
	}
	if failed, ok := errors.AsType[*programError](err); ok {
		return failed.Failure, true
	}
	return model.Failure{}, false
}

// callFailed is for a vendor's call that failed, or crashed, in a legal program.
func callFailed(err error, lines ...int) error {
	check := model.ErrorCheck
	if errors.As(err, new(*interpreter.CrashError)) {
		check = model.CrashCheck
	}
	return &programError{model.Failure{Check: check, Detail: err.Error(), Lines: lines}}
}

// calls says where the program's threads are, for the report of a stall.
func (r *stressRun) calls() string {
	a := r.current.Load()
	if a == nil || a.run == nil {
		return ""
	}
	text, lines := a.run.Calls()
	r.callLines.Store(&lines)
	return text
}

func (r *stressRun) work(t *watchdog.Task) error {
	t.AlsoCalls(r.calls)
	start, err := r.region.Enter(t)
	if err != nil {
		return err
	}
	for n := uint64(0); n == 0 || n < r.config.Programs || hip.Now()-start < r.config.DurationNs; n++ {
		a := attempt{worker: int(n % uint64(len(r.devices)))}
		err := t.Rest(func() (err error) {
			a.subject, err = r.next(n)
			return err
		})
		if err == nil {
			err = r.try(t, a)
		}
		if err != nil {
			return err
		}
		r.current.Store(nil)
	}
	return r.region.Leave(t)
}

func (r *stressRun) try(t *watchdog.Task, a attempt) error {
	device := r.devices[a.worker]
	// The program's threads inherit this one's binding.
	binding, err := r.h.Pin(device)
	if err != nil {
		return err
	}
	a.run, err = device.Interpreter().Start(a.plan)
	if err != nil {
		return err
	}
	r.current.Store(&a)
	if err := r.await(t, a.run); err != nil {
		a.run.Stop()
		a.run.Wait(5 * watchdog.Interval)
		return err
	}
	var outcome *model.Outcome
	_ = t.Rest(func() error {
		ledger, times := a.run.Ledger(), a.run.Times()
		outcome = a.plan.Check(ledger)
		r.count(a, ledger, times, outcome, binding)
		r.record(a, ledger, times, outcome)
		return nil
	})
	// What the ledger shows came first, and may be why the rest cannot be freed.
	switch err := a.run.Close(); {
	case len(outcome.Failures) > 0:
		return exit.Check.Wrap(&programError{outcome.Failures[0]})
	case err != nil:
		return callFailed(fmt.Errorf("freeing what it left: %w", err))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.detail.Programs++
	return t.Stopped()
}

func (r *stressRun) await(t *watchdog.Task, run interpreter.Run) error {
	hang, since := time.Duration(r.config.HangNs), time.Now()
	for progress := uint64(0); !run.Wait(watchdog.Interval); {
		switch now := run.Progress(); {
		case t.Stopped() != nil:
			return t.Stopped()
		case now != progress:
			progress, since = now, time.Now()
			t.Tick()
		case hang != 0 && time.Since(since) > hang && !run.Pausing():
			return exit.Stall.Wrap(&watchdog.StallError{Task: taskName, Call: r.calls(), Timeout: hang})
		}
	}
	if lines, err := run.Err(); err != nil {
		return callFailed(err, lines...)
	}
	return nil
}

func (r *stressRun) count(a attempt, ledger *model.Ledger, times *interpreter.Times, outcome *model.Outcome, binding *results.Binding) {
	r.mu.Lock()
	defer r.mu.Unlock()
	w, plan := &r.workers[a.worker], a.plan
	resultset.AddCounts(&w.Counts, results.Counts{
		Dispatched: uint64(plan.Count(model.KernelRun)), Executed: uint64(len(ledger.Kernels)), Lost: uint64(outcome.Lost), Doubled: uint64(outcome.Doubled),
	})
	wall := times.End - times.Start
	if w.WallNs != nil {
		wall += *w.WallNs
	}
	w.OSThreadID, w.Binding, w.WallNs, w.EndUnixNs = times.Threads[0].ID, binding, &wall, new(harness.UnixNs(times.End))
	w.DispatchesPerSecond = harness.PerSecond(w.Executed, w.WallNs)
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
	r.detail.Memsets += uint64(plan.Count(model.MemsetRun)) + 1
	r.features |= a.features
}

// record puts the kernels on the host's clock by one offset: the least with
// which none starts before its call. A program is too short for the clocks to drift.
func (r *stressRun) record(a attempt, ledger *model.Ledger, times *interpreter.Times, outcome *model.Outcome) {
	if r.h.Records() == nil {
		return
	}
	toUnix := harness.UnixNs(0)
	run := &results.ProgramRun{Text: a.text, StartUnixNs: times.Start + toUnix, EndUnixNs: times.End + toUnix}
	for _, thread := range times.Threads {
		for i := range thread.Bounds {
			thread.Bounds[i] += toUnix
		}
		run.Threads = append(run.Threads, results.ProgramThread{OSThreadID: thread.ID, BoundsUnixNs: thread.Bounds})
	}
	rate, offset := r.devices[a.worker].Info().WallClockKHz, int64(math.MinInt64)
	for i, index := range outcome.Records {
		work := &a.plan.Work[i]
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
	run.Stress, run.Workers, run.Totals.Figures = &detail, slices.Clone(r.workers), harness.TotalFigures(r.workers)
	var wall time.Duration
	for _, w := range r.workers {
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
