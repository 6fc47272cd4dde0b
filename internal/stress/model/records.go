package model

import (
	"errors"
	"fmt"

	"github.com/gpuspin/gpuspin/results"
)

// OfRun returns the plan of a program in a records file. The times and kernels of the run are known to fit it.
func OfRun(run *results.ProgramRun) (*Plan, error) {
	_, plan, err := Parse(run.Text)
	if err != nil {
		return nil, fmt.Errorf("the records hold a program that is not legal: %w", err)
	}
	fits := len(run.Threads) == len(plan.Threads)
	for i := 0; fits && i < len(run.Threads); i++ {
		steps := len(plan.Threads[i].Steps)
		fits = steps == 0 || len(run.Threads[i].BoundsUnixNs) == steps+1
	}
	for _, k := range run.Kernels {
		fits = fits && k.Sequence < uint64(len(plan.Work)) && plan.Work[k.Sequence].Kind == KernelRun
	}
	if !fits {
		return nil, errors.New("the records of a program do not fit its text")
	}
	return plan, nil
}
