package validate

import (
	"slices"
	"testing"

	"github.com/gpuspin/gpuspin/internal/profiler/verify"
)

// A message may quote any text of a trace, such as a kernel's name.
func TestFailedPhaseDoesNotDependOnWording(t *testing.T) {
	phases := []Phase{{0, 0, "first"}, {1, 2, "second"}}
	verdict := &verify.Verdict{Checks: []verify.Check{{Status: verify.Fail, Detail: `a kernel is named "run 0"`, Runs: []int{2}}}}
	if got := failedPhases(phases, nil, verdict); !slices.Equal(got, phases[1:]) {
		t.Errorf("got %v", got)
	}
}
