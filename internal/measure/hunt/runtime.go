package hunt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
	"github.com/gpuspin/gpuspin/results"
)

// configArgs gives the flags of `gpuspin stress` that choose generated programs.
func configArgs(c results.StressConfig) []string {
	args := []string{
		"--seed=" + strconv.FormatUint(c.Seed, 10), "--threads=" + strconv.Itoa(c.Threads), "--operations=" + strconv.Itoa(c.Operations),
		"--programs=" + strconv.FormatUint(c.Programs, 10),
	}
	if c.DurationNs != 0 {
		args[len(args)-1] = "--duration=" + time.Duration(c.DurationNs).String()
	}
	if c.HangNs != 0 {
		args = append(args, "--hang="+time.Duration(c.HangNs).String())
	}
	if c.Features != "" {
		args = append(args, "--features="+c.Features)
	}
	if c.Without != "" {
		args = append(args, "--without="+c.Without)
	}
	return args
}

// FollowUp cuts down the programs that failed in a stress result, and lists them
// as its faults. After each it runs the rest of the programs without that
// fault's features, so that one fault hides no other, and adds those runs to
// the result. budget is the time for cutting down. Once it is spent, failed
// programs are listed as they are. A budget of 0 stops at the first failure.
func (h *Hunt) FollowUp(ctx context.Context, result *results.Result, budget time.Duration) error {
	var err error
	h.Workload.Backend = *result.Backend
	// The runs of several ranks or repeats overlap, so only a lone one can be carried on.
	carryOn := len(result.Runs) == 1
	stopsAtFirst := budget == 0
	for i := 0; i < len(result.Runs) && err == nil; i++ {
		run := result.Runs[i]
		if !hasFailedProgram(run) {
			continue
		}
		began := time.Now()
		var f *finding
		f, err = h.adopt(ctx, run.Stress.Failure, budget)
		budget -= time.Since(began)
		config, remains := remaining(&run)
		switch {
		case err != nil || !remains || ctx.Err() != nil:
		case !carryOn:
			notRun(result, "only a single run on one rank is carried on after a fault")
		case stopsAtFirst:
			notRun(result, "--budget 0 stops at the first failure")
		case f.shrinker.Program().Features() == 0:
			notRun(result, "no feature can be left out to avoid the fault")
		default:
			err = h.runRest(ctx, result, config, f.shrinker.Program().Features())
		}
	}
	faults, writeErr := h.Faults()
	result.Faults, result.Summaries = faults, results.Summarize(result.Runs)
	return errors.Join(err, writeErr)
}

func hasFailedProgram(run results.Run) bool { return run.Stress != nil && run.Stress.Failure != nil }

func (h *Hunt) adopt(ctx context.Context, failure *results.StressFailure, budget time.Duration) (*finding, error) {
	p, _, err := model.Parse(failure.Text)
	if err != nil {
		return nil, err
	}
	devices := h.Workload.Devices
	h.Workload.Devices = []int{failure.Device}
	defer func() { h.Workload.Devices = devices }()
	f := h.newFinding(p, failure.Seed, results.BlameRuntime, failureOf(failure))
	known := h.knows(p, f.Check)
	h.findings = append(h.findings, f)
	if budget > 0 && !known {
		h.Notice(fmt.Sprintf("a program failed the %s check, so it is being cut down (--budget %v)", f.Check, budget.Round(time.Second)))
		shrinking, cancel := context.WithTimeout(ctx, budget)
		defer cancel()
		h.narrow(shrinking, f)
		h.cutDown(ctx, shrinking, f)
	}
	return f, nil
}

// remaining is the config of the generated programs that a failed run did not reach.
func remaining(failed *results.Run) (config results.StressConfig, remains bool) {
	config, _ = failed.Config.(results.StressConfig)
	config.Seed += failed.Stress.Programs
	if config.DurationNs != 0 {
		config.DurationNs -= failed.EndUnixNs - failed.BeginUnixNs
	} else {
		config.Programs -= failed.Stress.Programs
	}
	return config, config.Program == "" && (config.Programs > 0 || config.DurationNs > 0)
}

func notRun(result *results.Result, reason string) {
	warning := "the remaining programs were not run, because " + reason
	if !slices.Contains(result.Warnings, warning) {
		result.Warnings = append(result.Warnings, warning)
	}
}

func (h *Hunt) runRest(ctx context.Context, result *results.Result, config results.StressConfig, features program.Features) error {
	config.Without = strings.TrimPrefix(config.Without+","+combinationText(features), ",")
	h.Notice("running the remaining programs without " + config.Without)
	rest, err := inScratch(func(dir string) (*results.Result, error) {
		return h.stress(ctx, dir, h.Workload, configArgs(config)...)
	})
	if err != nil {
		return fmt.Errorf("running the remaining programs: %w", err)
	}
	for _, run := range rest.Runs {
		run.Point = len(result.Runs)
		result.Runs = append(result.Runs, run)
	}
	result.EndUnixNs = rest.EndUnixNs
	// A failed program is followed up. Any other error would be lost.
	if rest.Error != nil && !slices.ContainsFunc(rest.Runs, hasFailedProgram) {
		return fmt.Errorf("running the remaining programs: %s", *rest.Error)
	}
	return nil
}

func combinationText(features program.Features) string { return strings.Join(features.List(), "+") }
