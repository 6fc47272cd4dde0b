package validate_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/mock"
	"github.com/gpuspin/gpuspin/test/programs"
)

const victimProgram = `load a first_kernel
load b victim
stream s
push outer
launch a s spin=2ms
push inner
launch b s grid=3,2,1 spin=2ms
pop
launch a s grid=4
sync s
pop
thread t
  mark elsewhere
  launch a per-thread grid=5
end
`

func TestRequiredCheckOfAProgramMustBeWhole(t *testing.T) {
	t.Parallel()
	const (
		launch = "load k kernel\nstream s\nlaunch k s\nsync s\n"
		replay = "graph g\nnode n g k grid=2\ninstantiate x g\nreplay x s\n"
	)
	for name, c := range map[string]struct{ text, fault, require, failed string }{
		"no markers or copies": {launch + replay, "none", "all", ""},
		"a tool with no calls": {launch, "no-calls", "all", ""},
		"a pause":              {launch + "resume\nlaunch k s grid=3\nsync s\npause\n", "paused-call", "all", ""},
		"some calls":           {launch + replay, "no-replay-calls", "all", "correlation calls timeline"},
		"some calls, unasked":  {launch + replay, "no-replay-calls", "count", ""},
		"no marks":             {launch + "push p\npop\n", "none", "marks,ranges", "marks"},
		"calls across a pause": {launch + "resume\npause\n", "none", "calls", "calls"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, report := validateWith(t, min(len(c.failed), 1), nil, "--program", programs.Save(t, c.text), "--command", fake(t, c.fault), "--require", c.require)
			if failed := strings.Join(report.Workloads[0].Attempts[0].Trace.Failed(), " "); failed != c.failed {
				t.Errorf("%q failed, want %q", failed, c.failed)
			}
		})
	}
}

func TestCheckOfSomeKernelsDoesNotPass(t *testing.T) {
	t.Parallel()
	const (
		launch   = "load k kernel\nstream s\nlaunch k s grid=2\nlaunch k s grid=2\nsync s\n"
		copies   = "thread t copies=3\nrepeat 4\nlaunch k per-thread spin=100us\nlaunch bare per-thread\nend\nend\n"
		threads  = launch + "load bare no_arguments args=0\n" + copies
		streams  = launch + "stream u\nlaunch k s\nlaunch k u\n"
		buffers  = launch + "host-buffer h 64\ndevice-buffer d 64\n"
		captured = buffers + "begin-capture s\ncopy d h s\nend-capture g s\ninstantiate x g\nreplay x s\n"
		byKernel = "streams correlation order durations timeline"
	)
	for name, c := range map[string]struct{ text, fault, require, failed, partial, detail string }{
		"no thread ids":           {threads, "no-threads+no-calls", "count", "", "streams order durations timeline", "24 kernels could not be checked, since the trace has no thread ids"},
		"no thread ids, required": {threads, "no-threads+no-calls", "all", "threads streams order durations timeline", "", ""},
		"no arguments":            {threads, "none", "all", "", "durations timeline", "12 kernels could not be checked, since the ledger"},
		"two streams":             {streams, "none", "all", "", byKernel, "2 kernels could not be checked, since look-alikes"},
		"two streams, by name":    {streams, "none", "order", "order", "", ""},
		"unpaired, other device":  {threads, "no-threads+other-device", "count", "devices", "", ""},
		"one lost, one doubled":   {launch, "first-for-all+no-calls", "count", "duplicates", "", ""},
		"a copy in a graph":       {captured, "none", "all", "", "order timeline", "1 copy could not be checked, since a graph's copies"},
		"a copy with no call":     {buffers + "copy d h s\n", "no-calls", "all", "", "order timeline", "1 copy could not be checked, since the trace does not link"},
		"a copy with its call":    {buffers + "copy d h s\n", "none", "order,timeline", "", "", ""},
		"calls in a range":        {"push p\n" + launch + "mark m\ngraph g\nnode n g k\ninstantiate x g\nreplay x s\npop\n", "no-replay-calls", "count", "", "timeline nesting", "leaves some kinds of call out"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, report := validateWith(t, min(len(c.failed), 1), nil, "--program", programs.Save(t, c.text), "--command", fake(t, c.fault), "--require", c.require)
			trace := report.Workloads[0].Attempts[0].Trace
			for _, check := range trace.Checks {
				if slices.Contains(strings.Fields(c.failed), check.Name) && check.Status != verify.Fail {
					t.Errorf("did not fail: %+v", check)
				}
				if slices.Contains(strings.Fields(c.partial), check.Name) {
					programs.WantText(t, check.Detail, "only in part: ", c.detail)
				}
			}
		})
	}
}

func TestSuiteAndSearchRequireWhatEachProgramHas(t *testing.T) {
	t.Parallel()
	validateWith(t, 0, nil, "--scenario", "reload,single", "--command", fake(t, "none"), "--require", "names,copies")
	outcome, report := validateWith(t, 1, nil, "--stress", "--programs", "1", "--operations", "5", "--features", "events",
		"--command", fake(t, "none"), "--require", "all,marks")
	if len(report.Faults) != 0 {
		t.Errorf("the profiler is blamed: %+v", report.Faults)
	}
	programs.WantText(t, outcome.Stderr, "marks could not be checked in any program")
}

func TestEachDamageToAProgramsTraceFailsItsCheck(t *testing.T) {
	t.Parallel()
	file := programs.Save(t, victimProgram)
	_, report := validateWith(t, 0, nil, "--program", file, "--command", fake(t, "none"),
		"--require", "names,nesting,threads,streams,geometry,order,durations,correlation,timeline,ranges,marks")
	if trace := report.Workloads[0].Attempts[0].Trace; trace.Found != 4 {
		t.Errorf("%+v", trace)
	}
	for fault, check := range map[string]string{
		"lost": "count", "doubled": "duplicates", "renamed": "names", "reshaped": "geometry", "other-stream": "streams", "other-thread": "threads",
		"other-call": "correlation", "zero-times": "times", "shortened": "durations", "early": "order", "range-lost": "ranges", "range-outside": "nesting",
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			outcome, report := validateWith(t, 1, nil, "--program", file, "--command", fake(t, fault))
			trace := report.Workloads[0].Attempts[0].Trace
			if trace == nil || !slices.Contains(trace.Failed(), check) {
				t.Fatalf("%s did not fail:\n%s", check, outcome.Stdout)
			}
			// The victim is launched on line 7, in the range of line 6. A record with no time has no step.
			namesVictim := func(c verify.Check) bool { return slices.Contains(c.Lines, 6) || slices.Contains(c.Lines, 7) }
			if !slices.ContainsFunc(trace.Checks, namesVictim) && check != "times" {
				t.Errorf("no check has its line: %+v", trace.Checks)
			}
		})
	}
}

func TestSearchRaisesNoFalseAlarm(t *testing.T) {
	t.Parallel()
	outcome, report := validateWith(t, 0, nil, "--stress", "--programs", "12", "--budget", "10m", "--command", fake(t, "none"), "--require", "all")
	// Some of these programs have look-alike kernels.
	programs.WantText(t, outcome.Stdout, "only in part", "timeline (")
	if s := report.Stress; s.Programs != 12 || len(report.Faults) != 0 || slices.Contains(s.Unchecked, "names") || !slices.Contains(s.Lacking, "partitions") {
		t.Errorf("%+v", s)
	}
}

// These two programs have one text, for a mark and for a range.
func TestTraceOfSeveralProgramsPasses(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	result := filepath.Join(dir, "result.json")
	programs.Gpuspin(t, 0, nil, "stress", "--backend=cpu", "--features=markers", "--operations=20", "--seed=11", "--programs=2",
		"--output", result, "--records", filepath.Join(dir, "records.bin"))
	read, err := results.Read(result)
	if err == nil {
		err = profileProgram("none", dir, read)
	}
	if err != nil {
		t.Fatal(err)
	}
	programs.Gpuspin(t, 0, nil, "verify", result, filepath.Join(dir, "trace.csv"), "--require", "all")
}

func TestSearchFindsEachFaultOnce(t *testing.T) {
	t.Parallel()
	const features = "module-reload,graph-node-toggle,events"
	command := fake(t, "stale-name+toggle-loss")
	outcome, report := validateWith(t, 1, nil, "--stress", "--programs", "12", "--budget", "10m", "--operations", "40", "--threads", "1",
		"--features", features, "--command", command, "--junit", "junit.xml")
	var found []string
	for _, f := range report.Faults {
		found = append(found, f.Blame+" "+f.Check+" "+strings.Join(f.Features, "+"))
		if f.Operations > 20 || !f.Minimal || f.Tries == 0 || f.Reproduced != f.Tries {
			t.Errorf("%+v", f)
		}
		programs.WantText(t, programs.ReadFile(t, f.Source), "int main(")
		validateWith(t, 1, nil, "--program", f.Program, "--command", command)
	}
	slices.Sort(found)
	if want := []string{"profiler count graph-node-toggle", "profiler names module-reload"}; !slices.Equal(found, want) {
		t.Errorf("found %q:\n%s", found, outcome.Stdout)
	}
	programs.WantText(t, programs.ReadFile(t, outcome.Dir, "junit.xml"), `failures="2"`)
}

func TestSearchRefusesFlagsThatItWouldIgnore(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string]string{
		"--seed 3":                        "--seed needs --stress",
		"--stress --suite":                "--suite does not go with",
		"--stress --features cooperative": "lacks cooperative",
		"--stress --features evnts":       "events",
	} {
		args := slices.Concat(onCPU, []string{"--command", fake(t, "none")}, strings.Fields(flags))
		programs.WantText(t, programs.Gpuspin(t, 2, nil, args...).Stderr, want)
	}
}

func TestScenarioThatTheBackendLacksIsNotCheckable(t *testing.T) {
	t.Parallel()
	flags := []string{"--backend", "cuda", "--junit", "junit.xml", "-n", "1", "--command", fake(t, "none"), "--scenario"}
	outcome, report := validateWith(t, 0, mock.GPUs(t), append(flags, "conditional,single")...)
	if w := report.Workloads[0]; w.Verdict != verify.NotCheckable || w.Error != nil {
		t.Errorf("%+v", w)
	}
	programs.WantText(t, unwrapped(outcome.Stdout), "conditional is not checkable: the cuda backend lacks graph-conditional")
	programs.WantText(t, programs.ReadFile(t, outcome.Dir, "junit.xml"), "<skipped", "lacks graph-conditional")
	programs.Gpuspin(t, 2, mock.GPUs(t), slices.Concat(onCPU, flags, []string{"conditional"})...)
}

func TestRefusalOfAProgramNamesTheUsersFile(t *testing.T) {
	t.Parallel()
	path := programs.Save(t, "load k a\nstream s partition=1\nlaunch k s\n")
	outcome := programs.Gpuspin(t, 2, nil, slices.Concat(onCPU, []string{"--command", fake(t, "none"), "--program", path})...)
	programs.WantText(t, outcome.Stderr, path+":2: the cpu backend lacks partitions")
}
