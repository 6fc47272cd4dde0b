package compare

import (
	"flag"
	"math/rand/v2"
	"testing"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/results"
)

var comparisons = flag.Int("comparisons", 300, "simulated comparisons for each figure")

// A world makes one side's results: 20 points, with 3% noise on each repeat.
type world struct {
	files, repeats int
	// shift is the noise of a process, which all its points and repeats share.
	shift float64
}

// side reuses its results, since making them costs more than comparing them.
func (w world) side() func(random *rand.Rand, loss float64) Input {
	const points = 20
	all := make([]*results.Result, w.files)
	for file := range all {
		all[file] = &results.Result{Status: results.OK}
		for i := range points * w.repeats {
			all[file].Runs = append(all[file].Runs, results.Run{
				Workload: results.Dispatch, Status: results.OK, Point: i % points, Repeat: i / points,
				Config: results.DispatchConfig{Threads: 1 + i%points},
				Totals: results.Totals{Figures: results.Figures{DispatchesPerSecond: new(0.0)}},
			})
		}
	}
	return func(random *rand.Rand, loss float64) Input {
		for _, result := range all {
			processBias := 1 + w.shift*random.NormFloat64()
			for i := range result.Runs {
				rate := result.Runs[i].Totals.DispatchesPerSecond
				*rate = 1e5 * processBias * (1 + 0.03*random.NormFloat64())
				if result.Runs[i].Point == 7 {
					*rate *= 1 - loss
				}
			}
		}
		return input(all...)
	}
}

// alarms returns the share of comparisons that fail. With a loss, only those
// count that find it at the right point.
func (w world) alarms(t *testing.T, n int, loss float64) float64 {
	t.Helper()
	random, base, next, failed := rand.New(rand.NewPCG(1, 2)), w.side(), w.side(), 0
	for range n {
		got, err := Compare(base(random, 0), next(random, loss), defaults)
		if err != nil || exit.Of(got.Err()) == exit.Usage {
			t.Fatal(got, err)
		}
		if got.Verdict == Fail && (loss == 0 || got.Changes[7].Outcome == Regressed) {
			failed++
		}
	}
	t.Logf("%+v, loss %g: %d of %d comparisons failed", w, loss, failed, n)
	return float64(failed) / float64(n)
}

func TestSimulatedRunners(t *testing.T) {
	for name, w := range map[string]world{
		"10 repeats in one steady process": {files: 1, repeats: 10},
		"10 processes that differ by 2%":   {files: 10, repeats: 1, shift: 0.02},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if share := w.alarms(t, *comparisons, 0); share >= 0.01 {
				t.Errorf("%.1f%% false alarms, want under 1%%", 100*share)
			}
			if share := w.alarms(t, *comparisons/2, 0.10); share < 0.95 {
				t.Errorf("caught %.1f%% of losses, want 95%%", 100*share)
			}
		})
	}
}

// This is the reason for the warning about a side of one process, and shows
// that the simulation can raise false alarms.
func TestRepeatsInOneProcessAreNotIndependent(t *testing.T) {
	if share := (world{files: 1, repeats: 10, shift: 0.02}).alarms(t, *comparisons/5, 0); share < 0.05 {
		t.Errorf("only %.1f%% false alarms", 100*share)
	}
}
