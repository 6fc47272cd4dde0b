package validate

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/profiler/scenario"
	"github.com/gpuspin/gpuspin/results"
)

// Workload is one use of a gpuspin command that runs a workload.
type Workload struct {
	// Name is also that of its folder.
	Name string
	// Exposes is the fault that it looks for, if it is a scenario.
	Exposes string
	// Command is run, copy or stress. Empty is run.
	Command string
	// Args are the command's flags.
	Args []string
	// Input is a file that the command reads, or nil. It is written beside each result.
	Input *scenario.Input
	// Again are the flags that give this workload to `gpuspin validate`. Nil means Args.
	Again []string
	// Pauses is true if it uses the profiler's pause control.
	Pauses bool
	// Terminates is true if it sends itself SIGTERM in mid-run.
	Terminates bool
	// Concurrent is true if its kernels should run at the same time.
	Concurrent bool
	// Forks is true if it runs as several processes.
	Forks bool
	// TimeFactor, unless zero, tightens the default time limit of a profiled
	// process: its timed part may take this many times as long as the bare run's.
	TimeFactor float64
}

// target writes the workload's input in dir, and returns the command that runs
// it and leaves its files there. A bare run writes records too, so that the
// overhead is the profiler's alone.
func (s *Session) target(w Workload, dir string) ([]string, error) {
	argv := slices.Concat([]string{s.options.Self, cmp.Or(w.Command, "run")}, s.options.Args, w.Args)
	if w.Input != nil {
		path := filepath.Join(dir, w.Input.Name)
		if err := os.WriteFile(path, w.Input.Content, 0o666); err != nil {
			return nil, err
		}
		argv = append(argv, w.Input.Args(path)...)
	}
	return append(argv, "--output", filepath.Join(dir, resultFile), "--records", filepath.Join(dir, recordsFile)), nil
}

// flags gives the workload to `gpuspin validate`. It is not nil.
func (w Workload) flags() []string {
	if w.Again != nil {
		return w.Again
	}
	return append([]string{}, w.Args...)
}

func (s *Session) reproduce(w Workload) string {
	return CommandLine(slices.Concat(s.options.Again, w.flags())...)
}

// status is that of the workload's result, when all goes well.
func (w Workload) status() results.Status {
	if w.Terminates {
		return results.Interrupted
	}
	return results.OK
}

// exitedWell allows for profilers that pass on the workload's status, and for those that do not.
func (w Workload) exitedWell(status syscall.WaitStatus) bool {
	return status == 0 || w.Terminates && endedBySIGTERM(status)
}

func endedBySIGTERM(status syscall.WaitStatus) bool {
	return status.ExitStatus() == int(exit.Signal(syscall.SIGTERM)) || status.Signal() == syscall.SIGTERM
}

// timeLimit is how long a profiled process of the workload may run.
func (s *Session) timeLimit(w Workload) time.Duration {
	switch {
	case s.options.Timeout > 0:
		return s.options.Timeout
	case w.TimeFactor == 0:
		return 10*time.Minute + 100*s.bare.wall
	}
	// Profilers slow the set-up too, and the bare run's shows how busy the machine is.
	const setUpFactor = 4
	cost := s.options.Profiler.cost
	if w.Pauses {
		// A profiler may write a whole report at each pause.
		const reports = 4
		cost.fixed *= reports
	}
	return time.Duration(w.TimeFactor*float64(s.bare.timed)) + setUpFactor*max(s.bare.wall-s.bare.timed, 0) +
		cost.fixed + time.Duration(s.bare.records)*cost.perRecord
}
