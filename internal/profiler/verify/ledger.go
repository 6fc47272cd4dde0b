package verify

import (
	"context"
	"slices"

	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/results"
)

// A streamKey names a stream as the records do.
type streamKey struct {
	run    string
	stream int
}

// eachBatch visits the result's records. unread is why some could not be read, or empty.
func eachBatch(ctx context.Context, result *results.Result, visit func(*results.Batch)) (unread string, err error) {
	for batch, problem := range result.Batches() {
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		if problem != nil {
			unread = "the records cannot be read: " + problem.Error()
			continue
		}
		visit(batch)
	}
	return unread, nil
}

// loadLedger reads the records of each run whose kernels can be compared with them.
func (q *verification) loadLedger(ctx context.Context) error {
	streams, partial := map[streamKey]*stream{}, map[string]bool{}
	var runs []*run
	for _, p := range q.processes {
		for _, r := range p.runs {
			r.noLedger = q.whyNoLedger(p, r)
			if r.noLedger != "" {
				continue
			}
			runs = append(runs, r)
			for _, s := range r.streams {
				// Memory is set aside only for as many as the trace bears out.
				s.ledger = make([]span, 0, min(s.timedCount(), r.found))
				streams[streamKey{s.source.ID, s.index}], partial[s.source.ID] = s, r.partial() || r.unseen
			}
		}
	}
	if len(runs) == 0 {
		return nil
	}
	unread, err := eachBatch(ctx, q.result, func(batch *results.Batch) {
		var s *stream
		for _, k := range batch.Kernels {
			if s == nil || s.index != k.Stream {
				s = streams[streamKey{batch.Run, k.Stream}]
			}
			if s != nil && k.Sequence == uint64(len(s.ledger)) && k.Sequence < s.timedCount() {
				s.ledger = append(s.ledger, span{k.StartUnixNs, k.DurationNs})
			}
		}
		if !partial[batch.Run] {
			return
		}
		for _, l := range batch.Launches {
			s := streams[streamKey{batch.Run, l.Stream}]
			for i := 0; s != nil && i < l.Dispatches && len(s.launched) < len(s.ledger); i++ {
				s.launched = append(s.launched, l.BeginUnixNs)
			}
		}
	})
	for _, r := range runs {
		if !slices.ContainsFunc(r.streams, func(s *stream) bool { return uint64(len(s.ledger)) < s.timedCount() }) {
			continue
		}
		r.noLedger = unread
		if unread == "" {
			r.noLedger = "the records lack some kernels"
		}
		for _, s := range r.streams {
			s.ledger, s.launched = nil, nil
		}
	}
	return err
}

func (s *stream) timedCount() uint64 {
	from, to := s.phase(false)
	return to - from
}

func (e *expectation) hasRecords(source *results.Run) bool {
	return e.result.Records != nil || source.Records != nil
}

func (q *verification) whyNoLedger(p *process, r *run) string {
	switch {
	case !slices.ContainsFunc(r.streams, func(s *stream) bool { return q.hasRecords(s.source) }):
		return "the result has no records: run with --records"
	case slices.ContainsFunc(r.sets, func(l *kernelSet) bool { return l.source.Replayed }):
		return "this profiler stops or replays kernels to read counters, which changes their length"
	case !sharedFields(r.sets).Has(profile.HasTimes):
		return "the trace gives no times"
	case !r.unseen && (r.found == 0 || r.kernels.miss(r.found) > 0 || !r.kernels.exact() && !r.partial() && r.config.Profiler != "pause"):
		return "the trace does not hold each kernel once"
	case p.guessed:
		return "the trace's processes cannot be told from one another"
	}
	return ""
}
