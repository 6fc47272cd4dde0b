//go:build integration

package hip_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
)

func recorder(t *testing.T, name string) string {
	t.Helper()
	return programs.Library(t, name, "test/hip/roctx/recorder.c")
}

// recorded returns what the recorder saw on each thread, each event ending in a comma.
func recorded(t *testing.T, outcome programs.Outcome) map[int]string {
	t.Helper()
	threads := map[int]string{}
	for line := range strings.Lines(programs.ReadFile(t, outcome.Dir, "markers.txt")) {
		id, event, _ := strings.Cut(strings.TrimSpace(line), " ")
		thread, _ := strconv.Atoi(id)
		threads[thread] += event + ","
	}
	if threads[0] != "exit," {
		t.Errorf("the exit handlers did not run once: %q", threads[0])
	}
	return threads
}

func TestMarkersOnTheLaunchingThreads(t *testing.T) {
	t.Parallel()
	m := machine{preload: recorder(t, "recorder.so")}
	for flags, want := range map[string]string{
		"":                              "start run," + strings.Repeat("mark iteration,launch,", 6) + "stop own,",
		"--launch graph --graph-size 3": "start run," + strings.Repeat("mark iteration,replay,", 2) + "stop own,",
		"--markers off":                 strings.Repeat("launch,", 6),
	} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			outcome := m.gpuspin(t, 0, "run --backend hip -n 6 -t 3 -o result.json "+flags)
			threads, run := recorded(t, outcome), outcome.Result(t, "result.json").Runs[0]
			for _, worker := range run.Workers {
				got := strings.Replace(threads[worker.OSThreadID], "stream,", "", 1)
				if config, _ := run.Config.(results.DispatchConfig); config.Launch == "graph" {
					got = regexp.MustCompile(`^(launch,)+`).ReplaceAllString(got, "") // the capture
				}
				if got != want || int(worker.Marks) != strings.Count(want, "mark") || int(worker.Ranges) != strings.Count(want, "start") {
					t.Errorf("worker %d lists %d marks and %d ranges\n got %s\nwant %s", worker.Index, worker.Marks, worker.Ranges, got, want)
				}
			}
		})
	}
	t.Run(dropIn, func(t *testing.T) {
		t.Parallel()
		all, want := "", "start run,stream,"+strings.Repeat("mark iteration,launch,", 4)+"stop own,"
		for _, events := range recorded(t, programs.Run(t, 0, m.command(t, dropIn, "4", "3"))) {
			all += events + "\n"
		}
		if strings.Count(all, want) != 3 || strings.Count(all, "mark") != 12 || strings.Count(all, "reset") != 1 {
			t.Errorf("want three threads of %s and one reset:\n%s", want, all)
		}
	})
}

// Under rocprof v1 and v2, nothing is preloaded.
func TestMarkersReachAnInstalledRoctx(t *testing.T) {
	t.Parallel()
	folder := filepath.Dir(recorder(t, "libroctx64.so.4"))
	r := runtimes[0]
	if beside, _ := filepath.Glob(filepath.Join(filepath.Dir(r.library), "libroctx64.*")); beside != nil {
		// The runtime's own roctx would win, so the runtime is reached through another folder.
		r.library = filepath.Join(folder, "libamdhip64.so")
		if err := os.Symlink(runtimes[0].library, r.library); err != nil {
			t.Fatal(err)
		}
	}
	outcome := machine{runtime: r, env: []string{"LD_LIBRARY_PATH=" + folder}}.gpuspin(t, 0, "run --backend hip -n 2 -t 1 -o result.json")
	got := recorded(t, outcome)[outcome.Result(t, "result.json").Runs[0].Workers[0].OSThreadID]
	if want := "start run,mark iteration,mark iteration,stop own,"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestProfilerIsPausedAndResumed(t *testing.T) {
	t.Parallel()
	outcome := machine{preload: recorder(t, "recorder.so")}.gpuspin(t, 0, "run --scenario pause --backend hip -o result.json")
	var phases, events []string
	for _, run := range reconcile(t, outcome.Result(t, "result.json"), journalOf(t, outcome).only(t, spinKernel)) {
		phases = append(phases, run.config.Profiler)
	}
	if want := []string{"resume", "pause", "paused", "resume"}; !slices.Equal(phases, want) {
		t.Fatalf("phases %q, want %q", phases, want)
	}
	for _, match := range regexp.MustCompile(`(?m) (launch|resume 0|pause 0)$`).FindAllStringSubmatch(programs.ReadFile(t, outcome.Dir, "markers.txt"), -1) {
		events = append(events, match[1])
	}
	// One pause follows both workers' last launches, since rocprofv3 aborts on a second. The 0 means every thread.
	got := regexp.MustCompile(`(launch,)+`).ReplaceAllString(strings.Join(events, ",")+",", "launch,")
	if got != "resume 0,launch,resume 0,launch,pause 0,launch,resume 0,launch," {
		t.Errorf("got %s", got)
	}
}
