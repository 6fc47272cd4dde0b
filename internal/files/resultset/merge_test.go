package resultset

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspin/gpuspin/results"
)

func TestMerge(t *testing.T) {
	first := &results.Result{Status: results.OK, Command: "run", StartUnixNs: 5, EndUnixNs: 8, Warnings: []string{"a"}, Runs: []results.Run{{ID: "x"}}}
	second := &results.Result{Status: results.Stalled, StartUnixNs: 4, EndUnixNs: 9, Warnings: []string{"a", "b"}, Runs: []results.Run{{ID: "y"}}}
	want := Merged{
		Result: &results.Result{
			Status: results.Stalled, Command: "run", StartUnixNs: 4, EndUnixNs: 9,
			Warnings: []string{"a", "b"}, Runs: []results.Run{{ID: "x"}, {ID: "y"}}, Summaries: []results.Summary{},
		},
		Missing: []int{0, 2}, WarnedBy: []int{1, 3},
	}
	if diff := cmp.Diff(want, Merge([]*results.Result{nil, first, nil, second})); diff != "" {
		t.Error(diff)
	}
	if first.Status != results.OK || len(first.Runs) != 1 {
		t.Errorf("the first result was changed: %+v", first)
	}
	if merged := Merge([]*results.Result{nil}); merged.Result != nil {
		t.Errorf("a result came from nothing: %+v", merged.Result)
	}
}
