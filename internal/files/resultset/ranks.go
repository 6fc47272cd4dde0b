package resultset

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/results"
)

// maxRanks keeps a damaged size from asking for an endless list of ranks.
const maxRanks = 1 << 20

// MergeRanks joins the files that the ranks of a job wrote apart. Other files
// pass through. A job that lacks a rank has failed, and names it in Job.Missing.
func MergeRanks(files []File) (merged []File, unmerged []Unreadable) {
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
			err := fmt.Errorf("%s: damaged result: rank %d of %d, where the limit is %d ranks", file.Path, job.Rank, job.Size, maxRanks)
			unmerged = append(unmerged, Unreadable{file.Path, err})
			continue
		}
		key := jobKey{*cmp.Or(job.ID, new("")), job.Size}
		if _, known := position[key]; !known {
			position[key], groups = len(groups), append(groups, nil)
		}
		groups[position[key]] = append(groups[position[key]], file)
	}
	for _, group := range groups {
		if !apart(group[0].Job) {
			merged = append(merged, group[0])
			continue
		}
		for _, job := range splitByFolder(group) {
			whole, err := mergeJob(job)
			if err != nil {
				unmerged = append(unmerged, Unreadable{job[0].Path, err})
			} else {
				merged = append(merged, whole)
			}
		}
	}
	return merged, unmerged
}

// splitByFolder takes each folder to hold a job of its own, if the files have
// some rank twice. Otherwise they are one job, which may have a folder for each host.
func splitByFolder(files []File) (jobs [][]File) {
	ranks, position := map[int]bool{}, map[string]int{}
	for _, file := range files {
		ranks[file.Job.Rank] = true
		folder := filepath.Dir(file.Path)
		if _, known := position[folder]; !known {
			position[folder], jobs = len(jobs), append(jobs, nil)
		}
		jobs[position[folder]] = append(jobs[position[folder]], file)
	}
	if len(ranks) == len(files) {
		return [][]File{files}
	}
	return jobs
}

func apart(job *results.Job) bool { return job != nil && job.Size > 1 && !job.Gathered }

// mergeJob joins the files of one job.
func mergeJob(files []File) (File, error) {
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Compare(a.Job.Rank, b.Job.Rank) })
	backend, err := checkOneJob(files)
	if err != nil {
		return File{}, err
	}
	job := *files[0].Job
	byRank := make([]*results.Result, job.Size)
	var problems []string
	var gates []results.Gate
	for _, file := range files {
		rank := file.Job.Rank
		byRank[rank] = withRecordsInRuns(*file.Result)
		job.StartedTogether = job.StartedTogether && file.Job.StartedTogether
		if file.Status != results.OK {
			problems = append(problems, fmt.Sprintf("rank %d: %s", rank, *cmp.Or(file.Error, new(string(file.Status)))))
		}
		for _, gate := range file.Gates {
			gate.Detail = fmt.Sprintf("rank %d: %s", rank, gate.Detail)
			gates = append(gates, gate)
		}
	}
	whole := Merge(byRank)
	job.Gathered, job.Missing = true, whole.Missing
	whole.Job, whole.Backend, whole.Gates, whole.Error = &job, backend, gates, nil
	if job.Missing != nil {
		problems = slices.Insert(problems, 0, MissingRanks(&job))
	}
	if problems != nil {
		whole.Status, whole.Error = whole.Status.Worse(results.Failed), new(strings.Join(problems, "\n"))
	}
	path := files[0].Path
	if len(files) > 1 {
		path += fmt.Sprintf(" and %d more", len(files)-1)
	}
	return File{path, whole.Result}, nil
}

// checkOneJob returns the backend of files that are sorted by rank, or says why
// they cannot be from one job.
func checkOneJob(files []File) (backend *string, err error) {
	for i, file := range files {
		rank := file.Job.Rank
		if i > 0 && files[i-1].Job.Rank == rank {
			return nil, fmt.Errorf("%s and %s are both rank %d of %d, and nothing tells their jobs apart: "+
				"give each job a folder of its own", files[i-1].Path, file.Path, rank, file.Job.Size)
		}
		backend = cmp.Or(backend, file.Backend)
		if file.Backend != nil && *file.Backend != *backend {
			return nil, fmt.Errorf("%s: rank %d ran on %s and others on %s, so their figures cannot be added", file.Path, rank, *file.Backend, *backend)
		}
	}
	return backend, nil
}

// withRecordsInRuns moves the path of the records into the runs, because each
// rank has a records file of its own.
func withRecordsInRuns(result results.Result) *results.Result {
	result.Runs = slices.Clone(result.Runs)
	for i := range result.Runs {
		result.Runs[i].Records = cmp.Or(result.Runs[i].Records, result.Records)
	}
	result.Records = nil
	return &result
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
