package main

import (
	"context"

	"github.com/gpuspin/gpuspin/internal/measure/sweep"
)

type runCmd struct {
	sweep.Dispatch
	scenarioFlags `group:"work"`
	harnessFlags
	formatFlag
}

func (c *runCmd) Run(ctx context.Context, m *measurement) error {
	if err := sweep.Single(c.Axes()); err != nil {
		return err
	}
	configs, err := c.phases(&c.Dispatch)
	if err != nil {
		return err
	}
	return c.measure(ctx, m, runPoints(m, c.dispatch, configs), c.print)
}
