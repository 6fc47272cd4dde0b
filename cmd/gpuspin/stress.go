package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/flagvalue"
	"github.com/gpuspin/gpuspin/internal/measure/hunt"
	"github.com/gpuspin/gpuspin/internal/stress/emit"
	"github.com/gpuspin/gpuspin/internal/stress/program"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload"
)

// programFlags choose stress programs, for `stress` and `validate --stress`.
type programFlags struct {
	Seed       uint64          `default:"1" placeholder:"N" help:"The first program's seed. Each later program has the next."`
	Features   []string        `placeholder:"LIST" help:"Use only these features (default all that the backend has)."`
	Without    []string        `placeholder:"LIST" help:"Leave these features out. events+copies leaves out only programs with both."`
	Operations flagvalue.Count `default:"80" placeholder:"N" help:"The most lines to aim for. A large graph adds more."`
	Program    string          `placeholder:"FILE" help:"Run this program, and no generated one."`
	Jobs       int             `placeholder:"N" help:"Processes that try programs side by side (default 3 for every 4 CPUs, from 2 to 12)."`
}

// checkNamed refuses an empty --program, which is usually a shell variable that was not set.
func (f *programFlags) checkNamed(parsed *kong.Context) error {
	if f.Program == "" && firstTyped(parsed, "program") != "" {
		return exit.Usage.Errorf("--program is empty")
	}
	return nil
}

func (f *programFlags) config(term *console, parsed *kong.Context, dir string) (results.StressConfig, error) {
	config := results.DefaultStress()
	config.Seed, config.Operations, config.Program = f.Seed, int(f.Operations), f.Program
	config.Features, config.Without = strings.Join(f.Features, ","), strings.Join(f.Without, ",")
	term.files.Input(f.Program)
	switch generating := firstTyped(parsed, "features", "without", "seed", "operations", "threads"); {
	case f.Program != "" && generating != "":
		return config, exit.Usage.Errorf("--%s is for generated programs, so it does not go with --program", generating)
	case f.Jobs < 0 || f.Jobs > 64:
		return config, exit.Usage.Errorf("--jobs: %d is not from 1 to 64", f.Jobs)
	}
	if err := hunt.CheckDir(dir); err != nil {
		return config, exit.Usage.Errorf("--dir: %w", err)
	}
	return config, nil
}

// firstTyped returns the first of these flags that is on the command line, or "".
// One from a file or the environment may be meant for another use.
func firstTyped(parsed *kong.Context, names ...string) string {
	for _, step := range parsed.Path {
		if step.Flag != nil && !step.Resolved && slices.Contains(names, step.Flag.Name) {
			return step.Flag.Name
		}
	}
	return ""
}

type stressCmd struct {
	programFlags
	Programs *flagvalue.Count `placeholder:"N" xor:"length" help:"How many programs to run (default 100), or how often to run --program (default 1)."`
	Duration *time.Duration   `placeholder:"TIME" xor:"length" help:"Run programs for this long, in place of --programs."`
	Threads  flagvalue.Count  `short:"t" default:"8" placeholder:"N" help:"The most threads that a program runs side by side."`
	Hang     time.Duration    `placeholder:"TIME" help:"A program has hung after this long without progress (default --stall-timeout)."`
	Emit     string           `placeholder:"program|cuda|hip" help:"Print the first program, as text or as one C++ file, and run nothing."`
	Budget   *time.Duration   `placeholder:"TIME" help:"The time for cutting failed programs down (default 2m, and 0 with --program)."`
	Dir      string           `placeholder:"DIR" help:"Where to keep the files of a fault. The default is the temporary folder."`
	harnessFlags
	formatFlag

	env []string
}

func (c *stressCmd) Help() string {
	return "The features: " + strings.Join(program.AllFeatures.List(), ", ") + "."
}

func (c *stressCmd) AfterApply(parsed *kong.Context) error {
	c.env = childEnvironment(parsed.Model)
	return nil
}

func (c *stressCmd) Run(ctx context.Context, m *measurement, parsed *kong.Context) error {
	if err := c.checkNamed(parsed); err != nil {
		return err
	}
	config, err := c.config(m.term, parsed, c.Dir)
	if err != nil {
		return err
	}
	budget := 2 * time.Minute
	if config.Program != "" {
		config.Programs, budget = 1, 0
	}
	config.Threads, config.Programs = int(c.Threads), uint64(*cmp.Or(c.Programs, new(flagvalue.Count(config.Programs))))
	config.HangNs = int64(c.Hang)
	config.DurationNs, budget = int64(*cmp.Or(c.Duration, new(time.Duration))), *cmp.Or(c.Budget, &budget)
	ofARun := firstTyped(parsed, "output", "records", "trace-file", "otlp", "otlp-metrics", "expect", "format")
	switch {
	case c.Emit != "" && ofARun != "":
		return exit.Usage.Errorf("--emit prints a program and runs nothing, so it does not go with --%s", ofARun)
	case c.Duration != nil && *c.Duration <= 0:
		return exit.Usage.Errorf("--duration must be more than 0")
	case budget < 0:
		return exit.Usage.Errorf("--budget: %v is negative", budget)
	case c.Emit != "":
		text, err := emit.Text(strings.ToLower(c.Emit), strings.ToLower(c.Backend), config)
		if err != nil {
			return exit.Usage.Wrap(err)
		}
		_, err = io.WriteString(m.term.stdout, text)
		return err
	}
	run := runPoints(m, workload.Stress, []results.StressConfig{config})
	return c.measure(ctx, m, func(ctx context.Context, options workload.Options) (*results.Result, error) {
		result, err := run(ctx, options)
		if result == nil || result.Backend == nil || m.silent {
			return result, err
		}
		self, selfErr := os.Executable()
		if selfErr != nil {
			return result, errors.Join(err, selfErr)
		}
		h := hunt.New(hunt.Options{Self: self, Env: c.env, Workload: options, Jobs: c.Jobs, Dir: c.Dir, Notice: options.Notice})
		if followErr := h.FollowUp(ctx, result, budget); followErr != nil {
			err = errors.Join(err, fmt.Errorf("after a program failed: %w", followErr))
		}
		return result, err
	}, c.print)
}
