package validate

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	_ "github.com/gpuspin/gpuspin/test/seeded"
)

func commandOf(t *testing.T, name string, pauses bool, args ...string) string {
	t.Helper()
	p, err := Known(name, shell, args, "gpuspin")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(p.argv("OUT", pauses, []string{"CMD"})[1:], " ")
}

// The options are those of the option table in ROCm's "Using rocprofv3", with
// the number of values that each takes.
func TestRocprofv3GetsOnlyDocumentedOptions(t *testing.T) {
	documented := map[string]int{
		"--kernel-trace": 0, "--marker-trace": 0, "--hip-runtime-trace": 0, "--memory-copy-trace": 0,
		"--output-format": 1, "--output-file": 1, "--output-directory": 1,
	}
	args := strings.Fields(commandOf(t, "rocprofv3", true))
	for args[0] != "--" {
		values, ok := documented[args[0]]
		if !ok {
			t.Fatalf("%s is not documented, or comes twice", args[0])
		}
		delete(documented, args[0])
		args = args[1+values:]
	}
	if len(documented) > 0 || !slices.Equal(args, []string{"--", "CMD"}) {
		t.Errorf("%v were left out, and %v follows", documented, args)
	}
}

func TestUsersOptionsReplaceOurs(t *testing.T) {
	want := "profile --sample none --cpuctxsw none --export sqlite --output OUT/trace --capture-range cudaProfilerApi " +
		"--capture-range-end repeat --cuda-graph-trace=graph -tcuda CMD"
	if diff := cmp.Diff(want, commandOf(t, "nsys", true, "--cuda-graph-trace=graph", "-tcuda")); diff != "" {
		t.Error(diff)
	}
	if got := commandOf(t, "nsys", false); strings.Contains(got, "capture") {
		t.Errorf("a workload that never resumes the profiler would not be traced: %s", got)
	}
	if got := commandOf(t, "ncu", false, "--set", "full"); strings.Contains(got, "--metrics") {
		t.Error(got)
	}
}

func TestNsysIsFoundInsideNsightCompute(t *testing.T) {
	root, _ := filepath.EvalSymlinks(t.TempDir())
	ncu, nsys := filepath.Join(root, "compute", "ncu"), filepath.Join(root, "compute", "host", "target-linux-x64", "nsys")
	for _, err := range []error{
		os.MkdirAll(filepath.Dir(nsys), 0o777), os.WriteFile(nsys, nil, 0o777), os.WriteFile(ncu, nil, 0o777), os.Symlink(ncu, filepath.Join(root, "ncu")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", root)
	// A machine's own Nsight Systems would rightly come first.
	inCompute := tool{places: func() []string {
		return slices.DeleteFunc(nsysPlaces(), func(place string) bool { return !strings.HasPrefix(place, root) })
	}}
	if got, err := inCompute.find("nsys", ""); got != nsys {
		t.Errorf("found %q: %v", got, err)
	}
}

// The shell itself is the judge of the quoting.
func FuzzExpand(f *testing.F) {
	f.Add("/tmp/plain", "--flag=1")
	f.Add(`it's "$HOME" \ {cmd}`, "a  b\n`c`;*")
	f.Add("", "'")
	f.Fuzz(func(t *testing.T, out, word string) {
		if strings.Contains(out+word, "\x00") || len(out+word) > 1000 {
			t.Skip("no argument can hold this")
		}
		show := []string{"printf", "[%s]", word}
		line := expand(`printf '[%s]' {out} "{out}" '{out}' \'{out}; {cmd}; sh -c '{cmd}'; sh -c "{cmd}"`, out, show)
		got, err := exec.Command(shell, "-c", line).Output()
		if want := strings.Repeat("["+out+"]", 3) + "['" + out + "]" + strings.Repeat("["+word+"]", 3); string(got) != want {
			t.Errorf("%s\ngave %q, want %q: %v", line, got, want, err)
		}
	})
}

func TestSearchBracketsBothLimits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := Limit{Bare: rapid.Float64Range(1, 2e7).Draw(t, "bare")}
		slows := rapid.Float64Range(0, 2).Draw(t, "slows") * l.Bare
		fails := rapid.Float64Range(0, 2).Draw(t, "fails") * l.Bare
		reach := rapid.Float64Range(0.5, 1.1).Draw(t, "reach") * l.Bare
		start := rapid.Float64Range(0, 2).Draw(t, "start") * l.Bare
		_ = l.search(start, func(rate float64) (Step, error) {
			step := Step{Rate: rate, Reached: &rate, Effect: Held, Slowed: rate > slows}
			switch {
			case len(l.Steps) > 80:
				t.Fatalf("no end: %v", l.Steps)
			case rate > fails:
				step.Effect = Failed
			case step.Slowed:
				step.Effect = Slowed
			case rate > reach:
				step.Effect = Unreached
			}
			return step, nil
		})
		first := min(slows, fails)
		if l.Held != nil && *l.Held > first || l.Broke != nil && (*l.Broke <= first || (*l.By == Failed) != (*l.Broke > fails)) {
			t.Fatalf("wrong side: %v", l.Steps)
		}
		for limit, found := range map[float64]*float64{first: l.Broke, slows: l.SlowedAt, fails: l.FailedAt} {
			if found != nil && *found <= limit {
				t.Fatalf("%v is below the limit %v: %v", *found, limit, l.Steps)
			}
			if l.Held != nil && limit < reach && limit < 0.99*l.Bare && (found == nil || *found > searchPrecision*limit) {
				t.Fatalf("not narrowed to %v: %v", limit, l.Steps)
			}
		}
	})
}
