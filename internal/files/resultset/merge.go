package resultset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/results"
)

// maxRanks keeps a damaged size from asking for an endless list of ranks.
const maxRanks = 1 << 20

// MergeRanks joins the files that the ranks of a job wrote apart. Other files
// pass through. A job that lacks a rank has failed, and names it in Job.Missing.
func MergeRanks(files []File) ([]File, error) {
	type jobKey struct {
		id   string
		size int
	}
	var groups [][]File
	position := map[jobKey]int{}
	for _, file := range files {
		job := file.Job
		if !apart(job) {
			groups = append(groups, []File{file})
			continue
		}
		if job.Rank < 0 || job.Rank >= job.Size || job.Size > maxRanks {
			return nil, fmt.Errorf("%s: damaged result: rank %d of %d, where the limit is %d ranks", file.Path, job.Rank, job.Size, maxRanks)
		}
		key := jobKey{size: job.Size}
		if job.ID != nil {
			key.id = *job.ID
		}
		if _, known := position[key]; !known {
			position[key], groups = len(groups), append(groups, nil)
		}
		groups[position[key]] = append(groups[position[key]], file)
	}
	merged := make([]File, len(groups))
	for i, group := range groups {
		merged[i] = group[0]
		if apart(group[0].Job) {
			var err error
			if merged[i], err = merge(group); err != nil {
				return nil, err
			}
		}
	}
	return merged, nil
}

func apart(job *results.Job) bool { return job != nil && job.Size > 1 && !job.Gathered }

func merge(files []File) (File, error) {
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Compare(a.Job.Rank, b.Job.Rank) })
	whole, job := *files[0].Result, *files[0].Job
	whole.Job, whole.Runs, whole.Gates, whole.Warnings, whole.Records, whole.Error = &job, []results.Run{}, nil, []string{}, nil, nil
	job.Gathered, job.Missing = true, nil
	var problems []string
	warned, present := map[string]bool{}, map[int]string{}
	for _, file := range files {
		rank := file.Job.Rank
		if other, twice := present[rank]; twice {
			return File{}, fmt.Errorf("%s and %s are both rank %d of %d, and nothing tells their jobs apart: "+
				"merge each job's files alone, with gpuspin report --format json", other, file.Path, rank, job.Size)
		}
		present[rank] = file.Path
		if whole.Backend = cmp.Or(whole.Backend, file.Backend); file.Backend != nil && *file.Backend != *whole.Backend {
			return File{}, fmt.Errorf("%s: rank %d ran on %s and others on %s, so their figures cannot be added", file.Path, rank, *file.Backend, *whole.Backend)
		}
		if file.Status != results.OK {
			whole.Status = whole.Status.Worse(file.Status).Worse(results.Failed)
			problems = append(problems, fmt.Sprintf("rank %d: %s", rank, *cmp.Or(file.Error, new(string(file.Status)))))
		}
		whole.StartUnixNs, whole.EndUnixNs = min(whole.StartUnixNs, file.StartUnixNs), max(whole.EndUnixNs, file.EndUnixNs)
		job.StartedTogether = job.StartedTogether && file.Job.StartedTogether
		for _, run := range file.Runs {
			run.Records = cmp.Or(run.Records, file.Records)
			whole.Runs = append(whole.Runs, run)
		}
		for _, gate := range file.Gates {
			gate.Detail = fmt.Sprintf("rank %d: %s", rank, gate.Detail)
			whole.Gates = append(whole.Gates, gate)
		}
		for _, warning := range file.Warnings {
			if !warned[warning] {
				warned[warning], whole.Warnings = true, append(whole.Warnings, warning)
			}
		}
	}
	for rank := range job.Size {
		if _, found := present[rank]; !found {
			job.Missing = append(job.Missing, rank)
		}
	}
	if job.Missing != nil {
		whole.Status = whole.Status.Worse(results.Failed)
		problems = slices.Insert(problems, 0, MissingRanks(&job))
	}
	if problems != nil {
		whole.Error = new(strings.Join(problems, "\n"))
	}
	whole.Summaries = results.Summarize(whole.Runs)
	path := files[0].Path
	if len(files) > 1 {
		path += fmt.Sprintf(" and %d more", len(files)-1)
	}
	return File{path, &whole}, nil
}

// MissingRanks is a sentence such as "ranks 1, 4-7 of 8 are missing". It is
// empty if none is.
func MissingRanks(job *results.Job) string {
	if job == nil || len(job.Missing) == 0 {
		return ""
	}
	if len(job.Missing) == 1 {
		return fmt.Sprintf("rank %d of %d is missing", job.Missing[0], job.Size)
	}
	var spans []string
	for rest := job.Missing; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n] == rest[0]+n {
			n++
		}
		if n > 2 {
			spans = append(spans, fmt.Sprintf("%d-%d", rest[0], rest[n-1]))
		} else {
			n, spans = 1, append(spans, fmt.Sprint(rest[0]))
		}
		rest = rest[n:]
	}
	return fmt.Sprintf("ranks %s of %d are missing", strings.Join(spans, ", "), job.Size)
}
