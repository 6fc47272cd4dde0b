package main

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/plain"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/internal/report"
)

// checkFlags adjust the checks on a trace.
type checkFlags struct {
	Require   []string `placeholder:"NAME" help:"Fail if this check cannot be made; all stands for every one that the format can support."`
	Tolerance string   `placeholder:"TIME" help:"How much longer than the ledger's a kernel's duration may be (30us, and more where a grid takes several waves)."`
	Window    bool     `help:"Accept a trace of one unbroken stretch of the run, as after a delay, a collection period or an attach."`
}

func (f *checkFlags) options(term *console) (verify.Options, error) {
	options := verify.Options{Window: f.Window}
	for _, name := range f.Require {
		if strings.TrimSpace(name) != "" {
			options.Require = append(options.Require, name)
		}
	}
	// An unset variable in a script would otherwise turn a gate off in silence.
	if f.Require != nil && len(options.Require) < max(len(f.Require), 1) {
		term.notice("warning: --require has an empty value, which requires nothing")
	}
	if f.Tolerance != "" {
		tolerance, err := quantity.ParseDuration(f.Tolerance)
		if err != nil {
			return options, exit.Usage.Errorf("--tolerance: %w", err)
		}
		// To Options, zero means the default.
		options.Tolerance = max(tolerance, 1)
	}
	return options, options.Validate()
}

type verifyCmd struct {
	Result string   `arg:"" help:"A result file, or the saved output of reproducible-dispatch-count." env:"-"`
	Traces []string `arg:"" name:"trace" help:"A trace, plain or gzipped, or a profiler's output folder." env:"-"`
	Format string   `enum:"table,json" default:"table" help:"What to print: ${enum}."`
	JUnit  string   `name:"junit" placeholder:"FILE" help:"Also write a JUnit report, with a case for each check."`
	checkFlags
}

func (c *verifyCmd) Help() string {
	return "The checks: " + strings.Join(verify.CheckNames(), ", ") + "."
}

func (c *verifyCmd) Run(ctx context.Context, term *console) error {
	options, err := c.options(term)
	if err != nil {
		return err
	}
	term.files.InputResults(c.Result)
	term.files.InputTraces(c.Traces...)
	if err := term.files.Output("--junit", c.JUnit); err != nil {
		return err
	}
	result, err := verify.ReadResult(c.Result)
	if err != nil {
		return err
	}
	verdict, err := verify.Files(ctx, result, c.Traces, options)
	if err != nil {
		return err
	}
	if c.JUnit != "" {
		err = atomicfile.Write(c.JUnit, func(w io.Writer) error { return report.WriteVerdictJUnit(w, verdict) })
	}
	if c.Format == "json" {
		return errors.Join(verdict.Err(), err, plain.JSON(term.stdout, verdict))
	}
	return errors.Join(verdict.Err(), err, report.WriteVerdict(term.stdout, verdict))
}
