// Package suite turns the dispatch flags into what scenarios and `validate`
// run: phases, workloads, and the arguments and environment of child processes.
package suite

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/measure/sweep"
	"github.com/gpuspin/gpuspin/internal/profiler/scenario"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload"
)

// Phases returns a scenario's configs, with the given flags laid over each.
func Phases(s scenario.Scenario, flags *sweep.Dispatch) ([]results.DispatchConfig, error) {
	if s.Command != nil {
		return nil, exit.Usage.Errorf("--scenario: %s is not a dispatch workload: run it as `%s`", s.Name, s.Command)
	}
	var phases []results.DispatchConfig
	for _, phase := range s.Phases {
		// A tag would replace the geometry that was asked for.
		phase.Tag = phase.Tag && flags.Grid == nil && flags.Block == nil
		changed, err := flags.Over(phase)
		if err != nil {
			return nil, err
		}
		for _, config := range changed {
			// The signal decides the length.
			if s.Terminates {
				config.Iterations, config.DurationNs = phase.Iterations, phase.DurationNs
			}
			phases = append(phases, config)
		}
	}
	return phases, nil
}

// givenArgs has the flags that the user set, with their values in config.
func givenArgs(flags *sweep.Dispatch, config results.DispatchConfig) []string {
	return sweep.Args(workload.Options{}, config, sweep.Given(flags.Axes()))
}

// workloadOf lays the user's workload flags over a scenario.
func workloadOf(s scenario.Scenario, given []string) validate.Workload {
	again := append([]string{"--scenario=" + s.Name}, given...)
	w := validate.Workload{
		Name: s.Name, Exposes: s.Exposes, Args: again, Again: again,
		Pauses: s.Pauses(), Terminates: s.Terminates, Concurrent: s.Concurrent, Forks: s.Processes > 1,
	}
	c := s.Command
	if c == nil {
		return w
	}
	w.Command, w.Args, w.Input, w.TimeFactor = c.Name, slices.Clone(c.Args), c.Input, c.TimeFactor
	for _, arg := range given {
		flag, _, _ := strings.Cut(arg, "=")
		if slices.Contains(c.Takes, strings.TrimPrefix(flag, "--")) {
			w.Args = append(slices.DeleteFunc(w.Args, func(own string) bool { return strings.HasPrefix(own, flag+"=") }), arg)
		}
	}
	return w
}

// Workloads lists the named scenarios or, with no names, the configs of the flags.
func Workloads(names []string, flags *sweep.Dispatch, configs []results.DispatchConfig) ([]validate.Workload, error) {
	var workloads []validate.Workload
	for i, name := range names {
		s, err := scenario.Named(name)
		if err != nil {
			return nil, fmt.Errorf("--scenario: %w", err)
		}
		if !slices.Contains(names[:i], name) {
			workloads = append(workloads, workloadOf(s, givenArgs(flags, configs[0])))
		}
	}
	if workloads != nil {
		return workloads, nil
	}
	shared := map[string]int{}
	for _, config := range configs {
		args := givenArgs(flags, config)
		for _, arg := range args {
			shared[arg]++
		}
		workloads = append(workloads, validate.Workload{Args: args})
	}
	// A point is named by the flags that set it apart.
	taken := map[string]bool{}
	for i, w := range workloads {
		own := slices.DeleteFunc(slices.Clone(w.Args), func(arg string) bool { return shared[arg] == len(configs) })
		name := cmp.Or(strings.ReplaceAll(strings.Join(own, ","), "--", ""), "run")
		if taken[name] {
			name += "-" + strconv.Itoa(i+1)
		}
		workloads[i].Name, taken[name] = name, true
	}
	return workloads, nil
}

// LimitSearch is the search of --find-limit. Where the user chose nothing, it
// makes the workload as fast as it can be. maxSlowdown is a share, from 0 to 1.
func LimitSearch(flags *sweep.Dispatch, config results.DispatchConfig, maxSlowdown float64) validate.Search {
	args := slices.DeleteFunc(givenArgs(flags, config), func(arg string) bool { return strings.HasPrefix(arg, "--rate=") })
	unless := func(given bool, arg string) {
		if !given {
			args = append(args, arg)
		}
	}
	unless(flags.Duration != nil || flags.Iterations != nil, "--duration=1s")
	unless(flags.Spin != nil, "--spin=0")
	unless(flags.SyncEvery != nil || flags.Wait != nil || config.GraphSize > 0, "--sync-every=1000")
	// A profiler's first launch may take long, whatever the rate.
	unless(flags.Warmup != nil, "--warmup=10")
	at := func(rate float64) validate.Workload {
		return validate.Workload{Args: append(slices.Clone(args), "--rate="+strconv.FormatFloat(rate, 'f', -1, 64))}
	}
	return validate.Search{At: at, Start: config.Rate, MaxSlowdown: maxSlowdown}
}
