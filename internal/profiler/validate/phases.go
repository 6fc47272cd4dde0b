package validate

import (
	"slices"

	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/results"
)

// Phase is consecutive runs of one process that have the same settings. Runs
// count from 0, as they do in a verdict.
type Phase struct {
	FirstRun int    `json:"first_run"`
	LastRun  int    `json:"last_run"`
	Settings string `json:"settings"`
}

// phasesOf describes the first process. A scenario's processes all run the same.
func phasesOf(result *results.Result, describe func(results.Config) string) (phases []Phase) {
	for i, run := range result.Runs {
		if run.Rank != result.Runs[0].Rank {
			break
		}
		if i > 0 && run.Config == result.Runs[i-1].Config {
			phases[len(phases)-1].LastRun = i
		} else {
			phases = append(phases, Phase{i, i, describe(run.Config)})
		}
	}
	return phases
}

// failedPhases returns the phases in which the workload failed, or that a failed
// check names. Where nothing points to one, it returns them all. result and
// verdict may be nil.
func failedPhases(phases []Phase, result *results.Result, verdict *verify.Verdict) []Phase {
	var runs []int
	if result != nil {
		runs = append(runs, slices.IndexFunc(result.Runs, func(run results.Run) bool { return run.Status != results.OK }))
	}
	if verdict != nil {
		for _, check := range verdict.Checks {
			runs = append(runs, check.Runs...)
		}
	}
	named := slices.DeleteFunc(slices.Clone(phases), func(p Phase) bool {
		return !slices.ContainsFunc(runs, func(run int) bool { return p.FirstRun <= run && run <= p.LastRun })
	})
	if len(named) == 0 {
		return phases
	}
	return named
}
