package resultset

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/sample"
)

func rankFiles(id *string, size int, ranks ...int) []File {
	var files []File
	for _, rank := range ranks {
		result := sample.Rank(rank, size, 1e5)
		result.Job.ID, result.Records = id, new(fmt.Sprint(rank, ".records"))
		files = append(files, File{fmt.Sprint(rank, ".json"), result})
	}
	return files
}

func TestRanksMergeInOrderAndKeepTheirRecords(t *testing.T) {
	merged, err := MergeRanks(rankFiles(nil, 3, 2, 0, 1))
	if err != nil || len(merged) != 1 || merged[0].Status != results.OK || merged[0].Job.StartedTogether || len(merged[0].Summaries) != 3 {
		t.Fatalf("got %+v, %v", merged, err)
	}
	for rank, run := range merged[0].Runs {
		if run.Rank != rank || *run.Records != fmt.Sprint(rank, ".records") {
			t.Errorf("run %d is rank %d with %s", rank, run.Rank, *run.Records)
		}
	}
}

func TestMissingAndFailedRanksAreNamed(t *testing.T) {
	files := rankFiles(nil, 8, 0, 2, 3)
	files[1].Status, files[1].Error = results.Stalled, new("worker 1 stalled")
	merged, _ := MergeRanks(files)
	if got, want := *merged[0].Error, "ranks 1, 4-7 of 8 are missing\nrank 2: worker 1 stalled"; got != want || merged[0].Status != results.Stalled {
		t.Errorf("got %q and status %s, want %q", got, merged[0].Status, want)
	}
}

func TestAStaleFileDoesNotCompleteAnotherJob(t *testing.T) {
	merged, err := MergeRanks(slices.Concat(rankFiles(new("today"), 2, 0), rankFiles(new("yesterday"), 2, 1)))
	if err != nil || len(merged) != 2 || merged[0].Status != results.Failed || !slices.Equal(merged[0].Job.Missing, []int{1}) {
		t.Errorf("got %+v, %v", merged, err)
	}
}

func TestFilesThatCannotBeOneJobAreRefused(t *testing.T) {
	mixed := rankFiles(nil, 2, 0, 1)
	mixed[1].Backend = new("cpu")
	for want, files := range map[string][]File{
		"both rank 0":  rankFiles(nil, 2, 0, 1, 0),
		"ran on cpu":   mixed,
		"rank 5 of 2":  rankFiles(nil, 2, 5),
		"the limit is": rankFiles(nil, 1<<30, 0),
	} {
		if _, err := MergeRanks(files); len(err) != 1 || !strings.Contains(err[0].Err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
