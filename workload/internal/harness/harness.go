// Package harness owns a measurement. It opens the backend, interleaves the
// repeats, starts workers and ranks together, watches every driver call and
// passes the records on. A workload only supplies an [Engine].
package harness

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/cli/version"
	"github.com/gpuspin/gpuspin/internal/system/process"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/ranks"
	"github.com/gpuspin/gpuspin/workload/internal/sink"
)

// An Engine is one workload's part of a measurement. Its methods run on the
// harness's goroutine, and do all device work through Guard or a group.
type Engine[C results.Config] interface {
	// Check refuses a config that is wrong on any device, and fills in its defaults.
	Check(config C) (C, error)
	// Prepare follows the choice of devices, and returns the configs to run.
	Prepare(h *Harness, configs []C) ([]C, error)
	// Run fills in a run whose config and identity are set.
	Run(h *Harness, config C, run *results.Run) error
	// Close follows Prepare, unless the device was left busy.
	Close(h *Harness) error
}

// A Harness is the state of one measurement that all workloads share.
type Harness struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	options Options
	job     *ranks.Job
	runtime *hip.Runtime
	// devices are the chosen ones, in the user's order.
	devices []*hip.Device
	// queue is nil unless there is a sink.
	queue *sink.Queue
	// current is nil between runs. nextSnapshot is on the clock of hip.Now.
	current      *following
	nextSnapshot int64
	wasStopped   bool
	health       healthWatch
	// leftBusy means that threads or kernels were left behind. Nothing more may
	// run, since it would be timed against them or hang.
	leftBusy bool

	result        *results.Result
	planned, done int // runs
	resultBytes   int
	warningsLock  sync.Mutex
	warnings      []string
}

// Measure runs every config of a workload, as many times as the options say.
// The result is nil only if the settings were refused.
func Measure[C results.Config](ctx context.Context, options Options, kind results.Workload, engine Engine[C], configs []C) (*results.Result, error) {
	checked, points := make([]C, len(configs)), make([]results.Config, len(configs))
	for i, config := range configs {
		config, err := engine.Check(config)
		if err != nil {
			return nil, exit.Usage.Wrap(err)
		}
		checked[i], points[i] = config, config
	}
	options, err := options.checked(len(configs))
	if err != nil {
		return nil, exit.Usage.Wrap(err)
	}
	h := &Harness{options: options, result: &results.Result{
		Version: results.Version, Gpuspin: version.String(), Command: string(kind), StartUnixNs: UnixNs(hip.Now()),
		Host: describeHost(), Labels: options.Labels, Devices: []results.Device{}, Runs: []results.Run{},
	}}
	h.job, err = ranks.Join(ctx, options.forRanks(), ranks.NewSettings(kind, points, options.Repeat), h.Warn)
	// Cancelling also releases every group's context.
	h.ctx, h.cancel = context.WithCancelCause(h.job.Context())
	defer h.cancel(nil)
	if err == nil {
		err = process.Catch(func() error { return carryOut(h, kind, engine, checked) })
	}
	return h.finish(err)
}

func carryOut[C results.Config](h *Harness, kind results.Workload, engine Engine[C], configs []C) (err error) {
	if err := h.openBackend(); err != nil {
		return err
	}
	defer func() {
		if !h.leftBusy && h.ctx.Err() == nil {
			err = errors.Join(err, engine.Close(h))
		}
	}()
	configs, err = engine.Prepare(h, configs)
	if err != nil {
		return err
	}
	if _, err := h.options.checked(len(configs)); err != nil {
		return exit.Usage.Wrap(err)
	}
	return h.withSinks(func() error {
		return h.runAll(kind, len(configs), func(run *results.Run) error {
			run.Config = configs[run.Point]
			return engine.Run(h, configs[run.Point], run)
		})
	})
}

// runAll interleaves the repeats, so that a slow spell of the machine is spread
// over all points.
func (h *Harness) runAll(kind results.Workload, points int, runOne func(*results.Run) error) error {
	var failures []error
	h.planned = points * h.options.Repeat
	for h.done < h.planned {
		run := results.Run{
			ID: rand.Text()[:16], Workload: kind, Point: h.done % points, Repeat: h.done / points, Rank: h.job.Rank,
			Host: h.result.Host, Devices: []results.Device{}, Workers: []results.Worker{}, BeginUnixNs: UnixNs(hip.Now()),
		}
		h.beginRun(&run)
		err := runOne(&run)
		run.EndUnixNs = UnixNs(hip.Now())
		h.endRun()
		run.Status, run.Error = outcome(err)
		h.result.Runs = append(h.result.Runs, run)
		h.done++
		h.lastSnapshot()
		h.progress(0)
		if err != nil && h.planned > 1 && run.Status != results.Interrupted {
			err = fmt.Errorf("point %d, repeat %d: %w", run.Point, run.Repeat, err)
		}
		failures = append(failures, err)
		h.resultBytes += h.encodedSize(&run)
		full := h.resultBytes > resultBudget
		if full && h.done < h.planned {
			failures = append(failures, exit.Usage.Errorf("the result has reached its limit of %d MiB: split the sweep", resultBudget>>20))
		}

		// Ranks that went on after one had failed to start would wait for it in vain.
		mustStop := full || h.leftBusy || h.ctx.Err() != nil || run.Status == results.Stalled ||
			err != nil && exit.Of(err) != exit.Check && h.job.Launcher != ""
		stop, err := h.job.Agree(mustStop)
		failures = append(failures, err)
		if stop || err != nil {
			break
		}
	}
	err := errors.Join(failures...)
	if h.done < h.planned {
		h.Warn(fmt.Sprintf("%d of %d runs were not started", h.planned-h.done, h.planned))
		err = including(err, context.Cause(h.ctx))
	}
	return err
}

// including joins more to err, unless err holds it already.
func including(err, more error) error {
	if more == nil || errors.Is(err, more) {
		return err
	}
	return errors.Join(err, more)
}

// finish completes the result, with those of the other ranks on rank 0.
func (h *Harness) finish(err error) (*results.Result, error) {
	result := h.result
	result.Warnings = h.warningsSoFar()
	result.Summaries, result.EndUnixNs = results.Summarize(result.Runs), UnixNs(hip.Now())
	result.Status, result.Error = outcome(err)
	if gatherErr := h.job.Gather(result, err); gatherErr != nil {
		err = errors.Join(err, gatherErr)
		result.Status, result.Error = outcome(err)
	}
	if exit.Of(err) == exit.Usage && len(result.Runs) == 0 {
		return nil, err
	}
	return result, err
}

// encodedSize is what a run adds to the result file, counting that of every rank.
func (h *Harness) encodedSize(run *results.Run) int {
	data, _ := json.MarshalIndent(run, "    ", "  ") // A failure recurs when the result is written.
	return len(data) * h.ranksTogether()
}

// ranksTogether counts the ranks whose runs end in one result.
func (h *Harness) ranksTogether() int {
	if job := h.job.Describe(); job != nil && job.StartedTogether {
		return job.Size
	}
	return 1
}

// outcome words the error as the program prints it, since reports show it beside command lines.
func outcome(err error) (results.Status, *string) {
	if err == nil {
		return results.OK, nil
	}
	message := setting.ForCommandLine(err)
	switch code := exit.Of(err); {
	case code > exit.Stall || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return results.Interrupted, &message
	case code == exit.Stall:
		return results.Stalled, &message
	}
	return results.Failed, &message
}

// Job is this process's place among the ranks.
func (h *Harness) Job() *ranks.Job { return h.job }

// Warn adds a warning to the result, once. It is safe from any goroutine.
func (h *Harness) Warn(message string) {
	h.warningsLock.Lock()
	defer h.warningsLock.Unlock()
	if slices.Contains(h.warnings, message) {
		return
	}
	h.warnings = append(h.warnings, message)
	if h.options.Notice != nil {
		h.options.Notice(message)
	}
}

func (h *Harness) warningsSoFar() []string {
	h.warningsLock.Lock()
	defer h.warningsLock.Unlock()
	return append([]string{}, h.warnings...)
}

// progress reports nothing during Prepare, when the number of runs is not known yet.
func (h *Harness) progress(shareOfRun float64) {
	if h.queue != nil {
		h.queue.SetDone(shareOfRun)
	}
	if h.options.Progress != nil && h.planned > 0 {
		h.options.Progress((float64(h.done) + min(max(shareOfRun, 0), 1)) / float64(h.planned))
	}
}
