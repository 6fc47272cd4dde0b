package main

import (
	"context"

	"github.com/gpuspin/gpuspin/internal/telemetry/delivery"
)

type exportCmd struct {
	Result string    `arg:"" help:"A result file. Batch and kernel spans need the records that it names."`
	Spans  spanFlags `embed:""`
}

func (c *exportCmd) Run(ctx context.Context, term *console) error {
	return delivery.Saved(ctx, c.Spans.request(term), c.Result, &term.files, delivery.Console{Stderr: term.stderr, Notice: term.notice})
}
