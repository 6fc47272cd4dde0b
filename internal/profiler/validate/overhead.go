package validate

import (
	"math"
	"os"
	"time"

	"github.com/montanaflynn/stats"

	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/results"
)

// Speed is how fast a workload ran, and in how much memory.
type Speed struct {
	// DispatchesPerSecond covers the timed regions of all its phases. A copy counts as a dispatch.
	DispatchesPerSecond float64 `json:"dispatches_per_second"`
	// LaunchNs is the mean launch call.
	LaunchNs float64 `json:"launch_ns"`
	// ProcessNs runs from start to exit, so it includes writing the trace.
	ProcessNs float64 `json:"process_ns"`
	// PeakBytes is the peak resident memory of the largest process, the profiler's own included.
	PeakBytes float64 `json:"peak_bytes,omitempty"`
}

// Overhead compares the bare and the profiled processes.
type Overhead struct {
	// Bare and Profiled are medians.
	Bare     Speed `json:"bare"`
	Profiled Speed `json:"profiled"`
	// Slowdown is the bare rate over the profiled one: the median of Slowdowns.
	Slowdown float64 `json:"slowdown"`
	Costs
}

// Costs are what a profiler costs. Each is nil if no attempt measured it.
type Costs struct {
	// These have a value for each attempt that has a bare run of its own.
	Slowdowns          *Figure `json:"slowdowns,omitempty"`
	AddedNsPerDispatch *Figure `json:"added_ns_per_dispatch,omitempty"`
	AddedPeakBytes     *Figure `json:"added_peak_bytes,omitempty"`
	// TraceBytesPerRecord is over the kernels and copies that ran, with a value for each attempt that passed.
	TraceBytesPerRecord *Figure `json:"trace_bytes_per_record,omitempty"`
}

// Figure is one measurement in several attempts.
type Figure struct {
	Median float64   `json:"median"`
	Min    float64   `json:"min"`
	Max    float64   `json:"max"`
	Values []float64 `json:"values"`
}

// with returns the figure with one more value. f may be nil.
func (f *Figure) with(value float64) *Figure {
	if f == nil {
		return &Figure{value, value, value, []float64{value}}
	}
	f.Values = append(f.Values, value)
	f.Min, f.Max = min(f.Min, value), max(f.Max, value)
	return f
}

// Costs measures the attempts. In a report from before attempts had bare runs of
// their own, each is set against the median of the bare runs.
func (o *Outcome) Costs() (c Costs) {
	var shared *Speed
	if o.Overhead != nil && len(o.Attempts) > 0 && o.Attempts[0].Bare == nil {
		shared = &o.Overhead.Bare
	}
	for _, a := range o.Attempts {
		if a.TraceBytesPerRecord != nil {
			c.TraceBytesPerRecord = c.TraceBytesPerRecord.with(*a.TraceBytesPerRecord)
		}
		bare, profiled := a.Bare, a.Speed
		if bare == nil {
			bare = shared
		}
		if bare == nil || profiled == nil || min(bare.DispatchesPerSecond, profiled.DispatchesPerSecond) <= 0 {
			continue
		}
		c.Slowdowns = c.Slowdowns.with(bare.DispatchesPerSecond / profiled.DispatchesPerSecond)
		c.AddedNsPerDispatch = c.AddedNsPerDispatch.with(1e9/profiled.DispatchesPerSecond - 1e9/bare.DispatchesPerSecond)
		if min(bare.PeakBytes, profiled.PeakBytes) > 0 {
			c.AddedPeakBytes = c.AddedPeakBytes.with(profiled.PeakBytes - bare.PeakBytes)
		}
	}
	for _, f := range []*Figure{c.Slowdowns, c.AddedNsPerDispatch, c.AddedPeakBytes, c.TraceBytesPerRecord} {
		if f != nil {
			f.Median, _ = stats.Median(f.Values) // It fails only with no values.
		}
	}
	return c
}

// measure sets the overhead, if an attempt finished beside a bare run.
func (o *Outcome) measure() {
	o.Overhead = nil
	costs := o.Costs()
	if costs.Slowdowns != nil {
		o.Overhead = &Overhead{o.median(func(a Attempt) *Speed { return a.Bare }), o.profiled(), costs.Slowdowns.Median, costs}
	}
}

func (o *Outcome) profiled() Speed { return o.median(func(a Attempt) *Speed { return a.Speed }) }

func (o *Outcome) median(side func(Attempt) *Speed) Speed {
	of := func(figure func(*Speed) float64) float64 {
		var values stats.Float64Data
		for _, a := range o.Attempts {
			if speed := side(a); speed != nil {
				values = append(values, figure(speed))
			}
		}
		middle, _ := values.Median()
		if math.IsNaN(middle) {
			return 0
		}
		return middle
	}
	return Speed{
		of(func(s *Speed) float64 { return s.DispatchesPerSecond }),
		of(func(s *Speed) float64 { return s.LaunchNs }),
		of(func(s *Speed) float64 { return s.ProcessNs }),
		of(func(s *Speed) float64 { return s.PeakBytes }),
	}
}

// timedPart is the length of a result's timed regions. Phases follow each
// other, and processes run side by side.
func timedPart(result *results.Result) (longest time.Duration) {
	perRank := map[int]time.Duration{}
	for _, run := range result.Runs {
		if run.Totals.WallNs != nil {
			perRank[run.Rank] += time.Duration(*run.Totals.WallNs)
			longest = max(longest, perRank[run.Rank])
		}
	}
	return longest
}

// deviceWork counts a result's kernels and copies.
func deviceWork(result *results.Result) (timed, all uint64) {
	for _, run := range result.Runs {
		if run.Copy == nil {
			timed, all = timed+run.Totals.Executed, all+run.Totals.Executed+run.Totals.WarmupExecuted
			continue
		}
		for _, group := range run.Copy.Copies {
			all += group.Count
			if group.Purpose == "timed" {
				timed += group.Count
			}
		}
	}
	return timed, all
}

func speedOf(result *results.Result, end ending) *Speed {
	var launches, launchNs float64
	for _, run := range result.Runs {
		if launch := run.Totals.Timings.Launch; launch != nil {
			launches += float64(launch.Count)
			launchNs += float64(launch.Count) * launch.MeanNs
		}
	}
	speed := &Speed{LaunchNs: launchNs / max(launches, 1), ProcessNs: float64(end.wall), PeakBytes: float64(end.peakBytes)}
	if seconds := timedPart(result).Seconds(); seconds > 0 {
		timed, _ := deviceWork(result)
		speed.DispatchesPerSecond = float64(timed) / seconds
	}
	return speed
}

// traceBytesPerRecord counts the files that were read, and not a profiler's
// second copy in a format of its own.
func traceBytesPerRecord(result *results.Result, verdict *verify.Verdict) *float64 {
	var bytes int64
	for _, source := range verdict.Traces {
		if info, err := os.Stat(source.Path); err == nil {
			bytes += info.Size()
		}
	}
	_, records := deviceWork(result)
	if records == 0 || bytes == 0 {
		return nil
	}
	return new(float64(bytes) / float64(records))
}
