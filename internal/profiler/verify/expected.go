package verify

import (
	"cmp"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/results"
)

// bounds are how many records a right trace has. They differ only where the
// profiler was paused, or a run stopped with work in flight.
type bounds struct{ least, most uint64 }

func (b bounds) exact() bool { return b.least == b.most }

func (b *bounds) add(other bounds) { b.least, b.most = b.least+other.least, b.most+other.most }

// miss is how far n lies outside.
func (b bounds) miss(n uint64) uint64 { return max(n, b.least) - min(n, b.most) }

func (b bounds) String() string {
	if b.exact() {
		return count(b.most)
	}
	return count(b.least) + " to " + count(b.most)
}

// An expectation is what the result says that a trace should hold.
type expectation struct {
	result *results.Result
	// processes are those with dispatch runs.
	processes []*process
	kernels   bounds
	// cutOff is true if the profiler may have stopped while a call was under way.
	cutOff bool
	// paused counts the kernels that ran while the profiler was paused.
	paused uint64
	// unfinished is true if a run's own counts leave its total open.
	unfinished bool
	// kernelNames and copyKernelNames are base names.
	kernelNames, copyKernelNames []string
	// copyCount counts all copies, and copyLaunches those done by a kernel.
	copyCount, copyLaunches uint64
	// copies are by direction.
	copies map[string]*traffic
	// staged is true if the runtime may split copies into pieces.
	staged bool
}

type process struct {
	entity
	pid  int64
	runs []*run

	sets  []*kernelSet
	hosts []*hostThread
	// devices has each device as it was first paired.
	devices []*device
	// anchors tie the trace's clock to that of the records.
	anchors []anchor
	// marksWrong is true if marks were lost or doubled, and so cannot be matched with launches.
	marksWrong bool
	// sameThreads is true if the trace has the result's own thread ids.
	sameThreads bool
}

type run struct {
	// prefix starts the names of its parts, and is empty if it is the only run.
	prefix         phrase
	config         results.DispatchConfig
	beginNs, endNs int64
	kernels        bounds
	workers        []*worker
	streams        []*stream
	devices        []*device
	// pooled is why several runs had to be checked as this one, or empty.
	pooled string
	// stopped is true if it ended early, so that its last launches had no sync.
	stopped bool
	// lost counts the dispatches that left no record in the ledger, and never will.
	lost uint64

	// Under --window, the trace may begin or end inside the run, or miss it.
	cutStart, cutEnd, unseen bool
	// lastSeen is true for the window's last run, which may have all its kernels and lack its last sync.
	lastSeen bool

	tracks []*track
	// misplaced is true if some kernels have the wrong thread or stream, and
	// lossNamed if a stream's missing kernels have been reported.
	misplaced, lossNamed bool
	sets                 []*kernelSet
	found                uint64
	// fields are those that all of its kernels have in the trace.
	fields profile.Fields
	// repeats is repeatedSerials of its sets. Two checks need that, and it may sort every kernel.
	repeats func() (repeats, shared uint64)
	// tagged is true if each set's stream was read from its geometry.
	tagged bool
	// noLedger is why its streams have no ledger, or empty.
	noLedger string
}

// paused reports whether the profiler was paused for any part of the run.
func (r *run) paused() bool { return r.config.Profiler == "pause" || r.config.Profiler == "paused" }

type worker struct {
	entity
	index         int
	thread        int64
	endNs         *int64
	marks, ranges bounds
	// marksUnknown is true if it set marks, and the result does not say how many.
	marksUnknown bool
	device       *device
	streams      []*stream
}

type device struct {
	entity
	index int
}

type stream struct {
	entity
	worker *worker
	source *results.Run
	config results.DispatchConfig
	index  int
	// The trace has warmup kernels ahead of those in the ledger.
	warmup uint64
	ledger []span
	// launched is when each dispatch's launch began, for a run that is traced in part.
	launched []int64
}

func (r *run) name() phrase { return runName(r.prefix) }

func expect(result *results.Result) (*expectation, error) {
	e := &expectation{result: result, copies: map[string]*traffic{}}
	type identity struct {
		host      string
		pid, rank int
	}
	runs := map[identity][]*results.Run{}
	var order []identity
	for i := range result.Runs {
		source := &result.Runs[i]
		if !plausible(source) {
			return nil, exit.Usage.Errorf("the result is damaged: run %d has a count past the limit of %s", i, count(uint64(maxCount)))
		}
		if source.Copy != nil {
			e.addCopies(source)
		}
		if _, ok := source.Config.(results.DispatchConfig); !ok || source.Kernel == nil {
			continue
		}
		if len(source.Workers) == 0 && source.Totals.Dispatched > 0 {
			return nil, exit.Usage.Errorf(`run %d of the result has dispatches in "totals" but no "workers", whose counts a trace is checked against`, i)
		}
		who := identity{source.Host.Name, cmp.Or(source.Host.PID, result.Host.PID), source.Rank}
		runs[who] = append(runs[who], source)
		if len(runs[who]) == 1 {
			order = append(order, who)
		}
	}
	slices.SortStableFunc(order, func(a, b identity) int { return cmp.Compare(a.pid, b.pid) })
	for _, who := range order {
		p := &process{pid: int64(who.pid)}
		p.name = phrasef("process %d", who.pid)
		if who.rank > 0 || result.Job != nil {
			p.name = phrasef("rank %d (process %d)", who.rank, who.pid)
		}
		for i, source := range runs[who] {
			var prefix phrase
			if len(order) > 1 {
				prefix = phrasef("%s, ", p.name)
			}
			if len(runs[who]) > 1 {
				prefix = runPrefix(prefix, i)
			}
			p.runs = append(p.runs, e.addRun(source, prefix))
		}
		e.processes = append(e.processes, p)
	}
	e.sumBounds()
	if len(e.processes) == 0 && len(e.copies) == 0 && e.copyLaunches == 0 {
		return nil, exit.Usage.Errorf("the result lists no dispatch or copy to look for in a trace (its status is %s)", result.Status)
	}
	return e, nil
}

// maxCount keeps the sums of a result's counts from overflowing.
const maxCount = 1 << 40

func plausible(run *results.Run) bool {
	huge := func(c results.Counts) bool {
		return max(c.Dispatched, c.Executed, c.WarmupDispatched, c.WarmupExecuted) > maxCount
	}
	return !slices.ContainsFunc(run.Workers, func(w results.Worker) bool {
		return huge(w.Counts) || slices.ContainsFunc(w.Streams, func(s results.Stream) bool { return huge(s.Counts) })
	})
}

func addName(names []string, symbol string) []string {
	if name := profile.BaseName(symbol); !slices.Contains(names, name) {
		return append(names, name)
	}
	return names
}

func (e *expectation) addRun(source *results.Run, prefix phrase) *run {
	e.kernelNames = addName(e.kernelNames, *source.Kernel)
	config, _ := source.Config.(results.DispatchConfig)
	r := &run{prefix: prefix, config: config, beginNs: source.BeginUnixNs, endNs: source.EndUnixNs}
	status := source.Status
	if len(e.result.Runs) == 1 {
		status = status.Worse(e.result.Status)
	}
	r.stopped = status != results.OK && status != ""
	// Kernels that were in flight at a stop may have run after the ledger was read.
	inFlight := r.stopped && status != results.Failed
	e.cutOff = e.cutOff || r.paused() || r.stopped
	between := func(a, b uint64) bounds {
		if r.paused() {
			return bounds{0, max(a, b)}
		}
		return bounds{min(a, b), max(a, b)}
	}
	devices := map[int]*device{}
	for _, from := range source.Workers {
		w := &worker{index: from.Index, thread: int64(from.OSThreadID), endNs: from.EndUnixNs}
		// A result with only the contract's fields has no counts of markers, but its settings imply them.
		if config.Markers && from.Dispatched > 0 && from.Marks == 0 && from.Ranges == 0 {
			from.Marks, from.Ranges = from.Dispatched+from.WarmupDispatched, 1
			w.marksUnknown = batched(config)
		}
		w.marks, w.ranges = between(from.Marks, from.Marks), between(from.Ranges, from.Ranges)
		w.name = phrasef("%sworker %d", prefix, from.Index)
		if devices[from.Device] == nil {
			devices[from.Device] = &device{entity{name: phrasef("%sdevice %d", prefix, from.Device)}, from.Device}
			r.devices = append(r.devices, devices[from.Device])
		}
		w.device = devices[from.Device]
		counted := slices.ContainsFunc(from.Streams, func(s results.Stream) bool { return s.Counts != results.Counts{} })
		if len(from.Streams) == 0 || !counted && from.Dispatched > 0 {
			from.Streams = impliedStreams(from, min(config.Streams, maxImpliedStreams/len(source.Workers)))
		}
		for _, counts := range from.Streams {
			s := &stream{worker: w, source: source, config: config, index: counts.Index, warmup: counts.WarmupDispatched}
			s.name = w.name
			if len(from.Streams) > 1 {
				s.name = phrasef("%s, stream %d", w.name, counts.Index)
			}
			dispatched, executed := counts.Dispatched+counts.WarmupDispatched, counts.Executed+counts.WarmupExecuted
			s.records = between(dispatched, executed)
			if config.Profiler == "paused" {
				e.paused, s.records = e.paused+s.records.most, bounds{}
			}
			e.unfinished = e.unfinished || dispatched != executed
			lost := min(counts.Lost, dispatched)
			if !inFlight {
				lost = max(lost, dispatched-min(dispatched, executed))
			}
			r.lost += lost
			w.streams, r.streams = append(w.streams, s), append(r.streams, s)
		}
		r.workers = append(r.workers, w)
	}
	return r
}

// sumBounds sets the totals from the bounds of the streams.
func (r *run) sumBounds() {
	r.kernels = bounds{}
	for _, device := range r.devices {
		device.records = bounds{}
	}
	for _, w := range r.workers {
		w.records = bounds{}
		for _, s := range w.streams {
			w.records.add(s.records)
		}
		w.device.records.add(w.records)
		r.kernels.add(w.records)
	}
}

func (e *expectation) sumBounds() {
	e.kernels = bounds{}
	for _, p := range e.processes {
		p.records = bounds{}
		for _, r := range p.runs {
			r.sumBounds()
			p.records.add(r.kernels)
		}
		e.kernels.add(p.records)
	}
}

// maxImpliedStreams is as many as a run can have.
const maxImpliedStreams = 4096

// impliedStreams deals a worker's launches out to n streams in turn, for a
// result that does not count them by stream.
func impliedStreams(w results.Worker, n int) []results.Stream {
	streams := make([]results.Stream, max(n, 1))
	for i := range streams {
		share := func(all uint64) uint64 { return (all + uint64(len(streams)-1-i)) / uint64(len(streams)) }
		streams[i] = results.Stream{Index: w.Index*len(streams) + i, Counts: results.Counts{
			Dispatched: share(w.Dispatched), Executed: share(w.Executed),
			WarmupDispatched: share(w.WarmupDispatched), WarmupExecuted: share(w.WarmupExecuted),
		}}
	}
	return streams
}

// pool makes one run of several that the trace cannot tell apart.
func pool(runs []*run, sets []*kernelSet, why string) *run {
	pooled := &run{pooled: why, sets: sets, config: runs[0].config, beginNs: runs[0].beginNs}
	for _, r := range runs {
		pooled.beginNs, pooled.endNs = min(pooled.beginNs, r.beginNs), max(pooled.endNs, r.endNs)
		pooled.workers, pooled.streams = append(pooled.workers, r.workers...), append(pooled.streams, r.streams...)
		pooled.kernels.add(r.kernels)
		pooled.lost += r.lost
	}
	for _, l := range sets {
		pooled.found += l.count
	}
	return pooled
}
