package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/flagvalue"
	"github.com/gpuspin/gpuspin/internal/measure/hunt"
	"github.com/gpuspin/gpuspin/internal/measure/sweep"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// searchFlags make `validate` run stress programs.
type searchFlags struct {
	Stress   bool            `help:"Search for faults with generated programs, and cut each down to a reproducer. With --program, cut that one down."`
	Budget   time.Duration   `default:"4m" help:"The time for --stress."`
	Programs flagvalue.Count `placeholder:"N" help:"End the search after this many programs."`
	Try      bool            `hidden:"" env:"-"` // A search gives it to each of its tries.
	programFlags
}

// checkSearch refuses flags that would be ignored.
func (c *validateCmd) checkSearch(parsed *kong.Context) error {
	if flag := firstTyped(parsed, "budget", "programs", "seed", "features", "without", "operations", "jobs"); flag != "" && !c.Stress {
		return fmt.Errorf("--%s needs --stress", flag)
	}
	if !c.Stress && c.Program == "" {
		return nil
	}
	foreign := []string{"suite", "scenario", "find-limit"}
	if c.Stress {
		foreign = append(foreign, "attempts", "keep", "repeat", "expect", "max-slowdown")
	}
	for _, axis := range sweep.Given(c.Axes()) {
		if axis.Flag != "threads" || c.Program != "" {
			foreign = append(foreign, axis.Flag)
		}
	}
	switch flag := firstTyped(parsed, foreign...); {
	case flag != "":
		return fmt.Errorf("--%s does not go with --stress or --program", flag)
	case len(c.Threads) > 1:
		return errors.New("--threads takes one value with --stress: the most that a program runs side by side")
	case c.Budget <= 0:
		return errors.New("--budget must be more than 0")
	}
	return nil
}

func (c *validateCmd) programWorkload() ([]validate.Workload, error) {
	file, err := model.Read(c.Program)
	if err != nil {
		return nil, err
	}
	return []validate.Workload{validate.Program(c.Program, file.Text, file.Program.Has(program.Pause, program.Resume))}, nil
}

func (c *validateCmd) search(ctx context.Context, term *console, parsed *kong.Context) error {
	config, err := c.config(term, parsed, c.Dir)
	if err != nil {
		return err
	}
	config.Programs = uint64(c.Programs)
	if len(c.Threads) == 1 {
		config.Threads = int(c.Threads[0])
	}
	options, device, err := c.options(term)
	if err != nil {
		return err
	}
	h := hunt.New(hunt.Options{
		Self: options.Self, Env: c.env, Workload: device, ProfilerArgs: options.Again[2:], Jobs: c.Jobs, Dir: c.Dir, Notice: term.notice,
	})
	search, bare, err := h.Search(ctx, config, c.Budget)
	if search == nil {
		return err
	}
	faults, writeErr := h.Faults()
	err = errors.Join(err, writeErr, search.Unmet(options.Checks))
	if exit.Of(err) == exit.Usage && search.Programs == 0 {
		return err // A mistyped flag must not cost an earlier report.
	}
	report := validate.StressReport(options.Profiler, search, faults, bare, err)
	return errors.Join(err, report.Err(), c.write(term, report))
}
