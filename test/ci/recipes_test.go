//go:build integration

// Package ci_test tries the recipes of docs/ci.md, and gpuspin's output, on the
// real tools that read them.
package ci_test

import (
	"errors"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
	"github.com/gpuspin/gpuspin/test/sample"
)

// recipe matches a block of the page that names its file in a first comment.
var recipe = regexp.MustCompile("(?s)```(?:yaml|bash)\n((?:#![^\n]*\n)?# (\\S+)\n.*?)```")

// A checkout is a folder with every recipe in its place.
type checkout struct {
	t   *testing.T
	dir string
}

func newCheckout(t *testing.T) checkout {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(programs.Root, "docs", "ci.md"))
	if err != nil {
		t.Fatal(err)
	}
	c := checkout{t, t.TempDir()}
	for _, match := range recipe.FindAllStringSubmatch(string(page), -1) {
		c.write(match[2], match[1])
	}
	return c
}

func (c checkout) write(name, text string) {
	c.t.Helper()
	path := filepath.Join(c.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o777)); err != nil {
		c.t.Fatal(err)
	}
}

func (c checkout) read(name string) string {
	c.t.Helper()
	data, err := os.ReadFile(filepath.Join(c.dir, name))
	if err != nil {
		c.t.Fatal(err)
	}
	return string(data)
}

// shell runs a script with gpuspin on PATH, and returns all that it printed.
func (c checkout) shell(code int, script string) string {
	c.t.Helper()
	path := "PATH=" + c.dir + ":" + filepath.Dir(programs.Path(c.t, "gpuspin")) + ":" + os.Getenv("PATH")
	cmd := programs.Command(c.t, []string{path, "HOME=" + c.dir}, "bash", "-ec", script)
	cmd.Dir = c.dir
	outcome := programs.Run(c.t, code, cmd)
	return outcome.Stdout + outcome.Stderr
}

func (c checkout) expect(code int, script string, wants ...string) {
	c.t.Helper()
	output := c.shell(code, script)
	for _, want := range wants {
		if !strings.Contains(output, want) {
			c.t.Errorf("%s: no %q in\n%s", script, want, output)
		}
	}
}

func TestLinters(t *testing.T) {
	c := newCheckout(t)
	c.shell(0, "actionlint .github/workflows/gpu.yml && shellcheck ci/*.sh gpuspin.sbatch")
	c.expect(1, "sed s/matrix.backend/matrix.typo/ .github/workflows/gpu.yml | actionlint -", "typo")
}

// The GitLab job's own steps run the gate and the reports. A CPU shared with
// other tests has no steady speed, so the limits are opened wide.
func TestTheGateScript(t *testing.T) {
	c := newCheckout(t)
	var jobs map[string]struct {
		Script []string
		After  []string `yaml:"after_script"`
	}
	if err := yaml.Unmarshal([]byte(c.read(".gitlab-ci.yml")), &jobs); err != nil {
		t.Fatal(err)
	}
	c.write("ci/build.sh", "#!/bin/sh\n")
	job := jobs["gpu-dispatch"]
	c.expect(0, "export GPUSPIN_BACKEND=cpu GPUSPIN_THRESHOLD=99% GPUSPIN_ITERATIONS=50 GPUSPIN_EXPECT='rate>0'\n"+strings.Join(job.Script, "\n"),
		"pass: gpu-results/new against gpu-results/base", "of 4 tests", "10+10")
	c.shell(0, strings.Join(job.After, "\n"))
	if junit := c.read("gpu-results/junit.xml"); !strings.Contains(junit, "gpuspin.compare.cpu") || !strings.Contains(junit, "expect rate") {
		t.Error(junit)
	}
	c.shell(3, "GPUSPIN_BACKEND=cuda CUDA_VISIBLE_DEVICES= bash ci/gpu-gate.sh base new")
	c.expect(2, "gpuspin report gpu-results --format markdown", "❌ failed")
	// A step that is killed leaves no result, and the last one to end said ok.
	c.write("gpuspin", "#!/bin/sh\n[ $1 != sweep ] || exit 137\nexec "+programs.Path(t, "gpuspin")+` "$@"`)
	c.shell(137, "GPUSPIN_BACKEND=cpu GPUSPIN_ITERATIONS=50 GPUSPIN_EXPECT='rate>0' bash ci/gpu-gate.sh base new")
	c.shell(2, strings.Join(job.After, "\n"))
	programs.WantText(t, c.read("gpu-results/junit.xml"), `failures="1"`, "comparison.json")
	c.expect(2, "gpuspin report gpu-results --format markdown", "❌ not ok")
}

func TestTheKubernetesJobFailsOnTooFewDevices(t *testing.T) {
	c := newCheckout(t)
	var job struct {
		Spec struct {
			Template struct {
				Spec struct {
					Containers []struct{ Command, Args []string }
				}
			}
		}
	}
	if err := yaml.Unmarshal([]byte(c.read("gpuspin-job.yaml")), &job); err != nil {
		t.Fatal(err)
	}
	container := job.Spec.Template.Spec.Containers[0]
	c.expect(1, "'"+strings.Join(append(container.Command, container.Args...), "' '")+"' --backend=cpu --duration=50ms", "expected devices==8")
}

func TestTheSlurmScriptNamesAMissingRank(t *testing.T) {
	c := newCheckout(t)
	c.write("srun", `#!/bin/sh
for rank in 0 2; do
  SLURM_PROCID=$rank SLURM_LOCALID=$rank SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=3 SLURM_TASKS_PER_NODE=3 "$@" --backend=cpu --duration=50ms
done
`)
	c.expect(1, "SLURM_JOB_ID=7 SLURM_NTASKS=3 bash gpuspin.sbatch", "rank 1 of 3 is missing", "did not start together", "expected devices==3")
}

func TestGitHubsMarkdownKeepsNamesAsText(t *testing.T) {
	c, result := newCheckout(t), sample.Repeats(1e5)
	const name = "<img src=x> **b** _i_ `c` [a](b) ![i](y) www.example.invalid https://example.invalid a@example.invalid a|b ~~s~~ &lt; \\"
	result.Runs[0].Devices[0].Name, result.Error = name, new("- item\n1. item\n# heading\n---\n"+name)
	result.Gates = []results.Gate{{Expression: "rate>1", Passed: true, Detail: name}}
	sample.Save(t, c.dir, "r.json", result)
	page := c.shell(0, "gpuspin report r.json --format markdown | cmark-gfm --unsafe -e table -e autolink -e strikethrough")
	if tag := regexp.MustCompile(`<(img|em|code|a|del|ol|hr|h1)\b|<blockquote>\s*<ul`).FindString(page); tag != "" {
		t.Errorf("%s in\n%s", tag, page)
	}
	if text := strings.ReplaceAll(html.UnescapeString(page), "\u2060", ""); strings.Count(text, name) != 3 {
		t.Errorf("the name is not whole in the title, the error and the table:\n%s", text)
	}
}

func TestBenchstatReadsTheBenchFormat(t *testing.T) {
	c := newCheckout(t)
	sample.Save(t, c.dir, "base.json", sample.Repeats(99e3, 99.5e3, 100e3, 100e3, 100.5e3, 101e3))
	sample.Save(t, c.dir, "new.json", sample.Repeats(79e3, 79.5e3, 80e3, 80e3, 80.5e3, 81e3))
	c.expect(0, `for side in base new; do gpuspin report $side.json --format bench > $side.txt; done
		benchstat base.txt new.txt 2> complaints; test ! -s complaints`, "dispatches/s", "-20.00% (p=0.002 n=6)", "device: Sample GPU", "round_trip-p99-sec")
	c.expect(0, `export GPUSPIN_BACKEND=cpu GPUSPIN_FORMAT=bench GPUSPIN_REPEAT=2
		{ gpuspin sweep -n 50 -t 1,2; gpuspin copy --size 4K; gpuspin collective all-reduce -b 1K -e 1K; } > real.txt
		benchstat real.txt 2> complaints; test ! -s complaints`, "backend: cpu", "Dispatch/iterations=50/threads=2", "Copy/direction=h2d", "Collective/operation=all-reduce", "GB/s")
}
