package main

import (
	"context"
	"slices"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload"
)

type copyCmd struct {
	Direction  words     `placeholder:"h2d,d2h,both,d2d,peer" help:"Host to device, device to host, both at once, within a device, or between each pair."`
	CPUToGPU   bool      `name:"cpu-to-gpu" help:"Copy h2d, d2h and both (the default)."`
	GPUToGPU   bool      `name:"gpu-to-gpu" help:"Copy between each pair of GPUs, both ways, on both engines."`
	Size       copySizes `placeholder:"BYTES" help:"Bytes in a copy, such as 64M, 4K,1M or 4K..1G:x4 (default 64M, cut to fit a quarter of the free memory)."`
	Streams    counts    `placeholder:"N" help:"Streams for each device and direction (default 6)."`
	Memory     words     `placeholder:"pinned|pageable" help:"The host's memory (default pinned)."`
	Engine     words     `placeholder:"dma|kernel" help:"What moves the bytes: a copy engine (the default) or a kernel."`
	Iterations counts    `short:"n" placeholder:"N" xor:"length" help:"Timed copies per stream (default 512M worth, from 4 to 1000)."`
	Duration   durations `placeholder:"TIME" xor:"length" help:"Copy for this long, in place of --iterations."`
	Warmup     counts    `placeholder:"N" help:"Untimed copies per stream, listed apart (default 1)."`
	CheckAll   bool      `help:"Keep every timed copy for the check, in --iterations times the memory. Otherwise large copies overwrite one another."`
	harnessFlags
	formatFlag
}

type copySizes []uint64

func (l *copySizes) UnmarshalText(text []byte) (err error) {
	*l, err = quantity.ParseList(string(text), quantity.ParseSize)
	return err
}

func (c *copyCmd) Run(ctx context.Context, term *console) error {
	configs, err := c.configs(term)
	if err != nil {
		return err
	}
	m := &measurement{term: term, command: "copy", points: asPoints(configs)}
	return c.measure(ctx, m, func(ctx context.Context, options workload.Options) (*results.Result, error) {
		return workload.Copy(ctx, options, configs...)
	}, c.print)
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
	for _, vary := range []func([]config) []config{
		varied(c.Engine, func(c *config, engine string) { c.Engine = engine }),
		varied(c.Memory, func(c *config, memory string) {
			if usesHost(*c) {
				c.Memory = memory
			}
		}),
		varied(c.Iterations, func(c *config, n uint64) { c.Iterations = n }),
		varied(c.Duration, func(c *config, d time.Duration) { c.DurationNs = int64(d) }),
		varied(c.Warmup, func(c *config, n uint64) { c.Warmup = n }),
		varied(c.Streams.ints(), func(c *config, n int) { c.Streams = n }),
		varied(c.Size, func(c *config, bytes uint64) { c.SizeBytes = bytes }),
	} {
		if configs = vary(configs); len(configs) > quantity.MaxPoints {
			return nil, exit.Usage.Errorf("the lists of --size, --streams and the rest pass the limit of %d points", quantity.MaxPoints)
		}
	}
	// In a sweep over both, this corner does not exist. Alone, the workload refuses it.
	possible := slices.DeleteFunc(slices.Clone(configs), func(c config) bool { return c.Engine == "kernel" && c.Memory == "pageable" })
	if len(possible) == 0 {
		return configs, nil
	}
	if len(possible) < len(configs) {
		term.notice("a kernel cannot reach pageable memory, so those points are left out")
	}
	return possible, nil
}

// varied returns a step that gives each config each of the values, if there are
// any, and drops repeats. It stops once past the limit on points.
func varied[C comparable, T any](values []T, set func(*C, T)) func([]C) []C {
	return func(configs []C) (points []C) {
		seen := map[C]bool{}
		for _, config := range configs {
			for i := range max(len(values), 1) {
				point := config
				if len(values) > 0 {
					set(&point, values[i])
				}
				if !seen[point] {
					seen[point], points = true, append(points, point)
				}
			}
			if len(points) > quantity.MaxPoints {
				break
			}
		}
		return points
	}
}
