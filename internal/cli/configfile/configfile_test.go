package configfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/google/go-cmp/cmp"
)

type runFlags struct {
	Iterations int    `xor:"length"`
	Duration   string `xor:"length"`
	SyncEvery  string
	Backend    string `enum:"auto,cpu" default:"auto"`
	Overlap    bool
	Expect     []string
	Devices    string
}

type commands struct {
	Run     runFlags `cmd:""`
	Devices struct{} `cmd:""`
	Compare struct {
		Threshold string
	} `cmd:""`
}

func parse(t *testing.T, text string, args ...string) (runFlags, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ci.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var got commands
	file, err := Read(path, kong.Must(&commands{}).Model)
	if err == nil {
		_, err = kong.Must(&got, kong.DefaultEnvars("CONFIGTEST"), kong.Resolvers(file)).Parse(append([]string{"run"}, args...))
	}
	return got.Run, err
}

func TestSpellings(t *testing.T) {
	want := runFlags{Iterations: 10, SyncEvery: "1,1e3", Backend: "cpu", Overlap: true, Expect: []string{"rate>=1k", "devices==8"}, Devices: "0"}
	yaml := "iterations: 10\nsync-every: [1, 1e3]\nbackend: cpu\noverlap: true\ndevices: 0\nexpect:\n  - rate>=1k\n  - devices==8\n"
	for name, text := range map[string]string{
		"YAML":         yaml,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(yaml, "\n", "\r\n"),
		"JSON": `{` + "\n\t" + `"iterations": 10, "sync_every": "1,1e3", "backend": "cpu", "overlap": true, "devices": [0],` +
			"\n\t" + `"expect": ["rate>=1k", "devices==8"]}`,
		"sections": "iterations: 99\nbackend: &b cpu\nthreshold: 3%\ncompare: {threshold: 4%}\n" +
			"run: {iterations: 10, sync-every: '1,1e3', backend: *b, overlap: yes, devices: 0, expect: 'rate>=1k,devices==8'}",
	} {
		if got, err := parse(t, text); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s: %v\n%s", name, err, cmp.Diff(want, got))
		}
	}
}

func TestFlagsBeatTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	t.Setenv("CONFIGTEST_SYNC_EVERY", "environment")
	t.Setenv("CONFIGTEST_DEVICES", "environment")
	got, err := parse(t, "sync-every: file\ndevices: file\nbackend: cpu\niterations: 5\nexpect: [file]", "--devices=flag", "--duration=1s", "--expect=flag")
	want := runFlags{SyncEvery: "environment", Devices: "flag", Backend: "cpu", Duration: "1s", Expect: []string{"flag"}}
	if err != nil || !cmp.Equal(got, want) {
		t.Errorf("%v\n%s", err, cmp.Diff(want, got))
	}
}

func TestMistakesNameTheFileAndTheCure(t *testing.T) {
	for text, want := range map[string]string{
		"backend: cpu\nitertions: 5":     `line 2: unknown key "itertions": the nearest is "iterations"`,
		"rnu: {backend: cpu}":            `the nearest is "run"`,
		"compare: {treshold: 1}":         `under compare: the nearest is "threshold"`,
		"compare: {backend: cpu}":        `unknown key "backend" under compare`,
		"sync-every: 1\nsync_every: 2":   "already set on line 1",
		"iterations:":                    "needs a value",
		"iterations: {a: 1}":             "needs a value",
		"\niterations: many":             "line 2: expected a valid",
		"backend: gpu":                   `"gpu" is not one of auto,cpu`,
		"# nothing\n":                    "sets no flag",
		"iterations = 5":                 "write YAML or JSON",
		"backend: cpu\n---\nbackend: x":  "more than one document",
		"{\"backend\": ":                 "yaml:",
		strings.Repeat("[", 60_000):      "depth",
		strings.Repeat("# pad\n", 20000): "limit of 64 KiB",
	} {
		if _, err := parse(t, text); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "ci.yaml") {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("run: &a {iterations: 1, expect: [a, b]}\ncompare: *a\n")
	f.Add("run: &a {run: *a}\n? [x]\n: y")
	names := flagNames(kong.Must(&commands{}).Model)
	f.Fuzz(func(t *testing.T, text string) {
		file := &File{sections: map[string]map[string]entry{}}
		if file.parse([]byte(text), names) != nil {
			return
		}
		for command, section := range file.sections {
			for key := range section {
				if !strings.Contains(strings.Join(names[command], " "), key) || key == "" {
					t.Errorf("took the key %q under %q", key, command)
				}
			}
		}
	})
}
