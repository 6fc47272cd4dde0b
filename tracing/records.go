package tracing

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/results"
)

// A record is a batch or a note of one of the result's runs.
type record struct {
	run *runNode
	// worker is that of a batch, or of a note of what was omitted.
	worker *workerNode
	batch  *results.Batch
	live.Note
	// end is the place in the file after it.
	end int64
}

// files lists the records files that the trace is made from.
func (p *spanTree) files() (paths []string) {
	if p.detail == Run && !p.trace.Live {
		return nil
	}
	for _, run := range p.runs {
		if path := p.fileOf(run); path != "" && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (p *spanTree) fileOf(run *runNode) string { return deref(cmp.Or(run.Records, p.result.Records)) }

// errEnough ends a scan early, and is no failure.
var errEnough = errors.New("enough records")

// scan passes visit the records of one file, from a place in it. A file that is
// cut short is no error here, since the audit holds it to the result's counts.
func (p *spanTree) scan(ctx context.Context, path string, from int64, visit func(*record) error) error {
	var (
		r                record
		failure          error
		matched, foreign bool
	)
	err := results.ScanRecords(path, from, func(batch *results.Batch, note []byte, end int64) bool {
		r = record{batch: batch, end: end}
		failure = cmp.Or(context.Cause(ctx), p.identify(&r, note))
		if failure == nil && r.run != nil && (batch == nil || p.detail != Run) {
			failure = visit(&r)
		}
		matched, foreign = matched || r.run != nil, foreign || r.run == nil && batch != nil
		return failure == nil
	})
	switch {
	case errors.Is(failure, errEnough):
		return nil
	case failure != nil:
		return failure
	case foreign && !matched && from == 0:
		err = fmt.Errorf("%s: these are the records of another result", path)
	case err == nil || errors.Is(err, results.ErrCutShort):
		return nil
	}
	return fmt.Errorf("cannot read the records, which only run detail does without: %w", err)
}

// identify finds the record's run, which is nil if the result lacks it.
func (p *spanTree) identify(r *record, note []byte) error {
	var run string
	var worker int
	if r.batch != nil {
		run, worker = r.batch.Run, r.batch.Worker
	} else if err := json.Unmarshal(note, &r.Note); err != nil {
		return fmt.Errorf("the records hold a damaged note before byte %d", r.end)
	} else if r.Interval != nil {
		r.run = p.runsByID[r.Interval.Run]
		return nil
	} else if r.Omitted != nil {
		run, worker = r.Omitted.Run, r.Omitted.Worker
	}
	r.run = p.runsByID[run]
	if r.run == nil {
		return nil
	}
	r.worker = r.run.byIndex[worker]
	if r.worker == nil && r.run.Status == results.Running {
		// A checkpoint lists no workers if its engine has no live figures.
		r.worker = p.addWorker(r.run, &results.Worker{Index: worker, Device: deref(soleDevice(r.run.Devices)).Index})
	}
	if r.worker == nil {
		return fmt.Errorf("the records hold a batch of worker %d, which run %s does not have", worker, run)
	}
	return nil
}
