package workload

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/version"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/system/process"
	"github.com/gpuspin/gpuspin/results"
)

// A plan is one workload's part of a measurement. Its methods run on the
// harness's goroutine, and do all device work through guard or a crew.
type plan interface {
	// prepare follows the choice of devices, and returns the configs to run.
	prepare(h *harness, configs []results.Config) ([]results.Config, error)
	// run fills in a run whose config and identity are set.
	run(h *harness, run *results.Run) error
	// release follows prepare, unless the device was left busy.
	release(h *harness) error
}

// A harness is the state of one measurement that all workloads share.
type harness struct {
	ctx     context.Context
	options Options
	job     *job
	runtime *hip.Runtime
	// devices are the chosen ones, in the user's order.
	devices []*hip.Device
	// records is nil unless the caller wants them. Its errors surface when it closes.
	records *results.RecordsWriter
	// leftBusy means that threads or kernels were left behind. Nothing more may
	// run, since it would be timed against them or hang.
	leftBusy bool

	result        *results.Result
	planned, done int // runs
	resultBytes   int
	warningsLock  sync.Mutex
	warnings      []string
}

// measure runs every config of a workload, as many times as the options say.
func measure(ctx context.Context, options Options, kind results.Workload, configs []results.Config, p plan) (*results.Result, error) {
	options, err := options.checked(len(configs))
	if err != nil {
		return nil, exit.Usage.Wrap(err)
	}
	h := &harness{options: options, result: &results.Result{
		Version: results.Version, Gpuspin: version.String(), Command: string(kind), StartUnixNs: unixNs(hip.Now()),
		Host: describeHost(), Devices: []results.Device{}, Runs: []results.Run{},
	}}
	h.job, err = options.join(ctx, configs, h.warn)
	// This also releases every crew's context.
	ctx, cancel := context.WithCancel(h.job.context())
	defer cancel()
	h.ctx = ctx
	if err == nil {
		err = process.Catch(func() error { return h.carryOut(kind, configs, p) })
	}

	result := h.result
	h.warningsLock.Lock()
	result.Warnings = append([]string{}, h.warnings...)
	h.warningsLock.Unlock()
	result.Summaries, result.EndUnixNs, result.Job = results.Summarize(result.Runs), unixNs(hip.Now()), h.job.describe()
	result.Status, result.Error = outcome(err)
	if gatherErr := h.job.gather(result, err); gatherErr != nil {
		err = errors.Join(err, gatherErr)
		result.Status, result.Error = outcome(err)
	}
	if exit.Of(err) == exit.Usage && len(result.Runs) == 0 {
		return nil, err
	}
	return result, err
}

func (h *harness) carryOut(kind results.Workload, configs []results.Config, p plan) (err error) {
	if err := h.openBackend(); err != nil {
		return err
	}
	defer func() {
		if !h.leftBusy && h.ctx.Err() == nil {
			err = errors.Join(err, p.release(h))
		}
	}()
	if configs, err = p.prepare(h, configs); err != nil {
		return err
	}
	if h.options.Records == "" {
		return h.runAll(kind, configs, p)
	}
	file, err := atomicfile.Create(h.options.Records)
	if err != nil {
		return fmt.Errorf("--records: %w", err)
	}
	defer file.Close()
	h.records, h.result.Records = results.NewRecordsWriter(file), &h.options.Records
	err = h.runAll(kind, configs, p)
	return errors.Join(err, h.closeRecords(file))
}

// closeRecords puts an earlier file, and room for the result, before records
// that are not whole.
func (h *harness) closeRecords(file *atomicfile.Stream) error {
	const besidesRuns = 256 << 10
	err := h.records.Close()
	if err == nil {
		err = file.Finish()
	}
	if err == nil {
		return nil
	}
	var room int
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		// The result may be on the disk twice, as it is replaced after an export.
		room = 2 * (h.resultBytes + besidesRuns)
	}
	if file.Abandon(int64(room)) {
		return fmt.Errorf("the records are incomplete: %w", err)
	}
	h.result.Records = nil
	return fmt.Errorf("the records are lost, and the earlier file is kept: %w", err)
}

// runAll interleaves the repeats, so that a slow spell of the machine is spread
// over all points.
func (h *harness) runAll(kind results.Workload, configs []results.Config, p plan) error {
	var failures []error
	h.planned = len(configs) * h.options.Repeat
	for h.done < h.planned {
		run := results.Run{
			ID: rand.Text()[:16], Workload: kind, Point: h.done % len(configs), Repeat: h.done / len(configs), Rank: h.job.rank(),
			Host: h.result.Host, Devices: []results.Device{}, Workers: []results.Worker{}, BeginUnixNs: unixNs(hip.Now()),
		}
		run.Config = configs[run.Point]
		err := p.run(h, &run)
		run.EndUnixNs = unixNs(hip.Now())
		run.Status, run.Error = outcome(err)
		h.result.Runs = append(h.result.Runs, run)
		h.done++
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
			err != nil && exit.Of(err) != exit.Check && h.job.describe() != nil
		stop, err := h.job.agree(mustStop)
		failures = append(failures, err)
		if stop || err != nil {
			break
		}
	}
	err := errors.Join(failures...)
	if h.done < h.planned {
		h.warn(fmt.Sprintf("%d of %d runs were not started", h.planned-h.done, h.planned))
		if cause := context.Cause(h.ctx); !errors.Is(err, cause) && cause != nil {
			err = errors.Join(err, cause)
		}
	}
	return err
}

// encodedSize is what a run adds to the result file, with its like on every rank.
func (h *harness) encodedSize(run *results.Run) int {
	data, _ := json.MarshalIndent(run, "    ", "  ") // A failure recurs when the result is written.
	if job := h.job.describe(); job != nil && job.StartedTogether {
		return len(data) * job.Size
	}
	return len(data)
}

func outcome(err error) (results.Status, *string) {
	switch code := exit.Of(err); {
	case err == nil:
		return results.OK, nil
	case code > exit.Stall || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return results.Interrupted, new(err.Error())
	case code == exit.Stall:
		return results.Stalled, new(err.Error())
	}
	return results.Failed, new(err.Error())
}

// newCrew returns a crew for h.await.
func (h *harness) newCrew() *crew { return newCrew(h.ctx, h.options.StallTimeout) }

// await waits for a crew. share, if set, says how much of the run is done.
func (h *harness) await(c *crew, share func() float64) error {
	err := c.wait(func() {
		if share != nil {
			h.progress(share())
		}
	})
	h.leftBusy = h.leftBusy || c.abandoned
	if code := exit.Of(err); code == exit.Stall || code == exit.Runtime && h.ctx.Err() == nil {
		process.DistrustDriver()
	}
	return err
}

// guard runs one task under the watchdog. After an error, work may still be
// running if h.leftBusy is set.
func (h *harness) guard(name string, work func(*task) error) error {
	c := h.newCrew()
	c.start(name, work)
	return h.await(c, nil)
}

// tearDown is a guard that outlasts a cancellation, though only by a moment,
// since a signal must not wait for a driver that hangs. It does nothing on a
// device that was left busy.
func (h *harness) tearDown(work func(*task) error) error {
	if h.leftBusy {
		return nil
	}
	const moment = 300 * time.Millisecond
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(h.ctx))
	defer cancel(nil)
	defer context.AfterFunc(h.ctx, func() { time.AfterFunc(moment, func() { cancel(context.Cause(h.ctx)) }) })()
	c := newCrew(ctx, h.options.StallTimeout)
	c.start("teardown", work)
	return h.await(c, nil)
}

// use opens the devices that a run needs, and lists them in it.
func (h *harness) use(run *results.Run, devices ...*hip.Device) error {
	for _, device := range devices {
		run.Devices = append(run.Devices, h.described(device))
	}
	return h.guard("set-up", func(*task) error { return eachDevice(devices, (*hip.Device).Open) })
}

func eachDevice(devices []*hip.Device, do func(*hip.Device) error) error {
	for _, device := range devices {
		if err := do(device); err != nil {
			return err
		}
	}
	return nil
}

func (h *harness) described(device *hip.Device) results.Device {
	return h.result.Devices[device.Info().Ordinal]
}

// warn adds a warning to the result, once. It is safe from any goroutine.
func (h *harness) warn(message string) {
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

func (h *harness) progress(shareOfRun float64) {
	if h.options.Progress != nil {
		h.options.Progress((float64(h.done) + min(max(shareOfRun, 0), 1)) / float64(h.planned))
	}
}

// The offset is taken once, so that a step of the wall clock cannot reorder times.
var epochOffset = sync.OnceValue(func() int64 { return time.Now().UnixNano() - hip.Now() })

// unixNs converts a time from the clock of hip.Now.
func unixNs(monotonic int64) int64 { return monotonic + epochOffset() }
