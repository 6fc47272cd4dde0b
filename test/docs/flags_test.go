package docs_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/test/programs"
)

// foreign lists other programs' flags. A page may use those of a program that it names.
var foreign = map[string]string{
	"cmake":     "--build",
	"docker":    "--build-arg --config --enable-feature --web --device --gpus --group-add --rm",
	"container": "--device --group-add",
	"mpirun":    "--bind-to",
	"ncu":       "--cache-control --clock-control --csv --log-file --metrics --target-processes",
	"nsys":      "--capture-range --capture-range-end --cpuctxsw --cuda-graph-trace --export --sample --trace --type",
	"nvcc":      "--list", // of a reproducer that it builds
	"numactl":   "--membind --physcpubind",
	"rocprofv3": "--disable-signal-handlers --hip-runtime-trace --kernel-rename --kernel-trace --marker-trace --memory-copy-trace --output-directory --output-file --output-format --pmc",
	"SBATCH":    "--cpus-per-task --gpus-per-task --nodes --ntasks-per-node --time",
	"sha256sum": "--ignore-missing",
	"srun":      "--cpu-bind",
	"tar":       "--strip-components",
	"torchrun":  "--no-python --nproc-per-node --rdzv-id",
}

var (
	anyFlag     = regexp.MustCompile(`(?:^|[^-#\w])(--[a-z][-\w]*)`)
	helpFlag    = regexp.MustCompile(`(?m)^ +(?:-\w, )?--(\[no-\])?([-\w]+)`)
	helpCommand = regexp.MustCompile(`(?m)^  ([a-z]+) `)
	// A command's own words end where another program's may begin.
	invocation = regexp.MustCompile(`(?:^|[\s(])gpuspin ([a-z]+)(| .*?)(?: -- |[|;&)#]|$)`)
	quoted     = regexp.MustCompile(`'[^']*'|"[^"]*"`)
)

// help holds the flags of each command.
type help map[string][]string

func readHelp(t *testing.T) help {
	_, listed, _ := strings.Cut(programs.Gpuspin(t, 0, nil, "--help").Stdout, "Run a workload:")
	// The hidden command cupti has the flags that --profiler-arg passes to the collector.
	h := help{"cupti": nil}
	for _, match := range helpCommand.FindAllStringSubmatch(listed, -1) {
		h[match[1]] = nil
	}
	for command := range h {
		for _, match := range helpFlag.FindAllStringSubmatch(programs.Gpuspin(t, 0, nil, command, "--help").Stdout, -1) {
			h[command] = append(h[command], "--"+match[2])
			if match[1] != "" {
				h[command] = append(h[command], "--no-"+match[2])
			}
		}
	}
	return h
}

// unknown lists the flags on a page that nothing has, and those given to a command that lacks them.
func (h help) unknown(p page) (found []string) {
	var known []string
	for _, flags := range h {
		known = append(known, flags...)
	}
	for program, flags := range foreign {
		if regexp.MustCompile(`\b` + program + `\b`).MatchString(p.source) {
			known = append(known, strings.Fields(flags)...)
		}
	}
	for _, match := range anyFlag.FindAllStringSubmatch(p.source, -1) {
		if !slices.Contains(known, match[1]) {
			found = append(found, match[1])
		}
	}
	for line := range strings.SplitSeq(strings.ReplaceAll(strings.Join(p.code, "\n"), "\\\n", " "), "\n") {
		for _, match := range invocation.FindAllStringSubmatch(quoted.ReplaceAllString(line, "''"), -1) {
			for word := range strings.FieldsSeq(match[2]) {
				if flag, _, _ := strings.Cut(word, "="); strings.HasPrefix(flag, "--") && !slices.Contains(h[match[1]], flag) {
					found = append(found, match[1]+" "+flag)
				}
			}
		}
	}
	return found
}

func TestFlags(t *testing.T) {
	h := readHelp(t)
	p := parsePage("", []byte("--typo, `--pmc`, nsys's --sample, [a](#b--c)\n```console\n"+
		"$ gpuspin inspect a.csv --format json \\\n  --threads=2 | nsys --trace\n$ gpuspin bind -- nsys --trace\n```\n"))
	if found := h.unknown(p); !slices.Equal(found, []string{"--typo", "--pmc", "inspect --threads"}) {
		t.Errorf("of the planted faults, the check found %q", found)
	}
	eachPage(t, func(t *testing.T, p page) {
		if found := h.unknown(p); len(found) > 0 {
			t.Errorf("in no help, and not listed in foreign: %q", found)
		}
	})
}
