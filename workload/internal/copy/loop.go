package copy

import (
	"cmp"
	"math"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// A cadence says how far a worker runs ahead of its streams. It records an
// event on each stream after every window of rounds, and waits for the one
// that is depth windows back. That bounds what a signal must wait for, and
// shows the watchdog progress. It is the same with and without records, so
// tracing does not change the device's work.
type cadence struct {
	window, depth uint64
}

func newCadence(config results.CopyConfig) cadence {
	const mostRounds, queuedBytes = 256, 256 << 20
	// An event is cheap beside this many bytes.
	var windowBytes uint64 = 4 << 20
	if config.Memory == "device" {
		windowBytes = 32 << 20
	}
	window := min((windowBytes+config.SizeBytes-1)/config.SizeBytes, mostRounds)
	return cadence{window, min(max(queuedBytes/(window*config.SizeBytes), 2), 8)}
}

// timesEachCopy reports whether every copy has an event of its own.
func (c cadence) timesEachCopy() bool { return c.window == 1 }

// A copyLoop keeps a worker's streams full for one phase: warm-up or timed. A round
// is one copy on each stream.
type copyLoop struct {
	*copier
	cadence
	task *watchdog.Task
	// queued and retired count windows.
	queued, retired uint64
	// log is nil unless the phase is recorded.
	log *copyLog
}

func newCopyLoop(c *copier, t *watchdog.Task) *copyLoop {
	return &copyLoop{copier: c, cadence: c.run.cadence, task: t}
}

func (p *copyLoop) copy(l *copyStream, sourceOffset, targetOffset uint64) error {
	to, from := l.to.Slice(targetOffset, p.layout.size), l.from.Slice(sourceOffset, p.layout.size)
	if p.run.config.Engine == "kernel" {
		return l.stream.CopyByKernel(to, from)
	}
	return l.stream.Copy(to, from)
}

func (p *copyLoop) warm() error {
	one := p.kind("warmup", 1)
	_, err := p.drive(p.run.config.Warmup, math.MaxInt64, func(l *copyStream, _ uint64) error {
		err := p.copy(l, p.layout.warmupOffset(), 0)
		if err == nil {
			p.note(func(f *workerState) { f.untimed = addCopies(f.untimed, one) })
		}
		return err
	}, func(uint64) {})
	return cmp.Or(err, p.task.Stopped())
}

// anchor records each stream's first event, from which its copies are timed.
func (p *copyLoop) anchor() error {
	if p.run.h.Records() != nil {
		p.log = newCopyLog(p.copier, p.task)
	}
	for i := range p.streams {
		l := &p.streams[i]
		if err := l.events[0].Record(l.stream); err != nil {
			return err
		}
		if err := l.events[0].Synchronize(); err != nil {
			return err
		}
		if p.log != nil {
			p.log.streams[i].last = hip.Now()
		}
	}
	return nil
}

// timedRounds makes the timed copies, and returns how many each stream made.
func (p *copyLoop) timedRounds(start int64) (uint64, error) {
	config := p.run.config
	most, deadline := config.Iterations, int64(math.MaxInt64)
	if config.DurationNs != 0 {
		most, deadline = math.MaxUint64, start+config.DurationNs
	}
	if p.log != nil {
		p.log.mark = hip.Now()
	}
	rounds, err := p.drive(most, deadline, func(l *copyStream, round uint64) error {
		if err := p.copy(l, p.layout.sourceOffset(round), p.layout.targetOffset(round)); err != nil {
			return err
		}
		p.timed.Add(1)
		if p.log != nil {
			p.log.called(l, round)
		}
		return nil
	}, func(rounds uint64) { p.arrived.Store(rounds * uint64(len(p.streams))) })
	var end int64
	if err == nil {
		end = hip.Now()
		p.note(func(f *workerState) { f.end = end })
	}
	if p.log != nil {
		p.log.flush(end)
	}
	return rounds, err
}

// drive makes rounds until it has the most, passes the deadline or is stopped,
// and then waits for them. It tells arrived how many are done as they finish.
func (p *copyLoop) drive(most uint64, deadline int64, issue func(*copyStream, uint64) error, arrived func(rounds uint64)) (rounds uint64, err error) {
	for more := most > 0; more || p.retired < p.queued; {
		if !more || p.queued-p.retired == p.depth {
			if err := p.retire(); err != nil {
				return rounds, err
			}
			arrived(min(p.retired*p.window, rounds))
			continue
		}
		p.queued++
		for end := rounds + min(p.window, most-rounds); rounds < end; rounds++ {
			for i := range p.streams {
				if err := issue(&p.streams[i], rounds); err != nil {
					return rounds, err
				}
			}
		}
		for i := range p.streams {
			if err := p.event(i, p.queued).Record(p.streams[i].stream); err != nil {
				return rounds, err
			}
		}
		now := hip.Now()
		more = rounds < most && now < deadline && p.task.Stopped() == nil
		if p.log != nil {
			p.log.mark = now
		}
	}
	return rounds, nil
}

// event returns the one that ends a stream's nth window, counted from 1.
func (p *copyLoop) event(stream int, n uint64) *hip.Event {
	return p.streams[stream].events[n%(p.depth+1)]
}

// retire waits for the oldest window.
func (p *copyLoop) retire() error {
	for i := range p.streams {
		end := p.event(i, p.retired+1)
		if err := end.Synchronize(); err != nil {
			return err
		}
		if p.log != nil && p.timesEachCopy() {
			elapsed, err := end.Since(p.event(i, p.retired))
			if err != nil {
				return err
			}
			p.log.ended(&p.streams[i], p.retired, elapsed)
		}
	}
	p.retired++
	if p.log != nil {
		p.log.mark = hip.Now()
	}
	return nil
}
