package tracing_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspin/gpuspin/test/programs"
	"github.com/gpuspin/gpuspin/test/receiver"
)

func TestRangesOfAProgramNestWithTheirKernels(t *testing.T) {
	t.Parallel()
	file := programs.Save(t, `load a outer_kernel
load b inner_kernel
load c loose_kernel
stream s
push outer
launch a s
push inner
launch b s spin=5ms
pop
pop
thread t
  launch c per-thread
end
`)
	parents := func(spans []receiver.Span) map[string]string {
		tree, found := receiver.Check(t, spans, ""), map[string]string{}
		for _, span := range spans {
			found[span.Name] = tree.ParentOf(span).Name
		}
		return found
	}
	want := map[string]string{
		"gpuspin stress": "", "run": "gpuspin stress", "program": "run", "thread main": "program", "thread t": "program",
		"outer #0.1": "thread main", "inner #0.2": "outer #0.1",
		"outer_kernel": "outer #0.1", "inner_kernel": "inner #0.2", "loose_kernel": "thread t",
	}
	r := listen(t)
	outcome := gpuspin(t, 0, nil, "stress -o r.json --records r.records --program "+file+" --otlp "+r.URL)
	if diff := cmp.Diff(want, parents(r.Spans())); diff != "" {
		t.Errorf("each span's parent:\n%s", diff)
	}
	result := filepath.Join(outcome.Dir, "r.json")
	programs.WantText(t, gpuspin(t, 0, nil, "report --format perfetto "+result).Stdout, `"inner #0.2"`, `"loose_kernel"`)

	for name := range want {
		if strings.HasSuffix(name, "_kernel") {
			delete(want, name)
		}
	}
	coarse := listen(t)
	gpuspin(t, 0, nil, "export --trace-detail batch --otlp "+coarse.URL+" "+result)
	if diff := cmp.Diff(want, parents(coarse.Spans())); diff != "" {
		t.Errorf("at batch detail:\n%s", diff)
	}
}

func TestGeneratedProgramsGiveAWellFormedTrace(t *testing.T) {
	t.Parallel()
	r := listen(t)
	run := gpuspin(t, 0, nil, "stress --programs 10 --features markers,threads,graph-shapes -o r.json --otlp "+r.URL).Result(t, "r.json").Runs[0]
	var kernels, markers uint64
	for _, span := range receiver.Check(t, r.Spans(), "").ByRef {
		if span.Attributes["gpuspin.stream"] != nil {
			kernels++
		} else if span.Attributes["gpuspin.range_ns"] != nil {
			markers++
		}
	}
	if kernels != run.Totals.Executed || markers != run.Totals.Marks+run.Totals.Ranges || markers == 0 {
		t.Errorf("%d kernels and %d markers, of %+v", kernels, markers, run.Totals)
	}
}
