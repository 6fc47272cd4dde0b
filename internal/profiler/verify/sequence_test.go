package verify

import (
	"testing"

	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/results"
)

func TestOnlyALateEndInAnNVIDIAGraphMayOverlap(t *testing.T) {
	// CUPTI 13.0 did this on a shared H200: one end was 12 us late, and the next kernels shared it.
	lateEnds := func(s *simulation) {
		end := s.kernel(0, 10).start + 12_096
		for sequence := 9; s.kernel(0, sequence).end < end; sequence++ {
			s.kernel(0, sequence).end = end
		}
	}
	for _, test := range []struct {
		name, backend, launch string
		spinNs                int64
		change                func(*simulation)
		failed                string
	}{
		{"late ends", "cuda", "graph", 1000, lateEnds, ""},
		{"on a stream", "cuda", "stream", 1000, lateEnds, "order"},
		{"on AMD", "hip", "graph", 1000, lateEnds, "order"},
		{"an early start", "cuda", "graph", 20_000, func(s *simulation) { s.kernel(0, 9).start -= 9000 }, "order"},
		{"every end late", "cuda", "graph", 20_000, func(s *simulation) { s.edit(func(r *row) { r.end += 4000 }) }, "order"},
		{"too late an end", "cuda", "graph", 100_000, func(s *simulation) { s.kernel(0, 9).end = s.kernel(0, 10).start + 31_000 }, "order"},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := config(1, 200, tagged, func(c *phase) { c.SpinNs, c.SyncEvery = test.spinNs, 100 })
			if test.launch == "graph" {
				graphs(100, 100)(&c)
			}
			s := simulate(t, 1, c)
			s.result.Backend = &test.backend
			test.change(s)
			wantFailed(t, s.verify(t, kernelColumns), test.failed)
		})
	}
}

func TestOnlyALateEndInAnNVIDIAGraphMayOverlapInAProgram(t *testing.T) {
	const graph, stream = "load k a\ngraph g\nnode a g k\nnode b g k after=a\ninstantiate x g\nreplay x default\n", "load k a\nlaunch k default\nlaunch k default\n"
	// The second kernel starts at 100 us.
	for _, test := range []struct {
		name, backend, text string
		startUs, endUs      int64
		want                Status
	}{
		{"a late end", "cuda", graph, 97, 112, Pass},
		{"on a stream", "cuda", stream, 97, 112, Fail},
		{"on AMD", "hip", graph, 97, 112, Fail},
		{"the wrong way round", "cuda", graph, 109, 112, Fail},
		{"too late an end", "cuda", graph, 97, 131, Fail},
	} {
		_, plan, err := model.Parse(test.text)
		if err != nil {
			t.Fatal(err)
		}
		p := &stressProgram{plan: plan, traced: map[int]*profile.Record{}}
		times := [][2]int64{{test.startUs, test.endUs}, {100, 140}}
		for i := range plan.Work {
			if plan.Work[i].Kind == model.KernelRun {
				p.traced[i] = &profile.Record{Source: &profile.Source{}, Fields: profile.HasTimes, StartNs: times[0][0] * 1000, EndNs: times[0][1] * 1000}
				times = times[1:]
			}
		}
		q := &stressVerification{verification: &verification{expectation: &expectation{result: &results.Result{Backend: &test.backend}}}}
		q.checkStressOrder(p)
		if check := q.check.order.conclude(""); check.Status != test.want {
			t.Errorf("%s: %+v", test.name, check)
		}
	}
}
