package gpu_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/montanaflynn/stats"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
)

// BenchmarkDispatch sets gpuspin, with its ledger, markers and histograms on,
// against a C++ loop that has no ledger.
func BenchmarkDispatch(b *testing.B) {
	needGPU(b)
	native(b, "dispatch")
	cases := []string{"1,1", "2,1", "8,1", "1,1000", "2,1000", "8,1000"}
	medians := alternateCases(15,
		func() []float64 {
			result, _ := onGPU(b, "sweep --spin 0 --duration 150ms --warmup 1000 --sync-every 1,1000 -t 1,2,8")
			return rates(result)
		},
		func() []float64 { return nativeRates(b, "dispatch", append([]string{"150", "1000"}, cases...)...) })
	mean, _ := stats.GeometricMean(logRatios(b, "threads,sync-every", cases, medians))
	b.ReportMetric(mean, "geomean-of-native")
}

// nativeGraphs runs the C++ graph loop, whose cases are partitions,streams,grid,graph-size,ledger.
func nativeGraphs(b *testing.B, replays int, cases ...string) []float64 {
	return nativeRates(b, "graph", append([]string{filepath.Join(programs.Root, "hip", "kernel", "sm_90.ptx"), fmt.Sprint(replays)}, cases...)...)
}

// BenchmarkGraph sets graphs with overlap against the same routes and kernel in
// C++, where every replay signs with the same ids.
func BenchmarkGraph(b *testing.B) {
	needCUDA(b, "overlap in a graph")
	native(b, "graph")
	const replays, graphSize = 1600, 1024
	var names, lines, cases []string
	for _, route := range []struct{ partitions, streams, grid int }{{0, 8, 128}, {0, 8, 1}, {8, 32, 128}, {4, 20, 1}} {
		name := fmt.Sprintf("%d,%d,%d", route.partitions, route.streams, route.grid)
		names, cases = append(names, name), append(cases, fmt.Sprintf("%s,%d,1", name, graphSize))
		lines = append(lines, fmt.Sprintf("run -t 1 --spin 0 --launch graph --overlap --sync-every 0 --partitions %d --streams %d --grid %d -n %d --warmup %d",
			route.partitions, route.streams, route.grid, replays*graphSize, 3*route.streams*graphSize))
	}
	medians := alternateCases(3,
		func() (all []float64) {
			for _, line := range lines {
				result, _ := onGPU(b, line)
				all = append(all, rates(result)...)
			}
			return all
		},
		func() []float64 { return nativeGraphs(b, replays, cases...) })
	for i, ratio := range logRatios(b, "partitions,streams,grid", names, medians) {
		b.ReportMetric(ratio, names[i]+"-of-native")
	}
}

// BenchmarkHighest sets the fastest route against the best that C++ gets from a kernel with no ledger.
func BenchmarkHighest(b *testing.B) {
	needCUDA(b, "overlap in a graph")
	native(b, "graph")
	const dispatches = 48 * 256 * 500
	medians := alternateCases(5,
		func() []float64 {
			line := strings.NewReplacer("--graph-size 256", "--graph-size 256,320", "--streams 48", "--streams 40,48").Replace(record)
			result, _ := onGPU(b, fmt.Sprintf("sweep -n %d --warmup %d %s", dispatches, 3*48*320, line))
			return rates(result)
		},
		func() []float64 { return nativeGraphs(b, dispatches/256, "16,48,1,256,0", "16,40,1,256,0") })
	b.Logf("gpuspin at two graph sizes on 40 and 48 streams: %.0f/s; no ledger on 48 and 40 streams: %.0f/s", medians[0], medians[1])
	b.ReportMetric(slices.Max(medians[0])/slices.Max(medians[1]), "of-no-ledger")
}

// BenchmarkRoundTrip gives the time of one launch and wait on the quicker routes,
// as a share of a stream launch and sync. The repeats of a sweep alternate.
// They are many, because a trip's time moves by a tenth from one run to the next.
func BenchmarkRoundTrip(b *testing.B) {
	result, _ := onGPU(b, "sweep -t 1 --spin 0 -n 4000 --warmup 500 --launch stream,graph --graph-size 1 --wait stream,poll --repeat 41")
	trips := map[string][]float64{}
	for _, run := range result.Runs {
		config := run.Config.(results.DispatchConfig)
		route := config.Launch + "-" + config.Wait
		trips[route] = append(trips[route], 1e6 / *run.Rate())
	}
	baseline, _ := stats.Median(trips["stream-stream"])
	for route, all := range trips {
		trip, _ := stats.Median(all)
		b.Logf("%s: %.2f us, from %.2f to %.2f", route, trip, slices.Min(all), slices.Max(all))
		b.ReportMetric(trip/baseline, route+"/stream-stream")
	}
	found, _ := onGPU(b, "peak --sync-every 1 -t 1 --streams 1 --budget 3s")
	b.Logf("peak finds %.2f us: %s", 1e6/found.Summaries[0].Median, found.Peak.Command)
}

func logRatios(b *testing.B, heading string, cases []string, medians [][]float64) (ratios []float64) {
	for i, name := range cases {
		ours, theirs := medians[0][i], medians[1][i]
		ratios = append(ratios, ours/theirs)
		b.Logf("%s %-9s gpuspin %9.0f/s  native %9.0f/s  ratio %.3f", heading, name, ours, theirs, ours/theirs)
	}
	return ratios
}

// record is the fastest route found by hand at grid 1, and wide that at grid 128.
const (
	record = "-t 1 --spin 0 --launch graph --graph-size 256 --sync-every 0 --overlap --early-release --partitions 16 --streams 48 --grid 1"
	wide   = "-t 1 --spin 0 --launch graph --graph-size 1024 --sync-every 0 --overlap --partitions 8 --streams 32"
)

// BenchmarkPeak sets what `peak` finds against those routes.
func BenchmarkPeak(b *testing.B) {
	needCUDA(b, "overlap in a graph")
	for grid, byHand := range map[int]string{1: record, 128: wide} {
		began := time.Now()
		found, _ := onGPU(b, fmt.Sprintf("peak --grid %d", grid))
		took := time.Since(began)
		known, _ := onGPU(b, "run --duration 400ms --repeat 3 "+byHand)
		ours, theirs := found.Summaries[0].Median, known.Summaries[0].Median
		b.Logf("grid %d: peak %.0f/s from %d settings in %.1f s, by hand %.0f/s\n%s", grid, ours, found.Peak.Tried, took.Seconds(), theirs, found.Peak.Command)
		b.ReportMetric(ours/theirs, fmt.Sprintf("grid%d-of-by-hand", grid))
	}
}
