package verify

import (
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
)

// origins lists every thread of the trace, with the number of its kernels.
func (q *verification) origins(yield func(*origin, uint64) bool) {
	for _, l := range q.sets {
		if !yield(&l.origin, l.count) {
			return
		}
	}
	for _, m := range q.hosts {
		if !yield(&m.origin, 0) {
			return
		}
	}
}

// A sole remembers the one value that each key has, and forgets a key that has two.
type sole[K, V comparable] map[K]*V

func (s sole[K, V]) add(key K, value V) {
	if earlier, ok := s[key]; !ok {
		s[key] = &value
	} else if earlier != nil && *earlier != value {
		s[key] = nil
	}
}

// inferProcesses gives a process to records that lack one: that of the same
// thread in the session's other files, that of the whole session, or that of the
// worker with their thread id.
func (q *verification) inferProcesses(byThread sole[int64, *process]) {
	threads, sessions := sole[id, int64]{}, sole[int, int64]{}
	for o := range q.origins {
		if o.fields.Has(profile.HasProcess) {
			threads.add(id{int64(o.source.Group), o.thread}, o.process)
			sessions.add(o.source.Group, o.process)
		}
	}
	for o := range q.origins {
		if o.fields.Has(profile.HasProcess) {
			continue
		}
		var pid *int64
		hasThread := o.fields.Has(profile.HasThread)
		if hasThread {
			pid = threads[id{int64(o.source.Group), o.thread}]
		}
		if pid == nil && o.source.OneProcess {
			pid = sessions[o.source.Group]
		}
		if p := byThread[o.thread]; pid == nil && hasThread && p != nil && len(q.processes) > 1 && !o.source.OneProcess {
			pid = &(*p).pid
		}
		if pid != nil {
			o.process, o.fields = *pid, o.fields|profile.HasProcess
		}
	}
}

// placeInProcesses gives each process its sets and markers, and checks their counts.
func (q *verification) placeInProcesses() {
	if len(q.processes) == 0 {
		return
	}
	byPID, byThread := sole[int64, *process]{}, sole[int64, *process]{}
	for _, p := range q.processes {
		byPID.add(p.pid, p)
		for _, r := range p.runs {
			for _, w := range r.workers {
				byThread.add(w.thread, p)
			}
		}
	}
	delete(byThread, 0)
	q.inferProcesses(byThread)
	otherRanks := 0
	if job := q.result.Job; job != nil {
		otherRanks = job.Size - len(q.processes)
	}
	// Records without a pid can only be those of a lone process.
	lone := func(o *origin) bool {
		return !o.fields.Has(profile.HasProcess) && len(q.processes) == 1 && (otherRanks <= 0 || !o.source.OneProcess)
	}
	identify := func(o *origin) id {
		switch session := int64(o.source.Group); {
		case !o.fields.Has(profile.HasProcess):
			return id{-1 - session, o.process}
		case len(byPID) < len(q.processes):
			// Ranks on several hosts may share a pid.
			return id{session, o.process}
		}
		return id{0, o.process}
	}

	c := newPairing(q.processes, func(p *process) *entity { return &p.entity })
	unnamed, mixed := false, false
	for o, kernels := range q.origins {
		who := identify(o)
		if !o.fields.Has(profile.HasProcess) && kernels > 0 {
			unnamed, mixed = true, mixed || !o.source.OneProcess
		}
		if lone(o) {
			continue
		}
		c.counts[who] += kernels
		if p := byPID[o.process]; p != nil && who.scope >= 0 {
			c.suggest(&(*p).entity, who, 1+kernels)
		} else if p := byThread[o.thread]; p != nil && o.fields.Has(profile.HasThread) {
			c.suggest(&(*p).entity, who, 1+kernels/2)
		}
	}
	if mixed && len(q.processes) > 1 && len(c.counts) != len(q.processes) {
		q.poolProcesses()
		return
	}
	c.pairByEvidence(false)
	allKnown := !slices.ContainsFunc(c.entities, func(p *entity) bool { return !p.paired })
	c.pairByCount(c.entities, c.freeIDs())
	q.distribute(func(o *origin) *process {
		if lone(o) {
			return q.processes[0]
		}
		if at, ok := c.owner(identify(o)); ok {
			return q.processes[at]
		}
		return nil
	})
	if others := c.freeIDs(); allKnown && len(others) > 0 && len(others) <= otherRanks {
		q.note("left out: %s of %s, taken for the ranks that this result does not hold", quantity.Plural(q.foreign, "kernel"), quantity.Plural(len(others), "other process"))
		q.found, q.foreign = q.found-q.foreign, 0
		for _, who := range others {
			delete(c.counts, who)
		}
	}
	q.checkProcesses(c, unnamed)
}

func (q *verification) checkProcesses(c *pairing, unnamed bool) {
	switch t := &q.check.processes; {
	case q.found == 0:
	case unnamed && len(q.processes) == 1 && q.foreign == 0:
		t.skip("the trace names no process")
	default:
		c.compare(t, phrase{}, "process", "kernel")
		t.hold(uint64(len(q.processes)), "process", q.eachWithItsCount())
	}
	if slices.ContainsFunc(q.processes, func(p *process) bool { return p.paired && p.id.scope >= 0 && p.id.number != p.pid }) {
		q.note("the trace has other process ids than the result: it is from another pid namespace, or from another run")
	}
}

func (q *verification) distribute(processOf func(*origin) *process) {
	for _, l := range q.sets {
		if p := processOf(&l.origin); p != nil {
			p.sets = append(p.sets, l)
		} else {
			q.foreign += l.count
		}
	}
	for _, m := range q.hosts {
		if p := processOf(&m.origin); p != nil {
			p.hosts = append(p.hosts, m)
		}
	}
}

// poolProcesses treats them all as one, for a file that mixes them without a name.
func (q *verification) poolProcesses() {
	const why = "the trace does not tell the processes apart"
	q.check.processes.skip(why)
	var runs []*run
	for _, p := range q.processes {
		runs = append(runs, p.runs...)
	}
	all := &process{entity: entity{name: phrasef("the processes"), records: q.kernels}, runs: []*run{pool(runs, q.sets, why)}}
	q.processes = []*process{all}
	q.distribute(func(*origin) *process { return all })
}
