package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/test/programs"
)

func TestNoOutputReplacesAnotherFile(t *testing.T) {
	t.Parallel()
	dir := gpuspin(t, 0, "run -n 5 --repeat 5 --records a.bin -o a.json").Dir
	at := func(name string) string { return filepath.Join(dir, name) }
	for _, err := range []error{
		os.MkdirAll(at("traces/host"), 0o777),
		os.WriteFile(at("traces/host/t.csv"), []byte("name,start_ns,end_ns\nother,1,2\n"), 0o666),
		os.WriteFile(at("job.yaml"), []byte("output: a.json\n"), 0o666),
		os.WriteFile(at("own.yaml"), []byte("report:\n  output: own.md\n"), 0o666),
		os.WriteFile(at("b.json"), []byte(programs.ReadFile(t, dir, "a.json")), 0o666),
		os.Link(at("a.bin"), at("hard")),
		os.Symlink("a.bin", at("soft")),
		os.Symlink("new", at("dangling")),
		os.Symlink("traces/host", at("folder")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	kept := map[string]string{}
	for _, name := range []string{"a.json", "a.bin", "job.yaml", "traces/host/t.csv"} {
		kept[name] = programs.ReadFile(t, dir, name)
	}
	const outputs, input = "name the same file", "one of the files to read"
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"run -n 5 --records new -o $PWD/new", 2, outputs},
		{"run -n 5 --records dangling -o new", 2, outputs},
		{"run -n 5 --records folder/../new -o traces/new", 2, outputs},
		{"run -n 5 --records hard -o a.bin", 2, outputs},
		{"run -n 5 --records /dev/stdout -o /dev/stdout", 2, outputs},
		{"copy --size 4K -o new --trace-file traces/../new", 2, outputs},
		{"collective all-reduce -b 1K -e 1K -o new --output_file ./new", 2, outputs},
		{"validate --command {cmd} -o new --junit $PWD/new", 2, outputs},
		{"run -n 5 --config job.yaml -o job.yaml", 2, input},
		{"report a.json --format perfetto -o a.bin", 2, input},
		{"report a.json -o soft", 2, input},
		{"report . -o hard", 2, input},
		{"compare a.json b.json -o a.bin", 2, input},
		{"export a.json --trace-file hard", 2, input},
		{"verify a.json traces --junit a.bin", 2, input},
		{"verify a.json traces --junit traces/host/t.csv", 2, input},
		{"verify a.json folder --junit traces/host/t.csv", 2, input},
		// A JUnit report may be written beside the trace, and written again.
		{"verify a.json traces --junit traces/junit.xml", 1, ""},
		{"verify a.json traces --junit traces/junit.xml", 1, ""},
		{"run -n 5 --records folder/../other -o other", 0, ""},
		{"run -n 5 -o /dev/null --trace-file /dev/null", 0, ""},
		{"report b.json --config job.yaml", 0, "report has no use for output"},
		{"compare b.json b.json --config job.yaml", 0, "compare has no use for output"},
		{"report b.json --config own.yaml", 0, ""},
	} {
		args := strings.Fields(c.args)
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], "$PWD", dir)
		}
		cmd := programs.Command(t, onCPU, append([]string{programs.Path(t, "gpuspin")}, args...)...)
		cmd.Dir = dir
		if got := programs.Try(t, cmd); got.Code != c.code || !strings.Contains(got.Stderr, c.want) {
			t.Errorf("%s: exit %d, want %d and %q\n%s", c.args, got.Code, c.code, c.want, got.Stderr)
		}
		for name, text := range kept {
			if programs.ReadFile(t, dir, name) != text {
				t.Fatalf("%s changed %s", c.args, name)
			}
		}
	}
	if _, err := os.Stat(at("new")); err == nil {
		t.Error("a refused command wrote its output")
	}
	programs.WantText(t, programs.ReadFile(t, dir, "own.md"), "dispatch")
}

func TestPeakRepeatsItsOptionsInTheRerunLine(t *testing.T) {
	t.Parallel()
	outcome := gpuspin(t, 0, "peak --budget 300ms --streams 1 --bind auto --devices 0 --stall-timeout 90s")
	lines := strings.Split(strings.TrimSpace(outcome.Stdout), "\n")
	line := lines[len(lines)-1]
	programs.WantText(t, line, "gpuspin run --backend=cpu --devices=0 --stall-timeout=1m30s --bind=auto ")
	gpuspin(t, 0, strings.TrimPrefix(line, "gpuspin "))
}

func TestRecordsMayNotShareAFileWithWhatIsPrinted(t *testing.T) {
	t.Parallel()
	for _, redirect := range []string{">r.bin", "2>r.bin"} {
		programs.Run(t, 2, programs.Command(t, onCPU, "sh", "-c", `"$0" run -n 5 --records r.bin `+redirect, programs.Path(t, "gpuspin")))
	}
}
