// Package scenario holds named workloads, each built to expose a fault that a
// profiler has really had. A scenario is a list of ordinary dispatch runs, or
// one use of another workload's command.
package scenario

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpuspin/gpuspin/results"
)

// Scenario is a workload with a name.
type Scenario struct {
	Name string
	// Exposes is the fault that it looks for.
	Exposes string
	// Processes run all the phases at the same time.
	Processes int
	// Phases run one after another, each on fresh threads and streams.
	Phases []results.DispatchConfig
	// Terminates is true if the process sends itself SIGTERM in mid-run.
	Terminates bool
	// Concurrent is true if its kernels should run at the same time.
	Concurrent bool
	// Command takes the place of the phases, unless it is nil.
	Command *Command
}

type phase = results.DispatchConfig

// on makes a tagged phase of short kernels, then applies the changes.
func on(threads int, iterations uint64, changes ...func(*phase)) phase {
	p := results.DefaultDispatch()
	p.Threads, p.Iterations, p.Tag, p.SyncEvery = threads, iterations, true, 100
	spin(time.Microsecond)(&p)
	for _, change := range changes {
		change(&p)
	}
	return p
}

func spin(d time.Duration) func(*phase) {
	return func(p *phase) { p.SpinCycles, p.SpinNs = 0, int64(d) }
}

func graphs(size int) func(*phase) {
	return func(p *phase) { p.Launch, p.GraphSize, p.SyncEvery = "graph", size, uint64(size) }
}

func waits(how string, every uint64) func(*phase) {
	return func(p *phase) { p.Wait, p.SyncEvery = how, every }
}

func idle(d time.Duration) func(*phase) {
	return func(p *phase) { p.Warmup, p.IdleNs = 10, int64(d) }
}

func streams(n int) func(*phase)           { return func(p *phase) { p.Streams = n } }
func profiler(control string) func(*phase) { return func(p *phase) { p.Profiler = control } }
func warmed(p *phase)                      { p.Warmup = 2 }
func unsynced(p *phase)                    { p.SyncEvery = 0 }

// The signal comes long before this, unless a profiler keeps it.
func untilTerminated(p *phase) { p.DurationNs = int64(10 * time.Second) }

// Steps of 100 us stand well clear of what a profiler adds to a duration.
func mixed(p *phase) {
	spin(100 * time.Microsecond)(p)
	p.SpinSteps = 5
}

// Copies by kernel come too, so that a tracer of kernels alone still has a trace to show.
func copies(name, exposes, directions, sizes string) Scenario {
	return Scenario{Name: name, Exposes: exposes, Processes: 1, Command: &Command{
		Name: "copy", Takes: []string{"iterations", "warmup"},
		Args: []string{"--direction=" + directions, "--engine=dma,kernel", "--size=" + sizes, "--streams=2", "--iterations=20"},
	}}
}

// All returns the scenarios, in the order of the suite.
func All() []Scenario {
	// The last kernels of a pausing phase are still queued when the pause comes.
	pause := []phase{
		on(2, 300, profiler("resume")),
		on(2, 300, spin(200*time.Microsecond), unsynced, profiler("pause")),
		on(2, 200, profiler("paused")),
	}
	one := func(name, exposes string, phases ...phase) Scenario {
		return Scenario{Name: name, Exposes: exposes, Processes: 1, Phases: phases}
	}
	return []Scenario{
		one("single", "no records and no warning", on(1, 1)),
		one("repeats", "a varying share of kernels lost", slices.Repeat([]phase{on(2, 2000)}, 5)...),
		one("waits", "records doubled",
			on(2, 1000, waits("event", 1)), on(2, 1000, waits("stream", 7)), on(2, 1000, waits("poll", 7))),
		one("threads", "repeated correlation ids, or the wrong thread or stream", on(64, 300)),
		one("streams", "whole streams lost", on(2, 4800, streams(16))),
		one("churn", "a reused stream or thread put in the wrong lane", slices.Repeat([]phase{on(4, 100, streams(2))}, 16)...),
		one("graphs", "graph kernels lost", on(2, 10_000, graphs(200)), on(1, 500, graphs(5))),
		one("durations", "kernels given each other's durations", on(1, 200, mixed), on(1, 600, mixed, graphs(60))),
		// A driver may block a stream's launches at about a thousand. Graphs queue far more.
		one("backlog", "a hang with thousands of kernels queued",
			on(1, 10_000, spin(20*time.Microsecond), unsynced), on(1, 20_000, spin(20*time.Microsecond), graphs(1000), unsynced)),
		one("idle", "the first kernels after a rest lost", on(2, 300, idle(200*time.Millisecond)), on(2, 300, idle(2*time.Second))),
		one("pause", "a hang on pause, or kernels lost after resume", append(pause, on(2, 400, profiler("resume")))...),
		{Name: "processes", Exposes: "only one process traced", Processes: 4, Phases: []phase{on(2, 2000)}},
		// Kernels this long overlap whatever a profiler adds to a launch.
		{
			Name: "concurrent", Exposes: "streams made to take turns", Processes: 1, Concurrent: true,
			Phases: []phase{on(8, 12, spin(10*time.Millisecond), unsynced, warmed)},
		},
		{
			Name: "sigterm", Exposes: "no trace, or a short one, after SIGTERM", Processes: 1, Terminates: true,
			Phases: []phase{on(2, 0, spin(100*time.Microsecond), warmed, untilTerminated)},
		},
		copies("copies", "copies lost, or with the wrong size, direction or times", "both", "256K,4M"),
		// HIP does these with kernels of its own, which would keep the row above from being checked in full.
		copies("small-copies", "copies lost on a runtime's paths for small and local copies", "both,d2d", "4K"),
		stress("names", "a kernel's name cut short, or written so that the trace cannot be read"),
		stress("overwritten-name", "a crash on a call's argument that is read after the call has returned"),
		stress("reload", "a kernel given the name of one that was unloaded"),
		stress("toggle", "kernels lost, or without times, when a node is disabled"),
		stress("conditional", "a conditional node's kernels lost, or linked to no call"),
		stress("conditional-threads", "a hang with conditional nodes on several threads"),
		one("soak", "lost records or zero timestamps late in a run", on(2, 500_000, graphs(500))),
	}
}

// Names lists the scenarios.
func Names() []string {
	var names []string
	for _, s := range All() {
		names = append(names, s.Name)
	}
	return names
}

// Named returns one scenario.
func Named(name string) (Scenario, error) {
	if i := slices.Index(Names(), name); i >= 0 {
		return All()[i], nil
	}
	return Scenario{}, fmt.Errorf("unknown scenario %q: choose from %s", name, strings.Join(Names(), ", "))
}

// Pauses reports whether the scenario uses a profiler's pause control.
func (s Scenario) Pauses() bool {
	return s.Command != nil && s.Command.Pauses || slices.ContainsFunc(s.Phases, func(p phase) bool { return p.Profiler != "" })
}
