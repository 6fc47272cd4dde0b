package main

import (
	"context"
	"os"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/measure/suite"
	"github.com/gpuspin/gpuspin/internal/measure/sweep"
	"github.com/gpuspin/gpuspin/internal/profiler/scenario"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload"
)

// scenarioFlags make `run` run a named scenario. With none named, their methods
// change nothing.
type scenarioFlags struct {
	Scenario string `placeholder:"NAME" help:"Run one scenario of validate's suite. Workload flags replace its settings."`
	// OneProcess marks a process that a scenario of several has started.
	OneProcess bool `hidden:"" env:"-"`

	env        []string
	terminates bool
	// group is the command of each process, if the scenario has several.
	group scenario.Group
	// flags are the workload flags to pass on to them, and config has their values.
	flags  *sweep.Dispatch
	config results.DispatchConfig
}

func (f *scenarioFlags) AfterApply(parsed *kong.Context) error {
	f.env = childEnvironment(parsed.Model)
	return nil
}

// phases returns the configs to run: the scenario's, with the flags that were
// given laid over each, or else the flags' own.
func (f *scenarioFlags) phases(flags *sweep.Dispatch) ([]results.DispatchConfig, error) {
	configs, err := flags.Configs()
	if err != nil || f.Scenario == "" {
		return configs, err
	}
	s, err := scenario.Named(f.Scenario)
	if err != nil {
		return nil, exit.Usage.Errorf("--scenario: %w", err)
	}
	f.terminates = s.Terminates
	if f.OneProcess {
		scenario.FollowParent()
	} else if s.Processes > 1 {
		argv := []string{"run", "--scenario=" + s.Name, "--one-process"}
		f.flags, f.config = flags, configs[0]
		f.group = scenario.Group{Argv: argv, Env: f.env, Size: s.Processes}
	}
	return suite.Phases(s, flags)
}

// dispatch is workload.Dispatch, in as many processes as the scenario has.
func (f *scenarioFlags) dispatch(ctx context.Context, options workload.Options, configs ...results.DispatchConfig) (*results.Result, error) {
	if f.terminates {
		options.Progress = scenario.TerminateInMidRun(options.Progress)
	}
	if f.group.Size == 0 {
		return workload.Dispatch(ctx, options, configs...)
	}
	self, err := selfCommand(ctx)
	if err != nil {
		return nil, err
	}
	group := f.group
	group.Argv = slices.Concat(self, group.Argv, sweep.Args(options, f.config, sweep.Given(f.flags.Axes())))
	group.Records, group.Notice = options.Records, options.Notice
	return group.Run(ctx)
}

// childEnvironment hides the flags' variables, because a child is given its flags.
func childEnvironment(model *kong.Application) []string {
	var variables []string
	_ = kong.Visit(model, func(node kong.Visitable, next kong.Next) error {
		if flag, ok := node.(*kong.Flag); ok {
			variables = append(variables, flag.Envs...)
		}
		return next(nil)
	})
	return suite.ChildEnvironment(variables)
}

type selfCommandKey struct{}

// withSelfCommand notes the command that starts gpuspin under the same built-in
// profiler as this process.
func withSelfCommand(ctx context.Context, argv []string) context.Context {
	return context.WithValue(ctx, selfCommandKey{}, argv)
}

// selfCommand is the command that starts another process like this one.
func selfCommand(ctx context.Context) ([]string, error) {
	if argv, ok := ctx.Value(selfCommandKey{}).([]string); ok {
		return argv, nil
	}
	self, err := os.Executable()
	return []string{self}, err
}
