package main

import (
	"context"
	"slices"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/flagvalue"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/measure/sweep"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload"
)

type copyCmd struct {
	Direction  flagvalue.Words     `placeholder:"h2d,d2h,both,d2d,peer" group:"work" help:"Host to device, device to host, both at once, within a device, or between each pair (default h2d,d2h,both)."`
	CPUToGPU   bool                `name:"cpu-to-gpu" group:"work" help:"Copy h2d, d2h and both."`
	GPUToGPU   bool                `name:"gpu-to-gpu" group:"work" help:"Copy between each pair of GPUs, both ways, on both engines."`
	Size       flagvalue.Sizes     `placeholder:"BYTES" group:"work" help:"Bytes in a copy, such as 64M, 4K,1M or 4K..1G:x4 (default 64M, cut to fit a quarter of the free memory)."`
	Streams    flagvalue.Counts    `placeholder:"N" group:"work" help:"Streams for each device and direction (default 6)."`
	Memory     flagvalue.Words     `placeholder:"pinned|pageable" group:"work" help:"The host's memory (default pinned)."`
	Engine     flagvalue.Words     `placeholder:"dma|kernel" group:"work" help:"What moves the bytes: a copy engine (the default) or a kernel."`
	Iterations flagvalue.Counts    `short:"n" placeholder:"N" xor:"length" group:"work" help:"Timed copies per stream (default 512M worth, from 4 to 1000)."`
	Duration   flagvalue.Durations `placeholder:"TIME" xor:"length" group:"work" help:"Copy for this long, in place of --iterations."`
	Warmup     flagvalue.Counts    `placeholder:"N" group:"work" help:"Untimed copies per stream, listed apart (default 1)."`
	CheckAll   bool                `group:"work" help:"Keep every timed copy for the check, in --iterations times the memory. Otherwise large copies overwrite one another."`
	harnessFlags
	formatFlag
}

func (c *copyCmd) Run(ctx context.Context, m *measurement) error {
	configs, err := c.configs(m.term)
	if err != nil {
		return err
	}
	return c.measure(ctx, m, runPoints(m, workload.Copy, configs), c.print)
}

// starts returns a config for each direction, and for each engine of --gpu-to-gpu.
func (c *copyCmd) starts() (configs []results.CopyConfig) {
	add := func(engine string, directions ...string) {
		for _, direction := range directions {
			config := results.DefaultCopy()
			config.Direction, config.Engine, config.CheckAll = direction, engine, c.CheckAll
			configs = append(configs, config)
		}
	}
	if c.CPUToGPU || c.Direction == nil && !c.GPUToGPU {
		add("dma", "h2d", "d2h", "both")
	}
	add("dma", c.Direction...)
	if c.GPUToGPU {
		add("dma", "peer")
		add("kernel", "peer")
	}
	return configs
}

// configs returns every distinct combination of the values given.
func (c *copyCmd) configs(term *console) ([]results.CopyConfig, error) {
	type config = results.CopyConfig
	usesHost := func(c config) bool { return c.Direction != "d2d" && c.Direction != "peer" }
	configs := c.starts()
	// To the workload, a zero means the default.
	switch {
	case slices.Contains(c.Size, 0):
		return nil, exit.Usage.Errorf("--size must be at least 1")
	case slices.Contains(c.Iterations, 0):
		return nil, exit.Usage.Errorf("--iterations must be at least 1")
	case slices.Contains(c.Duration, 0):
		return nil, exit.Usage.Errorf("--duration must be more than 0")
	case slices.ContainsFunc(c.Memory, func(kind string) bool { return kind != "pinned" }) && !slices.ContainsFunc(configs, usesHost):
		return nil, exit.Usage.Errorf("--memory is the host's, which d2d and peer copies do not use")
	}
	configs, err := sweep.Expand([]sweep.Axis[config]{
		sweep.Field("engine", c.Engine, func(c *config) *string { return &c.Engine }),
		sweep.NewAxis("memory", c.Memory, func(c *config, memory string) {
			if usesHost(*c) {
				c.Memory = memory
			}
		}, nil),
		sweep.Field("iterations", c.Iterations, func(c *config) *uint64 { return &c.Iterations }),
		sweep.NewAxis("duration", c.Duration, func(c *config, d time.Duration) { c.DurationNs = int64(d) }, nil),
		sweep.Field("warmup", c.Warmup, func(c *config) *uint64 { return &c.Warmup }),
		sweep.Field("streams", c.Streams.Ints(), func(c *config) *int { return &c.Streams }),
		sweep.Field("size", c.Size, func(c *config) *uint64 { return &c.SizeBytes }),
	}, configs...)
	if err != nil {
		return nil, exit.Usage.Errorf("the lists of --size, --streams and the rest pass the limit of %d points", quantity.MaxPoints)
	}
	// A sweep leaves out kernel copies of pageable memory. Alone, the workload refuses them.
	possible := slices.DeleteFunc(slices.Clone(configs), func(c config) bool { return c.Engine == "kernel" && c.Memory == "pageable" })
	if len(possible) == 0 {
		return configs, nil
	}
	if len(possible) < len(configs) {
		term.notice("a kernel cannot reach pageable memory, so those points are left out")
	}
	return possible, nil
}
