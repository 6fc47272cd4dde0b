package validate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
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

// profiledCommand prepares dir for one process under the profiler.
func (s *Session) profiledCommand(w Workload, dir string) (command, error) {
	p := s.options.Profiler
	target, err := s.target(w, dir)
	if err == nil && p.prepare != nil {
		err = p.prepare(dir)
	}
	if err != nil {
		return command{}, err
	}
	if w.Command == string(results.Stress) {
		target = append(target, "--hang="+min(HangLimit(s.bare.timed), s.options.StallTimeout).String())
	}
	if p.serialises && w.Forks {
		// One process may wait for all of the others' kernels, which it would take for
		// a stall. The limits below watch them all as one, so they still catch a hang.
		target = append(target, "--stall-timeout="+s.timeLimit(w).String())
	}
	return command{
		argv: p.argv(filepath.Join(dir, traceDir), w.Pauses, target),
		env:  slices.Concat(p.env, s.options.Env), dir: dir, log: filepath.Join(dir, logFile),
		timeout: s.timeLimit(w), quiet: s.options.StallTimeout + 2*s.bare.wall,
	}, nil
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
	p := s.options.Profiler
	profiled, err := s.profiledCommand(w, dir)
	if err != nil {
		return a, err
	}
	a = Attempt{Number: number, Verdict: verify.Pass, Command: CommandLine(slices.Concat(p.env, profiled.argv)...)}
	if profiled.argv[0] == shell {
		a.Command = profiled.argv[2]
	}
	end, err := profiled.run(ctx)
	if err != nil {
		return a, err
	}
	if p.announces != nil && s.report.ProfilerVersion == nil {
		s.report.ProfilerVersion = announced(profiled.log, p.announces)
	}

	result, readErr := results.Read(filepath.Join(dir, resultFile))
	if code := end.status.ExitStatus(); readErr != nil && p.wrapped && (code == 126 || code == 127) {
		why := strings.Join(complaints(profiled.log), "\n")
		if profiled.argv[0] == shell {
			return a, exit.Usage.Errorf("--command could not be started: %s", why)
		}
		return a, errors.New(why)
	}
	if readErr == nil {
		s.compareRuntimes(result.Devices)
		if result.Status == w.status() && end.hung == "" {
			a.Speed = speedOf(result, end)
		}
	}
	a.judgeProcess(w, end, result, readErr)
	if a.Verdict == verify.Pass {
		err = s.check(ctx, w, &a, result, dir)
	}
	if err == nil && a.Verdict == verify.Pass && w.Concurrent {
		err = s.judgeConcurrency(&a, result)
	}
	if a.Verdict != verify.Pass {
		a.Phases = failedPhases(s.bare.phases, result, a.Trace)
		if failure := ProgramFailure(result); failure != nil {
			a.Lines = failure.Lines
		}
		if a.Trace == nil || a.Trace.Found == 0 {
			a.Output = lastWords(profiled.log, end.fatal)
		}
	}
	return a, err
}

func (a *Attempt) fail(failure Failure, detail string) {
	a.Verdict, a.Failure, a.Detail = verify.Fail, failure, detail
}

// judgeProcess fails an attempt that did not end as the bare run did.
func (a *Attempt) judgeProcess(w Workload, end ending, result *results.Result, readErr error) {
	switch {
	case end.fatal != nil:
		a.fail(Crashed, "a process aborted under the profiler: "+end.fatal[0])
	case end.hung != "":
		a.fail(Hung, "the profiler hung, and its processes were ended: "+end.hung)
	case readErr == nil && result.Status == results.Stalled:
		a.fail(Hung, "the workload stalled under the profiler: "+reason(result))
	case readErr == nil && w.Terminates && result.Status == results.OK:
		a.fail(Disturbed, "the workload never got its SIGTERM: the profiler kept the signal")
	case readErr == nil && result.Status != w.status():
		a.fail(Disturbed, "the workload failed under the profiler: "+reason(result))
	case readErr != nil && w.Terminates && endedBySIGTERM(end.status):
		a.fail(Disturbed, "SIGTERM ended the workload with no result: the profiler took the signal from it")
	case !w.exitedWell(end.status):
		a.fail(Crashed, "the profiler "+end.describe())
	case errors.Is(readErr, fs.ErrNotExist):
		a.fail(Disturbed, "the profiler exited with status 0, but the workload left no result")
	case readErr != nil:
		a.fail(Disturbed, readErr.Error())
	}
}

func reason(result *results.Result) string {
	if result.Error == nil {
		return string(result.Status)
	}
	return *result.Error
}
