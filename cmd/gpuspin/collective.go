package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/flagvalue"
	"github.com/gpuspin/gpuspin/internal/cli/nccltests"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/files/paths"
	"github.com/gpuspin/gpuspin/internal/measure/sweep"
	"github.com/gpuspin/gpuspin/internal/report"
	"github.com/gpuspin/gpuspin/internal/system/collective"
	"github.com/gpuspin/gpuspin/internal/system/mpi"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload"
)

// collectiveCmd spells its flags as mscclpp-test and nccl-tests do.
type collectiveCmd struct {
	Operation string `arg:"" enum:"all-reduce,all-gather,reduce-scatter,broadcast,reduce,all-to-all,send-recv" help:"One of ${enum}. A program of nccl-tests, such as all_reduce_perf, brings its own defaults."`

	MinBytes   flagvalue.Size  `name:"minbytes" short:"b" default:"32M" placeholder:"32M" group:"work" help:"The smallest size."`
	MaxBytes   flagvalue.Size  `name:"maxbytes" short:"e" default:"32M" placeholder:"32M" group:"work" help:"The largest size, which is cut to fit free memory."`
	StepBytes  flagvalue.Size  `name:"stepbytes" short:"i" default:"1M" placeholder:"1M" group:"work" help:"What to add from one size to the next."`
	StepFactor flagvalue.Count `name:"stepfactor" short:"f" default:"1" placeholder:"N" group:"work" help:"What to multiply by instead, if more than 1."`
	Iterations flagvalue.Count `name:"iters" short:"n" default:"20" placeholder:"20" group:"work" help:"Timed operations, or operations in a graph."`
	Warmup     flagvalue.Count `name:"warmup_iters" short:"w" default:"10" placeholder:"10" group:"work" help:"Operations before the timed ones."`
	Check      int             `short:"c" default:"1" enum:"0,1" group:"work" help:"1 to check every element, 0 not to."`
	Graphs     flagvalue.Count `name:"cudagraph" short:"G" default:"15" placeholder:"15" group:"work" help:"Launches of a graph of the iterations, on a GPU; 0 for no graph."`
	Average    int             `short:"a" default:"1" enum:"0,1,2,3" group:"work" help:"Whose time to report: 0 rank 0's, 1 the mean, 2 the least, 3 the most."`
	Algorithm  int             `name:"kernel_num" short:"k" default:"0" enum:"0,1" group:"work" help:"0 for the library's algorithm, 1 for a ring built on send and receive."`
	Type       string          `name:"datatype" short:"d" default:"int32" group:"work" help:"int32, int64, float32, float64, or on a GPU float16 and bfloat16."`
	Reduction  string          `name:"op" default:"sum" group:"work" help:"The reduction: sum, prod, max or min."`
	GPUs       int             `name:"ngpus" short:"g" default:"1" group:"work" help:"GPUs of a rank, which must be 1."`
	Threads    int             `name:"nthreads" short:"t" default:"1" hidden:""`
	AppendTo   string          `name:"output_file" placeholder:"FILE" group:"output" help:"Append the lines of --format jsonl here."`
	Format     string          `default:"table" enum:"table,nccl-tests,jsonl,json,csv,bench" group:"output" help:"What to print: ${enum}."`

	Dynamic bool             `group:"dynamic" help:"For send-recv: rank 0 sends a count and then the data, and the peer learns the size from the count."`
	Peer    *int             `placeholder:"1" group:"dynamic" help:"With --dynamic: the rank that receives."`
	Shape   *string          `placeholder:"LIST" group:"dynamic" help:"With --dynamic: trailing dimensions, such as 3,224,224. The rows follow from the count."`
	Rings   *int             `placeholder:"1" group:"dynamic" help:"With --dynamic: communicators that take turns."`
	Stream  *string          `placeholder:"comm" group:"dynamic" help:"With --dynamic: compute queues each transfer behind a spin kernel, and comm gives transfers their own stream."`
	Spin    *flagvalue.Count `env:"-" placeholder:"40000" group:"dynamic" help:"With --dynamic: cycles of the spin kernel that goes with each transfer."`

	harnessFlags
}

func (c *collectiveCmd) Run(ctx context.Context, m *measurement) error {
	configs, err := c.configs()
	if err != nil {
		return exit.Usage.Wrap(err)
	}
	// Rank 0 alone appends, since the figures are the whole job's.
	place, _ := mpi.Locate(ctx, c.MPI, os.Getenv, c.StallTimeout)
	if place.Rank > 0 {
		c.AppendTo = ""
	}
	c.AppendTo = paths.ForRank(c.AppendTo, place.Rank, place.Size, false)
	if err := m.term.files.SharedOutput("--output_file", c.AppendTo); err != nil {
		return err
	}
	m.jobFigures, m.noRecords = true, true
	return c.measure(ctx, m, runPoints(m, workload.Collective, configs), func(m *measurement) error {
		return errors.Join(c.appendLines(m.result), formatFlag{c.Format}.print(m))
	})
}

func (c *collectiveCmd) configs() ([]results.CollectiveConfig, error) {
	if err := c.checkPastedFlags(); err != nil {
		return nil, err
	}
	defaults := results.DefaultCollective()
	config := results.CollectiveConfig{
		Operation: c.Operation, Iterations: uint64(c.Iterations), Warmup: uint64(c.Warmup), Check: c.Check == 1,
		Type:          cmp.Or(map[string]string{"half": "float16", "float": "float32", "double": "float64"}[c.Type], c.Type),
		Reduction:     c.Reduction,
		GraphLaunches: int(c.Graphs),
		Average:       []string{"rank0", "mean", "min", "max"}[c.Average],
		Algorithm:     []string{"library", "ring"}[c.Algorithm],
		Dynamic:       c.Dynamic,
		Peer:          *cmp.Or(c.Peer, &defaults.Peer),
		Shape:         *cmp.Or(c.Shape, &defaults.Shape),
		Rings:         *cmp.Or(c.Rings, &defaults.Rings),
		Stream:        *cmp.Or(c.Stream, &defaults.Stream),
		SpinCycles:    uint64(*cmp.Or(c.Spin, new(flagvalue.Count(defaults.SpinCycles)))),
	}
	if !c.Dynamic && (c.Peer != nil || c.Shape != nil || c.Rings != nil || c.Stream != nil || c.Spin != nil) {
		return nil, errors.New("--peer, --shape, --rings, --stream and --spin are for send-recv --dynamic")
	}
	sizes, err := sweep.Steps(uint64(c.MinBytes), uint64(c.MaxBytes), uint64(c.StepBytes), uint64(c.StepFactor), uint64(collective.Type(config.Type).Size()))
	if err != nil {
		return nil, err
	}
	size := sweep.Field("maxbytes", sizes, func(c *results.CollectiveConfig) *uint64 { return &c.SizeBytes })
	return sweep.Expand([]sweep.Axis[results.CollectiveConfig]{size}, config)
}

// translatePasted lets a collective's arguments be those of nccl-tests.
func translatePasted(args []string) ([]string, error) {
	// Only --config may come before the command.
	at := 0
	if len(args) > 0 && args[0] == "--config" {
		at = 2
	} else if len(args) > 0 && strings.HasPrefix(args[0], "--config=") {
		at = 1
	}
	if at >= len(args) || args[at] != "collective" {
		return args, nil
	}
	rest, err := nccltests.Translate(args[at+1:])
	return slices.Concat(args[:at+1], rest), err
}

// checkPastedFlags explains what a command line from nccl-tests cannot mean here.
func (c *collectiveCmd) checkPastedFlags() error {
	switch {
	case c.GPUs != 1:
		return fmt.Errorf("-g %[1]d: a rank drives one GPU, so start a rank for each, as in mpirun -n %[1]d gpuspin collective", c.GPUs)
	case c.Threads != 1:
		return fmt.Errorf("-t %d: a rank drives one GPU from one thread, so start more ranks", c.Threads)
	}
	return nil
}

func (c *collectiveCmd) appendLines(result *results.Result) error {
	if c.AppendTo == "" {
		return nil
	}
	var lines bytes.Buffer
	if err := report.WriteJSONL(&lines, result); err != nil {
		return err
	}
	if err := atomicfile.Append(c.AppendTo, lines.Bytes()); err != nil {
		return fmt.Errorf("--output_file: %w", err)
	}
	return nil
}
