package report

import (
	"cmp"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/internal/report/junit"
	"github.com/gpuspin/gpuspin/results"
)

// resultSuite has a case for each point and gate, and one for the result as a
// whole, which can fail before any point has run. A case's name holds no
// figure, so that a CI system can follow it from job to job.
func resultSuite(result *results.Result) junit.Suite {
	points := metric.Points(result)
	suite := junit.Suite{Name: "gpuspin." + cmp.Or(result.Command, "run") + "." + quantity.OrUnknown(result.Backend)}
	overall := junit.Case{Name: "status", Message: string(result.Status) + ": " + resultTitle(result, points), Lines: capped(resultProblems(result))}
	suite.Cases = append(suite.Cases, failedUnless(result.Status == results.OK, overall))
	for _, point := range points {
		c := junit.Case{
			Name:    string(point.Workload) + " " + metric.Join(metric.Notable(point.Config)),
			Message: string(point.Status()) + ": " + rateHeadline("", point, apart(result)).sentence(),
			Lines:   []string{checkHeadline([]metric.Point{point}).sentence()},
		}
		for run := range runsOf([]metric.Point{point}) {
			if run.Error != nil {
				c.Lines = append(c.Lines, strings.Split(runName(result, run)+*run.Error, "\n")...)
			}
		}
		c.Lines = capped(c.Lines)
		suite.Cases = append(suite.Cases, failedUnless(point.Status() == results.OK, c))
	}
	for _, gate := range result.Gates {
		suite.Cases = append(suite.Cases, failedUnless(gate.Passed, junit.Case{Name: strings.TrimSuffix("expect "+gate.Expression+" on "+gate.Host, " on "), Message: gate.Detail}))
	}
	return suite
}

func failedUnless(passed bool, c junit.Case) junit.Case {
	if !passed {
		c.Outcome = junit.Failed
	}
	return c
}
