// Package validate runs a workload bare and under a profiler, each time in a
// fresh process, and checks the profiler's trace against the workload's result.
//
// The bare run comes first. It is the baseline for the overhead, and it settles
// the blame: once the workload has run on its own, whatever goes wrong under
// the profiler is a failed verdict and not an error.
package validate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/results"
)

const (
	// bareRuns is how many attempts have a bare run before them. Ten pairs are enough for `compare`.
	bareRuns = 10
	// keptFailures limits the files kept of one workload.
	keptFailures = 10
)

// Options apply to every workload of a session.
type Options struct {
	Profiler *Profiler
	// Self is the gpuspin program, and Env its environment.
	Self string
	Env  []string
	// Args are the flags that all workloads share.
	Args []string
	// Again is this validation's command line, less the workload's flags.
	Again    []string
	Attempts int
	Checks   verify.Options
	// Timeout limits one profiled process. Zero derives it from the bare run.
	Timeout time.Duration
	// StallTimeout, beyond the bare run's time, is how long a profiler may do nothing.
	StallTimeout time.Duration
	// Dir is where the session makes its folder. Empty is the temporary folder.
	Dir string
	// WriteVerdict renders the verdict that is kept beside each trace.
	WriteVerdict func(io.Writer, *verify.Verdict) error
	// Describe spells the settings of a phase.
	Describe func(results.Config) string
	// Try means that the session is one of a search's many. The search asks for the
	// profiler's version, and its programs need not all have every required check.
	Try bool
	// Keep keeps the files of passes too.
	Keep bool
	// Notice gets a line on each step, for a person who waits.
	Notice func(string)
}

// Session is one use of validate. Its methods add to its report.
type Session struct {
	options Options
	root    string
	report  Report
	bare    baseline
}

// Open makes the session's folder.
func Open(options Options) (*Session, error) {
	dir, err := filepath.Abs(cmp.Or(options.Dir, os.TempDir()))
	if err == nil && strings.Contains(dir, "%") {
		err = fmt.Errorf("profilers read the %% in %s as a pattern: choose another folder", dir)
	}
	if err == nil {
		err = os.MkdirAll(dir, 0o777)
	}
	if err == nil {
		dir, err = os.MkdirTemp(dir, "gpuspin-validate-")
	}
	if err != nil {
		return nil, exit.Usage.Errorf("--dir: %w", err)
	}
	report := Report{Version: reportVersion, Profiler: options.Profiler.Name, Workloads: []*Outcome{}, Warnings: []string{}}
	if !options.Try {
		report.ProfilerVersion = options.Profiler.version()
	}
	return &Session{options: options, root: dir, report: report}, nil
}

// Close returns the report, and removes the folder if nothing was kept. err is
// whatever ended the session early.
func (s *Session) Close(err error) *Report {
	if os.Remove(s.root) != nil {
		s.report.Dir = &s.root
	}
	s.report.conclude(err)
	return &s.report
}

// Validate judges each workload in turn. A failed one does not stop the rest.
// The error is not a verdict: it says that a workload could not be judged.
func (s *Session) Validate(ctx context.Context, workloads ...Workload) error {
	var errs []error
	for i, w := range workloads {
		if len(workloads) > 1 {
			s.options.Notice(fmt.Sprintf("%s (%d of %d)", w.Name, i+1, len(workloads)))
		}
		outcome, err := s.judge(ctx, w, true)
		if lacking := s.lacking(ctx, w, outcome.BareFailure); lacking != "" && len(workloads) > 1 {
			outcome.BareFailure, outcome.Lacking, err = nil, lacking, nil
			outcome.conclude(nil)
		}
		if err == nil {
			continue
		}
		// What stops the first workload, such as a missing GPU, would stop them all.
		if ctx.Err() != nil || i == 0 || exit.Of(err) == exit.Stall {
			return errors.Join(append(errs, err)...)
		}
		errs = append(errs, fmt.Errorf("%s: %w", outcome.Name, err))
	}
	return errors.Join(errs...)
}

// judge runs all the attempts of a workload, and adds the outcome to the report.
func (s *Session) judge(ctx context.Context, w Workload, withBare bool) (outcome *Outcome, err error) {
	outcome = &Outcome{Name: w.Name, Exposes: w.Exposes, Attempts: []Attempt{}, Flags: w.flags(), Reproduce: s.reproduce(w)}
	s.report.Workloads = append(s.report.Workloads, outcome)
	defer func() {
		outcome.conclude(err)
		_ = os.Remove(filepath.Join(s.root, w.Name)) // It stays if anything was kept.
	}()
	for number := 1; number <= s.options.Attempts; number++ {
		var bare *Speed
		if withBare && number <= bareRuns {
			bare, err = s.runBare(ctx, w)
			if err != nil {
				errors.As(err, &outcome.BareFailure)
				return outcome, err
			}
		}
		attempt, err := s.attempt(ctx, w, number, outcome)
		if err != nil {
			return outcome, err
		}
		attempt.Bare = bare
		outcome.Attempts = append(outcome.Attempts, attempt)
		if attempt.Verdict != verify.Pass {
			outcome.Failed++
			if s.options.Attempts > 1 {
				s.options.Notice(fmt.Sprintf("attempt %d of %d failed: %s", number, s.options.Attempts, attempt.Detail))
			}
		}
	}
	return outcome, nil
}
