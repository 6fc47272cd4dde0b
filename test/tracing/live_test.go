package tracing_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
	"github.com/gpuspin/gpuspin/test/receiver"
)

// slowSoak launches few enough kernels that every one is sent.
const slowSoak = "run -t 2 --rate 400 --sync-every 5 --interval 100ms -o r.json "

// A soak is a command that is still running.
type soak struct {
	*exec.Cmd
	stderr *bufio.Reader
}

func startSoak(t *testing.T, line string) soak {
	t.Helper()
	command := programs.Command(t, []string{"GPUSPIN_BACKEND=cpu", "TMPDIR=" + t.TempDir()}, append([]string{programs.Path(t, "gpuspin")}, strings.Fields(line)...)...)
	stderr, err := command.StderrPipe()
	if err != nil || command.Start() != nil {
		t.Fatal("cannot start", line)
	}
	return soak{command, bufio.NewReader(stderr)}
}

// awaitLines returns the last of that many lines with the words.
func (s soak) awaitLines(t *testing.T, count int, words string) (line string) {
	t.Helper()
	for count > 0 {
		var err error
		line, err = s.stderr.ReadString('\n')
		if err != nil {
			t.Fatalf("the command ended %d lines with %q short", count, words)
		}
		if strings.Contains(line, words) {
			count--
		}
	}
	return line
}

// end sends a signal, and returns the exit code and the rest of standard error.
func (s soak) end(t *testing.T, signal syscall.Signal) (int, string) {
	t.Helper()
	s.signal(t, signal)
	rest, _ := io.ReadAll(s.stderr)
	_ = s.Wait()
	return s.ProcessState.ExitCode(), string(rest)
}

func (s soak) signal(t *testing.T, signal syscall.Signal) {
	t.Helper()
	if err := s.Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
}

func named(spans []receiver.Span, name string) []receiver.Span {
	return slices.DeleteFunc(slices.Clone(spans), func(s receiver.Span) bool { return s.Name != name })
}

func TestAKilledSoakWasVisibleAndIsKept(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"", "--records old.records"} {
		r := listen(t)
		old := filepath.Join(t.TempDir(), "old.records")
		if err := os.WriteFile(old, []byte("an earlier run's"), 0o666); err != nil {
			t.Fatal(err)
		}
		s := startSoak(t, slowSoak+"--duration 1h --otlp "+r.URL+" "+strings.ReplaceAll(flags, "old.records", old))
		for len(named(r.Spans(), "interval")) < 4 || len(named(r.Spans(), "kernel")) == 0 {
			s.awaitLines(t, 1, "dispatches/s")
		}
		programs.WantText(t, s.awaitLines(t, 1, "latency p50"), "gpuspin: at ", "executed", "0 errors")
		s.end(t, syscall.SIGKILL)

		path := filepath.Join(s.Dir, "r.json")
		result, err := results.Read(path)
		if err != nil || result.Status != results.Running || result.Command != "run" || result.Runs[0].Status != results.Running || result.Runs[0].Totals.Executed == 0 {
			t.Fatalf("the checkpoint is %+v: %v", result, err)
		}
		programs.WantText(t, gpuspin(t, 0, nil, "report "+path+" --format markdown").Stdout, "running")
		gpuspin(t, 1, nil, "report "+path+" --expect rate>1")

		later := listen(t)
		programs.WantText(t, gpuspin(t, 0, nil, "export "+path+" --otlp "+later.URL).Stderr, "checkpoint")
		tree := receiver.Check(t, later.Spans(), "")
		for _, span := range r.Spans() {
			if _, again := tree.ByRef[span.Ref]; !again {
				t.Fatalf("export lacks the live span %+v", span)
			}
		}
	}
}

func TestLiveSpansAndMetricsAddUpToTheResult(t *testing.T) {
	t.Parallel()
	for _, protocol := range receiver.Protocols {
		r := receiver.Start(t, protocol, receiver.Options{})
		env := []string{sampledJob, "OTEL_METRICS_EXPORTER=otlp"}
		outcome := gpuspin(t, 0, env, slowSoak+"-n 100 --repeat 2 --otlp "+r.URL+" --otlp-protocol "+protocol)
		tree, result := receiver.Check(t, r.Spans(), jobSpan), outcome.Result(t, "r.json")
		var executed int64
		for _, interval := range tree.ByName["interval"] {
			executed += interval.Attributes["gpuspin.executed"].(int64)
		}
		if sent := result.Trace; executed != 400 || len(tree.ByName["kernel"]) != 400 || sent.ID != jobTrace || sent.Delivered != r.Count() || sent.Spans != r.Count() {
			t.Errorf("the intervals count %d in %v, against %+v", executed, tree.Counts(), sent)
		}
		requests := r.Metrics()
		if len(requests) < 2 {
			t.Fatalf("metrics came %d times", len(requests))
		}
		for _, name := range []string{"gpuspin.dispatches", "gpuspin.kernel.duration", "gpuspin.latency.duration"} {
			points := requests[len(requests)-1][name]
			if len(points) != 1 || points[0].Value != 400 || len(points[0].Exemplars) != 1 || tree.ByRef[points[0].Exemplars[0]].Name != "interval" {
				t.Errorf("%s is %+v", name, points)
			}
		}
		wantFiles(t, outcome.Dir, "r.json")
	}
}

func TestEveryWorkloadHasIntervals(t *testing.T) {
	t.Parallel()
	for line, words := range map[string]string{
		"copy --direction h2d --size 64K --duration 1h": "GB/s",
		"collective all-reduce -b 1K -e 1K -n 1e12":     "GB/s",
		"sweep -t 1 --duration 5ms --repeat 10000":      "repeat",
	} {
		t.Run(line, func(t *testing.T) {
			r := listen(t)
			s := startSoak(t, line+" --interval 100ms -o r.json --otlp "+r.URL)
			for len(named(r.Spans(), "interval")) < 2 {
				s.awaitLines(t, 1, words)
			}
			s.end(t, syscall.SIGKILL)
			path := filepath.Join(s.Dir, "r.json")
			gpuspin(t, 0, nil, "report "+path)
			gpuspin(t, 0, nil, "report "+path+" --format html")
			receiver.Check(t, receiver.ReadFile(t, filepath.Join(gpuspin(t, 0, nil, "export "+path+" --trace-file t.json").Dir, "t.json")), "")
		})
	}
}

func TestAHungReceiverStopsNoInterval(t *testing.T) {
	t.Parallel()
	var hang atomic.Bool
	hang.Store(true)
	r := receiver.Start(t, "http/protobuf", receiver.Options{Reply: func(receiver.Request) receiver.Reply { return receiver.Reply{Hang: hang.Load()} }})
	s := startSoak(t, slowSoak+"--duration 1h --otlp "+r.URL)
	s.awaitLines(t, 6, "dispatches/s")
	code, stderr := s.end(t, syscall.SIGTERM)
	if code != 143 || r.Count() > 0 {
		t.Fatalf("exit %d with %d spans delivered:\n%s", code, r.Count(), stderr)
	}
	hang.Store(false)
	failed := programs.Outcome{Dir: s.Dir, Stderr: stderr}
	finish(t, failed)
	result := failed.Result(t, "r.json")
	if got := receiver.Check(t, r.Spans(), "").Counts(); got["interval"] < 6 || uint64(got["kernel"]) != result.Runs[0].Totals.Timings.Kernel.Count {
		t.Errorf("export sent %v of %+v", got, result.Runs[0].Totals.Counts)
	}
}

func TestSpansRejectedLiveFailTheCommand(t *testing.T) {
	t.Parallel()
	r := receiver.Start(t, "http/protobuf", receiver.Options{Reply: func(r receiver.Request) receiver.Reply {
		if r.Number == 0 {
			return receiver.Reply{Rejected: 1, Message: "too old"}
		}
		return receiver.Reply{}
	}})
	outcome := gpuspin(t, 3, nil, slowSoak+"-n 100 --otlp "+r.URL)
	programs.WantText(t, outcome.Stderr, "rejected 1 span: too old", "gpuspin export r.json")
	if sent := outcome.Result(t, "r.json").Trace; sent.Delivered != r.Count() || sent.Spans != r.Count()+1 {
		t.Errorf("%d spans were taken, against %+v", r.Count(), sent)
	}
}

func TestMetricsThatDoNotArrive(t *testing.T) {
	t.Parallel()
	dead := receiver.Dead(t)
	programs.WantText(t, run(t, 3, []string{impatient}, "--otlp-metrics "+dead).Stderr, dead+"/v1/metrics did not take the metrics")
	programs.WantText(t, run(t, 0, []string{impatient, "OTEL_METRICS_EXPORTER=otlp", "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT=" + dead}, "").Stderr, "did not take the metrics")
	programs.WantText(t, run(t, 0, []string{"OTEL_METRICS_EXPORTER=otlp"}, "").Stderr, "no metrics are sent")
	programs.WantText(t, run(t, 2, nil, "--otlp-metrics ftp://127.0.0.1").Stderr, "--otlp-metrics")
	programs.WantText(t, run(t, 2, nil, "--interval 1ms").Stderr, "--interval must be at least")
	programs.WantText(t, run(t, 0, nil, "--otlp=").Stderr, "--otlp is empty")
}

func TestAStoppedProcessHasNotStalled(t *testing.T) {
	t.Parallel()
	// Each kernel is in flight for long enough that the stop finds one owed.
	s := startSoak(t, "run -t 1 --spin 50ms --duration 1h --interval 100ms --stall-timeout 1s -o r.json")
	for range 2 {
		s.awaitLines(t, 2, "dispatches/s")
		s.signal(t, syscall.SIGSTOP)
		time.Sleep(1500 * time.Millisecond)
		s.signal(t, syscall.SIGCONT)
	}
	s.awaitLines(t, 3, "dispatches/s")
	if code, stderr := s.end(t, syscall.SIGTERM); code != 143 {
		t.Fatalf("exit %d:\n%s", code, stderr)
	}
	result := programs.Outcome{Dir: s.Dir}.Result(t, "r.json")
	programs.WantText(t, strings.Join(result.Warnings, "\n"), "the process was stopped")
	if pace := result.Runs[0].Pace; pace == nil || pace.LongestPauseNs < 1e9 {
		t.Errorf("the pace is %+v", pace)
	}
}

func TestASlowRunWithNoSyncsHasRecordsAtACheckpoint(t *testing.T) {
	t.Parallel()
	// A full batch would take 100 s.
	s := startSoak(t, "run -t 1 --rate 10 --sync-every 0 --duration 1h --interval 100ms -o r.json --records r.records")
	s.awaitLines(t, 8, "latency p50")
	s.end(t, syscall.SIGKILL)
	dir := gpuspin(t, 0, nil, "export --trace-file t.json "+filepath.Join(s.Dir, "r.json")).Dir
	if len(named(receiver.ReadFile(t, filepath.Join(dir, "t.json")), "kernel")) == 0 {
		t.Error("the checkpoint has no kernel")
	}
}

func TestALongProgramIsCountedWhileItRuns(t *testing.T) {
	t.Parallel()
	long := programs.Save(t, "load k kernel\nrepeat 10000\nlaunch k default spin=20ms\nsync default\nend\n")
	s := startSoak(t, "stress --interval 100ms -o r.json --program "+long)
	for strings.Contains(s.awaitLines(t, 1, "executed"), " 0 executed") {
		t.Log("no kernel has ended yet")
	}
	s.end(t, syscall.SIGTERM)
	if got := (programs.Outcome{Dir: s.Dir}).Result(t, "r.json").Runs[0].Totals; got.Executed == 0 || got.Executed >= 10000 || got.Dispatched != 10000 {
		t.Errorf("%d of %d ran", got.Executed, got.Dispatched)
	}
}

func TestASignalEndsTheWaitForAPipe(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"-o", "--trace-file"} {
		pipe := filepath.Join(t.TempDir(), "pipe")
		if err := syscall.Mkfifo(pipe, 0o600); err != nil {
			t.Fatal(err)
		}
		s := startSoak(t, "run -t 1 --rate 100 --duration 1h --interval 100ms "+flag+" "+pipe)
		s.awaitLines(t, 1, "dispatches/s")
		if code, stderr := s.end(t, syscall.SIGTERM); code != 143 || !strings.Contains(stderr, "nothing is reading it") {
			t.Errorf("%s: exit %d:\n%s", flag, code, stderr)
		}
	}
}
