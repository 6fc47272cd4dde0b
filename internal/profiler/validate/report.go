package validate

import (
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/montanaflynn/stats"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/plain"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/results"
)

const reportVersion = 1

// Report is all that a session found.
type Report struct {
	Version int `json:"version"`
	// Verdict is a pass only if every workload was judged, and passed. After a
	// search for the limit, it is a pass if some rate held.
	Verdict verify.Status `json:"verdict"`
	// Error says why something could not be judged.
	Error    *string `json:"error"`
	Profiler string  `json:"profiler"`
	// ProfilerVersion is nil if the profiler did not say.
	ProfilerVersion *string          `json:"profiler_version"`
	Backend         *string          `json:"backend"`
	Devices         []results.Device `json:"devices"`
	Warnings        []string         `json:"warnings"`
	Workloads       []*Outcome       `json:"workloads"`
	Limit           *Limit           `json:"limit,omitempty"`
	// Dir holds the files that were kept, if any.
	Dir *string `json:"dir"`
}

// Encode writes the report as JSON.
func (r *Report) Encode(w io.Writer) error { return plain.JSON(w, r) }

// Outcome is the judgement of one workload.
type Outcome struct {
	Name    string        `json:"name"`
	Exposes string        `json:"exposes,omitempty"`
	Verdict verify.Status `json:"verdict"`
	Error   *string       `json:"error"`
	// BareFailure is set if the workload failed with no profiler.
	BareFailure *BareFailure `json:"bare_failure,omitempty"`
	// Failed counts the attempts that did.
	Failed    int       `json:"failed_attempts"`
	Attempts  []Attempt `json:"attempts"`
	Overhead  *Overhead `json:"overhead"`
	Reproduce string    `json:"reproduce"`

	bare []Speed
}

// BareFailure is how a workload failed on its own, which is no fault of the profiler.
type BareFailure struct {
	// ExitCode is the workload's, or that of a runtime error if it crashed.
	ExitCode int `json:"exit_code"`
	// Ending reads like "exited with status 1" or "was killed by SIGSEGV".
	Ending  string `json:"ending"`
	Message string `json:"message"`
}

func (f *BareFailure) Error() string {
	return "with no profiler, the workload " + f.Ending + ":\n" + f.Message
}

// Failure is the way in which an attempt failed.
type Failure string

// The failures.
const (
	Hung       Failure = "hung"
	Crashed    Failure = "crashed"
	Disturbed  Failure = "workload failed"
	Unreadable Failure = "unreadable trace"
	Wrong      Failure = "wrong trace"
)

// Attempt is one process under the profiler.
type Attempt struct {
	Number  int           `json:"number"`
	Verdict verify.Status `json:"verdict"`
	Failure Failure       `json:"failure,omitempty"`
	Detail  string        `json:"detail,omitempty"`
	// Command is the profiler's command line, and Output the end of what it
	// printed if it left no kernels to check.
	Command string          `json:"command"`
	Output  []string        `json:"output,omitempty"`
	Trace   *verify.Verdict `json:"trace"`
	Speed   *Speed          `json:"speed"`
	Dir     *string         `json:"dir"`
}

// VerifyCommand is the line that checks the attempt's trace again. It is empty
// unless the trace was at fault, and was kept.
func (a *Attempt) VerifyCommand() string {
	if a.Dir == nil || a.Failure != Wrong && a.Failure != Unreadable {
		return ""
	}
	return CommandLine("gpuspin", "verify", filepath.Join(*a.Dir, resultFile), filepath.Join(*a.Dir, traceDir))
}

// Speed is how fast a workload ran.
type Speed struct {
	// DispatchesPerSecond covers the timed regions of all its phases.
	DispatchesPerSecond float64 `json:"dispatches_per_second"`
	// LaunchNs is the mean launch call.
	LaunchNs float64 `json:"launch_ns"`
	// ProcessNs runs from start to exit, so it includes writing the trace.
	ProcessNs float64 `json:"process_ns"`
}

// Overhead compares medians over the bare and the profiled processes.
type Overhead struct {
	Bare     Speed `json:"bare"`
	Profiled Speed `json:"profiled"`
	// Slowdown is the bare rate over the profiled one.
	Slowdown float64 `json:"slowdown"`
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

func speedOf(result *results.Result, wall time.Duration) Speed {
	var executed, launches, launchNs float64
	for _, run := range result.Runs {
		executed += float64(run.Totals.Executed)
		if launch := run.Totals.Timings.Launch; launch != nil {
			launches += float64(launch.Count)
			launchNs += float64(launch.Count) * launch.MeanNs
		}
	}
	speed := Speed{LaunchNs: launchNs / max(launches, 1), ProcessNs: float64(wall)}
	if seconds := timedPart(result).Seconds(); seconds > 0 {
		speed.DispatchesPerSecond = executed / seconds
	}
	return speed
}

func median(speeds []Speed) Speed {
	of := func(figure func(Speed) float64) float64 {
		var values stats.Float64Data
		for _, speed := range speeds {
			values = append(values, figure(speed))
		}
		middle, err := values.Median()
		if err != nil {
			return 0
		}
		return middle
	}
	return Speed{
		of(func(s Speed) float64 { return s.DispatchesPerSecond }),
		of(func(s Speed) float64 { return s.LaunchNs }),
		of(func(s Speed) float64 { return s.ProcessNs }),
	}
}

func (o *Outcome) profiled() Speed {
	var speeds []Speed
	for _, attempt := range o.Attempts {
		if attempt.Speed != nil {
			speeds = append(speeds, *attempt.Speed)
		}
	}
	return median(speeds)
}

func (o *Outcome) conclude(err error) {
	o.Verdict, o.Error = judgement(o.Failed == 0, err)
	if bare, profiled := median(o.bare), o.profiled(); bare.DispatchesPerSecond > 0 && profiled.DispatchesPerSecond > 0 {
		o.Overhead = &Overhead{bare, profiled, bare.DispatchesPerSecond / profiled.DispatchesPerSecond}
	}
}

// Representative returns the first attempt that failed, or else the first, or nil.
func (o *Outcome) Representative() *Attempt {
	if len(o.Attempts) == 0 {
		return nil
	}
	return &o.Attempts[max(0, slices.IndexFunc(o.Attempts, func(a Attempt) bool { return a.Verdict != verify.Pass }))]
}

func judgement(held bool, err error) (verify.Status, *string) {
	switch {
	case err != nil:
		return verify.Fail, new(err.Error())
	case held:
		return verify.Pass, nil
	}
	return verify.Fail, nil
}

func (r *Report) conclude(err error) {
	r.Verdict, r.Error = judgement(r.Err() == nil, err)
}

// Judged reports whether any attempt came to a verdict.
func (r *Report) Judged() bool {
	return slices.ContainsFunc(r.Workloads, func(o *Outcome) bool { return len(o.Attempts) > 0 })
}

// Err is an error with the exit code of a failed check, if the profiler failed one.
func (r *Report) Err() error {
	if r.Limit != nil {
		if r.Limit.Held == nil && r.Limit.Broke != nil {
			return exit.Check.Errorf("the profiler held at no rate that was tried")
		}
		return nil
	}
	var failed []string
	for _, outcome := range r.Workloads {
		if outcome.Failed > 0 {
			failed = append(failed, outcome.Name)
		}
	}
	switch {
	case failed == nil:
		return nil
	case len(r.Workloads) == 1:
		return exit.Check.Errorf("%s", r.Workloads[0].Representative().Detail)
	}
	return exit.Check.Errorf("the profiler failed these: %s", strings.Join(failed, ", "))
}
