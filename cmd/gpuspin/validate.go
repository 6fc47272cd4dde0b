package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/flagvalue"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/files/paths"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/internal/measure/suite"
	"github.com/gpuspin/gpuspin/internal/measure/sweep"
	"github.com/gpuspin/gpuspin/internal/profiler/scenario"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/report"
	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload"
)

const maxAttempts = 100_000

type validateCmd struct {
	Profiler     string   `placeholder:"NAME" group:"profiler" help:"rocprofv3, nsys, ncu, kineto for PyTorch's profiler, or cupti for the built-in collector."`
	Command      string   `placeholder:"LINE" group:"profiler" help:"Your own profiler, as in 'mytool -o {out} -- {cmd}'. {out} is a folder."`
	ProfilerPath string   `placeholder:"FILE" group:"profiler" help:"Your own build of the profiler. For cupti, the library. For kineto, Python."`
	ProfilerArg  []string `placeholder:"ARG" sep:"none" group:"profiler" help:"One more argument for the profiler, as in --profiler-arg=--cuda-graph-trace=graph. Repeat it for more."`

	Attempts      int           `default:"1" group:"attempts" help:"Profile this many fresh processes, and count those that fail."`
	Suite         bool          `group:"attempts" help:"Run every scenario."`
	Scenario      []string      `placeholder:"NAME" group:"attempts" help:"Run these scenarios of the suite."`
	FindLimit     bool          `group:"attempts" help:"Find the --rate at which the profiler slows the run, and that at which it loses records."`
	Timeout       time.Duration `group:"profiler" help:"End a profiler that is still running after this long. The default is 10m and 100 times the bare run."`
	checkFlags    `group:"checks"`
	overheadFlags `group:"checks"`
	searchFlags   `group:"search"`

	Dir    string `placeholder:"DIR" group:"output" help:"Where to keep the files of a failure. The default is the temporary folder."`
	Keep   bool   `group:"output" help:"Keep the files of a pass too."`
	Format string `default:"table" enum:"table,json" group:"output" help:"What to print: ${enum}."`
	Output string `short:"o" placeholder:"FILE" group:"output" help:"Write the report as JSON."`
	JUnit  string `name:"junit" placeholder:"FILE" group:"output" help:"Write the report as JUnit XML."`

	sweep.Dispatch
	backendFlags
	Repeat flagvalue.Count `default:"1" placeholder:"N" group:"attempts" help:"Runs of the workload inside each process."`
	Bind   string          `default:"none" enum:"none,auto" group:"device" help:"Pin each worker and its memory near its GPU: none or auto."`

	env []string
}

func (c *validateCmd) Help() string {
	return "The scenarios: " + strings.Join(scenario.Names(), ", ") + "."
}

func (c *validateCmd) AfterApply(parsed *kong.Context) error {
	c.env = childEnvironment(parsed.Model)
	return nil
}

func (c *validateCmd) Run(ctx context.Context, term *console, parsed *kong.Context) error {
	term.files.Input(c.Program)
	if err := cmp.Or(c.checkUse(&term.files), c.checkSearch(parsed), c.checkNamed(parsed)); err != nil {
		return exit.Usage.Wrap(err)
	}
	if c.Stress {
		return c.search(ctx, term, parsed)
	}
	gates, gateArgs, err := c.gates(parsed, c.FindLimit)
	if err != nil {
		return err
	}
	configs, err := c.Configs()
	if err != nil {
		return err
	}
	workloads, err := c.workloads(configs)
	if err != nil {
		return exit.Usage.Wrap(err)
	}
	options, _, err := c.options(term)
	if err != nil {
		return err
	}
	options.Again = append(options.Again, gateArgs...)
	session, err := validate.Open(options)
	if err != nil {
		return err
	}
	if c.FindLimit {
		err = session.FindLimit(ctx, suite.LimitSearch(&c.Dispatch, configs[0], float64(c.MaxSlowdown)/100))
	} else {
		err = session.Validate(ctx, workloads...)
	}
	report := session.Close(err)
	if exit.Of(err) == exit.Usage && !report.Judged() {
		return err // A mistyped flag must not cost an earlier report.
	}
	gates.Apply(report)
	return errors.Join(err, report.Err(), c.write(term, report))
}

func (c *validateCmd) checkUse(files *paths.Set) error {
	anyGPU := c.Backend == backend.Auto || c.Backend == backend.AnyGPU
	files.Input(c.ProfilerPath)
	switch {
	case c.Profiler == "" && c.Command == "":
		return errors.New("name a profiler with --profiler or --command")
	case c.Profiler != "" && c.Command != "":
		return errors.New("give --profiler or --command, not both")
	case c.Command != "" && (c.ProfilerPath != "" || len(c.ProfilerArg) > 0):
		return errors.New("--profiler-path and --profiler-arg go with --profiler: write them into --command")
	case c.Profiler == "cupti" && !anyGPU && backend.Named(c.Backend).Vendor != backend.NVIDIA:
		// Without NVIDIA's driver, CUPTI 13.2 overflows the stack on its first call.
		return fmt.Errorf("--profiler cupti traces CUDA, not --backend %s", c.Backend)
	case c.Attempts < 1 || c.Attempts > maxAttempts:
		return fmt.Errorf("--attempts: %d is not between 1 and %d", c.Attempts, maxAttempts)
	case c.FindLimit && (c.Suite || len(c.Scenario) > 0):
		return errors.New("--find-limit searches with one workload: it does not go with --suite or --scenario")
	case c.Repeat == 0:
		return errors.New("--repeat must be at least 1")
	case c.Timeout < 0:
		return fmt.Errorf("--timeout: %v is negative", c.Timeout)
	}
	return cmp.Or(files.Output("--output", c.Output), files.Output("--junit", c.JUnit))
}

func (c *validateCmd) workloads(configs []results.DispatchConfig) ([]validate.Workload, error) {
	if c.Program != "" {
		return c.programWorkload()
	}
	names := c.Scenario
	if c.Suite && len(names) == 0 {
		names = scenario.Names()
	}
	if len(configs) > 1 && (c.FindLimit || len(names) > 0) {
		return nil, errors.New("--find-limit, --suite and --scenario take one value for each workload flag, not a list")
	}
	return suite.Workloads(names, &c.Dispatch, configs)
}

func (c *validateCmd) profiler(self string) (*validate.Profiler, error) {
	if c.Command != "" {
		return validate.Command(c.Command)
	}
	if c.Profiler == "cupti" {
		if err := checkCuptiArgs(c.ProfilerArg); err != nil {
			return nil, err
		}
	}
	return validate.Known(c.Profiler, c.ProfilerPath, c.ProfilerArg, self)
}

func (c *validateCmd) options(term *console) (validate.Options, workload.Options, error) {
	options := validate.Options{Env: c.env, Attempts: c.Attempts, Timeout: c.Timeout, Dir: c.Dir, Keep: c.Keep, Notice: term.notice, WriteVerdict: report.WriteVerdict}
	options.Try = c.Try
	options.Describe = func(config results.Config) string { return metric.Join(metric.Notable(config)) }
	device, err := c.backendFlags.options(term)
	if err != nil {
		return options, device, err
	}
	options.Checks, err = c.checkFlags.options(term)
	if err != nil {
		return options, device, err
	}
	options.Self, err = os.Executable()
	if err != nil {
		return options, device, err
	}
	options.Profiler, err = c.profiler(options.Self)
	if err != nil {
		return options, device, err
	}
	// A vendor's profiler is not to blame for a machine without that vendor's GPU.
	if options.Profiler.Backend != "" && (device.Backend == backend.Auto || device.Backend == backend.AnyGPU) {
		device.Backend = options.Profiler.Backend
	}
	device.Repeat, device.Bind = int(c.Repeat), c.Bind
	options.Args, options.StallTimeout = sweep.Args(device, results.DispatchConfig{}, nil), device.StallTimeout
	options.Again = c.again(options)
	return options, device, nil
}

// again is the command line of this validation, less what names the workload
// and where the report goes.
func (c *validateCmd) again(options validate.Options) []string {
	args := sweep.Flags{"gpuspin", "validate"}
	args.Add("profiler", c.Profiler)
	args.Add("command", c.Command)
	args.Add("profiler-path", c.ProfilerPath)
	for _, arg := range c.ProfilerArg {
		args = append(args, "--profiler-arg="+arg)
	}
	args.Add("attempts", strconv.Itoa(c.Attempts), "1")
	args.Add("timeout", c.Timeout.String(), "0s")
	args.Add("require", strings.Join(options.Checks.Require, ","))
	args.Add("tolerance", options.Checks.Tolerance.String(), "0s")
	args.Add("window", strconv.FormatBool(options.Checks.Window), "false")
	return append(args, options.Args...)
}

func (c *validateCmd) write(term *console, found *validate.Report) error {
	show := func(w io.Writer) error { return report.WriteValidation(w, found) }
	if c.Format == "json" {
		show = found.Encode
	}
	save := func(path string, fill func(io.Writer) error) error {
		if path == "" {
			return nil
		}
		return atomicfile.Write(path, fill)
	}
	junit := func(w io.Writer) error { return report.WriteValidationJUnit(w, found) }
	return errors.Join(save(c.Output, found.Encode), save(c.JUnit, junit), show(term.stdout))
}
