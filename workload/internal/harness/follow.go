package harness

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/histogram"
)

// A following is what the harness keeps while it watches one run. Times are on
// the clock of hip.Now.
type following struct {
	run *results.Run
	// region is nil until the engine has made one. recorded is set by its Record.
	region   *Region
	recorded *reading
	pace     pace

	// The open interval has this number, and follows this reading.
	interval int
	previous reading
}

// A reading is a run's figures from its start up to some time.
type reading struct {
	at      int64
	run     results.Run
	timings *histogram.Set
}

func (h *Harness) beginRun(run *results.Run) {
	h.current = &following{run: run, previous: reading{at: hip.Now(), timings: new(histogram.Set)}}
	h.startSample(run)
}

// endRun follows the engine's Run, and adds what the harness saw to the run.
func (h *Harness) endRun() {
	run := h.current.run
	run.Health, run.Pace = h.finishHealth(), h.current.pace.result()
	if h.queue != nil {
		h.queue.EndSample()
	}
}

// timed returns the ends of the timed region. Each is 0 until it has come.
func (f *following) timed() (start, end int64) {
	if f.region == nil || f.region.Start() > hip.Now() {
		return 0, 0
	}
	return f.region.Start(), f.region.end.Load()
}

// read asks the engine for its figures. Without timings it gets only the counts.
func (f *following) read(timings *histogram.Set) reading {
	r := reading{run: *f.run, timings: timings}
	r.run.Devices = slices.Clone(r.run.Devices)
	if start, _ := f.timed(); start != 0 {
		r.run.StartUnixNs = new(UnixNs(start))
		if f.region.Live != nil {
			f.region.Live(&r.run, timings)
		}
	}
	r.at = hip.Now()
	return r
}

// poll does whatever is due. It is called every few milliseconds while the harness waits.
func (h *Harness) poll() {
	f := h.current
	if f == nil {
		return
	}
	start, end := f.timed()
	if start != 0 && end == 0 && f.recorded == nil {
		h.sampleHealth(start)
		h.followPace(start)
		if h.done == 0 && f.interval == 0 {
			// The intervals of a single run then count from its start.
			h.nextSnapshot = max(h.nextSnapshot, start+int64(h.options.Live.Interval))
		}
	}
	if f.recorded == nil && h.snapshotDue() {
		now := f.read(new(histogram.Set))
		now.run.Status, now.run.EndUnixNs = results.Running, UnixNs(now.at)
		now.run.Health, now.run.Pace = h.healthSoFar(), f.pace.result()
		h.putSnapshot(now, true)
	}
}

// watched reports whether anything takes snapshots.
func (h *Harness) watched() bool { return h.queue != nil && h.options.Live.Interval > 0 }

// snapshotDue waits while the sinks still have the last one, so that a slow
// disk makes the intervals longer and does not hold up the watchdog.
func (h *Harness) snapshotDue() bool {
	now, interval := hip.Now(), int64(h.options.Live.Interval)
	if !h.watched() || now < h.nextSnapshot || !h.queue.Ready() {
		return false
	}
	h.nextSnapshot += (now - h.nextSnapshot + interval + interval/2) / interval * interval
	return true
}

// lastSnapshot closes the last interval of a run that is now in the result.
func (h *Harness) lastSnapshot() {
	if f := h.current; h.watched() {
		last := reading{at: hip.Now(), run: *f.run, timings: f.previous.timings}
		if f.recorded != nil {
			last.timings = f.recorded.timings
			// A collective's totals leave out work that its live figures count.
			if transfer := last.run.Totals.Transfer; transfer != nil && bytesOf(&f.recorded.run) > transfer.Bytes {
				last.run.Totals.Transfer = &results.Transfer{Bytes: bytesOf(&f.recorded.run), Wrong: transfer.Wrong}
			}
		}
		h.putSnapshot(last, h.done < h.planned && h.snapshotDue())
	}
	h.current = nil
}

func (h *Harness) putSnapshot(now reading, due bool) {
	f := h.current
	result := *h.result
	result.Status, result.EndUnixNs, result.Job = results.Running, UnixNs(now.at), h.job.Describe()
	result.Runs, result.Summaries, result.Warnings = nil, nil, h.warningsSoFar()
	if due {
		result.Runs, result.Summaries = slices.Clone(h.result.Runs), results.Summarize(h.result.Runs)
		if now.run.Status == results.Running {
			result.Runs = append(result.Runs, now.run)
		}
	}
	timings := now.timings.Since(f.previous.timings)
	snapshot := &live.Snapshot{Due: due, Result: &result, Run: &now.run, Interval: f.closeInterval(now), Histograms: timings.Histograms()}
	snapshot.Interval.Timings = timings.Timings()
	h.queue.PutSnapshot(snapshot)
}

// closeInterval returns the stretch from the previous reading to this one.
func (f *following) closeInterval(now reading) live.Interval {
	before, after := &f.previous.run, &now.run
	added := func(count func(*results.Run) uint64) uint64 { return count(after) - min(count(before), count(after)) }
	interval := live.Interval{
		Run: after.ID, Number: f.interval, StartUnixNs: UnixNs(f.previous.at), EndUnixNs: UnixNs(now.at),
		Executed: added(executedOf), Bytes: added(bytesOf), Errors: added(live.Errors),
	}
	if start, end := f.timed(); start != 0 && (f.region.Live != nil || f.interval == 0 && after.Status != results.Running) {
		if end == 0 {
			end = now.at
		}
		rate := PerSecond(added(progressOf), new(end-max(start, f.previous.at)))
		if after.Totals.Transfer == nil {
			interval.DispatchesPerSecond = rate
		} else if rate != nil {
			interval.GigabytesPerSecond = new(*rate / 1e9)
		}
	}
	for _, health := range after.Health {
		health.Samples = health.Samples[max(len(health.Samples)-1, 0):]
		interval.Health = append(interval.Health, health)
	}
	f.interval, f.previous = f.interval+1, now
	return interval
}

func executedOf(run *results.Run) uint64 { return run.Totals.Executed }

func bytesOf(run *results.Run) uint64 {
	if run.Totals.Transfer == nil {
		return 0
	}
	return run.Totals.Bytes
}

// progressOf is what a run's rate counts.
func progressOf(run *results.Run) uint64 {
	if run.Totals.Transfer == nil {
		return run.Totals.Executed
	}
	return run.Totals.Bytes
}

// noteStop warns, once, of a time in a timed region for which no thread ran.
func (h *Harness) noteStop(gap time.Duration) {
	if gap < time.Second || h.current == nil || h.wasStopped {
		return
	}
	if start, end := h.current.timed(); start != 0 && end == 0 {
		h.wasStopped = true
		h.Warn(fmt.Sprintf("the process was stopped or starved for %v during a run, which lowers its rate", gap.Round(100*time.Millisecond)))
	}
}
