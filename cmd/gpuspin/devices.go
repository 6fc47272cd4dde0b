package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/plain"
	"github.com/gpuspin/gpuspin/internal/report/inventory"
	"github.com/gpuspin/gpuspin/internal/system/mpi"
	"github.com/gpuspin/gpuspin/internal/system/nccl"
	"github.com/gpuspin/gpuspin/internal/system/process"
	"github.com/gpuspin/gpuspin/internal/system/smi"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload"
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
	options.Notice = nil
	chosen, verdict := workload.Devices(ctx, options)
	found := inventory.Inventory{Devices: []results.Device{}}
	if verdict == nil {
		found.Backend, found.Devices = &chosen[0].Backend, chosen
	}
	for _, name := range c.backends() {
		// A wedged driver is not asked twice.
		if exit.Of(verdict) >= exit.Stall {
			return verdict
		}
		backend, err := survey(ctx, workload.Options{Backend: name, StallTimeout: options.StallTimeout})
		if exit.Of(err) >= exit.Stall {
			return errors.Join(verdict, err)
		}
		found.Backends = append(found.Backends, backend)
	}
	if c.Format == "json" {
		return errors.Join(verdict, plain.JSON(term.stdout, found))
	}
	found.Write(term.stdout)
	return verdict
}

func (c *devicesCmd) backends() []string {
	switch c.Backend {
	case "auto":
		return []string{"hip", "cuda", "cpu"}
	case "gpu":
		return []string{"hip", "cuda"}
	}
	return []string{c.Backend}
}

func survey(ctx context.Context, options workload.Options) (inventory.Backend, error) {
	backend := inventory.Backend{Name: options.Backend, Devices: []results.Device{}, Libraries: []inventory.Library{}}
	devices, err := workload.Devices(ctx, options)
	if err != nil {
		backend.Error = new(err.Error())
		return backend, err
	}
	backend.Devices = devices
	if options.Backend != "cpu" {
		// Listing the devices has loaded this one, under the watchdog.
		path, err := smi.Library(options.Backend)
		backend.AddLibrary("management", path, err)
	}
	name, err := loadWatched(ctx, options.StallTimeout, func() (string, error) {
		if options.Backend == "cpu" {
			return mpi.Library(os.Getenv)
		}
		library, err := nccl.Load(options.Backend, *cmp.Or(devices[0].Library, new("")))
		if err != nil {
			return "", err
		}
		return library.String(), nil
	})
	if exit.Of(err) >= exit.Stall {
		return backend, err
	}
	backend.AddLibrary("collectives", name, err)
	return backend, nil
}

// loadWatched gives up on a library that hangs, as one that talks to a wedged driver may.
func loadWatched(ctx context.Context, timeout time.Duration, load func() (string, error)) (string, error) {
	var name string
	done := make(chan error, 1)
	go func() {
		done <- process.Catch(func() (err error) {
			name, err = load()
			return err
		})
	}()
	select {
	case err := <-done:
		return name, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case <-time.After(timeout):
		process.DistrustDriver()
		return "", exit.Stall.Errorf("loading the library for collectives stalled: no progress for %v", timeout)
	}
}
