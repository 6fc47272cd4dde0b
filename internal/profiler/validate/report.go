package validate

import (
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/plain"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/results"
)

const reportVersion = 1

// Report is all that a session found.
type Report struct {
	Version int `json:"version"`
	// Verdict is a pass only if every workload was judged, some passed, none failed, and
	// every gate held. After a search for the limit, some rate must have held.
	Verdict verify.Status `json:"verdict"`
	// Error says why something could not be judged.
	Error    *string `json:"error"`
	Profiler string  `json:"profiler"`
	// ProfilerVersion is nil if the profiler did not say.
	ProfilerVersion *string          `json:"profiler_version"`
	Backend         *string          `json:"backend"`
	Devices         []results.Device `json:"devices"`
	Host            *results.Host    `json:"host,omitempty"`
	Warnings        []string         `json:"warnings"`
	Workloads       []*Outcome       `json:"workloads"`
	Limit           *Limit           `json:"limit,omitempty"`
	Gates           []results.Gate   `json:"gates,omitempty"`
	// Stress and Faults are set after a search with stress programs, which has no Workloads.
	Stress *Stress         `json:"stress,omitempty"`
	Faults []results.Fault `json:"faults,omitzero"`
	// Dir holds the files that were kept, if any.
	Dir *string `json:"dir"`
}

// Encode writes the report as JSON.
func (r *Report) Encode(w io.Writer) error { return plain.JSON(w, r) }

// Title is the profiler's name, and its version if that is known.
func (r *Report) Title() string {
	if r.ProfilerVersion == nil {
		return r.Profiler
	}
	return r.Profiler + " " + *r.ProfilerVersion
}

// Outcome is the judgement of one workload.
type Outcome struct {
	Name    string `json:"name"`
	Exposes string `json:"exposes,omitempty"`
	// Flags select the workload. They are nil in a report of release 0.1.
	Flags []string `json:"flags"`
	// Verdict is not checkable if no attempt failed, and none could see the fault that it looks for.
	Verdict verify.Status `json:"verdict"`
	Error   *string       `json:"error"`
	// BareFailure is set if the workload failed with no profiler.
	BareFailure *BareFailure `json:"bare_failure,omitempty"`
	// Lacking, if set, says which feature the backend lacks for it. There was no attempt then.
	Lacking string `json:"lacking,omitempty"`
	// Failed counts the attempts that did.
	Failed    int       `json:"failed_attempts"`
	Attempts  []Attempt `json:"attempts"`
	Overhead  *Overhead `json:"overhead"`
	Reproduce string    `json:"reproduce"`
}

// BareFailure is how a workload failed on its own, which is no fault of the profiler.
type BareFailure struct {
	// ExitCode is the workload's, or that of a runtime error if it crashed.
	ExitCode int `json:"exit_code"`
	// Ending reads like "exited with status 1" or "was killed by SIGSEGV".
	Ending  string `json:"ending"`
	Message string `json:"message"`
	// Killed means that a signal ended it.
	Killed bool `json:"killed,omitempty"`
	// Program is set if it was a stress program that failed a check.
	Program *results.StressFailure `json:"program,omitempty"`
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
	Serialised Failure = "serialised kernels"
)

// Attempt is one process under the profiler.
type Attempt struct {
	Number  int           `json:"number"`
	Verdict verify.Status `json:"verdict"`
	Failure Failure       `json:"failure,omitempty"`
	Detail  string        `json:"detail,omitempty"`
	// Unchecked says why an attempt that passed could not see the fault that it looks for.
	Unchecked string `json:"unchecked,omitempty"`
	// Phases are those in which it failed, or all of them if that is unknown.
	Phases []Phase `json:"phases,omitempty"`
	// Lines are those at which a stress program itself failed.
	Lines []int `json:"lines,omitempty"`
	// Command is the profiler's command line, and Output the end of what it
	// printed if it left no kernels to check.
	Command string          `json:"command"`
	Output  []string        `json:"output,omitempty"`
	Trace   *verify.Verdict `json:"trace"`
	Speed   *Speed          `json:"speed"`
	// Bare is the bare run that was made for this attempt, if one was.
	Bare                *Speed       `json:"bare,omitempty"`
	TraceBytesPerRecord *float64     `json:"trace_bytes_per_record,omitempty"`
	Concurrency         *Concurrency `json:"concurrency,omitempty"`
	Dir                 *string      `json:"dir"`
}

// VerifyCommand is the line that checks the attempt's trace again. It is empty
// unless the trace was at fault, and was kept.
func (a *Attempt) VerifyCommand() string {
	if a.Dir == nil || a.Failure != Wrong && a.Failure != Unreadable {
		return ""
	}
	return CommandLine("gpuspin", "verify", filepath.Join(*a.Dir, resultFile), filepath.Join(*a.Dir, traceDir))
}

func (o *Outcome) conclude(err error) {
	o.Verdict, o.Error = judgement(o.Failed == 0, err)
	if o.Verdict == verify.Pass && !slices.ContainsFunc(o.Attempts, func(a Attempt) bool { return a.Unchecked == "" }) {
		o.Verdict = verify.NotCheckable
	}
	o.measure()
}

// Unchecked says why the workload is not checkable, and is empty if it is.
func (o *Outcome) Unchecked() string {
	if o.Verdict == verify.NotCheckable && len(o.Attempts) > 0 {
		return o.Attempts[0].Unchecked
	}
	return o.Lacking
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

// SetGates records the outcomes of limits on the overhead, and fails the report if one did not hold.
func (r *Report) SetGates(gates []results.Gate) {
	r.Gates = gates
	if r.Err() != nil {
		r.Verdict = verify.Fail
	}
}

// Err is an error with the exit code of a failed check, if the profiler failed one or broke a gate.
func (r *Report) Err() error {
	errs := []error{r.profilerErr()}
	for _, gate := range r.Gates {
		// After an error, a gate may lack its figure, and the exit code should name what went wrong first.
		if !gate.Passed && r.Error == nil {
			errs = append(errs, exit.Check.Errorf("expected %s, saw %s", gate.Expression, gate.Detail))
		}
	}
	return errors.Join(errs...)
}

func (r *Report) profilerErr() error {
	if r.Stress != nil {
		return r.stressErr()
	}
	if r.Limit != nil {
		if r.Limit.Held == nil && r.Limit.Broke != nil {
			return exit.Check.Errorf("the profiler held at no rate that was tried")
		}
		return nil
	}
	var failed []string
	unchecked := 0
	for _, outcome := range r.Workloads {
		if outcome.Unchecked() != "" {
			unchecked++
		}
		if outcome.Failed > 0 {
			failed = append(failed, outcome.Name)
		}
	}
	switch {
	case unchecked > 0 && unchecked == len(r.Workloads):
		return exit.Check.Errorf("nothing passed, since %s is not checkable: %s", r.Workloads[0].Name, r.Workloads[0].Unchecked())
	case failed == nil:
		return nil
	case len(r.Workloads) == 1:
		return exit.Check.Errorf("%s", r.Workloads[0].Representative().Detail)
	}
	return exit.Check.Errorf("the profiler failed these: %s", strings.Join(failed, ", "))
}
