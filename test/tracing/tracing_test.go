// Package tracing_test runs gpuspin against mock receivers, on the CPU device.
package tracing_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspin/gpuspin/test/programs"
	"github.com/gpuspin/gpuspin/test/receiver"
)

const (
	jobTrace, jobSpan = "0123456789abcdef0123456789abcdef", "1122334455667788"
	sampledJob        = "TRACEPARENT=00-" + jobTrace + "-" + jobSpan + "-01"
	unsampledJob      = "TRACEPARENT=00-" + jobTrace + "-" + jobSpan + "-00"
	endpointIs        = "OTEL_EXPORTER_OTLP_ENDPOINT="
	impatient         = "OTEL_EXPORTER_OTLP_TIMEOUT=200"
)

type counts = map[string]int

var (
	runDetail    = counts{"gpuspin run": 1, "run": 2}
	kernelDetail = counts{"gpuspin run": 1, "run": 2, "batch": 4, "kernel": 40}
)

// gpuspin runs a command line on the CPU device, and fails if it leaves a spool behind.
func gpuspin(t *testing.T, code int, env []string, line string) programs.Outcome {
	t.Helper()
	temporary := t.TempDir()
	outcome := programs.Gpuspin(t, code, append([]string{"GPUSPIN_BACKEND=cpu", "TMPDIR=" + temporary}, env...), strings.Fields(line)...)
	wantFiles(t, temporary)
	return outcome
}

func run(t *testing.T, code int, env []string, flags string) programs.Outcome {
	t.Helper()
	return gpuspin(t, code, env, "run -n 20 -t 2 --sync-every 10 "+flags)
}

func listen(t *testing.T) *receiver.Receiver {
	return receiver.Start(t, "http/protobuf", receiver.Options{})
}

func wantSpans(t *testing.T, spans []receiver.Span, want counts) receiver.Tree {
	t.Helper()
	tree := receiver.Check(t, spans, jobSpan)
	if diff := cmp.Diff(want, tree.Counts()); diff != "" {
		t.Fatalf("spans by name:\n%s", diff)
	}
	return tree
}

func wantFiles(t *testing.T, dir string, patterns ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil || !slices.EqualFunc(entries, patterns, func(entry os.DirEntry, pattern string) bool {
		matched, _ := filepath.Match(pattern, entry.Name())
		return matched
	}) {
		t.Errorf("%s holds %v, want %q (%v)", dir, entries, patterns, err)
	}
}

func TestARunIsDeliveredUnderTheJobsSpan(t *testing.T) {
	t.Parallel()
	for _, protocol := range receiver.Protocols {
		r := receiver.Start(t, protocol, receiver.Options{})
		outcome := run(t, 0, []string{unsampledJob}, "-o r.json --trace-file t.json --otlp "+r.URL+" --otlp-protocol "+protocol)
		tree, result := wantSpans(t, r.Spans(), kernelDetail), outcome.Result(t, "r.json")
		if trace := result.Trace; trace.ID != jobTrace || trace.Spans != 47 || trace.Delivered != 47 || result.Records != nil {
			t.Errorf("the result has the trace %+v and the records %v", trace, result.Records)
		}
		if root := tree.ByName["gpuspin run"][0]; root.Trace != jobTrace || root.Parent != jobSpan || root.Resource["hw.type"] != "cpu" {
			t.Errorf("the root is %+v", root)
		}
		for _, batch := range tree.ByName["batch"] {
			if len(batch.Events) != 10 {
				t.Errorf("a batch has %d events", len(batch.Events))
			}
		}
		if diff := cmp.Diff(tree, wantSpans(t, receiver.ReadFile(t, filepath.Join(outcome.Dir, "t.json")), kernelDetail)); diff != "" {
			t.Errorf("the file differs:\n%s", diff)
		}
		programs.WantText(t, outcome.Stderr, "trace "+jobTrace)
		wantFiles(t, outcome.Dir, "r.json", "t.json")
	}
}

func TestEachWorkload(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]counts{
		"run -n 4 -t 1 --repeat 2 --trace-detail batch":                       {"gpuspin run": 1, "repeat": 2, "run": 2, "batch": 8},
		"run -n 32 -t 1 --launch graph --graph-size 8 --streams 2 --warmup 8": {"gpuspin run": 1, "run": 1, "batch": 2, "kernel": 32},
		"copy --direction h2d --size 64K --streams 2 -n 3":                    {"gpuspin copy": 1, "run": 1, "batch": 1, "copy": 6},
		"collective all-reduce -b 1K -e 2K -f 2 -n 2 -w 0 -c 1":               {"gpuspin collective": 1, "point": 2, "run": 2},
		"sweep -n 4 -t 1,2": {"gpuspin sweep": 1, "point": 2, "run": 3},
	} {
		t.Run(line, func(t *testing.T) {
			outcome := gpuspin(t, 0, nil, line+" --trace-file t.json")
			wantSpans(t, receiver.ReadFile(t, filepath.Join(outcome.Dir, "t.json")), want)
		})
	}
}

func TestRanksWithoutMPIJoinOneTrace(t *testing.T) {
	t.Parallel()
	r := listen(t)
	for _, rank := range []string{"0", "1"} {
		outcome := run(t, 0, []string{"SLURM_JOB_ID=7", "SLURM_STEP_ID=0", "SLURM_PROCID=" + rank, "SLURM_LOCALID=" + rank, "SLURM_NTASKS=2", "SLURM_TASKS_PER_NODE=2"},
			"--trace-file t%r.json --otlp "+r.URL)
		wantFiles(t, outcome.Dir, "t"+rank+".json")
	}
	if tree := wantSpans(t, r.Spans(), counts{"gpuspin run": 2, "run": 4, "batch": 8, "kernel": 80}); len(tree.Sizes) != 1 {
		t.Errorf("the ranks made the traces %v", tree.Sizes)
	}
}

func TestTheEnvironment(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		env, flags string
		want       counts
	}{
		{sampledJob, "", runDetail},
		{sampledJob, "--trace-file t.json", runDetail},
		{unsampledJob, "", counts{}},
		{unsampledJob, "--trace-detail kernel", kernelDetail},
		{"TRACEPARENT=nonsense", "", runDetail},
		{"OTEL_SDK_DISABLED=true", "--trace-detail kernel", counts{}},
		{"OTEL_TRACES_EXPORTER=none", "", counts{}},
		{"OTEL_TRACES_SAMPLER=always_off", "", counts{}},
		{"OTEL_TRACES_SAMPLER=parentbased_always_off", "", counts{}},
		{"OTEL_TRACES_SAMPLER=parentbased_always_off " + sampledJob, "", runDetail},
		{"OTEL_TRACES_SAMPLER=traceidratio OTEL_TRACES_SAMPLER_ARG=0", "", counts{}},
		{"OTEL_TRACES_SAMPLER=traceidratio OTEL_TRACES_SAMPLER_ARG=1", "", runDetail},
		{"OTEL_TRACES_SAMPLER=always_off", "--trace-detail kernel", kernelDetail},
		{"OTEL_EXPORTER_OTLP_HEADERS=broken", "", counts{}},
	} {
		t.Run(test.env+" "+test.flags, func(t *testing.T) {
			r := listen(t)
			run(t, 0, append(strings.Fields(test.env), endpointIs+r.URL), test.flags)
			wantSpans(t, r.Spans(), test.want)
		})
	}
}

func TestADeadEndpointVariableOnlyWarns(t *testing.T) {
	t.Parallel()
	outcome := run(t, 0, []string{endpointIs + receiver.Dead(t), impatient}, "-o r.json")
	result := outcome.Result(t, "r.json")
	if result.Trace.Spans != 3 || result.Trace.Delivered != 0 {
		t.Errorf("the trace is %+v", result.Trace)
	}
	programs.WantText(t, strings.Join(result.Warnings, "\n"), "cannot reach", "0 of 3 spans")
	programs.WantText(t, outcome.Stderr, "trace "+result.Trace.ID+": not delivered in full")
	wantFiles(t, outcome.Dir, "r.json")
}

// finish runs the command that a failed delivery names, as a user would.
func finish(t *testing.T, failed programs.Outcome) {
	t.Helper()
	_, line, found := strings.Cut(failed.Stderr, "to finish its trace: ")
	if !found {
		t.Fatalf("no command is named in:\n%s", failed.Stderr)
	}
	line, _, _ = strings.Cut(line, "\n")
	// A later step of the job has another parent, which must not move the spans.
	env := []string{"PATH=" + filepath.Dir(programs.Path(t, "gpuspin")), "TRACEPARENT=00-" + strings.Repeat("f", 32) + "-" + jobSpan + "-01"}
	command := programs.Command(t, env, "/bin/sh", "-c", line)
	command.Dir = failed.Dir
	programs.Run(t, 0, command)
}

func TestExportFinishesAFailedDelivery(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		protocol, flags string
		files           []string
	}{
		{"http/protobuf", "-o it's.json", []string{"it's.json", "it's.records"}},
		{"grpc", "--trace-detail kernel", []string{"gpuspin-*.json", "gpuspin-*.records"}},
		{"grpc", "-o /dev/null --records mine", []string{"gpuspin-*.json", "mine"}},
	} {
		t.Run(test.flags, func(t *testing.T) {
			r := receiver.Start(t, test.protocol, receiver.Options{Reply: func(r receiver.Request) receiver.Reply {
				if r.Number == 0 {
					return receiver.Reply{Rejected: 5, Message: "quota of key-s3cr3t spent"}
				}
				return receiver.Reply{}
			}})
			env := []string{sampledJob, "OTEL_EXPORTER_OTLP_HEADERS=api-key=key-s3cr3t"}
			outcome := run(t, 3, env, test.flags+" --otlp "+r.URL+" --otlp-protocol "+test.protocol)
			programs.WantText(t, outcome.Stderr, "42 of 47 spans", "quota of [hidden] spent")
			wantFiles(t, outcome.Dir, test.files...)
			kept, _ := filepath.Glob(filepath.Join(outcome.Dir, test.files[0]))
			text, err := os.ReadFile(kept[0])
			if err != nil || strings.Contains(string(text)+outcome.Stdout+outcome.Stderr, "s3cr3t") {
				t.Errorf("the header's value was shown (%v)", err)
			}
			finish(t, outcome)
			if diff := cmp.Diff(r.Spans()[:42], r.Spans()[42:84]); diff != "" {
				t.Errorf("the second export differs:\n%s", diff)
			}
			wantSpans(t, r.Spans()[42:], kernelDetail)
			want := bytes.Replace(text, []byte(`"delivered": 42`), []byte(`"delivered": 47`), 1)
			if got, err := os.ReadFile(kept[0]); err != nil || bytes.Equal(want, text) || !bytes.Equal(got, want) {
				t.Errorf("export should change the count alone (%v):\n%s", err, cmp.Diff(want, got))
			}
		})
	}
}

func TestADeadReceiverIsNamedBeforeAndAfter(t *testing.T) {
	t.Parallel()
	dead := receiver.Dead(t)
	outcome := run(t, 3, []string{impatient}, "-o r.json --trace-detail batch --otlp "+dead)
	programs.WantText(t, outcome.Stderr, "cannot reach "+dead, "0 of 7 spans", "gpuspin export r.json --otlp "+dead)
	r := listen(t)
	gpuspin(t, 0, nil, "export "+filepath.Join(outcome.Dir, "r.json")+" --otlp "+r.URL)
	if tree := wantSpans(t, r.Spans(), counts{"gpuspin run": 1, "run": 2, "batch": 4}); tree.Sizes[outcome.Result(t, "r.json").Trace.ID] != 7 {
		t.Errorf("the spans came in the traces %v", tree.Sizes)
	}
}

func TestAStalledRunIsExported(t *testing.T) {
	t.Parallel()
	r := listen(t)
	gpuspin(t, 4, nil, "run -n 1 -t 1 --spin 2s --stall-timeout 200ms --otlp "+r.URL)
	tree := receiver.Check(t, r.Spans(), "")
	for _, name := range []string{"gpuspin run", "run"} {
		if spans := tree.ByName[name]; len(spans) != 1 || spans[0].Error == "" || spans[0].Attributes["error.type"] != "stalled" {
			t.Errorf("%s spans: %+v", name, spans)
		}
	}
}

func TestASignalDuringExportKeepsTheRun(t *testing.T) {
	t.Parallel()
	waiting := make(chan struct{})
	var once atomic.Bool
	r := receiver.Start(t, "http/protobuf", receiver.Options{Reply: func(receiver.Request) receiver.Reply {
		if once.Swap(true) {
			return receiver.Reply{}
		}
		close(waiting)
		return receiver.Reply{Hang: true}
	}})
	command := programs.Command(t, nil, programs.Path(t, "gpuspin"), "run", "--backend", "cpu", "-n", "20", "--sync-every", "10", "--otlp", r.URL)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	select {
	case <-waiting:
	case <-time.After(time.Minute):
		t.Fatal("no request came")
	}
	if err := command.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := command.Wait(); command.ProcessState.ExitCode() != 143 {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	finish(t, programs.Outcome{Dir: command.Dir, Stderr: stderr.String()})
	wantSpans(t, r.Spans(), kernelDetail)
}

func TestASpoolThatCannotFitIsWarnedOf(t *testing.T) {
	t.Parallel()
	// The stall ends the run long before it could fill a disk.
	outcome := gpuspin(t, 4, nil, "run -n 1e14 -t 1 --spin 2s --stall-timeout 100ms --trace-file t.json --trace-detail kernel")
	programs.WantText(t, outcome.Stderr, "records may take", "--trace-detail run")
	sampled := gpuspin(t, 4, nil, "run -n 1e14 -t 1 --spin 2s --stall-timeout 100ms --trace-file t.json")
	if strings.Contains(sampled.Stderr, "records may take") {
		t.Errorf("a sample drew the warning:\n%s", sampled.Stderr)
	}
}

func TestBadRequestsAreRefusedBeforeTheRun(t *testing.T) {
	t.Parallel()
	dead := receiver.Dead(t)
	for flags, words := range map[string]string{
		"--otlp ftp://127.0.0.1":                   "http:// or https://",
		"--otlp " + dead + " --otlp-protocol udp":  "http/protobuf",
		"--otlp " + dead + " --trace-detail stack": "--trace-detail",
		"--trace-detail kernel":                    "--otlp",
		"--trace-file absent/t.json":               "--trace-file",
		"--trace-file t.json --records /dev/null":  "read back",
		"--trace-file ./r.json":                    "would replace",
	} {
		outcome := run(t, 2, nil, "-o r.json "+flags)
		programs.WantText(t, outcome.Stderr, words)
		wantFiles(t, outcome.Dir)
	}
}

func TestExportOfASavedResult(t *testing.T) {
	t.Parallel()
	outcome := run(t, 0, nil, "-o r.json --records r.records")
	result, records := filepath.Join(outcome.Dir, "r.json"), filepath.Join(outcome.Dir, "r.records")
	exported := gpuspin(t, 0, []string{sampledJob}, "export "+result+" --trace-file t.json")
	wantSpans(t, receiver.ReadFile(t, filepath.Join(exported.Dir, "t.json")), kernelDetail)
	if trace := outcome.Result(t, "r.json").Trace; trace == nil || trace.ID != jobTrace {
		t.Errorf("the result has the trace %+v", trace)
	}
	programs.WantText(t, gpuspin(t, 2, nil, "export "+result).Stderr, "--otlp")
	programs.WantText(t, gpuspin(t, 2, nil, "export "+result+" --trace-file "+records).Stderr, "would replace")
	programs.WantText(t, gpuspin(t, 2, nil, "export "+records+" --trace-file t.json").Stderr, records)
	programs.WantText(t, gpuspin(t, 3, []string{"OTEL_SDK_DISABLED=true"}, "export "+result+" --otlp "+receiver.Dead(t)).Stderr, "OTEL_SDK_DISABLED")

	if err := os.Remove(records); err != nil {
		t.Fatal(err)
	}
	refused := gpuspin(t, 2, nil, "export "+result+" --trace-file t.json")
	programs.WantText(t, refused.Stderr, records, "run detail")
	wantFiles(t, refused.Dir)
	exported = gpuspin(t, 0, nil, "export "+result+" --trace-file t.json --trace-detail run")
	wantSpans(t, receiver.ReadFile(t, filepath.Join(exported.Dir, "t.json")), runDetail)
}
