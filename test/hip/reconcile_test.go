//go:build integration

package hip_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/gpuspin/gpuspin/results"
)

// A seenRun is a run, with the dispatches that the mock saw on each of its streams.
type seenRun struct {
	results.Run
	config  results.DispatchConfig
	streams [][]dispatch
}

// run runs a dispatch command that must succeed, and holds its result to the journal.
func (m machine) run(t *testing.T, line string) []seenRun {
	t.Helper()
	outcome := m.gpuspin(t, 0, line+" --backend hip -o result.json")
	return reconcile(t, outcome.Result(t, "result.json"), journalOf(t, outcome).only(t, spinKernel))
}

func reconcile(t *testing.T, result *results.Result, rest []dispatch) (runs []seenRun) {
	t.Helper()
	for _, run := range result.Runs {
		counts := run.Totals.Counts
		total := int(counts.Dispatched + counts.WarmupDispatched)
		if total == 0 || total > len(rest) || counts.Executed != counts.Dispatched || counts.WarmupExecuted != counts.WarmupDispatched {
			t.Fatalf("%+v: counts %+v, and the mock has %d more dispatches", run.Config, counts, len(rest))
		}
		runs, rest = append(runs, reconcileRun(t, run, rest[:total])), rest[total:]
	}
	if len(runs) == 0 || len(rest) > 0 {
		t.Fatalf("the mock saw %d dispatches that none of %d runs lists", len(rest), len(runs))
	}
	return runs
}

// A packet does not name its stream, but each stream has a counter of its own.
func reconcileRun(t *testing.T, run results.Run, dispatches []dispatch) seenRun {
	t.Helper()
	config, _ := run.Config.(results.DispatchConfig)
	seen := seenRun{Run: run, config: config}
	byCounter := map[[2]int][]dispatch{}
	for _, d := range dispatches {
		key := [2]int{d.GPU, d.Counter}
		byCounter[key] = append(byCounter[key], d)
	}
	unclaimed := slices.Collect(maps.Values(byCounter))
	for _, worker := range run.Workers {
		device := deviceOf(run, worker.Device)
		for _, stream := range worker.Streams {
			at := slices.IndexFunc(unclaimed, func(ds []dispatch) bool {
				return busID(ds[0].GPU) == *device.PCIBusID && len(ds) == int(stream.Dispatched+stream.WarmupDispatched) &&
					ds[0].Block[0] == config.Shape(stream.Index, 0).Block
			})
			if at < 0 {
				t.Fatalf("%+v: the mock saw nothing like worker %d's stream %+v", config, worker.Index, stream)
			}
			checkPackets(t, config, device, stream, unclaimed[at])
			seen.streams = append(seen.streams, unclaimed[at])
			unclaimed = slices.Delete(unclaimed, at, at+1)
		}
	}
	return seen
}

func deviceOf(run results.Run, index int) results.Device {
	return run.Devices[slices.IndexFunc(run.Devices, func(d results.Device) bool { return d.Index == index })]
}

// positionOf returns what config.Shape takes for a stream's nth packet.
func positionOf(config results.DispatchConfig, stream results.Stream, n uint64) uint64 {
	if n >= stream.WarmupDispatched {
		n -= stream.WarmupDispatched
	}
	if config.GraphSize == 0 {
		return n
	}
	if config.SyncEvery != 0 {
		n %= config.SyncEvery
	}
	return n % uint64(config.GraphSize)
}

func checkPackets(t *testing.T, config results.DispatchConfig, device results.Device, stream results.Stream, dispatches []dispatch) {
	t.Helper()
	spin, flags := config.SpinCycles, 0
	if config.SpinNs > 0 {
		spin, flags = uint64(config.SpinNs)*uint64(*device.WallClockKHz)/1e6, 1
	}
	for i, got := range dispatches {
		position := positionOf(config, stream, uint64(i))
		shape, want := config.Shape(stream.Index, position), got
		want.Grid, want.Block = [3]int{shape.Grid * shape.Block, 1, 1}, [3]int{shape.Block, 1, 1}
		want.Spin, want.Flags, want.Coherent = spin*uint64(shape.SpinFactor), flags, true
		if got != want || got.Header&barrierBit == 0 && !config.Overlap {
			t.Fatalf("%+v: dispatch %d of stream %d\n got %+v\nwant %+v, in order unless it overlaps", config, i, stream.Index, got, want)
		}
	}
}
