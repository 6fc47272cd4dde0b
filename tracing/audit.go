package tracing

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/live/sample"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/results"
)

// workerRecords is what the audit finds of one worker.
type workerRecords struct {
	// next is the index that its next batch should have.
	next              uint64
	missing, repeated uint64
	dispatches, items uint64
	// sampled means that the run left out batches on purpose, which held omittedItems.
	sampled      bool
	omittedItems uint64
}

// runIntervals is what the audit finds of one run's notes of intervals.
type runIntervals struct {
	// next is the number that the open interval should have, and batches counts its batches.
	next    int
	batches uint64
	// end is that of the last interval.
	end int64
	// fault is the first that was found.
	fault string
}

// A choice is the batches of one run that the budget has room for.
type choice struct {
	sampler *sample.Sampler[batchKey]
	spans   uint64
	batches []batchKey
}

type batchKey struct {
	worker int
	index  uint64
}

// audit reads the records once. It notes in p.mismatch where they disagree with
// the result's counts, and chooses the batches of a default detail that has too many.
func (p *spanTree) audit(ctx context.Context) error {
	found, choices := map[*workerNode]*workerRecords{}, map[*runNode]*choice{}
	budget := p.limits.defaultSpans / uint64(max(len(p.runs), 1))
	var spans uint64
	visit := func(r *record) error {
		r.run.intervals.add(r, p.detail)
		if r.worker == nil {
			return nil
		}
		if found[r.worker] == nil {
			found[r.worker] = new(workerRecords)
		}
		if r.batch == nil {
			found[r.worker].sampled, found[r.worker].omittedItems = true, r.Omitted.Items
			r.worker.omitted += r.Omitted.Spans
			return nil
		}
		if !found[r.worker].add(r.batch) || p.trace.DetailChosen {
			return nil
		}
		if choices[r.run] == nil {
			choices[r.run] = &choice{sampler: sample.New[batchKey](budget)}
		}
		c, summary := choices[r.run], sample.Describe(r.batch)
		c.spans, spans = c.spans+summary.Spans, spans+summary.Spans
		c.batches = append(c.batches, c.sampler.Offer(summary, batchKey{r.batch.Worker, r.batch.Index}, r.run.shareAt(summary.End))...)
		return nil
	}
	paths := p.files()
	if len(paths) == 0 {
		return nil
	}
	for _, path := range paths {
		if err := p.scan(ctx, path, 0, visit); err != nil {
			return err
		}
	}
	for run, c := range choices {
		// What was sent live cannot be chosen anew.
		sentLive := p.options.Live != nil && p.fileOf(run) == p.options.Live.Path
		if spans > p.limits.defaultSpans && c.spans > budget && !sentLive {
			c.apply(run)
		}
	}
	p.mismatch = p.compare(found)
	return nil
}

// add reports whether the batch is new.
func (w *workerRecords) add(batch *results.Batch) bool {
	if batch.Index < w.next {
		w.repeated++
		return false
	}
	w.missing, w.next = w.missing+batch.Index-w.next, batch.Index+1
	w.items += uint64(len(batch.Kernels) + len(batch.Copies))
	if batch.Program != nil {
		w.items += uint64(len(batch.Program.Kernels))
	}
	for i := range batch.Launches {
		w.dispatches += uint64(batch.Launches[i].Dispatches)
	}
	return true
}

func (n *runIntervals) add(r *record, detail Detail) {
	switch {
	case r.batch != nil:
		n.batches++
	case r.Interval == nil || n.fault != "":
	case r.Interval.Number != n.next:
		n.fault = fmt.Sprintf("interval %d in place of interval %d", r.Interval.Number, n.next)
	case detail != Run && n.batches < r.Batches:
		n.fault = fmt.Sprintf("%s missing in interval %d", quantity.Plural(r.Batches-n.batches, "batch"), n.next)
	default:
		*n = runIntervals{next: n.next + 1, end: r.Interval.EndUnixNs}
	}
}

// shareAt is the share of the run's timed region that was over at a time.
func (r *runNode) shareAt(unixNs int64) float64 {
	start := deref(r.StartUnixNs)
	return (float64(unixNs) - float64(start)) / max(float64(r.EndUnixNs)-float64(start), 1)
}

func (c *choice) apply(run *runNode) {
	last, omitted := c.sampler.Finish()
	run.chosen = map[batchKey]bool{}
	for _, key := range slices.Concat(c.batches, last) {
		run.chosen[key] = true
	}
	for _, counts := range omitted {
		run.byIndex[counts.Worker].omitted += counts.Spans
	}
}

// compare names the first few runs and workers whose records are not what the result counts.
func (p *spanTree) compare(found map[*workerNode]*workerRecords) error {
	const mostNamed = 4
	var faults []error
	for _, run := range p.runs {
		report := func(part, problem string) {
			if problem != "" && p.fileOf(run) != "" && len(faults) < mostNamed {
				faults = append(faults, fmt.Errorf("%s does not match the result, so the trace is incomplete: %srun %s has %s", p.fileOf(run), part, run.ID, problem))
			}
		}
		for _, l := range run.workers {
			if l.worker != nil && p.detail != Run {
				report(fmt.Sprintf("worker %d of ", l.worker.Index), deref(found[l]).problem(l))
			}
		}
		report("", p.intervalProblem(run))
	}
	return errors.Join(faults...)
}

// intervalProblem covers the notes where they become spans, and in a checkpoint.
// Its counts run ahead of its records, but its own interval is noted before it is written.
func (p *spanTree) intervalProblem(run *runNode) string {
	n := run.intervals
	switch {
	case !p.trace.Live && run.Status != results.Running:
		return ""
	case n.fault != "":
		return n.fault
	case n.next == 0 && run.Rank != deref(p.result.Job).Rank:
		return "" // Another rank need not have kept notes.
	case n.end < run.EndUnixNs:
		return fmt.Sprintf("records that stop before the end of interval %d", n.next)
	}
	return ""
}

func (w workerRecords) problem(l *workerNode) string {
	run, worker, items := l.run, l.worker, w.items+w.omittedItems
	differ := func(got, want uint64, noun string) string {
		return fmt.Sprintf("%s, and the result counts %s", quantity.Plural(got, noun), quantity.Count(want))
	}
	// A stopped worker's last launches may have no record, and a doubled dispatch has only one.
	exact := run.Status == results.OK
	switch {
	case w.repeated > 0:
		return quantity.Plural(w.repeated, "batch") + " repeated or out of order"
	case run.Status == results.Running:
		return "" // Its records end wherever it was killed, so only its intervals can be checked.
	case run.Workload == results.Dispatch && exact && !w.sampled && w.dispatches != worker.Dispatched:
		return differ(w.dispatches, worker.Dispatched, "dispatch")
	case run.Workload == results.Dispatch && worker.Timings.Kernel != nil && items != worker.Timings.Kernel.Count:
		return differ(items, worker.Timings.Kernel.Count, "kernel")
	case run.Workload == results.Copy && exact && items != copiesOf(run.Run, worker.Index):
		return differ(items, copiesOf(run.Run, worker.Index), "copy")
	case run.Stress != nil && !w.sampled && w.next < programsOf(run.Run, worker.Index):
		return differ(w.next-w.missing, programsOf(run.Run, worker.Index), "program")
	case run.Stress != nil && exact && deref(deref(deviceOf(run.Run, worker.Device)).WallClockKHz) != 0 && items != worker.Executed:
		return differ(items, worker.Executed, "kernel")
	case w.missing > 0 && !w.sampled:
		return quantity.Plural(w.missing, "batch") + " missing"
	}
	return ""
}

// programsOf counts the programs that a worker must have recorded. Workers take turns.
func programsOf(run *results.Run, worker int) uint64 {
	programs, workers := run.Stress.Programs, uint64(len(run.Workers))
	if check := deref(run.Stress.Failure).Check; check == model.HangCheck || check == model.ErrorCheck || check == model.CrashCheck {
		programs -= min(programs, 1) // It may not have ended.
	}
	return (programs + workers - 1 - uint64(worker)) / workers
}

func copiesOf(run *results.Run, worker int) uint64 {
	config, _ := run.Config.(results.CopyConfig)
	for _, route := range deref(run.Copy).Routes {
		if route.Worker == worker {
			return route.Bytes / max(config.SizeBytes, 1)
		}
	}
	return 0
}
