package report

import (
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/results"
)

// twoRankAllReduce has one size, with that many wrong elements in place.
func twoRankAllReduce(status results.Status, wrong uint64) *results.Result {
	config := results.DefaultCollective()
	config.Type = "float32"
	result := &results.Result{Status: status}
	for rank := range 2 {
		result.Runs = append(result.Runs, results.Run{
			Rank: rank, Config: config, Host: results.Host{PID: 40 + rank, Name: "node\n1"},
			Devices: []results.Device{{Index: rank, Name: "H100", PCIBusID: new("0000:3b:00.0")}},
			Collective: &results.CollectiveDetail{
				Library: new("NCCL 2.28.9"), Ranks: 2, RanksPerNode: 2, SizeBytes: 32 << 20, Count: 8 << 20,
				OutOfPlace: &results.CollectiveTiming{TimeNs: 125_000, AlgorithmGigabytesPerSecond: 268.5, BusGigabytesPerSecond: 268.5, Wrong: new(uint64)},
				InPlace:    &results.CollectiveTiming{TimeNs: 12_345_678, AlgorithmGigabytesPerSecond: 2.7, BusGigabytesPerSecond: 2.5, Wrong: &wrong},
			},
		})
	}
	return result
}

func writtenBy(t *testing.T, write func(io.Writer, *results.Result) error, result *results.Result) string {
	var out strings.Builder
	if err := write(&out, result); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestNCCLTestsTable(t *testing.T) {
	const want = `# gpuspin collective all-reduce on NCCL 2.28.9, 2 ranks, algorithm: library, warmup iters: 10 iters: 20 graph: 15
#
# Using devices
#  Rank  0 Group  0 Pid     40 on     node\n1 device  0 [0000:3b:00.0] H100
#  Rank  1 Group  0 Pid     41 on     node\n1 device  1 [0000:3b:00.0] H100
#
#                                                              out-of-place                       in-place
#       size         count      type   redop    root     time   algbw   busbw  #wrong     time   algbw   busbw  #wrong
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)             (us)  (GB/s)  (GB/s)
    33554432       8388608     float     sum      -1   125.00  268.50  268.50       0  12345.7    2.70    2.50       0
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 135.5
#
`
	if diff := cmp.Diff(want, writtenBy(t, WriteNCCLTests, twoRankAllReduce(results.OK, 0))); diff != "" {
		t.Error(diff)
	}
	if got := writtenBy(t, WriteNCCLTests, twoRankAllReduce(results.Failed, 3)); !strings.Contains(got, "# Out of bounds values : 3 FAILED\n") {
		t.Error(got)
	}
	if got := writtenBy(t, WriteNCCLTests, twoRankAllReduce(results.Stalled, 0)); strings.Contains(got, "Out of bounds") {
		t.Errorf("a stalled run ends as a finished one:\n%s", got)
	}
}

func TestJSONL(t *testing.T) {
	const want = `{"name":"allreduce","kernel":0,"ranks":2,"ranksPerNode":2,"size":33554432,"time":125,"algBw":268.5,"busBw":268.5}` + "\n"
	if got := writtenBy(t, WriteJSONL, twoRankAllReduce(results.OK, 0)); got != want {
		t.Error(got)
	}
	if err := WriteJSONL(io.Discard, &results.Result{Runs: []results.Run{{Config: results.DefaultDispatch()}}}); exit.Of(err) != exit.Usage {
		t.Errorf("a dispatch run: %v", err)
	}
}
