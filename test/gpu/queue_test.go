package gpu_test

import "testing"

func needQueues(t testing.TB) {
	t.Helper()
	if needGPU(t) != "hip" {
		t.Skip("--launch queue is only on AMD")
	}
}

func TestQueueCountsAreExact(t *testing.T) {
	needQueues(t)
	t.Parallel()
	onGPU(t, "sweep --launch queue --spin 0 -n 50021 --warmup 77 --graph-size 1000 --sync-every 0,1,2500 --wait event,stream,poll --streams 3 --overlap=off,on --partitions 0,2")
}

// BenchmarkQueue sets packets written straight to the queue against HIP's own routes.
func BenchmarkQueue(b *testing.B) {
	needQueues(b)
	const line = "sweep -t 1 --spin 0 --grid 1 --duration 150ms --warmup 3072 --sync-every 0 "
	medians := alternateCases(5, func() []float64 {
		result, _ := onGPU(b, line+"--launch stream,graph")
		return rates(result)
	}, func() []float64 {
		result, _ := onGPU(b, line+"--launch queue --overlap=off,on")
		return rates(result)
	})
	b.Logf("stream and graph: %.0f/s; queue in order and with overlap: %.0f/s", medians[0], medians[1])
	b.ReportMetric(medians[1][0]/medians[0][0], "in-order/stream")
	b.ReportMetric(medians[1][1]/medians[0][0], "overlap/stream")
}
