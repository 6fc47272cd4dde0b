package validate

import (
	"context"
	"io"
	"path/filepath"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/results"
)

// launchesByCall is false for a result that only writes packets to queues, or only copies.
func launchesByCall(result *results.Result) bool {
	return slices.ContainsFunc(result.Runs, func(run results.Run) bool {
		config, _ := run.Config.(results.DispatchConfig)
		return run.Totals.Dispatched > 0 && run.Copy == nil && config.Launch != "queue"
	})
}

// lacks names what the profiler was asked to record, if its trace has none of it.
// Requiring those checks would also fail a right trace that supports them only in part.
func (p *Profiler) lacks(result *results.Result, trace *verify.Verdict, ofCopies bool) string {
	switch {
	case p.calls && launchesByCall(result) && !slices.ContainsFunc(trace.Traces, func(s profile.Source) bool { return s.Calls }):
		return "launch calls"
	// A runtime may do every copy with kernels of its own, which are listed as others.
	case p.copies && ofCopies && len(trace.Others) == 0 && !slices.ContainsFunc(trace.Traces, func(s profile.Source) bool { return s.Copies }):
		return "copies"
	}
	return ""
}

// check judges the trace of a process that ended well.
func (s *Session) check(ctx context.Context, w Workload, a *Attempt, result *results.Result, dir string) error {
	p, options := s.options.Profiler, s.options.Checks
	ofCopies := w.Command == string(results.Copy)
	// One --require serves a whole suite or search, whose workloads differ.
	if w.Exposes != "" || s.options.Try {
		options.Require, options.RequireIfPresent = nil, options.Require
	}
	// A GPU profiler need not see the markers, calls and copies of the CPU device.
	onGPU := result.Backend != nil && !backend.Of(result.Backend).IsCPU()
	// A trace with no marker at all is not checkable, unless markers were asked for.
	if onGPU && p.markers && slices.ContainsFunc(result.Runs, func(run results.Run) bool { return run.Totals.Marks > 0 }) {
		options.RequireIfPresent = slices.Concat(options.RequireIfPresent, []string{"marks", "ranges"})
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
	switch lacks := p.lacks(result, trace, ofCopies); {
	case trace.Verdict != verify.Pass:
		a.fail(Wrong, trace.Err().Error())
	case onGPU && lacks != "":
		a.fail(Wrong, "the profiler was asked for "+lacks+", and the trace holds none")
	case ofCopies && copies >= 0:
		a.Unchecked = trace.Checks[copies].Detail
	}
	if a.Verdict == verify.Pass {
		a.TraceBytesPerRecord = traceBytesPerRecord(result, trace)
	}
	return atomicfile.Write(filepath.Join(dir, verdictFile), func(w io.Writer) error { return s.options.WriteVerdict(w, trace) })
}
