package workload

import (
	"context"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/collective"
	"github.com/gpuspin/gpuspin/workload/internal/copy"
	"github.com/gpuspin/gpuspin/workload/internal/dispatch"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
	"github.com/gpuspin/gpuspin/workload/internal/ranks"
	"github.com/gpuspin/gpuspin/workload/internal/stress"
)

// Dispatch launches spin kernels, and checks each launch against the ledger.
// Each config is a point, and a point that fails does not stop the others.
func Dispatch(ctx context.Context, options Options, configs ...results.DispatchConfig) (*results.Result, error) {
	return harness.Measure(ctx, options.forHarness(), results.Dispatch, dispatch.Engine{}, configs)
}

// Copy times copies between the host and the devices, within each device or
// between devices, and then checks the bytes that arrived. Each config is a
// point, except that a peer config with no Pair becomes one for each pair. A
// point that fails does not stop the others.
func Copy(ctx context.Context, options Options, configs ...results.CopyConfig) (*results.Result, error) {
	return harness.Measure(ctx, options.forHarness(), results.Copy, new(copy.Engine), configs)
}

// Collective times collectives among the ranks of a job, and checks the data
// that they deliver. GPUs use NCCL or RCCL, and the CPU device uses MPI. Every
// rank must pass the same configs. Those too large for the memory of any rank
// are left out, with a warning.
func Collective(ctx context.Context, options Options, configs ...results.CollectiveConfig) (*results.Result, error) {
	return harness.Measure(ctx, options.forHarness(), results.Collective, new(collective.Engine), configs)
}

// Stress runs generated programs, or one from a file, and holds each to a model
// of what the runtime must do. A run ends with the first program that fails.
func Stress(ctx context.Context, options Options, configs ...results.StressConfig) (*results.Result, error) {
	return harness.Measure(ctx, options.forHarness(), results.Stress, new(stress.Engine), configs)
}

// Devices returns the devices that the options choose, and does no work on
// them. Only Backend, Devices, StallTimeout and Notice apply.
func Devices(ctx context.Context, options Options) ([]results.Device, error) {
	return harness.Devices(ctx, options.forHarness())
}

// Leave waits for the job's other ranks and shuts MPI down, if it was loaded.
// It belongs after all output: mpirun kills every rank once one has failed.
func Leave() { ranks.Leave() }
