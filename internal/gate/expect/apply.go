package expect

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/internal/gate/fleet"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

// Apply records each gate's outcome in the result, and fails the result if one
// did not hold. A result whose runs went wrong passes no gate, but that adds no
// error: the exit code should name what went wrong first.
func Apply(result *results.Result, gates []Gate) error {
	v := newVerdicts([]resultset.File{{Result: result}})
	v.apply(func(*results.Result) []Gate { return gates })
	return exit.Check.Wrap(errors.Join(v.failures[result]...))
}

// ApplySaved is Apply for results that are judged together, after their runs.
// Any that did not end ok is an error here. gatesOf gives the same expressions
// for every result, parsed for its workload.
func ApplySaved(files []resultset.File, gatesOf func(*results.Result) []Gate) error {
	v := newVerdicts(files)
	v.apply(gatesOf)
	var all []error
	for _, file := range files {
		failures := v.failures[file.Result]
		if status, why := resultset.Outcome(file.Result); failures == nil && status != results.OK && v.judged[file.Result] {
			why, _, _ = strings.Cut(cmp.Or(why, "no reason is given"), "\n")
			failures = []error{fmt.Errorf("--expect: the result has the status %s (%s), and so does not pass", status, why)}
		}
		for _, failure := range failures {
			if len(files) > 1 {
				failure = fmt.Errorf("%s (%s): %w", fleet.HostOf(file.Result), file.Path, failure)
			}
			all = append(all, failure)
		}
	}
	return exit.Check.Wrap(errors.Join(all...))
}

// verdicts collects the outcomes of gates on some results.
type verdicts struct {
	files []resultset.File
	// finished is noted first, since a failed gate changes the status.
	finished, judged map[*results.Result]bool
	failures         map[*results.Result][]error
}

func newVerdicts(files []resultset.File) *verdicts {
	v := &verdicts{files, map[*results.Result]bool{}, map[*results.Result]bool{}, map[*results.Result][]error{}}
	for _, file := range files {
		v.finished[file.Result] = resultset.Finished(file.Result)
	}
	return v
}

func (v *verdicts) apply(gatesOf func(*results.Result) []Gate) {
	var peers *peers
	for _, file := range v.files {
		points := metric.Points(file.Result)
		for _, gate := range gatesOf(file.Result) {
			if !gate.relative {
				v.record(file.Result, gate.judge(points))
				continue
			}
			if peers == nil {
				peers = newPeers(v.files)
			}
			for _, outcome := range peers.judge(gate, file.Result) {
				v.record(file.Result, outcome)
			}
		}
	}
}

// An outcome is broken if a run that ended ok did not meet the gate.
type outcome struct {
	results.Gate
	broken bool
}

func (v *verdicts) record(result *results.Result, o outcome) {
	status, _ := resultset.Outcome(result)
	if o.Passed && !v.finished[result] {
		o.Passed, o.Detail = false, fmt.Sprintf("the status %s, although the runs that ended ok gave %s", status, o.Detail)
	}
	v.judged[result], result.Gates = true, append(result.Gates, o.Gate)
	if o.Passed || !o.broken && result.Status != results.OK {
		return
	}
	failure := fmt.Errorf("expected %s, saw %s", o.Expression, o.Detail)
	v.failures[result], result.Status = append(v.failures[result], failure), result.Status.Worse(results.Failed)
	if result.Error == nil {
		result.Error = new(failure.Error())
	} else {
		result.Error = new(*result.Error + "\n" + failure.Error())
	}
}
