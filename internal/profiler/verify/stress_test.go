package verify

import (
	"testing"

	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/results"
)

// With no thread ids, pairing these by their order would fail a right trace.
func TestLookalikesOfSeveralProgramsArePairedOnlyIfInOrder(t *testing.T) {
	const oneThread, twoThreads = "load k a\nlaunch k default\n", "load k a\nthread t copies=2\nlaunch k per-thread\nend\n"
	kernelsOf := func(text string, start int64) (kernels []workRef) {
		_, plan, err := model.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		p := &stressProgram{ProgramRun: &results.ProgramRun{StartUnixNs: start, EndUnixNs: start + 10}, plan: plan}
		for i, w := range plan.Work {
			if w.Kind == model.KernelRun {
				kernels = append(kernels, workRef{p, i})
			}
		}
		return kernels
	}
	for name, c := range map[string]struct {
		second []workRef
		want   *stressGap
	}{
		"one after the other":  {kernelsOf(oneThread, 20), nil},
		"side by side":         {kernelsOf(oneThread, 5), gapNoThreads},
		"threads in the later": {kernelsOf(twoThreads, 20), gapNoThreads},
	} {
		if got := new(stressVerification).disorder(append(kernelsOf(oneThread, 0), c.second...), gapNoThreads); got != c.want {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestMarkersOfProgramsSideBySideArePairedByThread(t *testing.T) {
	_, plan, err := model.Parse("mark m\n")
	if err != nil {
		t.Fatal(err)
	}
	q := &stressVerification{verification: &verification{sources: []profile.Source{{Markers: true}}}, threads: map[int64]bool{1: true, 2: true}}
	for thread := 1; thread <= 2; thread++ {
		run := &results.ProgramRun{EndUnixNs: 10, Threads: []results.ProgramThread{{OSThreadID: thread}}}
		q.programs = append(q.programs, &stressProgram{ProgramRun: run, plan: plan, marked: map[int]*profile.Record{}})
		q.markers = append(q.markers, &profile.Record{Kind: profile.Mark, Name: plan.Markers[0].Text, Fields: profile.HasThread, Thread: int64(3 - thread)})
	}
	q.matchMarkers()
	if check := q.check.marks.conclude(""); check.Status != Pass {
		t.Errorf("%+v", check)
	}
}
