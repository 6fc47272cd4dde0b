// Package sample chooses the batches of a run that its trace has room for. It
// decides as they arrive, from a few numbers about each, so a batch that is left
// out is never built, stored or sent.
package sample

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/results"
)

// Summary is all that a sampler knows of a batch.
type Summary struct {
	Worker int
	// Spans counts all that the batch becomes, and Items its kernels and copies.
	Spans, Items uint64
	// Start and End are nanoseconds on any one clock.
	Start, End int64
	// Faulty is true if the batch shows a failure.
	Faulty bool
}

// Describe summarises a batch of any workload.
func Describe(batch *results.Batch) Summary {
	if p := batch.Program; p != nil {
		// Whoever makes its spans reports a program that cannot be read.
		timeline, _ := model.Timeline(p)
		return Summary{Worker: batch.Worker, Spans: uint64(1 + len(timeline)), Items: uint64(len(p.Kernels)), Start: p.StartUnixNs, End: p.EndUnixNs}
	}
	s := Summary{Worker: batch.Worker, Items: uint64(len(batch.Kernels) + len(batch.Copies)), Start: math.MaxInt64, End: batch.SyncedUnixNs}
	s.Spans = 1 + s.Items
	include := func(start, duration int64) { s.Start, s.End = min(s.Start, start), max(s.End, start+duration) }
	dispatched := 0
	for _, launch := range batch.Launches {
		include(launch.BeginUnixNs, launch.CallNs)
		dispatched += launch.Dispatches
	}
	for _, kernel := range batch.Kernels {
		include(kernel.StartUnixNs, kernel.DurationNs)
	}
	for _, copied := range batch.Copies {
		include(copied.StartUnixNs, copied.DurationNs)
	}
	s.Start, s.Faulty = min(s.Start, s.End), len(batch.Kernels) < dispatched
	return s
}

// Fits reports whether a run is known beforehand to need no sampling.
func Fits(config results.Config, workers int, budget uint64) bool {
	var items, perBatch uint64
	switch c := config.(type) {
	case results.DispatchConfig:
		if c.DurationNs == 0 {
			items, perBatch = c.Iterations, min(cmp.Or(c.SyncEvery, live.BatchSize), live.BatchSize)
		}
	case results.CopyConfig:
		if c.DurationNs == 0 && c.Iterations <= budget {
			items, perBatch = c.Iterations*uint64(c.Streams), live.BatchSize
		}
	}
	return items > 0 && items+(items+perBatch-1)/perBatch <= budget/uint64(max(workers, 1))
}

// Held is how many of a worker's latest batches a sampler may still ask for.
const Held = 4

// The shares of the budget. What they leave goes to each worker's last batches.
const (
	steadyShare  = 0.70
	slowShare    = 0.15
	slowestShare = 0.05
	faultyShare  = 0.05
)

const (
	// slowKept is how many of the slowest batches are wanted.
	slowKept = 16
	// slowerBy keeps a run that slows down bit by bit from having every batch chosen.
	slowerBy = 1.05
)

// A Sampler chooses among the batches of one run, each of which the caller
// knows as a T. A worker's batches are chosen in the order that they came.
type Sampler[T any] struct {
	budget float64
	// These count the spans chosen, in all and for each reason.
	total, steady, slow, slowest, faulty float64
	// longest holds the times of the slowest batches chosen, in rising order.
	longest [slowKept]int64
	workers map[int]*worker[T]
	chosen  []T
}

type worker[T any] struct {
	steady  float64
	lastEnd int64
	// held are the latest batches since the last that was chosen, oldest first.
	held    []candidate[T]
	omitted live.Omitted
}

type candidate[T any] struct {
	Summary
	batch T
}

// New returns a sampler that chooses up to budget spans.
func New[T any](budget uint64) *Sampler[T] {
	return &Sampler[T]{budget: float64(budget), workers: map[int]*worker[T]{}}
}

// Offer takes the next batch, when the share done of the run is over. It
// returns the batches to keep now, which are valid until the next call. If that
// is none, the batch must stay as it is until its worker has offered [Held] more.
func (s *Sampler[T]) Offer(summary Summary, batch T, done float64) []T {
	w := s.workers[summary.Worker]
	if w == nil {
		w = &worker[T]{lastEnd: summary.Start, omitted: live.Omitted{Worker: summary.Worker}}
		s.workers[summary.Worker] = w
	}
	// Counting from the previous batch's end also finds a freeze between the two.
	took := summary.End - w.lastEnd
	w.lastEnd = summary.End
	w.omitted.Spans += summary.Spans
	w.omitted.Items += summary.Items
	s.chosen = s.chosen[:0]

	account := s.accountFor(w, summary, took, min(max(done, 0), 1))
	if account == nil {
		if len(w.held) == Held {
			w.held = slices.Delete(w.held, 0, 1)
		}
		w.held = append(w.held, candidate[T]{summary, batch})
		return nil
	}
	before := s.total
	if account == &s.faulty {
		s.chooseHeld(w, s.budget*faultyShare-s.faulty-float64(summary.Spans), float64(summary.Spans))
	}
	s.choose(w, candidate[T]{summary, batch})
	*account += s.total - before
	if account == &s.steady {
		w.steady += float64(summary.Spans)
	}
	if took > s.longest[0] {
		s.longest[0] = took
		slices.Sort(s.longest[:])
	}
	w.held = w.held[:0]
	return s.chosen
}

// accountFor returns the count of the reason to choose a batch, or nil if there is none.
func (s *Sampler[T]) accountFor(w *worker[T], summary Summary, took int64, done float64) *float64 {
	// A share that grows with the run cannot be used up by its first part.
	growing := func(share, atStart float64) float64 { return s.budget * share * (atStart + (1-atStart)*done) }
	slowerThan := func(other int64) bool { return float64(took) > slowerBy*float64(other) }
	steady := growing(steadyShare, 0.03)
	switch {
	case s.total+float64(summary.Spans) > s.budget:
		return nil
	case summary.Faulty && s.faulty < s.budget*faultyShare:
		return &s.faulty
	case s.steady < steady && w.steady < steady/float64(len(s.workers)):
		return &s.steady
	case slowerThan(s.longest[0]) && s.slow < growing(slowShare, 0.2):
		return &s.slow
	case slowerThan(s.longest[slowKept-1]) && s.slowest < s.budget*slowestShare:
		return &s.slowest
	}
	return nil
}

func (s *Sampler[T]) choose(w *worker[T], c candidate[T]) {
	s.total += float64(c.Spans)
	w.omitted.Spans -= c.Spans
	w.omitted.Items -= c.Items
	s.chosen = append(s.chosen, c.batch)
}

// chooseHeld chooses as many of the latest held batches as fit in room, and one
// even if it does not. It leaves reserved spans of the budget.
func (s *Sampler[T]) chooseHeld(w *worker[T], room, reserved float64) {
	first, spans := len(w.held), 0.0
	for ; first > 0; first-- {
		spans += float64(w.held[first-1].Spans)
		if s.total+reserved+spans > s.budget || spans > room && first < len(w.held) {
			break
		}
	}
	for _, c := range w.held[first:] {
		s.choose(w, c)
	}
}

// Finish ends the run. It returns each worker's last batches, which lead up to
// any failure or stall, and counts what was left out.
func (s *Sampler[T]) Finish() (last []T, omitted []live.Omitted) {
	// A worker that stalled ended first, so it is served first.
	workers := slices.SortedFunc(maps.Values(s.workers), func(a, b *worker[T]) int {
		return cmp.Or(cmp.Compare(a.lastEnd, b.lastEnd), cmp.Compare(a.omitted.Worker, b.omitted.Worker))
	})
	s.chosen = s.chosen[:0]
	for i, w := range workers {
		s.chooseHeld(w, (s.budget-s.total)/float64(len(workers)-i), 0)
		if w.omitted.Spans > 0 {
			omitted = append(omitted, w.omitted)
		}
	}
	return s.chosen, omitted
}
