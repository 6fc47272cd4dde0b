//go:build integration

// Package release_test checks that programs written against the last release
// still work, and that its files still open whole. store.sh makes testdata, so
// that no test needs git's history.
package release_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/test/programs"
	"github.com/gpuspin/gpuspin/test/traces"
)

func stored(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(programs.Root, "test", "release", "testdata", pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("testdata has no %s: %v", pattern, err)
	}
	return paths
}

func stem(path string) string { return strings.TrimSuffix(path, filepath.Ext(path)) }

// inRoot runs a tool at the top of the tree, and returns what it prints.
func inRoot(t *testing.T, tool string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), tool, args...)
	cmd.Dir, cmd.Stderr = programs.Root, &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(output)
}

func TestExportedNamesRemain(t *testing.T) {
	apidiff := filepath.Join(programs.Root, ".cache", "bin", "apidiff")
	for _, export := range stored(t, "api/*.export") {
		name := filepath.Base(stem(export))
		t.Run(name, func(t *testing.T) {
			// apidiff exits 0 whatever it finds.
			if changes := inRoot(t, apidiff, "-incompatible", export, "./"+name); changes != "" {
				t.Errorf("incompatible changes:\n%s", changes)
			}
		})
	}
}

// accepts asks for help too, so that the command does not run. A flag that
// lacks its value is refused in other words than an unknown one.
func accepts(t *testing.T, command string, flags ...string) bool {
	t.Helper()
	outcome := programs.Try(t, programs.Command(t, nil, slices.Concat([]string{programs.Path(t, "gpuspin"), command, "--help"}, flags)...))
	if outcome.Code == 0 {
		return strings.HasPrefix(outcome.Stdout, "Usage: gpuspin "+command)
	}
	return len(flags) > 0 && !strings.Contains(outcome.Stderr, "unknown flag")
}

func TestCommandsAndFlagsAreAccepted(t *testing.T) {
	if accepts(t, "absent") || accepts(t, "run", "--absent") || accepts(t, "run", "-Z") {
		t.Fatal("the test cannot tell what is accepted from what is not")
	}
	for line := range strings.Lines(programs.ReadFile(t, stored(t, "flags.txt")[0])) {
		words := strings.Fields(line)
		t.Run(words[0], func(t *testing.T) {
			t.Parallel()
			if !accepts(t, words[0]) {
				t.Fatal("the command is gone")
			}
			for _, flag := range words[1:] {
				if flag != "--version" && !accepts(t, words[0], flag) {
					t.Errorf("%s is gone", flag)
				}
			}
		})
	}
	programs.Gpuspin(t, 0, nil, "--version")
}

func TestFilesOpenWhole(t *testing.T) {
	paths := stored(t, "files/*.json")
	// These have the fields that only a GPU fills.
	for _, run := range traces.All(t) {
		paths = append(paths, run.ResultPath())
	}
	for _, path := range paths {
		t.Run(filepath.Join(filepath.Base(filepath.Dir(path)), filepath.Base(path)), func(t *testing.T) {
			report := func(format string) string {
				cmd := programs.Command(t, nil, programs.Path(t, "gpuspin"), "report", "--format", format, filepath.Base(path))
				// In the file's own folder, the path of its records reads as it was written.
				cmd.Dir = filepath.Dir(path)
				outcome := programs.Try(t, cmd)
				if outcome.Code > 1 || outcome.Stdout == "" {
					t.Fatalf("%s: exit %d\n%s", format, outcome.Code, outcome.Stderr)
				}
				return outcome.Stdout
			}
			wantNothingLost(t, programs.ReadFile(t, path), report("json"))
			for _, format := range []string{"table", "markdown", "html", "csv", "junit"} {
				report(format)
			}
		})
	}
}

func TestRecordsOpenWhole(t *testing.T) {
	for _, path := range stored(t, "files/*.batches") {
		t.Run(filepath.Base(stem(path)), func(t *testing.T) {
			wantNothingLost(t, programs.ReadFile(t, path), inRoot(t, "go", "run", "./test/release/batches", stem(path)+".json"))
		})
	}
}

func wantNothingLost(t *testing.T, before, after string) {
	t.Helper()
	old, now := leaves(t, before), leaves(t, after)
	for path, want := range old {
		if got, present := now[path]; !present {
			t.Errorf("%s is lost", path)
		} else if got != want {
			t.Errorf("%s was %s, and is %s", path, want, got)
		}
	}
}

// leaves maps each path in a JSON text to its value. An array's value is its
// length and an object has none, so that new fields are the one change allowed.
func leaves(t *testing.T, text string) map[string]string {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var root any
	if err := decoder.Decode(&root); err != nil {
		t.Fatal(err)
	}
	found := map[string]string{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			found[path] = "an object"
			for name, field := range value {
				walk(path+"."+name, field)
			}
		case []any:
			found[path] = fmt.Sprint("an array of ", len(value))
			for i, item := range value {
				walk(fmt.Sprintf("%s[%d]", path, i), item)
			}
		default:
			found[path] = fmt.Sprintf("%#v", value)
		}
	}
	walk("", root)
	return found
}
