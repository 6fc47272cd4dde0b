package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/nearest"
	"github.com/gpuspin/gpuspin/internal/cli/version"
)

const description = `Stress a GPU, its runtime or its profiler, and know exactly what ran. Every kernel writes a record to a ledger on the device, and each result and trace is checked against it.

A flag such as --sync-every also reads GPUSPIN_SYNC_EVERY. Counts may be written 1e6, 10k or 1_000.`

// groups gives the headings for the group tags of commands and flags.
var groups = kong.Groups{
	"workloads": "Run a workload:",
	"profilers": "Test a profiler:",
	"saved":     "Use saved results:",
	"setup":     "Set up:",

	"work":     "Work:",
	"kernel":   "Kernels:",
	"launch":   "Launching and waiting:",
	"device":   "Devices:",
	"output":   "Results:",
	"ranks":    "Ranks:",
	"trace":    "Tracing and watching:",
	"profiler": "Profiler:",
	"attempts": "What to run:",
	"checks":   "Checks and gates:",
	"search":   "Generated programs:",
	"dynamic":  "Transfers of unknown size:",
}

// examples open each command's help. The lines are not wrapped, so keep them short.
var examples = map[string][]string{
	"gpuspin": {"gpuspin devices", "gpuspin run -n 10k -t 4", "gpuspin validate --profiler nsys --suite"},
	"run": {
		"gpuspin run -n 10k -t 4 --spin 2us --sync-every 100 -o result.json",
		"gpuspin run --backend gpu --duration 10s --expect 'rate>=20k'",
		"gpuspin run --otlp http://localhost:4318",
	},
	"sweep": {"gpuspin sweep -t 1,2,4,8 --repeat 3", "gpuspin sweep --spin 0 --launch stream,graph --sync-every 100,1000"},
	"peak":  {"gpuspin peak", "gpuspin peak --budget 5s --sync-every 1"},
	"stress": {
		"gpuspin stress --duration 1m",
		"gpuspin stress --seed 7 --emit program",
		"gpuspin stress --program program.txt",
	},
	"copy": {"gpuspin copy --direction h2d --size 4K..1G:x4", "gpuspin copy --gpu-to-gpu"},
	"collective": {
		"mpirun -n 8 gpuspin collective all-reduce -b 8 -e 1G -f 2",
		"gpuspin collective all-gather --format nccl-tests",
	},
	"validate": {
		"gpuspin validate --profiler rocprofv3 --suite",
		"gpuspin validate --profiler nsys --stress",
		"gpuspin validate --command 'mytool -o {out} -- {cmd}' --tag",
	},
	"verify":     {"gpuspin verify result.json trace.sqlite", "gpuspin verify result.json trace/ --require all"},
	"inspect":    {"gpuspin inspect trace.sqlite", "gpuspin inspect trace/ --format json"},
	"compare":    {"gpuspin compare base/ new/ --threshold 10% --strict"},
	"report":     {"gpuspin report result.json -o result.html", "gpuspin report hosts/ --expect 'device.rate>=85%'"},
	"export":     {"gpuspin export result.json --otlp http://localhost:4318"},
	"devices":    {"gpuspin devices", "gpuspin devices --backend hip --format json"},
	"bind":       {"gpuspin bind", "mpirun -n 8 --bind-to none gpuspin bind -- ./train"},
	"completion": {"gpuspin completion fish | source"},
	"help":       {"gpuspin help validate"},
	"version":    {"gpuspin version"},
}

type helpCmd struct {
	Command string `arg:"" optional:"" help:"The command to explain."`
}

func (c *helpCmd) Run(ctx context.Context, parsed *kong.Context, term *console) error {
	if c.Command == "" {
		return execute(ctx, term, []string{"--help"})
	}
	var names []string
	for _, command := range parsed.Model.Leaves(true) {
		names = append(names, command.Name)
	}
	if !slices.Contains(names, c.Command) {
		return exit.Usage.Errorf("there is no command %.40q: did you mean %s?", c.Command, nearest.Name(c.Command, names))
	}
	return execute(ctx, term, []string{c.Command, "--help"})
}

type versionCmd struct{}

func (versionCmd) Run(term *console) error {
	_, err := fmt.Fprintln(term.stdout, versionLine())
	return err
}

func versionLine() string { return "gpuspin " + version.String() }
