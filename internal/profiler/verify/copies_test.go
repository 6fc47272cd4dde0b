package verify

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/results"
)

const copySize = 64 << 20

func copyResult(backend, memory string, groups ...results.CopyCount) *results.Result {
	config := results.DefaultCopy()
	config.Memory = memory
	return &results.Result{Version: 1, Status: results.OK, Backend: &backend, Runs: []results.Run{
		{Workload: results.Copy, Config: config, Kernel: new("gpuspin_copy"), Copy: &results.CopyDetail{Copies: groups}},
	}}
}

func group(direction, engine string, n uint64) results.CopyCount {
	return results.CopyCount{Direction: direction, Engine: engine, Count: n, Bytes: n * copySize}
}

func TestCopies(t *testing.T) {
	repeat := func(n int, kind, name string, bytes int64) []row {
		return slices.Repeat([]row{{kind: kind, name: name, start: 1, end: 2, bytes: bytes}}, n)
	}
	in, out := repeat(4, "copy", "h2d", copySize), repeat(2, "copy", "d2h", copySize)
	dma := []results.CopyCount{group("h2d", "dma", 3), group("h2d", "dma", 1), group("d2h", "dma", 2)}
	byKernel := append(slices.Clone(dma), group("d2d", "kernel", 5))
	for _, test := range []struct {
		name           string
		result         *results.Result
		rows           []row
		failed, passed string
	}{
		{"right", copyResult("cuda", "pinned", dma...), slices.Concat(in, out), "", "copies bytes"},
		{"lost", copyResult("cuda", "pinned", dma...), slices.Concat(in[1:], out), "copies", ""},
		{"hidden", copyResult("cuda", "pinned", dma...), slices.Concat(in, out, repeat(1, "copy", "d2d", 4)), "copies", ""},
		{"reversed", copyResult("cuda", "pinned", dma...), slices.Concat(in[1:], out, out[1:]), "copies", ""},
		{"a byte short", copyResult("cuda", "pinned", dma...), slices.Concat(in[1:], out, repeat(1, "copy", "h2d", copySize-1)), "bytes", "copies"},
		{"no directions", copyResult("cuda", "pinned", dma...), repeat(6, "copy", "copy", copySize), "", ""},
		{"no directions, and wrong sizes", copyResult("cuda", "pinned", dma...), repeat(6, "copy", "copy", 1), "bytes", ""},
		{"no sizes", copyResult("hip", "pinned", dma...), slices.Concat(repeat(4, "copy", "h2d", 0), repeat(2, "copy", "d2h", 0)), "", "copies"},
		{"no copies at all", copyResult("cuda", "pinned", dma...), repeat(1, "kernel", "other", 0), "trace", ""},
		{"by kernel", copyResult("cuda", "pinned", byKernel...), slices.Concat(in, out, repeat(5, "kernel", "gpuspin_copy", 0)), "", "count copies bytes"},
		{"a copying kernel lost", copyResult("cuda", "pinned", byKernel...), slices.Concat(in, out, repeat(4, "kernel", "gpuspin_copy", 0)), "count", "copies bytes"},
		{"done by HIP's own kernels", copyResult("hip", "pinned", dma...), slices.Concat(in, repeat(2, "kernel", "__amd_rocclr_copyBuffer", 0)), "", ""},
		{"too few of those", copyResult("hip", "pinned", dma...), slices.Concat(in, repeat(1, "kernel", "__amd_rocclr_copyBuffer", 0)), "copies", ""},
		{"split by HIP", copyResult("hip", "pageable", dma...), slices.Concat(repeat(8, "copy", "h2d", copySize/2), out), "", "bytes"},
		{"peer", copyResult("cuda", "pinned", group("peer", "dma", 2)), repeat(2, "copy", "peer", copySize), "", "copies bytes"},
		{"peer as d2d on HIP", copyResult("hip", "pinned", group("peer", "dma", 2)), repeat(2, "copy", "d2d", copySize), "", "bytes"},
	} {
		t.Run(test.name, func(t *testing.T) {
			v := verifyFiles(t, test.result, Options{}, writeCSV(t, "kind,name,start_ns,end_ns,bytes", test.rows))
			wantFailed(t, v, test.failed)
			for _, name := range []string{"count", "copies", "bytes"} {
				if got := v.check(name).Status == Pass; got != strings.Contains(test.passed, name) {
					t.Errorf("%s passed: %t\n%s", name, got, v.table())
				}
			}
		})
	}
}

func TestCopySizesRoundedByNsys(t *testing.T) {
	const trace = "Start (ns),Duration (ns),GrdX,BlkX,Bytes (MB),Name\n5,9,,,%s,[CUDA memcpy Host-to-Device]\n"
	result := copyResult("cuda", "pinned", group("h2d", "dma", 1))
	wantStatus(t, verifyFiles(t, result, Options{}, write(t, "t.csv", fmt.Sprintf(trace, "67.109"))), Pass, "copies bytes")
	wantFailed(t, verifyFiles(t, result, Options{}, write(t, "t.csv", fmt.Sprintf(trace, "67.108"))), "bytes")
}
