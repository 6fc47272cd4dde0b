//go:build integration

package hip_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/test/programs"
)

func TestChips(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, r runtime) {
		for _, c := range []chip{gfx90a, gfx942, gfx950, gfx1030, gfx1100, gfx1201, gfx90c} {
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				m := machine{runtime: r, chip: c}
				if !r.knows(c) {
					programs.WantText(t, m.gpuspin(t, 3, "run --backend hip").Stderr, c.name, "unsupported chip", "install a ROCm")
					return
				}
				// This build of hiprtc lacks its own header, and aborts on any program.
				if c == gfx90c && strings.Contains(r.library, ".cache/hip-6.0.2/") {
					outcome := m.gpuspin(t, 3, "run --backend hip -o result.json")
					programs.WantText(t, *outcome.Result(t, "result.json").Error, "unsupported chip gfx90c", "it crashed")
					return
				}
				run := m.run(t, "run -n 200")[0]
				device := run.Devices[0]
				if device.Architecture != c.name || !strings.HasPrefix(*device.RuntimeVersion, r.String()+".") || device.MemoryBytes != vramBytes {
					t.Errorf("device %+v, runtime %s", device, *device.RuntimeVersion)
				}
				if got := run.streams[0][0].Machine; got != c.machine || run.Totals.Executed != 400 {
					t.Errorf("%d dispatches of code for machine %#x; want 400 and %#x", run.Totals.Executed, got, c.machine)
				}
				// Each pair of events encloses its kernel, of 40,000 cycles at 1.7 GHz.
				if got := *run.Totals.EventNs; got < 400*23_000 {
					t.Errorf("events sum to %d ns", got)
				}
			})
		}
	})
}

func TestWorkersTakeDevicesInTurn(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, r runtime) {
		for _, c := range []struct {
			env, flags string
			gpus       []int // by worker
		}{
			{"", "", []int{0, 1, 0, 1, 0}},
			{"HIP_VISIBLE_DEVICES=1", "", []int{1, 1}},
			{"ROCR_VISIBLE_DEVICES=1,0", "--devices 0", []int{1, 1}},
		} {
			t.Run(c.env, func(t *testing.T) {
				t.Parallel()
				m := machine{runtime: r, gpus: 2, env: strings.Fields(c.env)}
				var got []int
				for _, stream := range m.run(t, fmt.Sprint("run -n 50 --tag -t ", len(c.gpus), " ", c.flags))[0].streams {
					got = append(got, stream[0].GPU)
				}
				if !slices.Equal(got, c.gpus) {
					t.Errorf("workers ran on GPUs %v, want %v", got, c.gpus)
				}
			})
		}
	})
}

func TestWaitsStreamsAndTags(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, r runtime) {
		runs := machine{runtime: r}.run(t, "sweep -n 260 --warmup 5 --spin 0 --tag --wait event,stream,poll --sync-every 0,1,7 --streams 1,3")
		if len(runs) != 18 {
			t.Errorf("%d runs, want 18", len(runs))
		}
		for _, run := range runs {
			if run.Totals.Executed != 520 || run.Totals.WarmupExecuted != 10 || len(run.streams) != 2*run.config.Streams {
				t.Errorf("%+v: %+v on %d streams", run.config, run.Totals.Counts, len(run.streams))
			}
		}
	})
}

// The backlog passes the size of a hardware queue, and the count that of a ring.
func TestRingWraps(t *testing.T) {
	t.Parallel()
	run := machine{}.run(t, "run -n 150k -t 1 --spin 0 --sync-every 0")[0]
	if ring := run.Workers[0].Streams[0].RingRecords; run.Totals.Executed != 150_000 || ring >= 150_000 {
		t.Errorf("%d dispatches in a ring of %d", run.Totals.Executed, ring)
	}
}

func TestGraphs(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, r runtime) {
		m := machine{runtime: r}
		if !r.atLeast(6, 0) {
			// HIP 5.2 runs a graph's kernels once, and reports success for every later launch.
			outcome := m.gpuspin(t, 1, "run --backend hip -n 1000 -t 1 --launch graph --graph-size 100 -o result.json")
			got, seen := outcome.Result(t, "result.json").Runs[0].Totals.Counts, len(journalOf(t, outcome).only(t, spinKernel))
			if got.Dispatched != 1000 || seen >= 1000 || int(got.Executed) != seen || int(got.Lost) != 1000-seen {
				t.Errorf("the mock saw %d dispatches, and the result has %+v", seen, got)
			}
			return
		}
		for _, run := range m.run(t, "sweep -n 301 --warmup 9 --spin 0 --tag --launch graph --graph-size 32 --wait stream,poll --sync-every 0,50 --streams 1,2") {
			if run.Totals.Executed != 602 || run.Totals.Timings.Launch.Count > 60 {
				t.Errorf("%+v: %d dispatches in %d launches", run.config, run.Totals.Executed, run.Totals.Timings.Launch.Count)
			}
		}
	})
}

// Before 6.3, the runtime mixes up the arguments of graphs that are launched at once.
func TestGraphsFromManyThreads(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, r runtime) {
		if r.atLeast(6, 0) {
			machine{runtime: r}.run(t, "run -n 2048 --warmup 2000 -t 8 --spin 0 --tag --launch graph --graph-size 256 --sync-every 0")
		} else {
			machine{runtime: r}.run(t, "run -n 1024 -t 8 --spin 0 --tag --launch graph --graph-size 1024")
		}
		// HIP 7.2 can drop the end of a graph that was built while another thread built one.
		if r.atLeast(7, 0) {
			machine{runtime: r}.gpuspin(t, 0, "run --backend hip -n 6000 -t 4 --streams 4 --spin 0 --launch graph --graph-size 500 --sync-every 0 --repeat 20")
		}
	})
}

// The runtime walks a graph by recursion, and `ulimit -s unlimited` gives threads 2 MiB.
func TestLongGraphOnASmallStack(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, r runtime) {
		const script = `ulimit -s 2048 && exec "$0" run --backend hip -n 20k -t 1 --spin 0 --launch graph --graph-size 20000 -o result.json`
		outcome := programs.Run(t, 0, machine{runtime: r}.commandAt(t, "sh", "-c", script, programs.Path(t, "gpuspin")))
		if seen := len(journalOf(t, outcome).only(t, spinKernel)); seen != 20_000 {
			t.Errorf("the mock saw %d dispatches", seen)
		}
	})
}

func TestOverlap(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, r runtime) {
		rdna := machine{runtime: r, chip: gfx1030}
		for _, stream := range rdna.run(t, "run -n 100 --sync-every 0 --overlap --grid 3 --block 48")[0].streams {
			if i := slices.IndexFunc(stream, func(d dispatch) bool { return d.Header&barrierBit != 0 }); i >= 0 {
				t.Errorf("dispatch %d has the barrier bit", i)
			}
		}
		programs.WantText(t, rdna.gpuspin(t, 2, "run --backend hip --overlap --launch graph").Stderr, "--overlap", "graph capture")
		programs.WantText(t, machine{runtime: r}.gpuspin(t, 2, "run --backend hip --overlap").Stderr, "--overlap", "gfx90a")
		programs.WantText(t, rdna.gpuspin(t, 2, "run --backend hip --overlap --early-release").Stderr, "--early-release", "gfx1030")
	})
}

func TestPartitions(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, r runtime) {
		for _, c := range []chip{gfx90a, gfx1030} {
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				m := machine{runtime: r, chip: c}
				run := m.run(t, "run -n 80 -t 2 --streams 4 --partitions 4 --tag")[0]
				for _, worker := range run.Workers {
					for _, stream := range worker.Streams {
						const share = computeUnits / 4
						want := fmt.Sprintf("%016x", (1<<share-1)<<(share**stream.Partition))
						if got := run.streams[stream.Index][0].Mask; got != want || *stream.Partition != stream.Index%4 {
							t.Errorf("stream %d, of partition %d, has the mask %q; want %s", stream.Index, *stream.Partition, got, want)
						}
					}
				}
				programs.WantText(t, m.gpuspin(t, 2, "run --backend hip --streams 64 --partitions 64").Stderr, "--partitions", "at most")
			})
		}
	})
}

// The driver gives bit i of a mask to die i mod 4 here.
func TestEachPartitionReachesEveryDie(t *testing.T) {
	t.Parallel()
	const dies = 4
	m := machine{chip: gfx942, dies: dies}
	for _, stream := range m.run(t, "run -n 10 -t 1 --streams 10 --partitions 10")[0].streams {
		mask, _ := strconv.ParseUint(stream[0].Mask, 16, 64)
		for die := range dies {
			if mask>>die&0x1111111111 == 0 {
				t.Errorf("the mask %q has no unit on die %d", stream[0].Mask, die)
			}
		}
	}
	programs.WantText(t, m.gpuspin(t, 2, "run --backend hip --streams 11 --partitions 11").Stderr, "--partitions", "at most 10", "4 dies")
}

func TestPacing(t *testing.T) {
	t.Parallel()
	run := machine{}.run(t, "run -n 50 -t 2 --rate 500")[0]
	// The last of 100 launches is due after 198 ms. A busy machine only makes it later.
	if got := *run.Totals.WallNs; got < 196e6 {
		t.Errorf("took %d ns", got)
	}
}

func TestWallClock(t *testing.T) {
	t.Parallel()
	const line = "run -n 20 --sync-every 0 --spin 300us"
	lasts := func(t *testing.T, m machine) {
		t.Helper()
		// The least is safe from a busy machine, and a wrong rate is out by four.
		if got := m.run(t, line)[0].Totals.Timings.Kernel.MinNs; got < 300e3 || got > 900e3 {
			t.Errorf("the shortest kernel took %d ns", got)
		}
	}
	for _, c := range []chip{gfx90a, gfx942} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			lasts(t, machine{chip: c})
		})
	}
	t.Run("rate reads 0", func(t *testing.T) {
		t.Parallel()
		m := machine{env: []string{"MOCK_KFD_HIDE_CLOCK=1"}}
		run := m.run(t, "run -n 20")[0]
		if timings := run.Totals.Timings; run.Devices[0].WallClockKHz != nil || timings.Kernel != nil || timings.Gap != nil || timings.Latency != nil {
			t.Errorf("times from a clock of unknown rate: %+v", timings)
		}
		programs.WantText(t, m.gpuspin(t, 2, line+" --backend hip").Stderr, "--spin", "GPUSPIN_WALL_CLOCK_KHZ")
		m.env = append(m.env, "GPUSPIN_WALL_CLOCK_KHZ=25000")
		lasts(t, m)
	})
}

// The search has to step round what each chip refuses.
func TestPeak(t *testing.T) {
	t.Parallel()
	for _, c := range []chip{gfx90a, gfx1030} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			m := machine{chip: c}
			peak := m.gpuspin(t, 0, "peak --backend hip --budget 4s --repeat 2 -t 1,2 -o result.json").Result(t, "result.json").Peak
			again := slices.DeleteFunc(strings.Fields(peak.Command)[1:], func(arg string) bool {
				return strings.HasPrefix(arg, "--duration") || strings.HasPrefix(arg, "--iterations") || strings.HasPrefix(arg, "--backend")
			})
			m.run(t, strings.Join(again, " ")+" -n 500")
		})
	}
}
