package validate

import (
	"testing"

	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/results"
)

func TestTraceMustHoldWhatWasAskedFor(t *testing.T) {
	launching := func(how string) results.Run {
		run := results.Run{Config: results.DispatchConfig{Launch: how}}
		run.Totals.Dispatched = 1
		return run
	}
	asked, copying := Profiler{calls: true, copies: true}, results.Run{Copy: &results.CopyDetail{}}
	for i, c := range []struct {
		profiler Profiler
		run      results.Run
		holds    profile.Source
		others   []verify.Other
		want     string
	}{
		{asked, launching("stream"), profile.Source{}, nil, "launch calls"},
		{asked, launching("graph"), profile.Source{Calls: true}, nil, ""},
		{asked, launching("queue"), profile.Source{}, nil, ""},
		{Profiler{}, launching("stream"), profile.Source{}, nil, ""},
		{asked, copying, profile.Source{}, nil, "copies"},
		{asked, copying, profile.Source{Copies: true}, nil, ""},
		{asked, copying, profile.Source{}, []verify.Other{{Name: "__amd_rocclr_copyBuffer", Count: 1}}, ""},
	} {
		trace := &verify.Verdict{Traces: []profile.Source{c.holds}, Others: c.others}
		if got := c.profiler.lacks(&results.Result{Runs: []results.Run{c.run}}, trace, c.run.Copy != nil); got != c.want {
			t.Errorf("case %d lacks %q, want %q", i, got, c.want)
		}
	}
}
