package validate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/results"
)

// The files of one process.
const (
	resultFile  = "result.json"
	recordsFile = "records.bin"
	logFile     = "output.log"
	verdictFile = "verdict.txt"
	traceDir    = "trace"
)

func (s *Session) runBare(ctx context.Context, w Workload) (Speed, error) {
	dir := filepath.Join(s.root, "bare")
	if err := os.Mkdir(dir, 0o777); err != nil {
		return Speed{}, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // the report names a folder that stays
	target, err := s.target(w, dir)
	if err != nil {
		return Speed{}, err
	}
	// The workload's own watchdog is enough here.
	bare := command{argv: target, env: s.options.Env, dir: dir, log: filepath.Join(dir, logFile)}
	end, err := bare.run(ctx)
	if err != nil {
		return Speed{}, err
	}
	if end.status != 0 {
		code := exit.Code(end.status.ExitStatus())
		if code < exit.Check || code > exit.Stall {
			code = exit.Runtime
		}
		return Speed{}, code.Wrap(&BareFailure{ExitCode: int(code), Ending: end.describe(), Message: strings.Join(complaints(bare.log), "\n")})
	}
	result, err := results.Read(filepath.Join(dir, resultFile))
	if err != nil {
		return Speed{}, err
	}
	for _, warning := range result.Warnings {
		if !slices.Contains(s.report.Warnings, warning) {
			s.report.Warnings = append(s.report.Warnings, warning)
			s.options.Notice(warning)
		}
	}
	s.report.Backend, s.report.Devices = result.Backend, result.Devices
	s.bare = baseline{wall: end.wall, timed: timedPart(result)}
	for _, run := range result.Runs {
		s.bare.records += run.Totals.Executed + run.Totals.WarmupExecuted
	}
	return speedOf(result, end.wall), nil
}

// attempt profiles the workload once, in a fresh process.
func (s *Session) attempt(ctx context.Context, w Workload, number int, outcome *Outcome) (a Attempt, err error) {
	dir := filepath.Join(s.root, w.Name, fmt.Sprintf("attempt-%d", number))
	if err := os.MkdirAll(filepath.Join(dir, traceDir), 0o777); err != nil {
		return a, err
	}
	defer func() {
		if err == nil && (s.options.Keep || a.Verdict != verify.Pass && outcome.Failed < keptFailures) {
			a.Dir = &dir
		} else {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}()
	target, err := s.target(w, dir)
	if prepare := s.options.Profiler.prepare; err == nil && prepare != nil {
		err = prepare(dir)
	}
	if err != nil {
		return a, err
	}
	profiled := command{
		argv: s.options.Profiler.argv(filepath.Join(dir, traceDir), w.Pauses, target),
		env:  s.options.Env, dir: dir, log: filepath.Join(dir, logFile),
		timeout: s.timeLimit(w), quiet: s.options.StallTimeout + 2*s.bare.wall,
	}
	a = Attempt{Number: number, Verdict: verify.Fail, Command: CommandLine(profiled.argv...)}
	if profiled.argv[0] == shell {
		a.Command = profiled.argv[2]
	}
	end, err := profiled.run(ctx)
	if err != nil {
		return a, err
	}
	if pattern := s.options.Profiler.announces; pattern != nil && s.report.ProfilerVersion == nil {
		s.report.ProfilerVersion = announced(profiled.log, pattern)
	}

	result, readErr := results.Read(filepath.Join(dir, resultFile))
	if readErr == nil && result.Status == results.OK && end.hung == "" {
		a.Speed = new(speedOf(result, end.wall))
	}
	switch code := end.status.ExitStatus(); {
	case end.hung != "":
		a.Failure, a.Detail = Hung, "the profiler hung, and its processes were ended: "+end.hung
	case readErr != nil && s.options.Profiler.wrapped && (code == 126 || code == 127):
		why := strings.Join(complaints(profiled.log), "\n")
		if profiled.argv[0] == shell {
			return a, exit.Usage.Errorf("--command could not be started: %s", why)
		}
		return a, errors.New(why)
	case readErr == nil && result.Status == results.Stalled:
		a.Failure, a.Detail = Hung, "the workload stalled under the profiler: "+reason(result)
	case readErr == nil && result.Status != results.OK:
		a.Failure, a.Detail = Disturbed, "the workload failed under the profiler: "+reason(result)
	case end.status != 0:
		a.Failure, a.Detail = Crashed, "the profiler "+end.describe()
	case errors.Is(readErr, fs.ErrNotExist):
		a.Failure, a.Detail = Disturbed, "the profiler exited with status 0, but the workload left no result"
	case readErr != nil:
		a.Failure, a.Detail = Disturbed, readErr.Error()
	default:
		if err := s.check(ctx, &a, result, dir); err != nil {
			return a, err
		}
	}
	if a.Verdict != verify.Pass && (a.Trace == nil || a.Trace.Found == 0) {
		a.Output = tail(profiled.log)
	}
	return a, nil
}

func (s *Session) check(ctx context.Context, a *Attempt, result *results.Result, dir string) error {
	options := s.options.Checks
	// A trace with no marker at all is not checkable, unless markers were asked
	// for. A GPU profiler need not see those of the CPU device.
	marked := slices.ContainsFunc(result.Runs, func(run results.Run) bool { return run.Totals.Marks > 0 })
	if s.options.Profiler.markers && marked && result.Backend != nil && !backend.Of(result.Backend).IsCPU() {
		options.Require = slices.Concat(options.Require, []string{"marks", "ranges"})
	}
	trace, err := verify.Files(ctx, result, []string{filepath.Join(dir, traceDir)}, options)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case exit.Of(err) == exit.Usage:
		a.Failure, a.Detail = Unreadable, "the trace cannot be read: "+err.Error()
		return nil
	case err != nil:
		return err
	}
	if len(trace.Traces) == 0 && s.options.Profiler.absent != "" {
		trace.Notes = append(trace.Notes, s.options.Profiler.absent)
	}
	a.Trace, a.Verdict = trace, trace.Verdict
	if a.Verdict != verify.Pass {
		a.Failure, a.Detail = Wrong, trace.Err().Error()
	}
	return atomicfile.Write(filepath.Join(dir, verdictFile), func(w io.Writer) error { return s.options.WriteVerdict(w, trace) })
}

func reason(result *results.Result) string {
	if result.Error == nil {
		return string(result.Status)
	}
	return *result.Error
}

func (e ending) describe() string {
	if e.status.Signaled() {
		return "was killed by " + unix.SignalName(e.status.Signal())
	}
	return fmt.Sprintf("exited with status %d", e.status.ExitStatus())
}

// tail returns the last lines of a log that are not blank.
func tail(path string) []string {
	const lines, bytes = 8, 4096
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	_, _ = file.Seek(-bytes, io.SeekEnd) // A shorter file is read from its start.
	text, _ := io.ReadAll(io.LimitReader(file, bytes))
	var all []string
	for line := range strings.Lines(string(text)) {
		// A progress bar redraws its line.
		line = strings.TrimSpace(line)
		line = strings.TrimSpace(line[strings.LastIndexByte(line, '\r')+1:])
		if line != "" {
			all = append(all, line)
		}
	}
	return all[max(0, len(all)-lines):]
}

// complaints is tail, cut down to gpuspin's own messages if it has any.
func complaints(path string) []string {
	lines := tail(path)
	var own []string
	for _, line := range lines {
		if message, ok := strings.CutPrefix(line, "gpuspin: "); ok {
			own = append(own, message)
		}
	}
	if own != nil {
		return own
	}
	return lines
}
