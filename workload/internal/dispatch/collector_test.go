package dispatch

import (
	"testing"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/results"
)

// BenchmarkCollector gives the cost of a record, from its ring into the
// histograms. Its inverse is the most that one collector can follow.
func BenchmarkCollector(b *testing.B) {
	const streams, each = 32, 1 << 16
	runtime, err := hip.Open(hip.CPU)
	if err != nil {
		b.Fatal(err)
	}
	device := runtime.Devices()[0]
	if err := device.Open(); err != nil {
		b.Fatal(err)
	}
	config := quick(func(c *results.DispatchConfig) {
		c.Threads, c.Streams, c.Iterations, c.Launch, c.GraphSize, c.SyncEvery, c.Wait = 1, streams, streams*each, "graph", 256, 0, "stream"
	})
	var records uint64
	for b.Loop() {
		b.StopTimer()
		loop, err := device.NewLoop(loopConfig(config, 0, device.Info()))
		if err == nil {
			_, err = loop.Run(hip.Schedule{})
		}
		if err != nil {
			b.Fatal(err)
		}
		line, a := newTimeline("", 1e6, false, nil, 0), newWorkerStats(&worker{}, streams)
		b.StartTimer()
		records += loop.Collect(true, func(launch *hip.Launch) { line.add(a, launch) })
		b.StopTimer()
		if err := loop.Close(); err != nil {
			b.Fatal(err)
		}
		b.StartTimer()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(records), "ns/record")
}
