package ranks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/results"
)

// MaxNamedFailures keeps a fault that hits a whole fleet readable.
const MaxNamedFailures = 8

// A rankResult is what a rank hands to rank 0 at the end.
type rankResult struct {
	Result  *results.Result
	Error   string
	Code    exit.Code
	Records *recordsFile
}

// A gatherReply is rank 0's answer.
type gatherReply struct {
	// Code is the job's.
	Code exit.Code
	// Wanted are the ranks whose records rank 0 cannot reach.
	Wanted []int
}

// Gather ends the job. With MPI it moves every rank's runs into rank 0's
// result, and returns the other ranks' failures there. failure is this rank's.
func (j *Job) Gather(result *results.Result, failure error) error {
	defer j.release()
	result.Job = j.Describe()
	if j.link == nil || result.Job == nil {
		return nil
	}
	mine := rankResult{Code: exit.Of(failure)}
	if j.Rank != 0 {
		mine.Result, mine.Records = result, describeRecords(result.Records)
	}
	if cause := context.Cause(j.caller); cause != nil {
		j.link.room.Stop(exit.Of(cause).Errorf("rank %d: %w", j.Rank, cause))
	}
	if failure != nil {
		mine.Error = setting.ForCommandLine(failure)
		defer j.stopOthersSoon(mine.Code.Errorf("rank %d failed", j.Rank))()
	}
	ctx, done := j.link.lastMeetingsContext()
	defer done()
	var others error
	answer, absent, err := meet(ctx, j.link.room, topicResults, mine, func(all []*rankResult) (r gatherReply) {
		others = j.merge(result, all)
		return gatherReply{exit.Of(errors.Join(failure, others)), j.locateRecords(result, all)}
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
func (j *Job) warnLate(result *results.Result, message string) {
	result.Warnings = append(result.Warnings, message)
	j.warn(message)
}

// merge adds the other ranks' results to rank 0's, and returns their failures.
func (j *Job) merge(result *results.Result, all []*rankResult) error {
	var failures []error
	said := map[string]bool{all[0].Error: true}
	byRank := make([]*results.Result, len(all))
	byRank[0] = result
	for rank := 1; rank < len(all); rank++ {
		theirs := all[rank]
		if theirs == nil || theirs.Result == nil {
			continue
		}
		byRank[rank] = theirs.Result
		if theirs.Code != exit.OK && !said[theirs.Error] {
			said[theirs.Error] = true
			failures = append(failures, theirs.Code.Errorf("rank %d on %s: %s", rank, theirs.Result.Host.Name, theirs.Error))
		}
	}
	merged := resultset.Merge(byRank)
	result.Runs, result.Summaries, result.Job.Missing = merged.Runs, merged.Summaries, merged.Missing
	for i, warning := range merged.Warnings {
		if rank := merged.WarnedBy[i]; rank > 0 {
			j.warnLate(result, fmt.Sprintf("rank %d: %s", rank, warning))
		}
	}
	if len(failures) > MaxNamedFailures {
		rest := failures[MaxNamedFailures:]
		failures = append(failures[:MaxNamedFailures], exit.Of(errors.Join(rest...)).Errorf("and %d more ranks failed", len(rest)))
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
