// Package peak searches for the dispatch settings with the highest rate.
package peak

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/flagvalue"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/internal/measure/peak/climb"
	"github.com/gpuspin/gpuspin/internal/measure/sweep"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload"
)

// ConfirmingRuns is how often the best settings are run, unless the user chooses.
const ConfirmingRuns = 5

// Shares of the budget.
const (
	climbShare   = 0.68
	runoffShare  = 0.80 // by its end
	trialShare   = 1.0 / 300
	confirmShare = 1.0 / 75 // for each run
	// A point is left out if even its shortest run may take longer than this.
	longestShare = 1.0 / 30

	finalists = 4
)

// A Search does hill climbing over the same axes that a sweep expands.
type Search struct {
	axes   []sweep.Axis[results.DispatchConfig]
	budget time.Duration

	options workload.Options
	began   time.Time
	rates   map[results.DispatchConfig]float64
	// took is each trial's whole time, with its set-up and its backlog.
	took     map[results.DispatchConfig]time.Duration
	warnings []string
	// refusal is the first reason why a point could not run. The first point asks
	// least of the device, so its reason is about a flag that the user gave.
	refusal error
}

func orElse[S ~[]E, E any](given S, defaults ...E) S {
	if given != nil {
		return given
	}
	return defaults
}

// NewSearch checks the flags. One that is given limits the search to its values.
func NewSearch(f sweep.Dispatch, budget time.Duration) (*Search, error) {
	// These say what is measured, so the fastest of several would mean nothing.
	fixed := sweep.Dispatch{
		Iterations: f.Iterations, Duration: f.Duration, Spin: f.Spin, SpinSteps: f.SpinSteps,
		Grid: f.Grid, Block: f.Block, Warmup: f.Warmup, Rate: f.Rate, Markers: f.Markers, Tag: f.Tag,
	}
	if err := cmp.Or(sweep.Single(fixed.Axes()), f.Check()); err != nil {
		return nil, err
	}
	if f.GraphSize != nil && f.Launch != nil && !slices.ContainsFunc(f.Launch, sweep.Batches) {
		return nil, sweep.ErrGraphSize
	}
	s := &Search{budget: budget, rates: map[results.DispatchConfig]float64{}, took: map[results.DispatchConfig]time.Duration{}}
	if f.Iterations == nil {
		f.Duration = orElse(f.Duration, s.share(confirmShare))
	}
	if f.Threads == nil {
		f.ThreadsPerDevice = orElse(f.ThreadsPerDevice, 1, 2, 4, 8)
	}
	f.Spin = orElse(f.Spin, flagvalue.Spin{})
	f.Launch = orElse(f.Launch, "stream", "graph")
	f.SyncEvery = orElse(f.SyncEvery, 0)
	f.GraphSize = orElse(f.GraphSize, graphSizes(f.SyncEvery)...)
	if slices.Max(f.SyncEvery) != 0 {
		f.Wait = orElse(f.Wait, "poll", "stream")
	}
	if f.EarlyRelease != nil && !slices.Contains(f.EarlyRelease, false) {
		f.Overlap = orElse(f.Overlap, true)
	}
	f.Overlap, f.EarlyRelease = orElse(f.Overlap, false, true), orElse(f.EarlyRelease, false, true)
	f.Partitions = orElse(f.Partitions, 0, 2, 3, 4, 6, 8, 12, 16, 32)
	f.Streams = orElse(f.Streams, 1, 2, 4, 8, 12, 16, 20, 24, 32, 48, 64)
	s.axes = sweep.Given(f.Axes())
	// Streams and partitions matter most, and the budget may not reach the rest.
	slices.Reverse(s.axes)
	return s, nil
}

// graphSizes leaves out the sizes that every cadence would cut to the same length.
func graphSizes(cadences []uint64) []uint64 {
	sizes := []uint64{64, 128, 256, 512, 1024, 2048}
	if slices.Contains(cadences, 0) {
		return sizes
	}
	for i := range sizes {
		sizes[i] = min(sizes[i], slices.Max(cadences))
	}
	return slices.Compact(sizes)
}

func (s *Search) share(of float64) time.Duration {
	return max(time.Duration(float64(s.budget)*of).Round(time.Millisecond), 5*time.Millisecond)
}

// seeds are the starting points: one near each known local maximum, the
// most widely supported first.
func (s *Search) seeds() []climb.Point {
	start := func(launch string, overlap, early bool, partitions, streams, threads int) results.DispatchConfig {
		return results.DispatchConfig{
			Launch: launch, GraphSize: 256, Overlap: overlap, EarlyRelease: early,
			Partitions: partitions, Streams: streams, ThreadsPerDevice: threads,
		}
	}
	var seeds []climb.Point
	for _, want := range []results.DispatchConfig{
		start("graph", false, false, 0, 8, 1),
		start("graph", true, false, 16, 48, 1),
		start("graph", true, true, 4, 16, 1),
		start("graph", true, false, 8, 32, 1),
		start("graph", true, false, 0, 8, 1),
		start("graph", false, false, 4, 16, 1),
		start("graph", false, false, 0, 1, 1),
		start("stream", false, false, 0, 1, 1),
		start("stream", false, false, 0, 1, 4),
		start("stream", true, false, 0, 1, 4),
		// Unless the user asks for queues, this is a stream launch.
		start("queue", true, false, 0, 4, 1),
	} {
		seed := make(climb.Point, len(s.axes))
		for i, a := range s.axes {
			seed[i] = max(0, slices.IndexFunc(a.Values, func(set func(*results.DispatchConfig)) bool {
				got := want
				set(&got)
				return a.Text(got) == a.Text(want)
			}))
		}
		seeds = append(seeds, seed)
	}
	return seeds
}

func (s *Search) config(p climb.Point) results.DispatchConfig {
	config := results.DefaultDispatch()
	for i, a := range slices.Backward(s.axes) {
		a.Values[p[i]](&config)
	}
	return config
}

// Run searches, and returns the confirming runs of the best settings.
func (s *Search) Run(ctx context.Context, options workload.Options) (*results.Result, error) {
	winner, failure, err := s.find(ctx, options)
	if err != nil {
		return failure, err
	}
	options.Progress = nil
	result, err := workload.Dispatch(ctx, options, winner)
	if result != nil && len(result.Runs) > 0 {
		result.Warnings = append(result.Warnings, s.warnings...)
		result.Peak = &results.Peak{Tried: len(s.rates), Command: rerunLine(result, options)}
	}
	return result, err
}

// rerunLine is the command that repeats a result's first run, once.
func rerunLine(result *results.Result, options workload.Options) string {
	config, _ := result.Runs[0].Config.(results.DispatchConfig)
	options.Backend, options.Repeat = *result.Backend, 1
	changed := slices.DeleteFunc(new(sweep.Dispatch).Axes(), func(a sweep.Axis[results.DispatchConfig]) bool {
		// --sync-every always stays, because graphs give it another default.
		return a.Flag != "sync-every" && a.Text(config) == a.Text(results.DefaultDispatch())
	})
	return "gpuspin run " + strings.Join(sweep.Args(options, config, changed), " ")
}

// find returns the fastest config. After an error, failure is the result of the
// run that had it.
func (s *Search) find(ctx context.Context, options workload.Options) (winner results.DispatchConfig, failure *results.Result, err error) {
	s.options, s.began = options, time.Now()
	var sizes []int
	for _, a := range s.axes {
		sizes = append(sizes, len(a.Values))
	}
	seeds, quickest := s.seeds(), time.Duration(math.MaxInt64)
	for _, seed := range seeds {
		quickest = min(quickest, s.shortestRun(s.config(seed)))
	}
	ran, longest := false, max(s.share(longestShare), quickest)
	ranked := climb.Search(sizes, seeds, func(p climb.Point) (float64, bool) {
		config := s.config(p)
		rate, known := s.rates[config]
		if !known && s.shortestRun(config) > longest {
			s.warn("settings that queue too much work at this --spin were left out: a longer --budget would try them")
		} else if !known {
			rate, failure, err = s.try(ctx, config)
			if rate > 0 {
				s.rates[config], ran = rate, true
			}
		}
		return rate, err == nil && (!ran || time.Since(s.began) < s.share(climbShare) && s.affords(time.Since(s.began), config))
	})
	if err != nil || !ran {
		return winner, failure, cmp.Or(err, s.refusal)
	}
	var best []results.DispatchConfig
	for _, tried := range ranked {
		if config := s.config(tried.Point); tried.Score > 0 && len(best) < finalists && !slices.Contains(best, config) {
			best = append(best, config)
		}
	}
	return s.runoff(ctx, best)
}

// shortestRun estimates the time that a config takes however short its
// duration, since every stream's queued launches still have to run. A cycle is
// taken as a nanosecond, and kernels as side by side only as far as was seen.
func (s *Search) shortestRun(config results.DispatchConfig) time.Duration {
	// A timed run's stream queues two launches, or up to this much work.
	const backlogNs, backlogKernels = 50e6, 1 << 16
	spin := float64(uint64(config.SpinNs)+config.SpinCycles) * float64(config.SpinSteps+1) / 2
	queued := max(2*float64(max(config.GraphSize, 1))*spin, min(backlogNs, backlogKernels*spin))
	if config.SyncEvery != 0 {
		queued = min(queued, 2*float64(config.SyncEvery)*spin)
	}
	sideBySide := 1.0
	for _, rate := range s.rates {
		sideBySide = max(sideBySide, rate*spin/1e9)
	}
	streams := float64(cmp.Or(config.ThreadsPerDevice, config.Threads)) * float64(config.Streams)
	return time.Duration(min(queued*max(streams/sideBySide, 1), 1e18))
}

// affords reports whether more trials like these would leave time to confirm
// the best config so far.
func (s *Search) affords(spent time.Duration, trials ...results.DispatchConfig) bool {
	var best results.DispatchConfig
	for config, rate := range s.rates {
		if rate > s.rates[best] {
			best = config
		}
	}
	for _, config := range trials {
		spent += s.took[config]
	}
	confirming := s.took[best] - s.share(trialShare) + s.share(confirmShare)
	return spent+time.Duration(min(s.options.Repeat, ConfirmingRuns))*confirming <= s.budget
}

func (s *Search) warn(message string) {
	if !slices.Contains(s.warnings, message) {
		s.warnings = append(s.warnings, message)
		s.options.Notice(message)
	}
}

// runoff tries the best few again, since the highest of many noisy figures
// tends to be too high.
func (s *Search) runoff(ctx context.Context, best []results.DispatchConfig) (results.DispatchConfig, *results.Result, error) {
	sums := map[results.DispatchConfig]float64{}
	for round := 0; round < 3 && len(best) > 1 && time.Since(s.began) < s.share(runoffShare) && s.affords(time.Since(s.began), best...); round++ {
		for _, config := range best {
			rate, failure, err := s.try(ctx, config)
			if err != nil {
				return config, failure, err
			}
			sums[config] += rate
		}
	}
	return slices.MaxFunc(best, func(a, b results.DispatchConfig) int {
		return cmp.Compare(sums[a]+s.rates[a], sums[b]+s.rates[b])
	}), nil, nil
}

// try gives 0 for a point that the device cannot run. A wrong count or a stall
// is an error at any point.
func (s *Search) try(ctx context.Context, config results.DispatchConfig) (float64, *results.Result, error) {
	if s.options.Progress != nil {
		s.options.Progress(float64(time.Since(s.began)) / float64(s.share(runoffShare)))
	}
	quiet := s.options
	quiet.Repeat, quiet.Records, quiet.Notice, quiet.Progress = 1, "", nil, nil
	quiet.Live = live.Options{NoHealth: true}
	trial := config
	trial.DurationNs = int64(s.share(trialShare))
	began := time.Now()
	result, err := workload.Dispatch(ctx, quiet, trial)
	s.took[config] = time.Since(began)
	switch {
	case err == nil:
		return result.Summaries[0].Median, nil, nil
	case exit.Of(err) == exit.Usage:
		s.refusal = cmp.Or(s.refusal, err)
		return 0, nil, nil
	case exit.Of(err) == exit.Runtime && result.Status == results.Failed && config.Partitions != 0 && len(result.Runs) > 0 && result.Runs[0].StartUnixNs == nil:
		// Only the driver knows how finely it will split a chip.
		s.warn(fmt.Sprintf("--partitions %d was left out: %s", config.Partitions, setting.ForCommandLine(err)))
		s.refusal = cmp.Or(s.refusal, err)
		return 0, nil, nil
	}
	return 0, result, err
}
