package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/profiler/scenario"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/report"
	"github.com/gpuspin/gpuspin/results"
)

const maxAttempts = 100_000

type validateCmd struct {
	Profiler     string   `placeholder:"NAME" help:"rocprofv3, nsys, ncu, or cupti for the built-in collector."`
	Command      string   `placeholder:"LINE" help:"Your own profiler, as in 'mytool -o {out} -- {cmd}'. {out} is a folder."`
	ProfilerPath string   `placeholder:"FILE" help:"Your own build of the profiler. For cupti, the library."`
	ProfilerArg  []string `placeholder:"ARG" sep:"none" help:"One more argument for the profiler, as in --profiler-arg=--flag. Repeat it for more."`

	Attempts    int           `default:"1" help:"Profile this many fresh processes, and count those that fail."`
	Suite       bool          `help:"Run every scenario."`
	Scenario    []string      `placeholder:"NAME" help:"Run these scenarios of the suite."`
	FindLimit   bool          `help:"Raise --rate until the profiler loses records or slows the run."`
	MaxSlowdown float64       `default:"5" placeholder:"PERCENT" help:"The share of the rate that --find-limit lets a profiler cost."`
	Timeout     time.Duration `help:"End a profiler that is still running after this long. The default is 10m and 100 times the bare run."`
	checkFlags

	Dir    string `placeholder:"DIR" help:"Where to keep the files of a failure. The default is the temporary folder."`
	Keep   bool   `help:"Keep the files of a pass too."`
	Format string `default:"table" enum:"table,json" help:"table or json, on standard output."`
	Output string `short:"o" placeholder:"FILE" help:"Write the report as JSON."`
	JUnit  string `name:"junit" placeholder:"FILE" help:"Write the report as JUnit XML."`

	dispatchFlags
	backendFlags
	Repeat count  `default:"1" placeholder:"N" help:"Runs of the workload inside each process."`
	Bind   string `default:"none" enum:"none,auto" help:"Pin each worker and its memory near its GPU: none or auto."`

	env []string
}

func (c *validateCmd) Help() string {
	return "The scenarios: " + strings.Join(scenario.Names(), ", ") + "."
}

func (c *validateCmd) AfterApply(parsed *kong.Context) error {
	c.env = childEnvironment(parsed.Model)
	return nil
}

func (c *validateCmd) Run(ctx context.Context, term *console) error {
	if err := c.checkUse(); err != nil {
		return exit.Usage.Wrap(err)
	}
	configs, err := c.configs()
	if err != nil {
		return err
	}
	workloads, err := c.workloads(configs)
	if err != nil {
		return exit.Usage.Wrap(err)
	}
	options, err := c.options(term)
	if err != nil {
		return err
	}
	session, err := validate.Open(options)
	if err != nil {
		return err
	}
	if c.FindLimit {
		err = session.FindLimit(ctx, c.search(configs[0]))
	} else {
		err = session.Validate(ctx, workloads...)
	}
	report := session.Close(err)
	if exit.Of(err) == exit.Usage && !report.Judged() {
		return err // A mistyped flag must not cost an earlier report.
	}
	return errors.Join(err, report.Err(), c.write(term, report))
}

func (c *validateCmd) checkUse() error {
	switch {
	case c.Profiler == "" && c.Command == "":
		return errors.New("name a profiler with --profiler or --command")
	case c.Profiler != "" && c.Command != "":
		return errors.New("give --profiler or --command, not both")
	case c.Command != "" && (c.ProfilerPath != "" || len(c.ProfilerArg) > 0):
		return errors.New("--profiler-path and --profiler-arg go with --profiler: write them into --command")
	case c.Profiler == "cupti" && (c.Backend == "hip" || c.Backend == "cpu"):
		// Without NVIDIA's driver, CUPTI 13.2 overflows the stack on its first call.
		return fmt.Errorf("--profiler cupti traces CUDA, not --backend %s", c.Backend)
	case c.Attempts < 1 || c.Attempts > maxAttempts:
		return fmt.Errorf("--attempts: %d is not between 1 and %d", c.Attempts, maxAttempts)
	case c.FindLimit && (c.Suite || len(c.Scenario) > 0):
		return errors.New("--find-limit searches with one workload: it does not go with --suite or --scenario")
	case !(c.MaxSlowdown > 0 && c.MaxSlowdown < 100):
		return fmt.Errorf("--max-slowdown: %v is not a percentage between 0 and 100", c.MaxSlowdown)
	case c.Repeat == 0:
		return errors.New("--repeat must be at least 1")
	case c.Output != "" && filepath.Clean(c.Output) == filepath.Clean(c.JUnit):
		return errors.New("--output and --junit name the same file")
	case c.Timeout < 0:
		return fmt.Errorf("--timeout: %v is negative", c.Timeout)
	}
	for _, file := range [][2]string{{"--output", c.Output}, {"--junit", c.JUnit}} {
		if file[1] == "" {
			continue
		}
		if err := atomicfile.Check(file[1]); err != nil {
			return fmt.Errorf("%s: %w", file[0], err)
		}
	}
	return nil
}

// workloads lists the scenarios, or else the points of the workload flags.
func (c *validateCmd) workloads(configs []results.DispatchConfig) ([]validate.Workload, error) {
	names := c.Scenario
	if c.Suite && len(names) == 0 {
		names = scenario.Names()
	}
	if len(configs) > 1 && (c.FindLimit || len(names) > 0) {
		return nil, errors.New("--find-limit, --suite and --scenario take one value for each workload flag, not a list")
	}
	var workloads []validate.Workload
	for i, name := range names {
		s, err := scenario.Named(name)
		if err != nil {
			return nil, fmt.Errorf("--scenario: %w", err)
		}
		if !slices.Contains(names[:i], name) {
			args := append([]string{"--scenario=" + name}, c.givenArgs(configs[0])...)
			workloads = append(workloads, validate.Workload{Name: name, Exposes: s.Exposes, Args: args, Pauses: s.Pauses()})
		}
	}
	if workloads != nil {
		return workloads, nil
	}
	shared := map[string]int{}
	for _, config := range configs {
		args := c.givenArgs(config)
		for _, arg := range args {
			shared[arg]++
		}
		workloads = append(workloads, validate.Workload{Args: args})
	}
	// A point is named by the flags that set it apart.
	taken := map[string]bool{}
	for i, w := range workloads {
		own := slices.DeleteFunc(slices.Clone(w.Args), func(arg string) bool { return shared[arg] == len(configs) })
		name := cmp.Or(strings.ReplaceAll(strings.Join(own, ","), "--", ""), "run")
		if taken[name] {
			name += "-" + strconv.Itoa(i+1)
		}
		workloads[i].Name, taken[name] = name, true
	}
	return workloads, nil
}

// search leaves the workload as fast as it can be, where the user chose nothing.
func (c *validateCmd) search(config results.DispatchConfig) validate.Search {
	args := slices.DeleteFunc(c.givenArgs(config), func(arg string) bool { return strings.HasPrefix(arg, "--rate=") })
	unless := func(given bool, arg string) {
		if !given {
			args = append(args, arg)
		}
	}
	unless(c.Duration != nil || c.Iterations != nil, "--duration=1s")
	unless(c.Spin != nil, "--spin=0")
	unless(c.SyncEvery != nil || c.Wait != nil || config.Launch == "graph", "--sync-every=1000")
	// A profiler's first launch may take long, whatever the rate.
	unless(c.Warmup != nil, "--warmup=10")
	at := func(rate float64) validate.Workload {
		return validate.Workload{Args: append(slices.Clone(args), "--rate="+strconv.FormatFloat(rate, 'f', -1, 64))}
	}
	return validate.Search{At: at, Start: config.Rate, MaxSlowdown: c.MaxSlowdown / 100}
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

func (c *validateCmd) options(term *console) (validate.Options, error) {
	options := validate.Options{Env: c.env, Attempts: c.Attempts, Timeout: c.Timeout, Dir: c.Dir, Keep: c.Keep, Notice: term.notice, WriteVerdict: report.WriteVerdict}
	device, err := c.backendFlags.options(term)
	if err != nil {
		return options, err
	}
	if options.Checks, err = c.checkFlags.options(); err != nil {
		return options, err
	}
	if options.Self, err = os.Executable(); err != nil {
		return options, err
	}
	if options.Profiler, err = c.profiler(options.Self); err != nil {
		return options, err
	}
	// A vendor's profiler is not to blame for a machine without that vendor's GPU.
	if options.Profiler.Backend != "" && (device.Backend == "auto" || device.Backend == "gpu") {
		device.Backend = options.Profiler.Backend
	}
	device.Repeat, device.Bind = int(c.Repeat), c.Bind
	options.Args, options.StallTimeout = optionArgs(device), device.StallTimeout
	options.Again = c.again(options)
	return options, nil
}

// again is the command line of this validation, less what names the workload
// and where the report goes.
func (c *validateCmd) again(options validate.Options) []string {
	args := []string{"gpuspin", "validate"}
	add := func(name, unset, value string) {
		if value != unset {
			args = append(args, "--"+name+"="+value)
		}
	}
	add("profiler", "", c.Profiler)
	add("command", "", c.Command)
	add("profiler-path", "", c.ProfilerPath)
	for _, arg := range c.ProfilerArg {
		args = append(args, "--profiler-arg="+arg)
	}
	add("attempts", "1", strconv.Itoa(c.Attempts))
	add("timeout", "0s", c.Timeout.String())
	add("require", "", strings.Join(options.Checks.Require, ","))
	add("tolerance", "0s", options.Checks.Tolerance.String())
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
