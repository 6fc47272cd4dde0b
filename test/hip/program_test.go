//go:build integration

package hip_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gpuspin/gpuspin/test/programs"
)

func TestStressPrograms(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, r runtime) {
		// What is left out meets the faults in docs/findings.md.
		without := "graph-shapes,graph-update,graph-node-toggle"
		if !r.atLeast(6, 0) {
			without += ",streams"
		}
		if r.atLeast(6, 3) {
			without += ",cooperative"
		}
		if r.atLeast(7, 0) {
			without += ",partitions,streams"
		}
		outcome := machine{runtime: r}.gpuspin(t, 0, "stress --backend hip --programs 3 --operations 16 -t 2 --budget 0 -o result.json --without "+without)
		seen := 0
		for _, d := range journalOf(t, outcome).dispatches {
			if d.Symbol == "gpuspin_program.kd" {
				seen++
			}
		}
		if got := outcome.Result(t, "result.json").Runs[0].Totals.Counts; seen == 0 || int(got.Executed) != seen || got.Dispatched != got.Executed {
			t.Errorf("the mock saw %d kernels, and the result has %+v", seen, got)
		}
	})
}

// The programs of docs/findings.md that always fail.
func TestStressFindsTheKnownFaults(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, r runtime) {
		for name, check := range map[string]map[string]string{
			"5.2": {"per-thread": "crash"},
			"6.3": {"child-graph": "order", "set-node": "error", "two-streams": "order"},
			"7.2": {"two-roots": "order", "set-node": "error", "two-streams": "order"},
		}[r.String()] {
			file := filepath.Join(programs.Root, "test", "hip", "findings", name+".txt")
			outcome := programs.Try(t, machine{runtime: r}.command(t, "gpuspin", "stress", "--backend", "hip", "--dir", ".", "--program", file))
			if outcome.Code == 0 {
				t.Errorf("%s passed", name)
			}
			programs.WantText(t, outcome.Stderr, "failed the "+check+" check")
		}
	})
}

// The mock cannot play the kernel that a reproducer compiles, so this does not run it.
func TestReproducerCompiles(t *testing.T) {
	t.Parallel()
	source := filepath.Join(t.TempDir(), "program.cpp")
	if err := os.WriteFile(source, []byte(machine{}.gpuspin(t, 0, "stress --backend hip --emit hip --seed 2 --operations 16").Stdout), 0o666); err != nil {
		t.Fatal(err)
	}
	include := filepath.Join(filepath.Dir(runtimes[0].library), "..", "include")
	programs.Run(t, 0, programs.Command(t, nil, "c++", "-std=c++17", "-fsyntax-only", "-D__HIP_PLATFORM_AMD__", "-isystem", include, source))
}
