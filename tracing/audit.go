package tracing

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/live/sample"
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
	if p.detail == Run {
		return nil
	}
	for _, path := range p.files() {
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
	for i := range batch.Launches {
		w.dispatches += uint64(batch.Launches[i].Dispatches)
	}
	return true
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

// compare names the first few workers whose records are not what the result counts.
func (p *spanTree) compare(found map[*workerNode]*workerRecords) error {
	const mostNamed = 4
	var faults []error
	for _, run := range p.runs {
		for _, l := range run.workers {
			if l.worker == nil || p.fileOf(run) == "" || len(faults) == mostNamed {
				continue
			}
			if problem := deref(found[l]).problem(l); problem != "" {
				faults = append(faults, fmt.Errorf("%s does not match the result, so the trace is incomplete: worker %d of run %s has %s",
					p.fileOf(run), l.worker.Index, run.ID, problem))
			}
		}
	}
	return errors.Join(faults...)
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
		return "" // Its records end wherever it was killed, and have yet to say if they are a sample.
	case run.Workload == results.Dispatch && exact && !w.sampled && w.dispatches != worker.Dispatched:
		return differ(w.dispatches, worker.Dispatched, "dispatch")
	case run.Workload == results.Dispatch && worker.Timings.Kernel != nil && items != worker.Timings.Kernel.Count:
		return differ(items, worker.Timings.Kernel.Count, "kernel")
	case run.Workload == results.Copy && exact && items != copiesOf(run.Run, worker.Index):
		return differ(items, copiesOf(run.Run, worker.Index), "copy")
	case w.missing > 0 && !w.sampled:
		return quantity.Plural(w.missing, "batch") + " missing"
	}
	return ""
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
