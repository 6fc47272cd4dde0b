package main

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/profiler/scenario"
	"github.com/gpuspin/gpuspin/internal/system/launcher"
	"github.com/gpuspin/gpuspin/internal/telemetry/otlp"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload"
)

// scenarioFlags make `run` run a named scenario. With none named, their methods
// change nothing.
type scenarioFlags struct {
	Scenario string `placeholder:"NAME" help:"Run one scenario of 'validate --suite'. Workload flags replace its settings."`
	// OneProcess marks a process that a scenario of several has started.
	OneProcess bool `hidden:"" env:"-"`

	env []string
	// group is the command of each process, if the scenario has several.
	group scenario.Group
}

func (f *scenarioFlags) AfterApply(parsed *kong.Context) error {
	f.env = childEnvironment(parsed.Model)
	return nil
}

// phases returns the configs to run: the scenario's, with the flags that were
// given laid over each, or else the flags' own.
func (f *scenarioFlags) phases(flags *dispatchFlags) ([]results.DispatchConfig, error) {
	configs, err := flags.configs()
	if err != nil || f.Scenario == "" {
		return configs, err
	}
	s, err := scenario.Named(f.Scenario)
	if err != nil {
		return nil, exit.Usage.Errorf("--scenario: %w", err)
	}
	if f.OneProcess {
		scenario.FollowParent()
	} else if s.Processes > 1 {
		argv := append([]string{"run", "--scenario=" + s.Name, "--one-process"}, flags.givenArgs(configs[0])...)
		f.group = scenario.Group{Argv: argv, Env: f.env, Size: s.Processes}
	}
	var phases []results.DispatchConfig
	for _, phase := range s.Phases {
		// A tag would replace the geometry that was asked for.
		phase.Tag = phase.Tag && flags.Grid == nil && flags.Block == nil
		changed, err := flags.expand(phase)
		if err != nil {
			return nil, err
		}
		phases = append(phases, changed...)
	}
	return phases, nil
}

// dispatch is workload.Dispatch, in as many processes as the scenario has.
func (f *scenarioFlags) dispatch(ctx context.Context, options workload.Options, configs ...results.DispatchConfig) (*results.Result, error) {
	if f.group.Size == 0 {
		return workload.Dispatch(ctx, options, configs...)
	}
	self, err := selfCommand(ctx)
	if err != nil {
		return nil, err
	}
	group := f.group
	group.Argv = slices.Concat(self, group.Argv, optionArgs(options))
	group.Records, group.Notice = options.Records, options.Notice
	return group.Run(ctx)
}

// childEnvironment is for a process of gpuspin that this one starts. The child
// is given its flags. It must not write this command's files, export spans of
// its own, or take itself for this rank of a job.
func childEnvironment(model *kong.Application) []string {
	hidden := map[string]bool{}
	_ = kong.Visit(model, func(node kong.Visitable, next kong.Next) error {
		if flag, ok := node.(*kong.Flag); ok {
			for _, name := range flag.Envs {
				hidden[name] = true
			}
		}
		return next(nil)
	})
	// With no launcher in sight, each one's first variable is asked for.
	hide := func(name string) string {
		hidden[name] = true
		return ""
	}
	_, _ = launcher.Detect(hide)
	launcher.OffersMPI(hide)

	var added []string
	if otlp.Invited() {
		hidden["OTEL_TRACES_EXPORTER"], added = true, []string{"OTEL_TRACES_EXPORTER=none"}
	}
	return append(slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return hidden[name]
	}), added...)
}

// givenArgs is dispatchArgs for only the flags that the user set.
func (f *dispatchFlags) givenArgs(config results.DispatchConfig) []string {
	return slices.DeleteFunc(dispatchArgs(config), func(arg string) bool {
		return !slices.ContainsFunc(f.axes(), func(a axis) bool { return len(a.values) > 0 && strings.HasPrefix(arg, "--"+a.flag+"=") })
	})
}

// optionArgs gives the flags of `run` for the options that are not the default.
func optionArgs(options workload.Options) []string {
	var args []string
	add := func(name, value string, usual ...string) {
		if !slices.Contains(usual, value) {
			args = append(args, "--"+name+"="+value)
		}
	}
	var devices []string
	for _, device := range options.Devices {
		devices = append(devices, strconv.Itoa(device))
	}
	add("backend", options.Backend, "", "auto")
	add("devices", strings.Join(devices, ","), "")
	add("repeat", strconv.Itoa(options.Repeat), "0", "1")
	add("stall-timeout", options.StallTimeout.String(), "0s", "1m0s")
	add("bind", options.Bind, "", "none")
	return args
}

// wrapperKey holds, in a context, the arguments that put a process of gpuspin
// under the same built-in profiler as this one.
type wrapperKey struct{}

// selfCommand is the command that starts another process like this one.
func selfCommand(ctx context.Context) ([]string, error) {
	self, err := os.Executable()
	wrapper, _ := ctx.Value(wrapperKey{}).([]string)
	return append([]string{self}, wrapper...), err
}
