// Package verify checks a profiler's trace against the result of the run that
// it watched.
//
// The trace's ids are its own, so each of its processes, threads, streams and
// devices is first paired with one of the result's. A check then passes only if
// the trace holds what it needs, fails only on what no healthy trace would show,
// and is otherwise "not checkable".
package verify

import (
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
)

// Status is the outcome of a check. A verdict is only ever Pass or Fail.
type Status string

// The outcomes.
const (
	Pass         Status = "pass"
	Fail         Status = "fail"
	NotCheckable Status = "not checkable"
)

// Verdict says whether a trace shows what ran. Its strings may hold text from
// the trace, and are not escaped.
type Verdict struct {
	Verdict Status `json:"verdict"`
	// Expected counts the kernels that ran, warm-up included. Optional is how
	// many of them ran while the profiler may have been paused.
	Expected uint64 `json:"expected_kernels"`
	Optional uint64 `json:"optional_kernels"`
	// Found counts the trace's records of those kernels.
	Found  uint64  `json:"found_kernels"`
	Checks []Check `json:"checks"`
	// Others are the kernels in the trace that are not the result's.
	Others []Other          `json:"other_kernels"`
	Traces []profile.Source `json:"traces"`
	// Notes say what was assumed, and what may explain a failure.
	Notes []string `json:"notes"`
}

// Check is one question put to the trace.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Detail is one line: what was seen, or why nothing could be.
	Detail string `json:"detail"`
	// Findings are the first few faults, such as which dispatches were lost.
	Findings []string `json:"findings,omitempty"`
}

// Other is a kernel that the result does not list.
type Other struct {
	Name  string `json:"name"`
	Count uint64 `json:"count"`
}

// Failed lists the names of the checks that failed.
func (v *Verdict) Failed() []string {
	var names []string
	for _, check := range v.Checks {
		if check.Status == Fail {
			names = append(names, check.Name)
		}
	}
	return names
}

// Err is nil for a pass, and otherwise carries the exit code of a failed check.
func (v *Verdict) Err() error {
	if v.Verdict == Pass {
		return nil
	}
	return exit.Check.Errorf("the trace failed these checks: %s", strings.Join(v.Failed(), ", "))
}
