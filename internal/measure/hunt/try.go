package hunt

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/measure/sweep"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload"
)

// A verdict is what one try found.
type verdict struct {
	// judged is false if the try was cut off, or broke.
	judged bool
	blame  string
	// failures have the most telling one first.
	failures []model.Failure
	// checks are those of the trace, if there was one.
	checks []verify.Check
}

// A judge runs the program in a file. It may write in the file's folder.
type judge func(ctx context.Context, path string) (verdict, error)

// try waits for a free slot, and gives a program to a judge.
func (h *Hunt) try(ctx context.Context, judge judge, p program.Program) verdict {
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	case <-ctx.Done():
		return verdict{}
	}
	v, err := inScratch(func(dir string) (verdict, error) {
		path := filepath.Join(dir, "program.txt")
		if err := os.WriteFile(path, []byte(p.String()), 0o666); err != nil {
			return verdict{}, err
		}
		return judge(ctx, path)
	})
	if ctx.Err() != nil {
		return verdict{}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.broken, v.judged = cmp.Or(h.broken, err), err == nil
	return v
}

func inScratch[T any](work func(dir string) (T, error)) (outcome T, err error) {
	dir, err := os.MkdirTemp("", "gpuspin-try-")
	if err != nil {
		return outcome, err
	}
	outcome, err = work(dir)
	return outcome, errors.Join(err, os.RemoveAll(dir))
}

// child runs gpuspin, and reads the JSON that it prints. Its exit code matters only if it printed none.
func child[T any](ctx context.Context, h *Hunt, args ...string) (*T, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, h.Self, append(args, "--format=json")...)
	cmd.Env, cmd.Stdout, cmd.Stderr = h.Env, &stdout, &stderr
	// It needs a moment to end what it has started. A Ctrl-C reaches it through this process alone.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	err := cmd.Run()
	// A runtime may print on standard output too.
	_, text, _ := bytes.Cut(append([]byte("\n"), stdout.Bytes()...), []byte("\n{\n"))
	printed := new(T)
	if json.NewDecoder(bytes.NewReader(append([]byte("{"), text...))).Decode(printed) == nil {
		return printed, nil
	}
	if cmd.ProcessState == nil {
		return nil, err
	}
	message := strings.TrimSpace(strings.ReplaceAll(stderr.String(), "gpuspin: ", ""))
	return nil, &childError{cmd.ProcessState, message[max(len(message)-1000, 0):]}
}

// A childError is a process that ended with no result.
type childError struct {
	state   *os.ProcessState
	message string
}

func (e *childError) Error() string { return cmp.Or(e.message, e.state.String()) }

// coded gives a child's refusal of a flag the exit code that the child had.
func coded(err error) error {
	if ended, ok := errors.AsType[*childError](err); ok && ended.state.ExitCode() == int(exit.Usage) {
		return exit.Usage.Wrap(err)
	}
	return err
}

// stress runs `gpuspin stress` in another process, which shrinks nothing.
func (h *Hunt) stress(ctx context.Context, dir string, options workload.Options, args ...string) (*results.Result, error) {
	options.Repeat = 1
	return child[results.Result](ctx, h, slices.Concat([]string{"stress", "--budget=0", "--dir=" + dir}, sweep.Args(options, results.DispatchConfig{}, nil), args)...)
}

func (h *Hunt) bare(ctx context.Context, path string) (verdict, error) {
	result, err := h.stress(ctx, filepath.Dir(path), h.Workload, "--program="+path, "--hang="+min(validate.HangLimit(0), h.Workload.StallTimeout).String())
	v := verdict{blame: results.BlameRuntime}
	if ended, ok := errors.AsType[*childError](err); ok && !ended.state.Exited() {
		v.failures = []model.Failure{{Check: model.CrashCheck, Detail: "the process ended with " + ended.state.String()}}
		return v, nil
	}
	switch failure := validate.ProgramFailure(result); {
	case err != nil:
		return v, err
	case failure != nil:
		v.failures = []model.Failure{failureOf(failure)}
	case result.Error != nil:
		return v, errors.New(*result.Error)
	}
	return v, nil
}

func failureOf(f *results.StressFailure) model.Failure {
	return model.Failure{Check: f.Check, Detail: f.Detail, Lines: f.Lines}
}

// failureChecks name the ways in which a profiler fails before its trace can be checked.
var failureChecks = map[validate.Failure]string{
	validate.Hung: model.HangCheck, validate.Crashed: model.CrashCheck, validate.Disturbed: "workload", validate.Unreadable: "unreadable",
}

func (h *Hunt) profiled(ctx context.Context, path string) (verdict, error) {
	v := verdict{blame: results.BlameProfiler}
	report, err := child[validate.Report](ctx, h, slices.Concat([]string{"validate", "--try", "--program=" + path, "--dir=" + filepath.Dir(path)}, h.ProfilerArgs)...)
	if err != nil {
		return v, coded(err)
	}
	if len(report.Workloads) == 1 && report.Workloads[0].BareFailure != nil {
		return bareVerdict(report.Workloads[0].BareFailure)
	}
	if !report.Judged() {
		return v, fmt.Errorf("a program could not be judged: %s", *cmp.Or(report.Error, new("no reason was given")))
	}
	attempt := report.Workloads[0].Attempts[0]
	if check := failureChecks[attempt.Failure]; check != "" {
		v.failures = []model.Failure{{Check: check, Detail: attempt.Detail, Lines: attempt.Lines}}
	} else if attempt.Trace != nil {
		v.checks = attempt.Trace.Checks
		// The try's files do not last, and only the profiler can say why it left no kernels.
		said := ""
		if len(attempt.Output) > 0 {
			said = "; its output ended: " + strings.Join(attempt.Output, " ")
		}
		for _, check := range v.checks {
			if check.IsCause() {
				v.failures = append(v.failures, model.Failure{Check: check.Name, Detail: check.Detail + said, Lines: check.Lines})
			}
		}
	}
	return v, nil
}

func bareVerdict(failure *validate.BareFailure) (verdict, error) {
	switch {
	case failure.Program != nil:
		return verdict{blame: results.BlameRuntime, failures: []model.Failure{failureOf(failure.Program)}}, nil
	case failure.Killed:
		return verdict{blame: results.BlameRuntime, failures: []model.Failure{{Check: model.CrashCheck, Detail: "the process " + failure.Ending}}}, nil
	}
	return verdict{}, failure
}
