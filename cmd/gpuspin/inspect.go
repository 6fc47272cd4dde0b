package main

import (
	"context"

	"github.com/gpuspin/gpuspin/internal/cli/plain"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/report"
)

type inspectCmd struct {
	Traces []string `arg:"" name:"trace" help:"A trace, plain or gzipped, or a profiler's output folder." env:"-"`
	Format string   `enum:"table,json" default:"table" help:"What to print: ${enum}."`
	Top    uint16   `default:"20" help:"Rows in each list of the table; 0 prints all rows and whole names."`
}

func (c *inspectCmd) Run(ctx context.Context, term *console) error {
	summary, err := profile.Summarize(ctx, c.Traces)
	if err != nil {
		return err
	}
	if c.Format == "json" {
		return plain.JSON(term.stdout, summary)
	}
	return report.WriteInspection(term.stdout, summary, int(c.Top))
}
