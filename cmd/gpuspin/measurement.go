package main

import (
	"cmp"
	"context"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/system/launcher"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload"
)

// A measurement is one use of a command that runs a workload.
type measurement struct {
	term *console
	// command is the subcommand's name.
	command string
	// workload is the kind of run, from the command's line in the cli struct.
	workload results.Workload

	// A command sets these before it calls measure, where they apply.
	ranksAlone bool // each rank runs by itself, even under MPI
	jobFigures bool // every rank has the whole job's figures, so only rank 0 prints
	noRecords  bool // the workload writes no records

	// points are the configs to be run, where they are known beforehand.
	points  []results.Config
	options workload.Options
	place   launcher.Place
	// output is the result's path, or empty. A stage may set it to keep a result.
	output string
	// silent is true on a rank that leaves printing and the result to rank 0.
	silent bool
	// result is nil until the workload has run.
	result *results.Result
}

func newMeasurement(term *console, command *kong.Node) *measurement {
	return &measurement{term: term, command: command.Name, workload: taggedWorkload(command)}
}

// taggedWorkload reads a command's workload tag. Without one it is dispatch.
func taggedWorkload(command *kong.Node) results.Workload {
	return cmp.Or(results.Workload(command.Tag.Get("workload")), results.Dispatch)
}

// A runner runs a command's workload, with the options that the stages settled.
type runner func(context.Context, workload.Options) (*results.Result, error)

// runPoints notes the configs in m, and returns the runner that gives them to
// a function such as workload.Copy.
func runPoints[C results.Config](m *measurement, run func(context.Context, workload.Options, ...C) (*results.Result, error), configs []C) runner {
	for _, config := range configs {
		m.points = append(m.points, config)
	}
	return func(ctx context.Context, options workload.Options) (*results.Result, error) {
		return run(ctx, options, configs...)
	}
}

// A stage is a group of flags that acts on both sides of a measurement. To add
// one, embed it in harnessFlags and list it in stages.
type stage interface {
	// before checks the flags and adjusts the options. It does no device work.
	before(ctx context.Context, m *measurement) error
	// after follows every before that succeeded, in reverse order, and comes
	// ahead of the result's final write. The result is nil if nothing ran, and
	// ctx is already cancelled if a signal stopped the run.
	after(ctx context.Context, m *measurement) error
}
