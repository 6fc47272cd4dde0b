package verify

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
)

// readTags places each set by its block size, which owes nothing to the profiler's ids.
func (r *run) readTags() {
	if !r.config.Tag || r.pooled != "" || !r.fields.Has(profile.HasBlock) {
		return
	}
	byBlock := map[int64]*stream{}
	for _, s := range r.streams {
		byBlock[s.block()] = s
	}
	// Tags repeat past 1,024 streams. A trace whose blocks are all wrong fails
	// on its geometry, and is better placed by its ids.
	if len(byBlock) < len(r.streams) || len(r.sets) > 0 && !slices.ContainsFunc(r.sets, func(l *kernelSet) bool { return byBlock[l.block] != nil }) {
		return
	}
	r.tagged = true
	for _, l := range r.sets {
		l.owner = byBlock[l.block]
		if l.owner != nil {
			l.worker = l.owner.worker
		}
	}
}

// lacks skips a check for which the run's kernels lack a field.
func (r *run) lacks(t *tally, field profile.Fields, what string) bool {
	switch {
	case r.pooled == "" && r.fields.Has(field):
		return false
	case r.optional():
	case r.pooled != "":
		t.skip("%s", r.pooled)
	case slices.ContainsFunc(r.sets, func(l *kernelSet) bool { return l.fields.Has(field) }):
		t.skip("some kernels in the trace have no %s", what)
	default:
		t.skip("the trace gives no %s", what)
	}
	return true
}

func (q *verification) checkThreads(p *process, r *run) {
	t := &q.check.threads
	if r.lacks(t, profile.HasThread, "thread") {
		return
	}
	// At the edge of a window, a kernel may be in the trace without its call.
	if !r.partial() && slices.ContainsFunc(r.sets, func(l *kernelSet) bool { return l.adopted }) {
		t.skip("some kernels in the trace have no thread")
	}
	c := newPairing(r.workers, func(w *worker) *entity { return &w.entity })
	for _, l := range r.sets {
		c.counts[id{0, l.thread}] += l.count
		if l.worker != nil && !p.sameThreads {
			c.suggest(&l.worker.entity, id{0, l.thread}, l.count)
		}
	}
	for at, w := range r.workers {
		if p.sameThreads {
			c.join(at, id{0, w.thread}, false)
		}
	}
	c.pairByEvidence(false)
	if !p.sameThreads && !r.tagged {
		c.pairByCount(c.entities, c.freeIDs())
	}
	c.compare(t, r.prefix, "thread", "kernel")
	strays := map[[2]*worker]uint64{}
	for _, l := range r.sets {
		at, ok := c.owner(id{0, l.thread})
		switch {
		case !ok:
		case l.worker == nil && !r.tagged:
			l.worker = r.workers[at]
		case l.worker != nil && l.worker != r.workers[at]:
			strays[[2]*worker{l.worker, r.workers[at]}] += l.count
		}
	}
	for _, pair := range slices.SortedFunc(maps.Keys(strays), func(a, b [2]*worker) int {
		return cmp.Or(cmp.Compare(a[0].name.text, b[0].name.text), cmp.Compare(a[1].name.text, b[1].name.text))
	}) {
		t.fault("%s of %s went to thread %d, which is %s", quantity.Plural(strays[pair], "kernel"), pair[0].name, pair[1].id.number, pair[1].name)
	}
	if t.failed() && r.found == r.kernels.most && q.anySource(func(s profile.Source) bool { return s.LooseCorrelation }) {
		t.hint = "the likely cause: streams share hardware queues, and rocprofv3 gives a kernel to whichever thread rang the queue's doorbell. " +
			"Set GPU_MAX_HW_QUEUES to at least the number of streams (its default is 4)"
	}
	claim := q.eachWithItsCount()
	if !p.sameThreads {
		claim += ", under the trace's own ids"
	}
	t.hold(r.checked(c), "thread", claim)
}

// checked counts the entities of a pairing whose kernels are known to be right.
// In a window only tags show that.
func (r *run) checked(c *pairing) uint64 {
	if r.partial() && r.tagged {
		return uint64(len(c.counts))
	}
	return c.exactEntities()
}

func (q *verification) eachWithItsCount() string {
	if q.options.Window {
		return ", each with its own kernels"
	}
	return ", each with its count"
}

// checkStreams also finds each set's stream, where a tag has not.
func (q *verification) checkStreams(r *run) {
	t := &q.check.streams
	named := !r.lacks(t, profile.HasStream, "stream")
	identify := (*kernelSet).streamID
	switch {
	case named:
	case r.tagged || r.pooled != "":
		return
	case len(r.streams) == 1:
		identify = func(*kernelSet) id { return id{} }
	case len(r.streams) == len(r.workers) && r.fields.Has(profile.HasThread):
		identify = func(l *kernelSet) id { return id{0, l.thread} }
	default:
		return
	}
	c := newPairing(r.streams, func(s *stream) *entity { return &s.entity })
	sets := map[id][]*kernelSet{}
	for _, l := range r.sets {
		who := identify(l)
		c.counts[who] += l.count
		sets[who] = append(sets[who], l)
		if l.owner != nil {
			c.suggest(&l.owner.entity, who, l.count)
		}
	}
	c.pairByEvidence(false)
	if !r.tagged {
		pairStreams(c, r, sets)
	}
	if named {
		c.compare(t, r.prefix, "stream", "kernel")
		t.hold(r.checked(c), "stream", q.eachWithItsCount())
	}
	for _, l := range r.sets {
		at, ok := c.owner(identify(l))
		if !ok {
			continue
		}
		s, main := r.streams[at], largest(sets[identify(l)])
		// A kernel that went to another thread goes to that thread's stream too.
		report := t.fault
		if q.check.threads.failed() {
			report = t.echo
		}
		switch {
		case r.tagged && l.owner != nil && l.owner != s:
			report("%s of %s went to stream %d, which is that of %s", quantity.Plural(l.count, "kernel"), l.owner.name, l.stream, s.name)
		case r.tagged:
			continue
		case named && r.fields.Has(profile.HasThread) && l.thread != main.thread:
			report("%s%s of thread %d went to stream %d, which thread %d uses", r.prefix, quantity.Plural(l.count, "kernel"), l.thread, l.stream, main.thread)
		default:
			l.owner = s
		}
	}
}

func largest(sets []*kernelSet) *kernelSet {
	most := sets[0]
	for _, l := range sets {
		if l.count > most.count {
			most = l
		}
	}
	return most
}

// pairStreams pairs untagged streams, within each worker whose thread is certain
// and then among all the rest.
func pairStreams(c *pairing, r *run, sets map[id][]*kernelSet) {
	byWorker := map[*worker][]id{}
	for _, who := range c.freeIDs() {
		w := largest(sets[who]).worker
		if w != nil && !w.certain() {
			w = nil
		}
		byWorker[w] = append(byWorker[w], who)
	}
	var rest []*stream
	for _, w := range r.workers {
		if w.certain() {
			pairAmong(c, w.streams, byWorker[w], sets)
		} else {
			rest = append(rest, w.streams...)
		}
	}
	pairAmong(c, rest, byWorker[nil], sets)
}

// pairAmong tells streams of equal counts apart by their rhythm in the ledger,
// so that durations are compared with the right ones.
func pairAmong(c *pairing, streams []*stream, ids []id, sets map[id][]*kernelSet) {
	const mostPairs = 1 << 20
	if len(streams) > 1 && len(streams)*len(ids) <= mostPairs {
		for _, who := range ids {
			var kernels []tracedKernel
			for _, s := range streams {
				if len(s.ledger) == 0 || c.counts[who] != s.records.most || s.warmup+uint64(len(s.ledger)) != s.records.most {
					continue
				}
				if kernels == nil {
					kernels = merge(sets[who])
				}
				c.suggest(&s.entity, who, math.MaxUint64-unlikeness(kernels[s.warmup:], s.ledger))
			}
		}
		c.pairByEvidence(true)
	} else if len(streams) > 1 {
		for _, s := range streams {
			s.ledger = nil
		}
	}
	var entities []*entity
	for _, s := range streams {
		entities = append(entities, &s.entity)
	}
	c.pairByCount(entities, ids)
}

func unlikeness(kernels []tracedKernel, ledger []span) (sum uint64) {
	const samples = 32
	for i := range samples {
		at := i * (len(ledger) - 1) / (samples - 1)
		early := (kernels[at].start - kernels[0].start) - (ledger[at].start - ledger[0].start)
		sum += uint64(abs(early) + abs(kernels[at].duration-ledger[at].duration))
	}
	return sum
}

func abs(n int64) int64 { return max(n, -n) }

func (q *verification) checkDevices(p *process, r *run) {
	t := &q.check.devices
	if r.lacks(t, profile.HasDevice, "device") {
		return
	}
	deviceOf := func(l *kernelSet) *entity {
		if l.worker != nil && (r.tagged || l.worker.certain()) {
			return &l.worker.device.entity
		}
		return nil
	}
	c := newPairing(r.devices, func(d *device) *entity { return &d.entity })
	for _, l := range r.sets {
		c.counts[id{0, l.device}] += l.count
		if deviceOf(l) != nil {
			c.suggest(deviceOf(l), id{0, l.device}, l.count)
		}
	}
	c.pairByEvidence(false)
	c.pairByCount(c.entities, c.freeIDs())
	c.compare(t, r.prefix, "device", "kernel")
	for _, l := range r.sets {
		if at, ok := c.owner(id{0, l.device}); ok && deviceOf(l) != nil && deviceOf(l) != &r.devices[at].entity {
			t.echo("%s of %s went to device %d, which is the result's %s", quantity.Plural(l.count, "kernel"), l.worker.name, l.device, r.devices[at].name)
		}
	}
	// A process has one id for each device, in all of its runs.
	for _, d := range r.devices {
		if !d.certain() || r.pooled != "" {
			continue
		}
		at := slices.IndexFunc(p.devices, func(known *device) bool { return known.index == d.index || known.id == d.id })
		if at < 0 {
			p.devices = append(p.devices, d)
		} else if known := p.devices[at]; known.index != d.index || known.id != d.id {
			t.echo("%s is the trace's device %d, but %s is its device %d", d.name, d.id.number, known.name, known.id.number)
		}
	}
	t.hold(r.checked(c), "count", " of a run's kernels on a device")
}
