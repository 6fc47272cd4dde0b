package stress_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/mock"
	"github.com/gpuspin/gpuspin/test/programs"
)

// search has every feature. Its programs are shorter than the default, which saves time only.
var search = []string{"--backend=cuda", "--programs=20", "--operations=40", "--threads=2", "--dir=faults"}

// signs has the check and the features that each planted fault must be reported with.
var signs = map[string]string{
	mock.JumpedWait:       "order [events]",
	mock.StaleArguments:   "arguments [graph-update]",
	mock.DisabledNodeRuns: "count [graph-node-toggle]",
	mock.StaleFunction:    "function [module-reload]",
}

func signOf(fault results.Fault) string { return fmt.Sprint(fault.Check, " ", fault.Features) }

func TestDriverWithNoFaultPasses(t *testing.T) {
	t.Parallel()
	result, _ := stress(t, 0, mock.StressDriver(t), search...)
	detail := result.Runs[0].Stress
	if len(result.Faults) != 0 || detail.Programs != 20 || !slices.Equal(detail.Lacking, []string{"partitions"}) {
		t.Errorf("faults %+v in %+v", result.Faults, detail)
	}
}

func TestPlantedFaultIsCaughtAndShrunk(t *testing.T) {
	t.Parallel()
	for planted, sign := range signs {
		t.Run(planted, func(t *testing.T) {
			t.Parallel()
			result, outcome := stress(t, 1, mock.StressDriver(t, planted), search...)
			if len(result.Faults) != 1 || signOf(result.Faults[0]) != sign {
				t.Fatalf("want only %s, got %+v", sign, result.Faults)
			}
			fault := result.Faults[0]
			file, err := model.Read(fault.Program)
			if err != nil {
				t.Fatal(err)
			}
			t.Logf("%s, seed %d, %d operations:\n%s", sign, *fault.Seed, fault.Operations, file.Text)
			if fault.Operations > 20 || fault.Operations != file.Program.Operations() || fault.Threads != 1 || !fault.Minimal {
				t.Errorf("it is not cut down: %+v", fault)
			}
			if fault.Blame != results.BlameRuntime || fault.Tries == 0 || fault.Reproduced != fault.Tries {
				t.Errorf("it is not the runtime's in every try: %+v", fault)
			}
			programs.WantText(t, programs.ReadFile(t, fault.Source), "// A fault of the runtime: "+fault.Detail, "#include <cuda.h>")
			programs.WantText(t, outcome.Stdout, fault.Program, fault.Source)

			replay := []string{"--backend=cuda", "--program=" + fault.Program, "--dir=faults"}
			again, _ := stress(t, 1, mock.StressDriver(t, planted), replay...)
			got := again.Runs[0].Stress.Failure
			if got.Check != fault.Check || got.Detail != fault.Detail || len(got.Lines) == 0 {
				t.Errorf("the replay failed with %+v, and the fault is %+v", got, fault)
			}
			for _, line := range got.Lines {
				programs.WantText(t, got.Detail, fmt.Sprint("line ", line))
			}
			stress(t, 0, mock.StressDriver(t), replay...)
		})
	}
}

func TestOneFaultHidesNoOther(t *testing.T) {
	t.Parallel()
	result, _ := stress(t, 1, mock.StressDriver(t, mock.StaleFunction, mock.DisabledNodeRuns), search...)
	var found []string
	for _, fault := range result.Faults {
		found = append(found, signOf(fault))
	}
	slices.Sort(found)
	if !slices.Equal(found, []string{signs[mock.DisabledNodeRuns], signs[mock.StaleFunction]}) {
		t.Errorf("found %q", found)
	}
	if last := result.Runs[len(result.Runs)-1].Stress; programsRun(result) != 20 || last.Failure != nil {
		t.Errorf("%d programs ran, and the last run is %+v", programsRun(result), last)
	}
}

func programsRun(result *results.Result) (n uint64) {
	for _, run := range result.Runs {
		n += run.Stress.Programs
	}
	return n
}

func TestAllProgramsRunOnceTheBudgetIsSpent(t *testing.T) {
	t.Parallel()
	result, outcome := stress(t, 1, mock.StressDriver(t, mock.StaleFunction, mock.DisabledNodeRuns), append([]string{"--budget=1ns"}, search...)...)
	programs.WantText(t, outcome.Stderr, "no time to find which features")
	checks := map[string]bool{}
	for _, fault := range result.Faults {
		checks[fault.Check] = true
		if fault.Minimal || fault.Reproduced != fault.Tries {
			t.Errorf("there was no time to cut down %+v", fault)
		}
	}
	if programsRun(result) != 20 || !checks[model.FunctionCheck] || !checks[model.CountCheck] {
		t.Errorf("%d programs ran, and failed %v", programsRun(result), checks)
	}
}

func TestSearchThatEndsEarlySaysSo(t *testing.T) {
	t.Parallel()
	result, _ := stress(t, 1, mock.StressDriver(t, mock.StaleFunction), append([]string{"--budget=0"}, search...)...)
	programs.WantText(t, strings.Join(result.Warnings, "\n"), "the remaining programs were not run", "--budget")
	if len(result.Faults) != 1 || result.Faults[0].Minimal {
		t.Errorf("faults: %+v", result.Faults)
	}
}
