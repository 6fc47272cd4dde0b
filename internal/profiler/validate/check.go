package validate

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/results"
)

// forScenario keeps the required checks that a scenario of copies, or one of
// dispatches, can have. One --require then serves a suite of both.
func forScenario(required []string, ofCopies bool) []string {
	return slices.DeleteFunc(slices.Clone(required), func(name string) bool {
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "all", "trace", "count", "dropped":
			return false
		case "copies", "copy", "bytes", "byte":
			return !ofCopies
		}
		return ofCopies
	})
}

// required lists the checks of what the profiler was asked to record. A trace
// with none of that would otherwise be merely not checkable.
func (p *Profiler) required(result *results.Result) (checks []string) {
	some := func(has func(results.Run) bool) bool { return slices.ContainsFunc(result.Runs, has) }
	if p.markers && some(func(run results.Run) bool { return run.Totals.Marks > 0 }) {
		checks = append(checks, "marks", "ranges")
	}
	return checks
}

// check judges the trace of a process that ended well.
func (s *Session) check(ctx context.Context, w Workload, a *Attempt, result *results.Result, dir string) error {
	p, options := s.options.Profiler, s.options.Checks
	ofCopies := w.Command == string(results.Copy)
	if w.Exposes != "" && (ofCopies || w.Command == "") {
		options.Require = forScenario(options.Require, ofCopies)
	}
	// A GPU profiler need not see the markers, calls and copies of the CPU device.
	onGPU := result.Backend != nil && !backend.Of(result.Backend).IsCPU()
	if onGPU {
		options.Require = slices.Concat(options.Require, p.required(result))
	}
	trace, err := verify.Files(ctx, result, []string{filepath.Join(dir, traceDir)}, options)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case exit.Of(err) == exit.Usage:
		a.fail(Unreadable, "the trace cannot be read: "+err.Error())
		return nil
	case err != nil:
		return err
	}
	if len(trace.Traces) == 0 && p.absent != "" {
		trace.Notes = append(trace.Notes, p.absent)
	}
	a.Trace = trace
	copies := slices.IndexFunc(trace.Checks, func(c verify.Check) bool { return c.Name == "copies" && c.Status == verify.NotCheckable })
	holdsCopies := slices.ContainsFunc(trace.Traces, func(s profile.Source) bool { return s.Copies })
	switch {
	case trace.Verdict != verify.Pass:
		a.fail(Wrong, trace.Err().Error())
	case !ofCopies || copies < 0:
	// A runtime may do every copy with kernels of its own, which are listed as others.
	case onGPU && p.copies && !holdsCopies && len(trace.Others) == 0:
		a.fail(Wrong, "the profiler was asked for copies, and the trace holds none")
	default:
		a.Unchecked = trace.Checks[copies].Detail
	}
	if a.Verdict == verify.Pass {
		a.TraceBytesPerRecord = traceBytesPerRecord(result, trace)
	}
	return atomicfile.Write(filepath.Join(dir, verdictFile), func(w io.Writer) error { return s.options.WriteVerdict(w, trace) })
}
