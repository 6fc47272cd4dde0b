package stress

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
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
	// unfinished is the program whose ledger has yet to be counted.
	unfinished *partial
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
		Check: found.Check, Detail: found.Detail, Lines: found.Lines, Seed: failed.seed, Device: r.devices[failed.worker].Info().Ordinal, Text: failed.Text,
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
	a.run, err = device.Interpreter().Start(a.Plan, r.h.Records() != nil)
	if err != nil {
		return err
	}
	r.current.Store(&a)
	if err := r.await(t, a); err != nil {
		a.run.Stop()
		a.run.Wait(5 * watchdog.Interval)
		return err
	}
	var outcome *model.Outcome
	_ = t.Rest(func() error {
		ledger, times := a.run.Ledger(), a.run.Times()
		outcome = a.Plan.Check(ledger)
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

func (r *stressRun) await(t *watchdog.Task, a attempt) error {
	run, hang, since := a.run, time.Duration(r.config.HangNs), time.Now()
	began, planned := since, uint64(a.Plan.Count(model.KernelRun))
	look := func() uint64 {
		progress := run.Progress()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.unfinished = &partial{results.Counts{Dispatched: planned, Executed: uint64(run.Signed())}, a.worker, int64(time.Since(began))}
		return progress
	}
	for progress := uint64(0); !run.Wait(watchdog.Interval); {
		switch now := look(); {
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
		look()
		return callFailed(err, lines...)
	}
	return nil
}
