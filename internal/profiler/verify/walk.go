package verify

import (
	"math"
	"slices"

	"github.com/gpuspin/gpuspin/results"
)

// An event is a point in the life of a launch.
type event uint8

const (
	noEvent event = iota
	rangeStart
	mark
	callStart
	callEnd
	kernelStart
	kernelEnd
	syncStart
	syncEnd
	rangeEnd
)

func (e event) String() string {
	return [...]string{"", "the start of the run range", "the mark", "the launch call", "the launch call's return",
		"the kernel's start", "the kernel's end", "the sync call", "the sync's return", "the end of the run range"}[e]
}

// A moment is when an event happened, and to which launch.
type moment struct {
	event    event
	at       int64
	lane     *lane
	from, to uint64
}

// A disorder is the launches in which one event came before another that it should follow.
type disorder struct {
	dispatchList
	worst int64
}

// A lane is one of a worker's streams, with what the walk has found on it.
type lane struct {
	*track
	// last is the end of the stream's latest launch, if that is in the trace, and lastStart the start of its last kernel.
	last      moment
	lastStart int64
	// unsynced is true if the stream has launched since the last sync.
	unsynced bool

	disorders map[[2]event]*disorder
	// These are the launches whose call, sync or mark is wrong in some way.
	noCall, sharedCall, foreignCall, failedCall, instantCall dispatchList
	noSync, extraSync, failedSync, noMark, offRecords        dispatchList
}

// A walker goes through a worker's launches in the order in which it made them.
// It takes the trace's mark, call, kernels and syncs for each in turn, and checks
// that none comes before its cause.
type walker struct {
	run   *run
	lanes []*lane
	// alone is true if the worker's other streams are unknown, so that its marks and syncs cannot be matched.
	alone bool
	// resolution is the step of the trace's clock.
	resolution int64

	// calls, syncs and marks are nil where the trace has none to match.
	calls *linker
	syncs *callList
	marks []int64
	// A launch between these times of its kernel must have its mark, call and sync.
	sureFrom, sureTo int64
	// openEnd is true if the trace may lack the last sync.
	openEnd bool
	// enclosing is the worker's range, or nil.
	enclosing *span

	// The next launch is that of lanes[turn], from sequence on in the phase.
	warm, done bool
	sequence   uint64
	turn       int

	nextMark, nextSync int
	// marksAligned and syncsAligned are true while nothing has been missed.
	marksAligned, syncsAligned bool
	// host is the thread's latest event, and wait the sync that is due after it.
	host moment
	wait wait

	fit clockFit
	// returned is when the records' latest launch returned, and synced when the sync after it did, or 0.
	returned, synced int64

	launches, matchedCalls, matchedMarks, matchedSyncs uint64
	// absent counts the launches whose kernels a right trace need not have, and this one does not.
	absent uint64
	// firstCall and lastCall are the starts of the calls that had to be in the trace.
	firstCall, lastCall int64
}

// A wait is the lanes that the worker waits for before it goes on.
type wait struct {
	due bool
	// final is true at the end of a phase.
	final bool
	lanes []*lane
}

// begin skips the launches ahead of the trace's first.
func (w *walker) begin() {
	w.warm, w.sequence = false, math.MaxUint64
	for _, l := range w.lanes {
		if len(l.kernels) == 0 {
			continue
		}
		s := l.stream
		warm := l.first < s.warmup
		from, _ := s.phase(warm)
		sequence := l.first - from
		if batched(s.config) {
			sequence -= s.position(l.first)
		}
		if warm && !w.warm || warm == w.warm && sequence < w.sequence {
			w.warm, w.sequence = warm, sequence
		}
	}
	w.done = w.sequence == math.MaxUint64
	if w.enclosing != nil && !w.done {
		w.host = moment{event: rangeStart, at: w.enclosing.start}
	}
}

// place is where the lane's next launch begins, if it has one in this round.
func (w *walker) place(l *lane) (uint64, bool) {
	from, to := l.stream.phase(w.warm)
	return from + w.sequence, from+w.sequence < to
}

// follow steps through the launches of a batch of the records.
func (w *walker) follow(batch *results.Batch) {
	matched := false
	for i := range batch.Launches {
		record := &batch.Launches[i]
		for !w.done && (w.warm || w.sequence < record.Sequence) {
			w.step(nil)
		}
		matched = !w.done && w.sequence == record.Sequence && w.lanes[w.turn].stream.index == record.Stream
		if matched {
			w.step(record)
		}
	}
	if matched {
		w.synced = batch.SyncedUnixNs
	}
}

// step checks the next launch, and moves to the one after it.
func (w *walker) step(record *results.Launch) {
	l := w.lanes[w.turn]
	if from, ok := w.place(l); ok {
		w.launch(l, from, l.stream.launchEnd(from), record)
	}
	w.turn++
	if w.turn < len(w.lanes) {
		// Earlier lanes get the remainder, so the rest have run out too.
		if _, ok := w.place(w.lanes[w.turn]); ok {
			return
		}
	}
	w.endRound()
}

func (w *walker) endRound() {
	lead := w.lanes[0].stream
	from, to := lead.phase(w.warm)
	w.turn, w.sequence = 0, lead.launchEnd(from+w.sequence)-from
	final := from+w.sequence >= to
	if every := lead.config.SyncEvery; final || every > 0 && w.sequence%every == 0 {
		w.wait = wait{due: true, final: final, lanes: w.wait.lanes[:0]}
		for _, l := range w.lanes {
			if l.unsynced || final && w.polls() {
				w.wait.lanes = append(w.wait.lanes, l)
			}
			l.unsynced = false
		}
	}
	if final {
		w.done, w.warm, w.sequence = !w.warm, false, 0
	}
	w.done = w.done || !slices.ContainsFunc(w.lanes, func(l *lane) bool {
		place, _ := w.place(l)
		return len(l.kernels) > 0 && place < l.end()
	})
}

func (w *walker) polls() bool { return w.run.config.Wait == "poll" }

// launch checks one launch, of the lane's dispatches from one place up to another.
func (w *walker) launch(l *lane, from, to uint64, record *results.Launch) {
	first, end := max(from, l.first), min(to, l.end())
	if first >= end {
		w.absent++
		w.marksAligned, w.syncsAligned, w.wait.due = false, false, false
		l.last, l.unsynced, w.returned, w.synced = moment{}, true, 0, 0
		return
	}
	kernels := l.kernels[first-l.first : end-l.first]
	began, latest, ended := kernels[0].start, kernels[0].start, kernels[0].end()
	for _, k := range kernels[1:] {
		began, latest, ended = min(began, k.start), max(latest, k.start), max(ended, k.end())
	}
	at := func(e event, t int64) moment { return moment{e, t, l, from, to} }
	sure := began >= w.sureFrom && began <= w.sureTo
	if !sure {
		w.marksAligned, w.syncsAligned = false, false
	}
	list, index := w.matchCall(l, from, to, kernels, sure)
	if list == nil {
		w.syncsAligned = false
	}

	// What the last sync waited for is checked against the first event after it.
	waited := w.settleWait(list, index)
	if t, ok := w.matchMark(l, from, to, list, index, waited, sure); ok {
		w.onHost(at(mark, t), &waited)
		if record != nil {
			w.againstRecords(at(mark, t), record.BeginUnixNs, t-record.BeginUnixNs, t, max(w.returned, w.synced))
		}
	}
	cause := w.host
	if list != nil {
		start, returned := list.calls[index].start, list.end(index)
		w.onHost(at(callStart, start), &waited)
		cause, w.host = w.host, at(callEnd, returned)
		if record != nil {
			w.againstRecords(w.host, record.BeginUnixNs, returned-record.BeginUnixNs-record.CallNs, start, record.BeginUnixNs)
			// The fastest launch in a healthy trace takes 1 us.
			if returned-start+w.resolution < 100 && record.CallNs > 1000 {
				l.instantCall.add(from, to)
			}
		}
	}
	if list != nil || w.marksAligned || cause.event == rangeStart {
		w.inOrder(cause, at(kernelStart, began), deviceNs)
	}

	l.last, l.lastStart, l.unsynced = at(kernelEnd, ended), latest, true
	w.launches, w.returned, w.synced = w.launches+1, 0, 0
	if record != nil {
		w.returned = record.BeginUnixNs + record.CallNs
	}
}

// inOrder notes it if effect comes before cause.
func (w *walker) inOrder(cause, effect moment, tolerance int64) {
	early := cause.at - effect.at
	if cause.event == noEvent || early <= tolerance+w.resolution {
		return
	}
	// The launch to name is that of the kernel, where one of the two is a kernel's.
	named := effect
	if cause.event == kernelEnd || cause.event == kernelStart || effect.lane == nil {
		named = cause
	}
	if named.lane == nil {
		return
	}
	key := [2]event{cause.event, effect.event}
	if named.lane.disorders[key] == nil {
		named.lane.disorders[key] = new(disorder)
	}
	d := named.lane.disorders[key]
	d.add(named.from, named.to)
	d.worst = max(d.worst, early)
}

// onHost takes the thread's next event, and checks it against the lanes that were waited for.
func (w *walker) onHost(m moment, waited *[]*lane) {
	w.inOrder(w.host, m, hostNs)
	for _, l := range *waited {
		w.inOrder(l.waitedFor(w), m, deviceNs)
	}
	w.host, *waited = m, nil
}

// waitedFor is what must have happened on the stream when the worker's wait was over.
// A worker that polls the ledger goes on once a kernel has signed it, which is before its end.
func (l *lane) waitedFor(w *walker) moment {
	if w.polls() && !w.wait.final && l.last.event == kernelEnd {
		return moment{kernelStart, l.lastStart, l, l.last.from, l.last.to}
	}
	return l.last
}

// againstRecords bounds the clocks' offset: it is at least least, and at most
// what puts the trace's time t at the records' time after, unless that is 0.
func (w *walker) againstRecords(m moment, at, least, t, after int64) {
	most := int64(unbounded)
	if after != 0 {
		most = t - after + recordNs + w.resolution
	}
	if !w.fit.add(at, least-recordNs-w.resolution, most) && m.lane != nil {
		m.lane.offRecords.add(m.from, m.to)
	}
}

// finish checks the last sync, and the end of the range.
func (w *walker) finish() {
	for !w.done {
		w.step(nil)
	}
	if w.openEnd || w.launches == 0 {
		return
	}
	waited := w.settleWait(nil, 0)
	if w.enclosing != nil && w.enclosing.timed() {
		w.onHost(moment{event: rangeEnd, at: w.enclosing.end()}, &waited)
	}
}
