package harness

import (
	"fmt"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/results"
)

const (
	// paceStep is the longest time between two looks at a run's count.
	paceStep = int64(250 * time.Millisecond)
	// A pause draws a warning if it is this long, and this many times the run's usual one.
	longPause       = int64(2 * time.Second)
	timesUsualPause = 4
)

// A pace finds a run's slowest interval and longest pause, in constant memory.
// Times are nanoseconds from the run's start.
type pace struct {
	results.Pace
	// perUnit is how much of the count makes one unit of the rate.
	perUnit float64
	// looked is the last look, moved the last that found more done, and opened
	// the one that began the open interval.
	looked, moved, opened mark
	moves                 int64
}

type mark struct {
	at    int64
	count uint64
}

func (p *pace) intervalOver(at int64) bool { return at/p.IntervalNs > p.opened.at/p.IntervalNs }

func (p *pace) due(at int64) bool { return at-p.looked.at >= paceStep || p.intervalOver(at) }

func (p *pace) add(now mark) {
	p.LongestPauseNs = max(p.LongestPauseNs, now.at-p.moved.at-paceStep)
	if now.count != p.looked.count {
		p.moved, p.moves = now, p.moves+1
	}
	p.looked = now
	// After a late look, what is left of an interval may be too short to judge.
	if !p.intervalOver(now.at) || now.at-p.opened.at < p.IntervalNs/2 {
		return
	}
	rate := float64(now.count-p.opened.count) * 1e9 / float64(now.at-p.opened.at) / p.perUnit
	if p.Intervals == 0 {
		p.FirstRate, p.SlowestRate = rate, rate
	}
	p.LastRate, p.SlowestRate = rate, min(p.SlowestRate, rate)
	p.Intervals, p.opened = p.Intervals+1, now
}

// froze tells a freeze from a run whose kernels are just long.
func (p *pace) froze() bool {
	const leastMoves = 4
	return p.LongestPauseNs >= longPause && p.moves >= leastMoves &&
		p.LongestPauseNs >= timesUsualPause*(p.looked.at-p.LongestPauseNs)/p.moves
}

// result is nil until there are two intervals to compare.
func (p *pace) result() *results.Pace {
	if p.Intervals < 2 {
		return nil
	}
	return new(p.Pace)
}

func (h *Harness) followPace(start int64) {
	f := h.current
	// A collective fills and checks its buffers between its two timed loops.
	if f.region.Live == nil || f.run.Workload == results.Collective {
		return
	}
	p := &f.pace
	if p.IntervalNs == 0 {
		p.IntervalNs = int64(time.Second)
		if h.options.Live.Checkpoints {
			p.IntervalNs = int64(h.options.Live.Interval)
		}
	}
	if !p.due(hip.Now() - start) {
		return
	}
	now := f.read(nil)
	p.perUnit = 1
	if now.run.Totals.Transfer != nil {
		p.perUnit = 1e9
	}
	p.add(mark{now.at - start, progressOf(&now.run)})
	if p.froze() {
		h.Warn(fmt.Sprintf("a run froze: no work finished for over %v (see its pace)", time.Duration(longPause)))
	}
}
