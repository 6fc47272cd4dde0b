package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/results"
)

// maxNamedFailures keeps a fault that hits a whole fleet readable.
const maxNamedFailures = 8

// A delivery is what a rank hands to rank 0 at the end.
type delivery struct {
	Result  *results.Result
	Error   string
	Code    exit.Code
	Records *recordsFile
}

// A receipt is rank 0's answer.
type receipt struct {
	// Code is the job's.
	Code exit.Code
	// Wanted are the ranks whose records rank 0 cannot reach.
	Wanted []int
}

// gather ends the job. With MPI it moves every rank's runs into rank 0's
// result, and returns the other ranks' failures there. failure is this rank's.
func (j *job) gather(result *results.Result, failure error) error {
	defer j.release()
	if result.Job = j.describe(); j.link == nil || result.Job == nil {
		return nil
	}
	mine := delivery{Code: exit.Of(failure)}
	if j.Rank != 0 {
		mine.Result, mine.Records = result, describeRecords(result.Records)
	}
	if cause := context.Cause(j.caller); cause != nil {
		j.link.room.Stop(exit.Of(cause).Errorf("rank %d: %w", j.Rank, cause))
	}
	if failure != nil {
		mine.Error = failure.Error()
		defer j.stopOthersSoon(mine.Code.Errorf("rank %d failed", j.Rank))()
	}
	ctx, done := j.link.patience()
	defer done()
	var others error
	answer, absent, err := meet(ctx, j.link.room, topicResults, mine, func(all []*delivery) (r receipt) {
		others = j.merge(result, all)
		return receipt{exit.Of(errors.Join(failure, others)), j.locateRecords(result, all)}
	})
	if err != nil || absent == 0 {
		return cmp.Or(err, j.missed(absent))
	}
	result.Job.Gathered = true
	if len(answer.Wanted) > 0 {
		others = errors.Join(others, j.bringRecords(ctx, result, answer.Wanted))
	}
	if j.Rank != 0 && failure != nil && answer.Code != mine.Code {
		// A launcher passes on the first code, or the bits of all, so they must be alike.
		return answer.Code.Errorf("rank 0 has the job's outcome")
	}
	return others
}

// warnLate is warn for a result whose warnings were already listed.
func (j *job) warnLate(result *results.Result, message string) {
	result.Warnings = append(result.Warnings, message)
	j.warn(message)
}

// merge adds the other ranks' results to rank 0's, and returns their failures.
func (j *job) merge(result *results.Result, all []*delivery) error {
	var failures []error
	said := map[string]bool{all[0].Error: true}
	for rank, theirs := range all[1:] {
		if rank++; theirs == nil || theirs.Result == nil {
			result.Job.Missing = append(result.Job.Missing, rank)
			continue
		}
		result.Runs = append(result.Runs, theirs.Result.Runs...)
		result.Summaries = append(result.Summaries, theirs.Result.Summaries...)
		for _, warning := range theirs.Result.Warnings {
			if !slices.ContainsFunc(result.Warnings, func(w string) bool { return strings.HasSuffix(w, warning) }) {
				j.warnLate(result, fmt.Sprintf("rank %d: %s", rank, warning))
			}
		}
		if theirs.Code != exit.OK && !said[theirs.Error] {
			said[theirs.Error] = true
			failures = append(failures, theirs.Code.Errorf("rank %d on %s: %s", rank, theirs.Result.Host.Name, theirs.Error))
		}
	}
	if len(failures) > maxNamedFailures {
		rest := failures[maxNamedFailures:]
		failures = append(failures[:maxNamedFailures], exit.Of(errors.Join(rest...)).Errorf("and %d more ranks failed", len(rest)))
	}
	if missing := result.Job.Missing; len(missing) > 0 {
		cause := cmp.Or(context.Cause(j.link.room.Stopped()), errors.New("it left early"))
		if !strings.Contains(all[0].Error, cause.Error()) {
			failures = append(failures, cause)
		}
		failures = append(failures, exit.Of(cause).Errorf("no result came from rank %s", strings.ReplaceAll(strings.Trim(fmt.Sprint(missing), "[]"), " ", ", ")))
	}
	return errors.Join(failures...)
}
