package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/system/collective"
	"github.com/gpuspin/gpuspin/internal/system/mpi"
	"github.com/gpuspin/gpuspin/internal/system/nccl"
	"github.com/gpuspin/gpuspin/internal/system/process"
	"github.com/gpuspin/gpuspin/results"
)

// Collective times collectives among the ranks of a job, and checks the data
// that they deliver. GPUs use NCCL or RCCL, and the CPU device uses MPI. Every
// rank must pass the same configs. Those too large for the memory of any rank
// are left out, with a warning.
func Collective(ctx context.Context, options Options, configs ...results.CollectiveConfig) (*results.Result, error) {
	points := make([]results.Config, len(configs))
	for i, config := range configs {
		if err := checkCollective(config); err != nil {
			return nil, exit.Usage.Wrap(err)
		}
		points[i] = config
	}
	return measure(ctx, options, results.Collective, points, new(collectivePlan))
}

// A collectivePlan keeps one endpoint for all its runs, since connecting takes seconds.
type collectivePlan struct {
	endpoint *endpoint
}

func (p *collectivePlan) prepare(h *harness, points []results.Config) ([]results.Config, error) {
	device := h.devices[h.job.LocalRank%len(h.devices)]
	if h.job.Launcher == "" && len(h.devices) > 1 {
		h.warn(fmt.Sprintf("a rank drives one GPU, so only device %d is tested: start a rank for each with mpirun, srun or torchrun", device.Info().Ordinal))
	}
	e := &endpoint{h: h, device: device, onCPU: h.runtime.Backend() == hip.CPU, rank: h.job.Rank, ranks: h.job.Size}
	var configs []results.CollectiveConfig
	for _, point := range points {
		config := point.(results.CollectiveConfig)
		if err := e.checkRestrictions(config); err != nil {
			return nil, exit.Usage.Wrap(err)
		}
		configs = append(configs, config)
	}
	if err := e.checkRows(configs); err != nil {
		return nil, exit.Usage.Wrap(err)
	}
	err := p.work(e, "connecting the ranks", func() error {
		if err := e.connect(slices.MaxFunc(configs, func(a, b results.CollectiveConfig) int { return a.Rings - b.Rings }).Rings); err != nil {
			return err
		}
		limit, err := e.survey()
		if err != nil {
			return err
		}
		configs = e.fit(configs, limit)
		return e.allocate(configs)
	})
	if err != nil {
		return nil, err
	}
	p.endpoint, h.job.together, points = e, true, nil
	for _, config := range configs {
		points = append(points, config)
	}
	return points, nil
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
			e.h.warn(fmt.Sprintf("the largest size is cut to %s, to fit %s", quantity.Size(most), why))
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
		e.h.warn(e.nccl.String() + " is older than 2.9 and cannot be captured in a graph" + instead)
	case e.h.runtime.Backend() == hip.HIP && strings.HasPrefix(e.h.runtime.Version(), "5."):
		e.h.warn("HIP 5 may skip a graph's kernels after its first launch" + instead)
	default:
		return true
	}
	return false
}

func (p *collectivePlan) run(h *harness, run *results.Run) error {
	e, config := p.endpoint, run.Config.(results.CollectiveConfig)
	if err := h.use(run, e.device); err != nil {
		return err
	}
	r := &collectiveRun{endpoint: e, config: config, message: e.message(config), region: h.newRegion(run, 1)}
	name := fmt.Sprintf("%s of %s bytes", config.Operation, quantity.Count(r.message.Bytes()))
	err := p.work(e, name, r.measure)
	r.region.record(run)
	if err != nil {
		// The thread may still be at work on r.
		run.Totals.Transfer = new(results.Transfer)
		return err
	}
	return r.report(run)
}

// work runs f on a thread that is bound to the device, under the watchdog.
func (p *collectivePlan) work(e *endpoint, name string, f func() error) error {
	c := e.h.newCrew()
	working, done := context.WithCancel(c.ctx)
	if p.endpoint != nil {
		c.start(name, func(t *task) error { return e.watchHealth(working, t) })
	}
	c.start(name, func(t *task) (err error) {
		defer done()
		e.task = t
		t.alsoCalls(nccl.InProgress)
		if e.binding, err = e.h.job.pin(0, e.h.described(e.device)); err != nil {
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
	err := e.h.await(c, func() float64 { return 0 })
	if err != nil {
		// Calls may be left that wait for other ranks for ever, and freeing would wait with them.
		e.h.leftBusy = true
		process.DistrustDriver()
	}
	return err
}

func (p *collectivePlan) release(*harness) error {
	e := p.endpoint
	if e == nil {
		return nil
	}
	p.endpoint = nil
	return p.work(e, "teardown", func() error {
		var failures []error
		for _, free := range slices.Backward(e.owned) {
			failures = append(failures, free())
			e.task.tick()
		}
		return errors.Join(failures...)
	})
}
