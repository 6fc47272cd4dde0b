package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/flagvalue"
	"github.com/gpuspin/gpuspin/internal/cli/progress"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/report"
	"github.com/gpuspin/gpuspin/workload"
)

// backendFlags choose the devices, for every command that touches one.
type backendFlags struct {
	Backend      string           `default:"auto" enum:"${backends}" group:"device" help:"One of ${enum}. Only auto falls back to the CPU device, where there is no GPU driver."`
	Devices      flagvalue.Counts `placeholder:"LIST" group:"device" help:"The devices to use, such as 0,2 (default all)."`
	StallTimeout time.Duration    `default:"60s" group:"device" help:"Exit 4 when a driver call or a busy stream makes no progress for this long."`
}

func (f *backendFlags) options(term *console) (workload.Options, error) {
	if f.StallTimeout <= 0 {
		return workload.Options{}, exit.Usage.Errorf("--stall-timeout must be more than 0")
	}
	return workload.Options{Backend: f.Backend, Devices: f.Devices.Ints(), StallTimeout: f.StallTimeout, Notice: term.notice}, nil
}

// harnessFlags are shared by the commands that run a workload. Each of those
// has a --format of its own.
type harnessFlags struct {
	backendFlags
	Repeat        flagvalue.Count `default:"1" placeholder:"N" group:"output" help:"Runs of each point, which give a median and spread."`
	Output        string          `short:"o" placeholder:"FILE" group:"output" help:"Write the result here, also after a failure; %r is the rank."`
	Records       string          `placeholder:"FILE" group:"output" help:"Write every launch and kernel here, for export, verify and report."`
	labelFlags    `group:"output"`
	rankFlags     `group:"ranks"`
	traceFlags    `group:"trace"`
	intervalFlags `group:"trace"`
	expectFlags   `group:"output"`
}

// Ranks come first, because they settle the paths. A checkpoint follows the trace, which
// it names. Gates come last, so that their after comes first and a trace shows their verdict.
func (f *harnessFlags) stages() []stage {
	return []stage{&f.rankFlags, &f.labelFlags, &f.traceFlags, &f.intervalFlags, &f.expectFlags}
}

// formatFlag is the --format of a command that prints a result.
type formatFlag struct {
	Format string `default:"table" enum:"table,json,csv,bench" group:"output" help:"What to print: ${enum}."`
}

func (f formatFlag) print(m *measurement) error {
	// With no run there is no figure, and the error says it all.
	if len(m.result.Runs) == 0 && f.Format != "json" {
		return nil
	}
	return report.Write(m.term.stdout, f.Format, m.result)
}

// measure takes m through the stages and the workload, saves the result, and
// then prints it. Each step happens even if an earlier one failed.
func (f *harnessFlags) measure(ctx context.Context, m *measurement, run runner, show func(*measurement) error) error {
	entered, err := f.prepare(ctx, m)
	bar := progress.New(m.term.stderr)
	if err == nil {
		m.options.Notice = func(message string) { bar.Hide(func() { m.term.notice(message) }) }
		m.options.Progress = bar.Set
		m.result, err = run(ctx, m.options)
	}
	if m.result != nil {
		m.result.Command = m.command
	}
	// An export may take minutes and standard error may block, and the result must
	// not depend on either. A pipe can take only one copy, and a failure here recurs below.
	if (m.options.Records != "" || m.options.Live.Checkpoints) && !atomicfile.InPlace(m.output) {
		_ = m.save()
	}
	bar.Close()
	for _, s := range slices.Backward(entered) {
		err = errors.Join(err, s.after(ctx, m))
	}
	err = errors.Join(err, m.save())
	switch {
	case m.result == nil:
		return err
	case !m.silent:
		return errors.Join(err, show(m))
	case err != nil:
		return exit.Of(err).Errorf("") // Rank 0 prints it, once for all the ranks.
	}
	return nil
}

// prepare returns the stages whose after must still be called.
func (f *harnessFlags) prepare(ctx context.Context, m *measurement) (entered []stage, err error) {
	m.options, err = f.options(m.term)
	if err != nil {
		return nil, err
	}
	if f.Repeat == 0 {
		return nil, exit.Usage.Errorf("--repeat must be at least 1")
	}
	if warning := validate.SignalWarning(); warning != "" {
		m.term.notice("warning: " + warning)
	}
	m.options.Repeat, m.options.Records, m.output = int(f.Repeat), f.Records, f.Output
	m.options.Live, err = f.watching()
	if err != nil {
		return nil, err
	}
	for _, s := range f.stages() {
		if err := s.before(ctx, m); err != nil {
			return entered, err
		}
		entered = append(entered, s)
	}
	return entered, nil
}

func (m *measurement) save() error {
	if m.result == nil || m.silent || m.output == "" {
		return nil
	}
	return m.result.Write(m.output)
}
