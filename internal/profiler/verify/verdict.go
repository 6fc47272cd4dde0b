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
	// DurationError is nil unless durations were compared one by one.
	DurationError *DurationError `json:"duration_error,omitempty"`
	// Window says what the trace covers, of each stream that it covers in part.
	Window []Stretch `json:"window,omitempty"`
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
	// Partial means that it is not checkable as a whole, and that the rest held.
	Partial bool `json:"partial,omitempty"`
	// Findings are the first few faults, such as which dispatches were lost.
	Findings []string `json:"findings,omitempty"`
	// Runs and Lines are what Detail and Findings name: runs of a process that has
	// several, counted from 0, and lines of stress programs.
	Runs  []int `json:"runs,omitempty"`
	Lines []int `json:"lines,omitempty"`
	// SameAs names the check whose fault made this one fail too.
	SameAs string `json:"same_as,omitempty"`
}

// IsCause is true of a check that failed, unless another's fault explains that.
func (c Check) IsCause() bool { return c.Status == Fail && c.SameAs == "" }

// DurationError is how much longer the trace's durations are than the ledger's.
type DurationError struct {
	MedianNs int64 `json:"median_ns"`
	MinNs    int64 `json:"min_ns"`
	MaxNs    int64 `json:"max_ns"`
}

// Stretch is the part of a stream that a trace covers.
type Stretch struct {
	Stream  string `json:"stream"`
	Kernels uint64 `json:"kernels"`
	// Covers is such as "dispatches 1563 to 2999".
	Covers string `json:"covers"`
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
	var causes []string
	for _, check := range v.Checks {
		if check.IsCause() {
			causes = append(causes, check.Name)
		}
	}
	return exit.Check.Errorf("the trace failed these checks: %s", strings.Join(causes, ", "))
}
