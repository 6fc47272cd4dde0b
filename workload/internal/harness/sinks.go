package harness

import (
	"errors"
	"math"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/internal/live/sample"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/sink"
	"github.com/gpuspin/gpuspin/workload/internal/sink/recordfile"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// Records is where an engine puts its batches. It is nil when nothing takes them.
func (h *Harness) Records() *sink.Queue {
	if h.queue == nil || !h.queue.TakesBatches() {
		return nil
	}
	return h.queue
}

// withSinks opens the sinks that the options ask for, calls run, and closes them.
func (h *Harness) withSinks(run func() error) (err error) {
	sinks, err := h.openSinks()
	if err != nil {
		return err
	}
	if len(sinks.Each) == 0 {
		return run()
	}
	h.queue = sink.Start(h.ctx, h.options.StallTimeout, h.cancel, sinks)
	h.nextSnapshot = hip.Now() + int64(h.options.Live.Interval)
	if h.options.Records != "" {
		h.result.Records = &h.options.Records
	}
	defer func() {
		closeErr := h.queue.Close()
		// Whoever opened a file that has stalled would hang too.
		if errors.Is(closeErr, recordfile.ErrLost) || sink.Stalled(closeErr) {
			h.result.Records = nil
		}
		err = including(err, closeErr)
	}()
	return run()
}

// openSinks puts the files first, so that an observer finds its interval in them.
func (h *Harness) openSinks() (sinks sink.Sinks, err error) {
	watch := h.options.Live
	if watch.Spool != "" {
		file, err := h.openRecordsFile(watch.Spool)
		if err != nil {
			return sinks, err
		}
		sinks.Each = append(sinks.Each, file)
		if watch.Budget > 0 {
			sinks.Sample = file
		}
	}
	if path := h.options.Records; path != "" && path != watch.Spool {
		file, err := h.openRecordsFile(path)
		if err != nil {
			return sinks, err
		}
		sinks.Each, sinks.All = append(sinks.Each, file), file
	}
	for _, observe := range watch.Observers {
		sinks.Each = append(sinks.Each, sink.Observer(observe))
	}
	return sinks, nil
}

// runBudget is one run's even share of the spans, among those of every rank that sends with it.
func (h *Harness) runBudget() uint64 {
	return h.options.Live.Budget / uint64(h.planned*h.ranksTogether())
}

func (h *Harness) samples() bool {
	budget := h.options.Live.Budget
	return h.queue != nil && budget > 0 && budget != live.NoLimit
}

func (h *Harness) startSample(run *results.Run) {
	if h.samples() {
		h.queue.StartSample(run.ID, h.runBudget())
	}
}

// keepAllIfItFits spares a small run from sampling, which would leave out part
// of it for the sake of batches that never come.
func (h *Harness) keepAllIfItFits(run *results.Run, workers int) {
	if h.samples() && sample.Fits(run.Config, workers, h.runBudget()) {
		h.queue.EndSample()
	}
}

// openRecordsFile runs under the watchdog, because opening a pipe waits for its reader.
func (h *Harness) openRecordsFile(path string) (*recordfile.Sink, error) {
	// The result may be on the disk twice, as it is replaced after an export.
	const besidesRuns = 256 << 10
	room := func() int64 { return int64(2 * (h.resultBytes + besidesRuns)) }
	type opened struct {
		file *recordfile.Sink
		err  error
	}
	answer := make(chan opened, 1)
	err := h.Guard("opening the records", func(*watchdog.Task) error {
		file, err := recordfile.Create(path, h.options.Live.Checkpoints, room)
		answer <- opened{file, err}
		return nil
	})
	if err != nil {
		return nil, err
	}
	got := <-answer
	if got.err != nil {
		return nil, setting.Errorf("%s: %w", setting.Field("Records"), got.err)
	}
	return got.file, nil
}

// LongestBatchNs is the time after which a batch of records ends early, so that
// a slow run with no syncs still has records at each checkpoint.
func (h *Harness) LongestBatchNs() int64 {
	if !h.options.Live.Checkpoints {
		return math.MaxInt64
	}
	return int64(h.options.Live.Interval / 2)
}
