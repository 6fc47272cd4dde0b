package resultset

import (
	"cmp"
	"slices"

	"github.com/gpuspin/gpuspin/results"
)

// Outcome is the result's status and error or, if that is ok, those of the
// first run that is not.
func Outcome(result *results.Result) (status results.Status, why string) {
	status, message := result.Status, result.Error
	for i := 0; i < len(result.Runs) && status == results.OK; i++ {
		status, message = result.Runs[i].Status, cmp.Or(result.Runs[i].Error, message)
	}
	if missing := MissingRanks(result.Job); missing != "" && status == results.OK {
		return results.Failed, missing
	}
	return status, *cmp.Or(message, new(""))
}

// Finished reports whether all of a result's work ended ok, whatever its gates said.
func Finished(result *results.Result) bool {
	gated := result.Status == results.Failed && slices.ContainsFunc(result.Gates, func(gate results.Gate) bool { return !gate.Passed })
	return (result.Status == results.OK || gated) && MissingRanks(result.Job) == "" &&
		!slices.ContainsFunc(result.Runs, func(run results.Run) bool { return run.Status != results.OK })
}
