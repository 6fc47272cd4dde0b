// Package survey finds the backends, devices and libraries of a machine.
package survey

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/report/inventory"
	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/internal/system/mpi"
	"github.com/gpuspin/gpuspin/internal/system/nccl"
	"github.com/gpuspin/gpuspin/internal/system/process"
	"github.com/gpuspin/gpuspin/internal/system/smi"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload"
)

// Machine lists every backend that the options allow. The error is the one that
// a run with these options would get. The inventory is nil after a stall or a signal.
func Machine(ctx context.Context, options workload.Options) (*inventory.Inventory, error) {
	options.Notice = nil
	chosen, verdict := workload.Devices(ctx, options)
	found := &inventory.Inventory{Devices: []results.Device{}}
	if verdict == nil {
		found.Backend, found.Devices = &chosen[0].Backend, chosen
	}
	for _, name := range allowed(options.Backend) {
		// A driver that hangs is not asked twice.
		if exit.Of(verdict) >= exit.Stall {
			return nil, verdict
		}
		listed, err := one(ctx, workload.Options{Backend: name, StallTimeout: options.StallTimeout})
		if exit.Of(err) >= exit.Stall {
			return nil, errors.Join(verdict, err)
		}
		found.Backends = append(found.Backends, listed)
	}
	return found, verdict
}

// allowed lists the backends that a value of --backend stands for.
func allowed(choice string) (names []string) {
	for _, b := range backend.All {
		if choice == b.Name || choice == backend.Auto || choice == backend.AnyGPU && b.IsGPU() {
			names = append(names, b.Name)
		}
	}
	return names
}

func one(ctx context.Context, options workload.Options) (inventory.Backend, error) {
	listed := inventory.Backend{Name: options.Backend, Devices: []results.Device{}, Libraries: []inventory.Library{}}
	devices, err := workload.Devices(ctx, options)
	if err != nil {
		listed.Error = new(setting.ForCommandLine(err))
		return listed, err
	}
	listed.Devices = devices
	if backend.Named(options.Backend).Management.Name != "" {
		// Listing the devices has loaded this one, under the watchdog.
		path, err := smi.Library(options.Backend)
		listed.AddLibrary("management", path, err)
	}
	name, err := loadWatched(ctx, options.StallTimeout, func() (string, error) {
		if backend.Named(options.Backend).IsCPU() {
			return mpi.Library(os.Getenv)
		}
		library, err := nccl.Load(options.Backend, *cmp.Or(devices[0].Library, new("")))
		if err != nil {
			return "", err
		}
		return library.String(), nil
	})
	if exit.Of(err) >= exit.Stall {
		return listed, err
	}
	listed.AddLibrary("collectives", name, err)
	return listed, nil
}

// loadWatched gives up on a library that hangs, as one that talks to a hung driver may.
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
