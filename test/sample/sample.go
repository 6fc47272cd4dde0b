// Package sample makes up results, for tests of the code that reads them. No
// figure here was measured.
package sample

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gpuspin/gpuspin/results"
)

const startNs = 1_700_000_000_000_000_000

// Device is a made-up GPU.
func Device(index int) results.Device {
	return results.Device{
		Index: index, Backend: "cuda", Name: "Sample GPU", Architecture: "sm_90", Multiprocessors: 100, MemoryBytes: 80 << 30,
		PCIBusID: new(fmt.Sprintf("0000:%02x:00.0", 0x10+index)), RuntimeVersion: new("13.0"),
		Hardware: results.Hardware{DriverVersion: new("1.0"), PCIe: &results.PCIe{Generation: new(5), Width: new(16)}},
	}
}

func host() results.Host {
	return results.Host{PID: 1, Name: "node0", Arch: "amd64", Kernel: "6.1", CPUModel: new("Sample CPU"), CPUs: 16}
}

func distribution(count uint64, ns int64) *results.Distribution {
	return &results.Distribution{
		Count: count, MinNs: ns / 2, MeanNs: 1.1 * float64(ns), StdDevNs: float64(ns / 4),
		P50Ns: ns, P90Ns: 3 * ns / 2, P99Ns: 2 * ns, P999Ns: 4 * ns, MaxNs: 30 * ns,
	}
}

func figures(count uint64, rate float64) results.Figures {
	return results.Figures{
		Counts:              results.Counts{Dispatched: count, Executed: count},
		DispatchesPerSecond: &rate, WallNs: new(int64(float64(count) / rate * 1e9)),
		SetupNs: new(int64(400_000)), FirstLaunchNs: new(int64(90_000)),
		Timings: results.Timings{
			Launch: distribution(count, 3000), Latency: distribution(count, 6000), Kernel: distribution(count, 1000),
			Sync: distribution(count, 7000), RoundTrip: distribution(count, 10_000),
		},
	}
}

func run(workload results.Workload, config results.Config) results.Run {
	return results.Run{
		ID: rand.Text(), Workload: workload, Status: results.OK, Host: host(), Devices: []results.Device{Device(0)}, Config: config,
		BeginUnixNs: startNs, StartUnixNs: new(int64(startNs + 1e6)), EndUnixNs: startNs + 1e9,
	}
}

// Dispatch is a run whose workers share the rate evenly, on one device.
func Dispatch(threads int, rate float64) results.Run {
	config := results.DefaultDispatch()
	config.Threads, config.Wait = threads, "event"
	r := run(results.Dispatch, config)
	r.Kernel = new("sample_kernel")
	r.Totals.Figures = figures(config.Iterations*uint64(threads), rate)
	r.Limit = &results.Limit{By: "sync", Reason: "workers waited 70% of the time"}
	r.Series = &results.Series{IntervalNs: 1e6, Executed: []uint64{90, 100, 110, 100, 7}}
	for i := range threads {
		r.Workers = append(r.Workers, results.Worker{Index: i, OSThreadID: 100 + i, Figures: figures(config.Iterations, rate/float64(threads))})
	}
	return r
}

// Copy is a run with one route at that many GB/s, over PCIe or between peers.
func Copy(direction string, pair results.Pair, size uint64, rate float64) results.Run {
	config := results.DefaultCopy()
	config.Direction, config.Pair, config.SizeBytes, config.Iterations = direction, pair, size, 10
	r := run(results.Copy, config)
	moved := results.Transfer{Bytes: 60 * size, GigabytesPerSecond: &rate, Wrong: new(uint64(0))}
	r.Totals.Transfer, r.Totals.WallNs = &moved, new(int64(float64(moved.Bytes)/rate))
	r.Workers = []results.Worker{{Figures: results.Figures{WallNs: r.Totals.WallNs}}}
	r.Copy = &results.CopyDetail{
		Routes:  []results.Route{{Direction: direction, To: new(0), Transfer: moved, Link: new("pcie"), LimitGigabytesPerSecond: new(64.0)}},
		Traffic: []results.Traffic{{Link: "nvlink", Unavailable: new("not supported")}},
	}
	return r
}

// Collective is one rank's run of an all-reduce at that many GB/s.
func Collective(rank, ranks int, size uint64, rate float64) results.Run {
	config := results.DefaultCollective()
	config.SizeBytes = size
	r := run(results.Collective, config)
	timing := &results.CollectiveTiming{TimeNs: float64(size) / rate, AlgorithmGigabytesPerSecond: rate, BusGigabytesPerSecond: 1.5 * rate, Wrong: new(uint64(0))}
	r.Rank, r.Totals.Transfer = rank, &results.Transfer{Bytes: size, GigabytesPerSecond: &rate, Wrong: new(uint64(0))}
	r.Collective = &results.CollectiveDetail{Library: new("Sample CCL"), Ranks: ranks, SizeBytes: size, OutOfPlace: timing, InPlace: timing}
	return r
}

// Result holds the runs, numbered by point and repeat.
func Result(runs ...results.Run) *results.Result {
	points, repeats := map[results.Config]int{}, map[[2]int]int{}
	for i := range runs {
		r := &runs[i]
		if _, known := points[r.Config]; !known {
			points[r.Config] = len(points)
		}
		r.Point = points[r.Config]
		r.Repeat = repeats[[2]int{r.Point, r.Rank}]
		repeats[[2]int{r.Point, r.Rank}]++
	}
	return &results.Result{
		Version: results.Version, Status: results.OK, Backend: new("cuda"), Gpuspin: "sample", Command: "run",
		StartUnixNs: startNs, EndUnixNs: startNs + 1e9, Host: host(), Devices: []results.Device{Device(0)},
		Warnings: []string{}, Summaries: results.Summarize(runs), Runs: runs,
	}
}

// Repeats is a result with a run of two threads at each rate.
func Repeats(rates ...float64) *results.Result {
	var runs []results.Run
	for _, rate := range rates {
		runs = append(runs, Dispatch(2, rate))
	}
	return Result(runs...)
}

// Rank is the result that one rank of a job without MPI writes, from its own host.
func Rank(rank, size int, rate float64) *results.Result {
	r := Dispatch(2, rate)
	r.Rank, r.Host.Name = rank, fmt.Sprint("node", rank)
	result := Result(r)
	result.Host, result.Job = r.Host, &results.Job{Launcher: "torchrun", Rank: rank, Size: size}
	return result
}

// Host is one run on the host of that number, so many nights after the first.
// It has a GPU and a worker for each of the rates.
func Host(number, night int, rates ...float64) *results.Result {
	total := 0.0
	for _, rate := range rates {
		total += rate
	}
	r := Dispatch(len(rates), total)
	config, _ := r.Config.(results.DispatchConfig)
	config.ThreadsPerDevice = 1
	r.Config, r.Host.Name, r.Devices = config, fmt.Sprintf("node%02d", number), nil
	for i, rate := range rates {
		r.Devices = append(r.Devices, Device(i))
		r.Workers[i].Device, r.Workers[i].Figures = i, figures(config.Iterations, rate)
	}
	later := int64(night) * int64(24*time.Hour)
	r.BeginUnixNs, r.StartUnixNs, r.EndUnixNs = r.BeginUnixNs+later, new(*r.StartUnixNs+later), r.EndUnixNs+later
	result := Result(r)
	result.Host, result.Devices, result.StartUnixNs, result.EndUnixNs = r.Host, r.Devices, r.BeginUnixNs, r.EndUnixNs
	return result
}

// Save writes the result into dir, and returns its path.
func Save(t testing.TB, dir, name string, result *results.Result) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), result.Write(path)); err != nil {
		t.Fatal(err)
	}
	return path
}
