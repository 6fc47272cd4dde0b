package harness

import (
	"errors"

	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/workload/internal/sink"
	"github.com/gpuspin/gpuspin/workload/internal/sink/recordfile"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// Records is where an engine puts its batches. It is nil when nothing takes them.
func (h *Harness) Records() *sink.Queue { return h.records }

// withSinks opens the sinks that the options ask for, calls run, and closes them.
func (h *Harness) withSinks(run func() error) (err error) {
	if h.options.Records == "" {
		return run()
	}
	file, err := h.openRecordsFile()
	if err != nil {
		return err
	}
	h.records, h.result.Records = sink.Start(h.ctx, h.options.StallTimeout, h.cancel, file), &h.options.Records
	defer func() {
		closeErr := h.records.Close()
		// Whoever opened a file that has stalled would hang too.
		if errors.Is(closeErr, recordfile.ErrLost) || sink.Stalled(closeErr) {
			h.result.Records = nil
		}
		err = including(err, closeErr)
	}()
	return run()
}

// openRecordsFile runs under the watchdog, because opening a pipe waits for its reader.
func (h *Harness) openRecordsFile() (*recordfile.Sink, error) {
	// The result may be on the disk twice, as it is replaced after an export.
	const besidesRuns = 256 << 10
	room := func() int64 { return int64(2 * (h.resultBytes + besidesRuns)) }
	type opened struct {
		file *recordfile.Sink
		err  error
	}
	answer := make(chan opened, 1)
	err := h.Guard("opening the records", func(*watchdog.Task) error {
		file, err := recordfile.Create(h.options.Records, room)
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
