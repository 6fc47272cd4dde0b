package tracing

import (
	"context"
	"errors"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/trace"
	"pgregory.net/rapid"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/receiver"
	_ "github.com/gpuspin/gpuspin/test/seeded"
)

var roomy = limits{traceSpans: 20_000, traceEvents: 500_000, defaultSpans: 1_000_000}

type exported struct {
	receiver.Tree
	trace   *results.Trace
	notices string
}

// send exports to a new receiver, and checks the tree and the counts.
func send(ctx context.Context, t *testing.T, result *results.Result, detail Detail, bounds limits) exported {
	t.Helper()
	r := receiver.Start(t, "http/protobuf", receiver.Options{})
	var out exported
	var err error
	out.trace, err = export(ctx, result, Options{Endpoint: r.URL, Detail: detail, Notice: func(m string) { out.notices += m + "\n" }}, bounds)
	if err != nil {
		t.Fatal(err)
	}
	out.Tree = receiver.Check(t, r.Spans(), deref(out.trace.ParentSpanID))
	if n := r.Count(); out.trace.Spans != n || out.trace.Delivered != n || int(out.trace.Parts)+1 != len(out.Sizes) || out.Sizes[out.trace.ID] == 0 {
		t.Fatalf("%d spans arrived in the traces %v, against %+v", n, out.Sizes, out.trace)
	}
	return out
}

type counts = map[string]int

func wantCounts(t *testing.T, got exported, want counts) {
	t.Helper()
	if diff := cmp.Diff(want, got.Counts()); diff != "" {
		t.Fatalf("spans by name:\n%s", diff)
	}
}

func wantAttributes(t *testing.T, got, want receiver.Attributes) {
	t.Helper()
	for key, value := range want {
		if got[key] != value {
			t.Errorf("%s is %#v, want %#v", key, got[key], value)
		}
	}
}

// ancestry names a span and those above it.
func (e exported) ancestry(span receiver.Span) string {
	if parent := e.ParentOf(span); parent.ID != "" {
		return e.ancestry(parent) + " > " + span.Name
	}
	return span.Name
}

func TestOneRun(t *testing.T) {
	result := synthetic(t, shape{workers: 2, dispatches: 450, cadence: 200})
	got := send(t.Context(), t, result, "", roomy)
	wantCounts(t, got, counts{"gpuspin run": 1, "run": 2, "batch": 6, "kernel": 900})
	for _, kernel := range got.ByName["kernel"] {
		batch, sequence := got.ParentOf(kernel), kernel.Attributes["gpuspin.sequence"].(int64)
		worker := got.ParentOf(batch).Attributes["gpuspin.worker"]
		wantAttributes(t, kernel.Attributes, receiver.Attributes{"gpuspin.worker": worker, "gpuspin.stream": worker, "gpuspin.device": int64(3)})
		wantAttributes(t, batch.Attributes, receiver.Attributes{"gpuspin.batch": sequence / 200, "gpuspin.dispatched": int64(len(batch.Events))})
		event := batch.Events[sequence%200]
		launched := uint64(*result.Runs[0].StartUnixNs + sequence*period)
		if event.Name != "iteration" || event.Time != launched || kernel.Start != launched+1500 || kernel.End != kernel.Start+kernelNs {
			t.Fatalf("launched at %d: %+v has the event %+v", launched, kernel, event)
		}
	}
	run := got.ByName["run"][1]
	wantAttributes(t, run.Attributes, receiver.Attributes{
		"gpuspin.executed": int64(450), "gpuspin.timings.kernel.mean_ns": 800.0, "gpuspin.timings.kernel.p99_ns": int64(800),
		"gpuspin.timings.gap.count": nil, "gpuspin.event_ns": nil, "thread.id": int64(201), "gpuspin.status": "ok", "gpuspin.kernel": "gpuspin_spin",
	})
	root := got.ByName["gpuspin run"][0]
	wantAttributes(t, root.Attributes, receiver.Attributes{"gpuspin.config.iterations": int64(450), "gpuspin.config.markers": true, "gpuspin.totals.executed": int64(900)})
	for _, span := range []receiver.Span{root, run} {
		wantAttributes(t, span.Resource, receiver.Attributes{
			"service.name": "gpuspin", "host.name": "node0", "process.pid": int64(100), "gpuspin.backend": "cuda", "gpuspin.rank": int64(0),
			"hw.type": "gpu", "hw.name": "Made-up GPU", "hw.vendor": "NVIDIA", "hw.id": "0000:01:00.0", "hw.driver_version": nil,
		})
	}
}

func TestDetail(t *testing.T) {
	result := synthetic(t, shape{dispatches: 10, cadence: 5})
	run, batch, kernel := counts{"run": 1}, counts{"run": 1, "batch": 2}, counts{"run": 1, "batch": 2, "kernel": 10}
	for _, test := range []struct {
		command string
		earlier *results.Trace
		detail  Detail
		want    counts
	}{
		{"run", nil, Run, run},
		{"run", nil, Batch, batch},
		{"sweep", nil, "", run},
		{"peak", nil, "", run},
		{"sweep", nil, Kernel, kernel},
		{"run", &results.Trace{ID: strings.Repeat("a", 32), Detail: "batch", DetailChosen: true}, "", batch},
		{"run", &results.Trace{ID: strings.Repeat("a", 32), Detail: "run"}, "", kernel},
	} {
		result.Command, result.Trace = test.command, test.earlier
		want := maps.Clone(test.want)
		want["gpuspin "+test.command] = 1
		wantCounts(t, send(t.Context(), t, result, test.detail, roomy), want)
	}
}

func TestPointsRepeatsAndRanks(t *testing.T) {
	got := send(t.Context(), t, synthetic(t, shape{points: 2, repeats: 3, ranks: 2, dispatches: 2}), "", roomy)
	wantCounts(t, got, counts{"gpuspin run": 1, "point": 2, "repeat": 6, "rank": 12, "run": 12, "batch": 24, "kernel": 24})
	for _, kernel := range got.ByName["kernel"] {
		if path := got.ancestry(kernel); path != "gpuspin run > point > repeat > rank > run > batch > kernel" {
			t.Fatal(path)
		}
		run := got.ParentOf(got.ParentOf(kernel))
		wantAttributes(t, got.ParentOf(run).Attributes, receiver.Attributes{
			"gpuspin.point": run.Attributes["gpuspin.point"], "gpuspin.repeat": run.Attributes["gpuspin.repeat"], "gpuspin.rank": kernel.Resource["gpuspin.rank"],
		})
		if kernel.Resource["process.pid"] != 100+kernel.Resource["gpuspin.rank"].(int64) {
			t.Fatalf("a kernel has the resource %v", kernel.Resource)
		}
	}
	got = send(t.Context(), t, synthetic(t, shape{repeats: 3}), Run, roomy)
	wantCounts(t, got, counts{"gpuspin run": 1, "repeat": 3, "run": 3})
	wantAttributes(t, got.ByName["gpuspin run"][0].Attributes, receiver.Attributes{"gpuspin.summary.median": 1e9 / period})
}

func TestRanksThatExportAloneShareATrace(t *testing.T) {
	whole := synthetic(t, shape{ranks: 2})
	var roots []receiver.Span
	for rank := range 2 {
		alone := *whole
		alone.Runs, alone.Job = whole.Runs[rank:rank+1], &results.Job{ID: new("job 7"), Rank: rank, Size: 2}
		roots = append(roots, send(t.Context(), t, &alone, "", roomy).ByName["gpuspin run"][0])
	}
	if roots[0].Trace != roots[1].Trace || roots[0].ID == roots[1].ID {
		t.Errorf("the roots are %v and %v", roots[0].Ref, roots[1].Ref)
	}
}

func TestALargeRunIsSplit(t *testing.T) {
	result := synthetic(t, shape{repeats: 2, workers: 3, dispatches: 100, cadence: 10})
	const whole = 1 + 2 + 6 + 60 + 600
	if got := send(t.Context(), t, result, "", limits{whole, 600, 1000}); got.trace.Parts != 0 {
		t.Fatalf("a run that just fits was split: %+v", got.trace)
	}
	if got := send(t.Context(), t, result, Batch, limits{whole, 150, 1000}); got.trace.Parts != 4 {
		t.Fatalf("600 events at 150 a trace gave %+v", got.trace)
	}
	got := send(t.Context(), t, result, "", limits{100, 600, 1000})
	wantCounts(t, got, counts{"gpuspin run": 1, "repeat": 2, "run": 6, "part link": 8, "part": 8, "worker": 24, "batch": 60, "kernel": 600})
	if largest := slices.Max(slices.Collect(maps.Values(got.Sizes))); largest > 100 || got.Sizes[got.trace.ID] != 1+2+6+8 {
		t.Errorf("trace sizes: %v", got.Sizes)
	}
	for _, kernel := range got.ByName["kernel"] {
		worker := got.ParentOf(got.ParentOf(kernel))
		part, run := got.ParentOf(worker), got.ByRef[worker.Links[0]]
		link := got.ByRef[part.Links[0]]
		if got.ancestry(kernel) != "part > worker > batch > kernel" || link.Links[0] != part.Ref || link.Parent != run.Parent ||
			run.Attributes["gpuspin.worker"] != kernel.Attributes["gpuspin.worker"] || part.Attributes["gpuspin.spans"] != int64(got.Sizes[part.Trace]) {
			t.Fatalf("%+v\nis under %+v\nwhich links to %+v", kernel, part, link)
		}
	}
}

func TestALaterExportRepeatsTheSpans(t *testing.T) {
	state, err := trace.ParseTraceState("ci=job7")
	if err != nil {
		t.Fatal(err)
	}
	unsampled := trace.NewSpanContext(trace.SpanContextConfig{TraceID: [16]byte{0xab}, SpanID: [8]byte{0xcd}, TraceState: state})
	result, bounds := synthetic(t, shape{workers: 2, dispatches: 40, cadence: 4}), limits{50, 1000, 1000}
	first := send(trace.ContextWithSpanContext(t.Context(), unsampled), t, result, "", bounds)
	if root := first.ByName["gpuspin run"][0]; root.Trace != unsampled.TraceID().String() || root.Parent != unsampled.SpanID().String() || root.State != "ci=job7" {
		t.Fatalf("the root is %+v", root)
	}
	result.Trace = first.trace
	path := filepath.Join(t.TempDir(), "result.json")
	if err := result.Write(path); err != nil {
		t.Fatal(err)
	}
	saved, err := results.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(first.ByRef, send(t.Context(), t, saved, "", bounds).ByRef); diff != "" {
		t.Error(diff)
	}
}

func TestFailedRuns(t *testing.T) {
	result := synthetic(t, shape{repeats: 3})
	result.Status = results.Stalled
	stalled, unstarted := &result.Runs[1], &result.Runs[2]
	stalled.Status, stalled.Error, stalled.Workers[0].EndUnixNs = results.Stalled, new("worker 0 stalled"), nil
	unstarted.ID, unstarted.Status, unstarted.StartUnixNs, unstarted.EndUnixNs, unstarted.Workers = "other", results.Failed, nil, 0, nil
	got := send(t.Context(), t, result, "", roomy)
	for name, want := range map[string][]string{"gpuspin run": {"worker 0 stalled"}, "repeat": {"", "worker 0 stalled", "failed"}, "run": {"", "worker 0 stalled", "failed"}} {
		var errs []string
		for _, span := range got.ByName[name] {
			errs = append(errs, span.Error)
		}
		if !slices.Equal(errs, want) {
			t.Errorf("%s spans have the errors %q, want %q", name, errs, want)
		}
	}
	got = send(t.Context(), t, &results.Result{Command: "run", Status: results.Failed, Error: new("no GPU"), StartUnixNs: epoch}, Kernel, roomy)
	if wantCounts(t, got, counts{"gpuspin run": 1}); got.ByName["gpuspin run"][0].Error != "no GPU" {
		t.Errorf("got %+v", got.ByName)
	}
}

func TestCopiesAndCollectives(t *testing.T) {
	result := synthetic(t, shape{})
	run := &result.Runs[0]
	result.Command, run.Workload = "copy", results.Copy
	run.Config = results.CopyConfig{SizeBytes: 4096}
	run.Copy = &results.CopyDetail{Timing: "device", Routes: []results.Route{{Direction: "h2d", Transfer: results.Transfer{Bytes: 8192}}}}
	copied := results.Copied{Stream: 2, Direction: "h2d", Bytes: 4096, StartUnixNs: *run.StartUnixNs, DurationNs: 900}
	run.Records = new(writeRecords(t, slices.Values([]*results.Batch{{Run: run.ID, Copies: []results.Copied{copied, copied}}})))
	got := send(t.Context(), t, result, "", roomy)
	wantCounts(t, got, counts{"gpuspin copy": 1, "run": 1, "batch": 1, "copy": 2})
	wantAttributes(t, got.ByName["copy"][0].Attributes, receiver.Attributes{"gpuspin.direction": "h2d", "gpuspin.bytes": int64(4096), "gpuspin.stream": int64(2), "gpuspin.timing": "device"})
	wantAttributes(t, got.ByName["run"][0].Attributes, receiver.Attributes{"gpuspin.copy.bytes": int64(8192)})

	result.Command, run.Workload, run.Config, run.Copy, run.Records = "collective", results.Collective, results.DefaultCollective(), nil, nil
	run.Collective, run.Totals.Transfer = &results.CollectiveDetail{InPlace: &results.CollectiveTiming{TimeNs: 12.5}}, &results.Transfer{Wrong: new(uint64(0))}
	got = send(t.Context(), t, result, Kernel, roomy)
	wantCounts(t, got, counts{"gpuspin collective": 1, "run": 1})
	wantAttributes(t, got.ByName["run"][0].Attributes, receiver.Attributes{"gpuspin.collective.in_place.time_ns": 12.5, "gpuspin.wrong": int64(0)})
}

func TestResourceVariables(t *testing.T) {
	t.Setenv("OTEL_SERVICE_NAME", "nightly")
	t.Setenv("OTEL_RESOURCE_ATTRIBUTES", "service.name=beaten,host.name=runner%207,cicd.pipeline.run.id=42")
	wantAttributes(t, send(t.Context(), t, synthetic(t, shape{}), "", roomy).ByName["kernel"][0].Resource,
		receiver.Attributes{"service.name": "nightly", "host.name": "runner 7", "cicd.pipeline.run.id": "42", "hw.type": "gpu"})
}

func TestMissingAndDamagedRecords(t *testing.T) {
	result := synthetic(t, shape{dispatches: 10})
	path := *result.Runs[0].Records
	result.Runs[0].Records = nil
	if got := send(t.Context(), t, result, "", roomy); got.trace.Detail != "run" || !strings.Contains(got.notices, "no records") {
		t.Errorf("no records gave %+v, with the notices %q", got.trace, got.notices)
	}
	r := receiver.Start(t, "http/protobuf", receiver.Options{})
	stranger := writeRecords(t, slices.Values([]*results.Batch{{Run: result.Runs[0].ID, Worker: 5}}))
	for words, records := range map[string]*string{"names none": nil, "no such file": new(path + ".absent"), "worker 5": &stranger} {
		result.Runs[0].Records = records
		sent, err := Export(t.Context(), result, Options{Endpoint: r.URL, Detail: Kernel})
		if sent != nil || err == nil || !strings.Contains(err.Error(), words) || r.Count() > 0 {
			t.Errorf("want a refusal with %q, got %+v, %v", words, sent, err)
		}
	}
}

func TestTheFileIsWholeWhateverTheReceiverDoes(t *testing.T) {
	result, path := synthetic(t, shape{workers: 2, dispatches: 20}), filepath.Join(t.TempDir(), "trace.json")
	r := receiver.Start(t, "http/protobuf", receiver.Options{Reply: func(receiver.Request) receiver.Reply { return receiver.Reply{Rejected: 3} }})
	var done float64
	sent, err := Export(t.Context(), result, Options{Endpoint: r.URL, File: path, Progress: func(share float64) { done = share }})
	if err == nil || !strings.Contains(err.Error(), "80 of 83 spans") || sent.Delivered != 80 || done != 1 {
		t.Errorf("got %+v at progress %v: %v", sent, done, err)
	}
	if diff := cmp.Diff(send(t.Context(), t, result, "", roomy).ByRef, receiver.Check(t, receiver.ReadFile(t, path), "").ByRef); diff != "" {
		t.Error(diff)
	}
	t.Setenv("OTEL_SDK_DISABLED", "true")
	if _, err := Export(t.Context(), result, Options{Endpoint: r.URL}); !errors.Is(err, ErrDisabled) || len(r.Requests()) != 1 {
		t.Errorf("with export turned off: %v", err)
	}
}

// Batches here overlap, lack kernels, stick out of their run and hold absurd times.
func TestEveryChildLiesInsideItsParent(t *testing.T) {
	near := rapid.Int64Range(epoch-200_000, epoch+200_000)
	moment := rapid.OneOf(near, near, near, rapid.Int64())
	length := rapid.OneOf(rapid.Int64Range(0, 5000), rapid.Int64Range(0, math.MaxInt64))
	launch := rapid.Custom(func(t *rapid.T) results.Launch {
		return results.Launch{Dispatches: 1, BeginUnixNs: moment.Draw(t, "begin"), CallNs: length.Draw(t, "call")}
	})
	kernel := rapid.Custom(func(t *rapid.T) results.Kernel {
		return results.Kernel{StartUnixNs: moment.Draw(t, "start"), DurationNs: length.Draw(t, "duration")}
	})
	result, path := synthetic(t, shape{repeats: 2, workers: 2}), filepath.Join(t.TempDir(), "trace.json")
	// Another rank's checkpoint is held to no counts or intervals.
	for i := range result.Runs {
		result.Runs[i].Status, result.Runs[i].Rank = results.Running, 1
	}
	batch := rapid.Custom(func(t *rapid.T) *results.Batch {
		return &results.Batch{
			Run: result.Runs[rapid.IntRange(0, 1).Draw(t, "run")].ID, Worker: rapid.IntRange(0, 1).Draw(t, "worker"),
			Launches: rapid.SliceOfN(launch, 0, 3).Draw(t, "launches"), Kernels: rapid.SliceOfN(kernel, 0, 3).Draw(t, "kernels"),
			SyncedUnixNs: rapid.OneOf(rapid.Just(int64(0)), moment).Draw(t, "synced"),
		}
	})
	rapid.Check(t, func(rt *rapid.T) {
		batches := rapid.SliceOfN(batch, 0, 12).Draw(rt, "batches")
		for i, b := range batches {
			b.Index = uint64(i)
		}
		records := writeRecords(t, slices.Values(batches))
		result.Runs[0].Records, result.Runs[1].Records = &records, &records
		result.Runs[1].Workers[0].EndUnixNs = new(moment.Draw(rt, "end"))
		bounds := limits{rapid.Uint64Range(1, 40).Draw(rt, "spans"), 1000, rapid.Uint64Range(1, 60).Draw(rt, "limit")}
		sent, err := export(t.Context(), result, Options{File: path}, bounds)
		if err != nil {
			rt.Fatal(err)
		}
		tree := receiver.Check(rt, receiver.ReadFile(t, path), "")
		kernels := 0
		for _, b := range batches {
			kernels += len(b.Kernels)
		}
		if got := len(tree.ByName["kernel"]); len(tree.ByRef) != int(sent.Spans) || got > kernels || got+int(sent.Omitted) < kernels {
			rt.Fatalf("%d kernels gave %v, against %+v", kernels, tree.Counts(), sent)
		}
	})
}
