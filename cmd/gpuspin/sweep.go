package main

import (
	"context"

	"github.com/gpuspin/gpuspin/internal/measure/sweep"
	"github.com/gpuspin/gpuspin/workload"
)

type sweepCmd struct {
	sweep.Dispatch
	harnessFlags
	formatFlag
}

func (c *sweepCmd) Run(ctx context.Context, m *measurement) error {
	configs, err := c.Configs()
	if err != nil {
		return err
	}
	return c.measure(ctx, m, runPoints(m, workload.Dispatch, configs), c.print)
}
