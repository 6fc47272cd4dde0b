// Package collective is the engine that times collectives among a job's ranks,
// and checks the data that they deliver.
package collective

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/system/cgroup"
	"github.com/gpuspin/gpuspin/internal/system/collective"
	"github.com/gpuspin/gpuspin/internal/system/mpi"
	"github.com/gpuspin/gpuspin/internal/system/nccl"
	"github.com/gpuspin/gpuspin/internal/system/process"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// An Engine keeps one endpoint for all its runs, since connecting takes seconds.
type Engine struct {
	endpoint *endpoint
}

// Prepare connects the ranks, and leaves out the sizes that do not fit.
func (p *Engine) Prepare(h *harness.Harness, configs []results.CollectiveConfig) ([]results.CollectiveConfig, error) {
	job := h.Job()
	device := h.Devices()[job.LocalRank%len(h.Devices())]
	if job.Launcher == "" && len(h.Devices()) > 1 {
		h.Warn(fmt.Sprintf("a rank drives one GPU, so only device %d is tested: start a rank for each with mpirun, srun or torchrun", device.Info().Ordinal))
	}
	// A GPU's library moves data on threads of its own. mpirun gives a rank one core unless told otherwise.
	if cpus := min(float64(runtime.NumCPU()), *cmp.Or(cgroup.Quota(), new(2.0))); cpus < 2 {
		h.Warn(fmt.Sprintf("this rank and its library's threads share %.3g CPU, so the host may limit the figures: "+
			"give each rank more, as with mpirun --bind-to none or srun --cpus-per-task 4", cpus))
	}
	e := &endpoint{h: h, job: job, device: device, onCPU: h.Backend().IsCPU(), rank: job.Rank, ranks: job.Size}
	for _, config := range configs {
		if err := e.checkRestrictions(config); err != nil {
			return nil, exit.Usage.Wrap(err)
		}
	}
	if err := e.checkRows(configs); err != nil {
		return nil, exit.Usage.Wrap(err)
	}
	err := p.work(e, "connecting the ranks", func() error {
		if err := e.connect(slices.MaxFunc(configs, func(a, b results.CollectiveConfig) int { return a.Rings - b.Rings }).Rings); err != nil {
			return err
		}
		limit, err := e.largestBuffer()
		if err != nil {
			return err
		}
		configs = e.fit(configs, limit)
		return e.allocate(configs)
	})
	if err != nil {
		return nil, err
	}
	p.endpoint = e
	job.NoteStartedTogether()
	return configs, nil
}

// fit returns the configs as they will run, given the most bytes that a buffer may have.
func (e *endpoint) fit(configs []results.CollectiveConfig, limit uint64) []results.CollectiveConfig {
	var fitting []results.CollectiveConfig
	for i, config := range configs {
		most, why := limit, "the least free memory of any rank"
		if countable := uint64(mpi.MaxCount * collective.Type(config.Type).Size()); e.onCPU && countable < most {
			most, why = countable&^(1<<20-1), "the elements that MPI can count"
		}
		if config.SizeBytes > most {
			e.h.Warn(fmt.Sprintf("the largest size is cut to %s, to fit %s", quantity.Size(most), why))
			if i > 0 {
				continue
			}
			config.SizeBytes = most
		}
		if config.GraphLaunches > 0 && (config.Dynamic || e.message(config).Count == 0 || !e.hasGraphs()) {
			config.GraphLaunches = 0
		}
		fitting = append(fitting, config)
	}
	return fitting
}

// hasGraphs warns if a GPU has to do without them.
func (e *endpoint) hasGraphs() bool {
	const instead = ", so the operations are launched one by one"
	switch {
	case e.onCPU:
	case !e.nccl.Captures():
		e.h.Warn(e.nccl.String() + " is older than 2.9 and cannot be captured in a graph" + instead)
	case !e.h.Backend().ReplaysCollectives(e.h.Runtime().Version()):
		major, _, _ := strings.Cut(e.h.Runtime().Version(), ".")
		e.h.Warn(e.h.Backend().API + " " + major + " may skip a graph's kernels after its first launch" + instead)
	default:
		return true
	}
	return false
}

// Run times one size.
func (p *Engine) Run(h *harness.Harness, config results.CollectiveConfig, run *results.Run) error {
	e := p.endpoint
	if err := h.Use(run, e.device); err != nil {
		return err
	}
	r := &collectiveRun{endpoint: e, config: config, message: e.message(config), region: h.NewRegion(run, 1)}
	if !config.Dynamic {
		r.region.Live = r.live
	}
	name := fmt.Sprintf("%s of %s bytes", config.Operation, quantity.Count(r.message.Bytes()))
	err := p.work(e, name, r.measure)
	r.region.Record(run)
	if err != nil {
		// The thread may still be at work on r.
		run.Totals.Transfer = new(results.Transfer)
		return err
	}
	return r.report(run)
}

// work runs f on a thread that is bound to the device, under the watchdog.
func (p *Engine) work(e *endpoint, name string, f func() error) error {
	group := e.h.NewGroup()
	working, done := context.WithCancel(group.Context())
	if p.endpoint != nil {
		group.Start(name, func(t *watchdog.Task) error { return e.watchHealth(working, t) })
	}
	group.Start(name, func(t *watchdog.Task) (err error) {
		defer done()
		e.task = t
		t.AlsoCalls(nccl.InProgress)
		e.binding, err = e.h.Pin(e.device)
		if err != nil {
			return err
		}
		if err := e.device.Open(); err != nil {
			return err
		}
		if err := e.device.Bind(); err != nil {
			return err
		}
		return f()
	})
	err := e.h.Await(group, func() float64 { return 0 })
	if err != nil {
		// Calls may be left that wait for other ranks for ever, and freeing would wait with them.
		e.h.LeaveBusy()
		process.DistrustDriver()
	}
	return err
}

// Close frees the communicators and buffers.
func (p *Engine) Close(*harness.Harness) error {
	e := p.endpoint
	if e == nil {
		return nil
	}
	p.endpoint = nil
	return p.work(e, "teardown", func() error {
		var failures []error
		for _, free := range slices.Backward(e.owned) {
			failures = append(failures, free())
			e.task.Tick()
		}
		return errors.Join(failures...)
	})
}
