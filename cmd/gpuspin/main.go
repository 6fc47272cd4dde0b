// Command gpuspin fires kernels at a GPU as fast as it takes them, and knows
// exactly what ran.
package main

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/help"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/internal/system/process"
	"github.com/gpuspin/gpuspin/workload"
)

func main() {
	process.Main("gpuspin", func(ctx context.Context) error { return executeOnConsole(ctx, os.Args[1:]) }, workload.Leave)
}

func executeOnConsole(ctx context.Context, args []string) error {
	context.AfterFunc(ctx, atomicfile.Hurry)
	stdout := &checkedWriter{to: os.Stdout}
	return stdout.check(execute(ctx, &console{stdout: stdout, stderr: os.Stderr}, args))
}

// cli lists the commands. One that runs a workload other than dispatch names it
// in a workload tag, and its Run takes a *measurement.
type cli struct {
	Version kong.VersionFlag `help:"Print the version and exit." env:"-"`
	configFlags

	Run        runCmd        `cmd:"" default:"withargs" group:"workloads" help:"Launch spin kernels, and check each against the ledger (the default)."`
	Sweep      sweepCmd      `cmd:"" group:"workloads" help:"Run every combination of lists and ranges, such as -t 1,2,4,8 or -t 1..64:x2."`
	Peak       peakCmd       `cmd:"" group:"workloads" help:"Search for the settings with the highest dispatch rate, and confirm them."`
	Stress     stressCmd     `cmd:"" workload:"stress" group:"workloads" help:"Test the runtime with generated programs, and cut one that fails down to a reproducer."`
	Copy       copyCmd       `cmd:"" workload:"copy" group:"workloads" help:"Time copies over the copy engines and links, and check the bytes that arrive."`
	Collective collectiveCmd `cmd:"" workload:"collective" group:"workloads" help:"Time a collective among the ranks of a job, and check its data."`

	Validate validateCmd `cmd:"" group:"profilers" help:"Run under a profiler, and check that it saw every dispatch."`
	Verify   verifyCmd   `cmd:"" group:"profilers" help:"Check a profiler's trace against the result of the run."`
	Inspect  inspectCmd  `cmd:"" group:"profilers" help:"Summarise a profiler's trace of any program."`

	Compare compareCmd `cmd:"" group:"saved" help:"Exit 1 if NEW is significantly worse than BASE."`
	Report  reportCmd  `cmd:"" group:"saved" help:"Render saved results, comparisons and profiler verdicts."`
	Export  exportCmd  `cmd:"" group:"saved" help:"Send a saved result to a trace receiver, or write its trace file."`

	Devices    devicesCmd    `cmd:"" group:"setup" help:"List backends, GPUs, links and libraries, with the cure for each that is missing."`
	Bind       bindCmd       `cmd:"" group:"setup" help:"Print a rank's CPU and memory binding, or run a command under it."`
	Completion completionCmd `cmd:"" group:"setup" help:"Print the completion script for a shell."`
	Help       helpCmd       `cmd:"" group:"setup" help:"Explain a command, with examples."`
	VersionCmd versionCmd    `cmd:"" name:"version" group:"setup" help:"Print the version."`

	Cupti    cuptiCmd    `cmd:"" hidden:"" help:"Run another command of gpuspin under the built-in CUPTI collector."`
	Complete completeCmd `cmd:"" hidden:"" name:"__complete"`
}

func newParser(ctx context.Context, term *console, onExit func(int)) (*kong.Kong, error) {
	return kong.New(&cli{},
		kong.Name("gpuspin"),
		kong.Description(description),
		kong.Vars{"version": versionLine()},
		backendVars(),
		groups,
		kong.DefaultEnvars("GPUSPIN"),
		kong.Writers(term.stdout, term.stderr),
		kong.Exit(onExit),
		kong.Help(help.Printer(examples)),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 100}),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(term),
	)
}

func execute(ctx context.Context, term *console, args []string) error {
	// kong exits after --help and --version, and that must not skip C's exit handlers.
	finished := false
	parser, err := newParser(ctx, term, func(int) { finished = true })
	if err != nil {
		return err
	}
	args, err = translatePasted(args)
	if err != nil {
		return exit.Usage.Wrap(err)
	}
	command, err := parser.Parse(args)
	switch {
	case finished:
		return nil
	case err != nil:
		return exit.Usage.Wrap(help.Explain(err))
	}
	return command.Run(newMeasurement(term, command.Selected()))
}

// backendVars gives the flags' tags the values of --backend.
func backendVars() kong.Vars {
	gpuChoices := slices.DeleteFunc(backend.Choices(), func(name string) bool { return name == backend.CPU.Name })
	return kong.Vars{
		"backends":     strings.Join(backend.Choices(), ","),
		"gpu_backends": strings.Join(gpuChoices, ", "),
		"cpu_backend":  backend.CPU.Name,
	}
}
