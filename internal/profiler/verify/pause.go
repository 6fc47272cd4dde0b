package verify

import (
	"context"

	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/results"
)

// applyPauses works out what each pausing run had finished before its pause. A
// trace must hold that much. Kernels that were still in flight may be absent.
func (e *expectation) applyPauses(ctx context.Context) error {
	streams, recorded := map[streamKey]*stream{}, false
	for _, p := range e.processes {
		for _, r := range p.runs {
			if r.config.Profiler != "pause" || r.stopped {
				continue
			}
			for _, s := range r.streams {
				streams[streamKey{s.source.ID, s.index}] = s
				recorded = recorded || e.hasRecords(s.source)
				s.records.least = min(s.warmup, s.records.most)
			}
		}
	}
	defer e.sumBounds()
	if !recorded {
		// The pause follows the last launch, and so every sync but the last.
		for _, s := range streams {
			if every := s.config.SyncEvery; every > 0 && s.timedCount() > 0 {
				s.records.least += (s.timedCount() - 1) / every * every
			}
		}
		return nil
	}
	pauses, err := e.pauseTimes(ctx, streams)
	if err != nil {
		return err
	}
	_, err = eachBatch(ctx, e.result, func(batch *results.Batch) {
		for _, k := range batch.Kernels {
			s := streams[streamKey{batch.Run, k.Stream}]
			if s != nil && s.warmup+k.Sequence == s.records.least && s.records.least < s.records.most &&
				k.StartUnixNs+k.DurationNs+s.clockErrorNs()+deviceNs < pauses[batch.Run] {
				s.records.least++
			}
		}
	})
	return err
}

// pauseTimes gives, by run, a time before which the profiler was not paused. That
// is when the first worker finished launching: earlier releases paused there.
func (e *expectation) pauseTimes(ctx context.Context, streams map[streamKey]*stream) (map[string]int64, error) {
	finished := map[*worker]int64{}
	_, err := eachBatch(ctx, e.result, func(batch *results.Batch) {
		if n := len(batch.Launches); n > 0 {
			last := batch.Launches[n-1]
			if s := streams[streamKey{batch.Run, last.Stream}]; s != nil {
				finished[s.worker] = last.BeginUnixNs + last.CallNs
			}
		}
	})
	pauses := map[string]int64{}
	for key, s := range streams {
		if at, ok := pauses[key.run]; !ok || finished[s.worker] < at {
			pauses[key.run] = finished[s.worker]
		}
	}
	return pauses, err
}

// levelPause asks of each stream only what all had finished, where the trace may not tell them apart.
func (r *run) levelPause(p *process) {
	byThread := p.sameThreads && r.fields.Has(profile.HasThread) && len(r.streams) == len(r.workers)
	if r.config.Profiler != "pause" || r.tagged || byThread || r.pooled != "" {
		return
	}
	least := r.kernels.least
	for _, s := range r.streams {
		least = min(least, s.records.least)
	}
	for _, s := range r.streams {
		s.records.least = least
	}
	r.sumBounds()
}

// placeBeforePause keeps the kernels that had to be traced, which are the first of their stream.
func (q *verification) placeBeforePause(r *run, k *track, tags bool) {
	s := k.stream
	if !s.known(r) {
		k.placed = false
		return
	}
	needed, found := s.records.least, min(uint64(len(k.kernels)), s.records.most)
	if tags {
		found = matchingPrefix(s, k.kernels)
	}
	k.placed = found >= needed
	switch {
	case k.placed:
		k.kernels = k.kernels[:needed]
	case tags && uint64(len(k.kernels)) >= needed:
		q.check.count.fault("%s lost %s, which ran before the pause", s.name, s.dispatches(found, found+1))
	}
}

// optional is true for a run of which a right trace may hold nothing, other than at the edge of a window.
// So is a pause that cannot be told from the runs around it, of which only the count is checked.
func (r *run) optional() bool {
	return r.kernels.least == 0 && !r.partial() || r.pooled == untimedPause
}
