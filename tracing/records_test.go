package tracing

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/receiver"
)

func TestTheDefaultDetailSamplesTheWholeRun(t *testing.T) {
	const dispatches, spans = 10_000, 2 * 11_000
	result, bounds := synthetic(t, shape{workers: 2, dispatches: dispatches, cadence: 10}), limits{spans + 3, 1e6, 1000}
	got := send(t.Context(), t, result, "", bounds)
	var tenths [10]int
	for _, kernel := range got.ByName["kernel"] {
		tenths[kernel.Attributes["gpuspin.sequence"].(int64)*10/dispatches]++
	}
	sent := got.trace.Spans - 3
	if slices.Min(tenths[:]) < 50 || sent > 1000 || sent+got.trace.Omitted != spans || !strings.Contains(got.notices, "leaves out") {
		t.Errorf("the kernels of each tenth are %v in %+v, with the notices %q", tenths, got.trace, got.notices)
	}
	if got := send(t.Context(), t, result, Kernel, bounds); got.trace.Spans != spans+3 || got.trace.Omitted != 0 || got.notices != "" {
		t.Errorf("%+v, with the notices %q", got.trace, got.notices)
	}
}

func TestRecordsAreHeldToTheResultsCounts(t *testing.T) {
	s := shape{workers: 1, dispatches: 10, cadence: 1}
	for name, c := range map[string]struct {
		change  func([]*results.Batch) []*results.Batch
		cut     int64
		status  results.Status
		kernels int
		words   string
	}{
		"cut short":             {cut: 10, kernels: 9, words: "9 dispatches, and the result counts 10"},
		"only the end mark cut": {cut: 2, kernels: 10},
		"a checkpoint's, cut":   {cut: 10, status: results.Running, kernels: 9, words: "stop before the end of interval 0"},
		"a stalled run's, cut":  {cut: 10, status: results.Stalled, kernels: 9, words: "9 kernels, and the result counts 10"},
		"a block missing":       {change: func(b []*results.Batch) []*results.Batch { return slices.Delete(b, 4, 5) }, kernels: 9, words: "9 dispatches"},
		"a block doubled":       {change: func(b []*results.Batch) []*results.Batch { return slices.Insert(b, 4, b[4]) }, kernels: 10, words: "1 batch repeated"},
		"one doubled for one":   {change: func(b []*results.Batch) []*results.Batch { b[5] = b[4]; return b }, kernels: 9, words: "1 batch repeated"},
		"a kernel missing":      {change: func(b []*results.Batch) []*results.Batch { b[5].Kernels = nil; return b }, kernels: 9, words: "9 kernels"},
	} {
		t.Run(name, func(t *testing.T) {
			result := synthetic(t, s)
			var batches []*results.Batch
			for b := range syntheticBatches(s, result.Runs) {
				batches = append(batches, &results.Batch{Run: b.Run, Index: b.Index, Launches: slices.Clone(b.Launches), Kernels: slices.Clone(b.Kernels)})
			}
			if c.change != nil {
				batches = c.change(batches)
			}
			path := writeRecords(t, slices.Values(batches))
			info, err := os.Stat(path)
			if err != nil || os.Truncate(path, info.Size()-c.cut) != nil {
				t.Fatal("cannot cut the records")
			}
			result.Runs[0].Records, result.Runs[0].Status = &path, c.status.Worse(results.OK)
			r := receiver.Start(t, "http/protobuf", receiver.Options{})
			_, err = Export(t.Context(), result, Options{Endpoint: r.URL})
			if c.words == "" && err != nil || c.words != "" && (exit.Of(err) != exit.Usage || !strings.Contains(err.Error(), c.words)) {
				t.Errorf("got %v, want %q", err, c.words)
			}
			if got := receiver.Check(t, r.Spans(), "").Counts(); got["kernel"] != c.kernels {
				t.Errorf("the spans are %v", got)
			}
		})
	}
}
