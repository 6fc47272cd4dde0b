package main

import (
	"context"
	"errors"

	"github.com/gpuspin/gpuspin/internal/cli/plain"
	"github.com/gpuspin/gpuspin/internal/measure/survey"
)

type devicesCmd struct {
	backendFlags
	Format string `default:"table" enum:"table,json" env:"-" help:"What to print: ${enum}."`
}

// Run lists every backend that --backend allows. It fails where `run` would
// find no device, so that a CI job can use it as a probe.
func (c *devicesCmd) Run(ctx context.Context, term *console) error {
	options, err := c.options(term)
	if err != nil {
		return err
	}
	found, verdict := survey.Machine(ctx, options)
	if found == nil {
		return verdict
	}
	if c.Format == "json" {
		return errors.Join(verdict, plain.JSON(term.stdout, found))
	}
	found.Write(term.stdout)
	return verdict
}
