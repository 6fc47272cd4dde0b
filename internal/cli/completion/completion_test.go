package completion

import (
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func TestCandidates(t *testing.T) {
	var cli struct {
		Config string
		Run    struct {
			Backend string `short:"b" enum:"auto,cpu,cuda" default:"auto"`
			Overlap bool
			Output  string
			Secret  bool `hidden:""`
		} `cmd:"" default:"withargs"`
		Report struct {
			Metric []string
		} `cmd:""`
		Completion struct {
			Shell string `arg:"" enum:"bash,fish"`
		} `cmd:""`
	}
	app := kong.Must(&cli).Model
	for line, want := range map[string]string{
		"":                             "run report completion",
		"r":                            "run report",
		"--config report r":            "run report",
		"--o":                          "--overlap --output",
		"report --":                    "--metric --help --config",
		"run --s":                      "",
		"run --backend c":              "cpu cuda",
		"run --overlap -b ":            "auto cpu cuda",
		"run --backend=c":              "--backend=cpu --backend=cuda",
		"run --backend =":              "auto cpu cuda",
		"run --backend = a":            "auto",
		"run --backend = cpu --ov":     "--overlap",
		"run --output ":                "",
		"report --metric rate,w":       "rate,wall",
		"report --metric=rate,w":       "--metric=rate,wall",
		"completion ":                  "bash fish",
		"completion bash ":             "",
		"run -- another-program --ove": "",
	} {
		var got []string
		for _, candidate := range Complete(app, strings.Split(line, " "), map[string][]string{"metric": {"rate", "wall"}}) {
			got = append(got, candidate.Word)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}
