// These tests run `gpuspin stress`, on the CPU device and on a mock driver with planted faults.
package stress_test

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/mock"
	"github.com/gpuspin/gpuspin/test/programs"
)

func stress(t *testing.T, code int, env []string, args ...string) (*results.Result, programs.Outcome) {
	t.Helper()
	outcome := programs.Gpuspin(t, code, env, append([]string{"stress", "--output=result.json"}, args...)...)
	return outcome.Result(t, "result.json"), outcome
}

func onCPU(t *testing.T, args ...string) *results.Run {
	t.Helper()
	result, _ := stress(t, 0, []string{"GPUSPIN_OPERATIONS=30", "GPUSPIN_THREADS=2"}, append([]string{"--backend=cpu"}, args...)...)
	return &result.Runs[0]
}

func TestResultIsAWorkloadLikeTheOthers(t *testing.T) {
	t.Parallel()
	result, outcome := stress(t, 0, nil, "--backend=cpu", "--programs=12", "--operations=30", "--format=json", "--expect=rate>=1")
	run := result.Runs[0]
	if run.Stress.Programs != 12 || run.Totals.Executed == 0 || run.Totals.Executed != run.Totals.Dispatched || run.Stress.Ordered == 0 {
		t.Errorf("%+v, %+v", run.Stress, run.Totals)
	}
	if !slices.Equal(run.Stress.Lacking, []string{"partitions", "cooperative"}) {
		t.Errorf("the CPU device lacks %q", run.Stress.Lacking)
	}
	programs.WantText(t, outcome.Stdout, `"workload": "stress"`, `"dispatched": `, `"executed": `, `"faults": []`)
	saved := filepath.Join(outcome.Dir, "result.json")
	programs.WantText(t, programs.Gpuspin(t, 0, nil, "report", saved).Stdout, "stress on cpu", "12, of which 0 failed", "partitions, cooperative")
	programs.Gpuspin(t, 1, nil, "report", saved, "--expect=rate<1")
}

func TestFlagsChooseThePrograms(t *testing.T) {
	t.Parallel()
	if got := onCPU(t, "--programs=6", "--features=Events, copies").Stress.Features; !slices.Equal(got, []string{"events", "copies"}) {
		t.Errorf("--features gave %q", got)
	}
	if got := onCPU(t, "--programs=6", "--features=events,copies,markers", "--without=copies").Stress.Features; !slices.Equal(got, []string{"events", "markers"}) {
		t.Errorf("--without gave %q", got)
	}
	const duration = 200 * time.Millisecond
	if run := onCPU(t, "--duration="+duration.String()); time.Duration(run.EndUnixNs-run.BeginUnixNs) < duration || run.Stress.Programs == 0 {
		t.Errorf("--duration gave %d programs in %d ns", run.Stress.Programs, run.EndUnixNs-run.BeginUnixNs)
	}
}

func TestEmittedProgramIsTheOneThatItsSeedRuns(t *testing.T) {
	t.Parallel()
	choice := []string{"--operations=30", "--threads=2", "--backend=cpu"}
	var kernels uint64
	for _, seed := range []string{"--seed=7", "--seed=8"} {
		text := programs.Gpuspin(t, 0, nil, append([]string{"stress", "--emit=program", seed}, choice...)...).Stdout
		_, plan, err := model.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		want := uint64(plan.Count(model.KernelRun))
		if got := onCPU(t, "--program="+programs.Save(t, text), "--programs=2").Totals.Executed; got != 2*want {
			t.Errorf("%s: two replays ran %d kernels, want %d", seed, got, 2*want)
		}
		kernels += want
	}
	if got := onCPU(t, append(choice, "--seed=7", "--programs=2")...).Totals.Executed; got != kernels {
		t.Errorf("the seeds ran %d kernels, and their programs have %d", got, kernels)
	}
}

// The generator writes none of these.
func TestHandWrittenProgramsPassOnTheCPUDevice(t *testing.T) {
	t.Parallel()
	const start = "load k kernel\nstream a\nstream b\nstream c\nevent e\n"
	for name, text := range map[string]string{
		"a wait outlasts a later record": start + "launch k a spin=100ms\nrecord e a\nwait b e\nrecord e c\nlaunch k b\n",
		"a wide capture": start + "event end\n" + numbered("stream s#\n") + "begin-capture a\nrecord e a\n" +
			numbered("wait s# e\nlaunch k s#\nrecord end s#\nwait a end\n") + "launch k a\nend-capture g a\ninstantiate x g\nreplay x a\n",
		"no kernel": "mark alone\n",
	} {
		t.Run(name, func(t *testing.T) { onCPU(t, "--program="+programs.Save(t, text)) })
	}
}

// numbered repeats lines 70 times, each time with another number for #.
func numbered(lines string) (text string) {
	for i := range 70 {
		text += strings.ReplaceAll(lines, "#", strconv.Itoa(i))
	}
	return text
}

func TestBadInputExitsWith2(t *testing.T) {
	t.Parallel()
	cooperative := programs.Save(t, "load k kernel\nlaunch k default cooperative\n")
	for _, c := range []struct{ args, want string }{
		{"--features=partitions", "the cpu backend lacks partitions"},
		{"--program=" + cooperative, cooperative + ":2: the cpu backend lacks cooperative"},
		{"--emit=program --features=partitions", "the cpu backend lacks partitions"},
		{"--emit=program -o r.json", "does not go with --output"},
		{"--seed=3 --program=" + cooperative, "--seed is for generated programs"},
		{"--program=", "--program is empty"},
		{"--dir=" + cooperative, "--dir: "},
		{"--features=event", `there is no feature "event"`},
		{"--without=events+copy", `there is no feature "copy"`},
		{"--features=events --program=" + cooperative, "does not go with --program"},
		{"--programs=1 --duration=1s", "--duration"},
		{"--duration=0s", "--duration must be more than 0"},
		{"--threads=65", "--threads"},
		{"--operations=2001", "--operations"},
		{"--budget=-1s", "--budget"},
		{"--emit=ptx", "is not program, cuda or hip"},
		{"--emit=hip --features=graph-conditional", "lacks graph-conditional"},
		{"--program=missing.txt", "missing.txt"},
	} {
		outcome := programs.Gpuspin(t, 2, nil, append([]string{"stress", "--backend=cpu"}, strings.Fields(c.args)...)...)
		programs.WantText(t, outcome.Stderr, c.want)
	}
}

func TestBadProgramIsRefusedBeforeTheDriverIsLoaded(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"\ufeffload k kernel\r\n\r\nlanch k default\r\n":   `:3: there is no operation "lanch": did you mean launch?`,
		"load k kernel\nlaunch k default\nunload k\n":      ":3: unload: k may still be running",
		"thread t copies=64\nend\nthread u copies=65\nend": ":3: copies: ",
	} {
		path := programs.Save(t, text)
		outcome := programs.Gpuspin(t, 2, mock.GPUs(t), "stress", "--backend=cuda", "--program="+path)
		programs.WantText(t, outcome.Stderr, path+want)
		if calls := mock.ReadJournal(t, outcome).Calls; len(calls) != 0 {
			t.Errorf("the driver saw %v", calls)
		}
	}
}

func TestLackOfMemoryIsAnErrorAndNoFault(t *testing.T) {
	t.Parallel()
	preload := "LD_PRELOAD=" + programs.Library(t, "calloc.so", "test/stress/testdata/calloc.c")
	file := programs.Save(t, "load k kernel length=776\nmark "+strings.Repeat("m", 95)+"\nrepeat 300\nevent e\nlaunch k default\nend\n")
	// Each is one more than the program needs.
	for what, count := range map[string]string{"symbol": "777", "marker": "101", "objects": "304", "steps": "603", "host records": "1025"} {
		t.Run(what, func(t *testing.T) {
			result, outcome := stress(t, 3, []string{preload, "FAILING_COUNT=" + count}, "--backend=cpu", "--program="+file)
			programs.WantText(t, outcome.Stderr, "out of host memory for the stress program")
			if len(result.Faults) != 0 {
				t.Errorf("the runtime is blamed: %+v", result.Faults)
			}
		})
	}
}

func TestHangHasItsLine(t *testing.T) {
	t.Parallel()
	file := programs.Save(t, "load k kernel\nrepeat 50\nlaunch k default spin=100ms\nsync default\nend\n")
	result, _ := stress(t, 4, nil, "--backend=cpu", "--hang=1ms", "--dir=faults", "--program="+file)
	// That is the sync, unless a busy machine held the thread up elsewhere.
	got := result.Runs[0].Stress.Failure
	if got.Check != model.HangCheck || strings.Contains(got.Detail, "at line 4 ") != slices.Equal(got.Lines, []int{4}) {
		t.Errorf("%+v", got)
	}
}
