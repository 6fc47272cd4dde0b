package compare

import (
	"cmp"
	"fmt"

	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

// Input is one side of a comparison: a result for each process or job.
type Input struct {
	Path     string
	Files    []resultset.File
	Warnings []string
}

// Read opens a result, or a folder of them.
func Read(path string) (Input, error) {
	input := Input{Path: path}
	paths, err := resultset.Expand(path)
	if err != nil {
		return input, err
	}
	for _, path := range paths {
		result, err := results.Read(path)
		if err != nil {
			return input, err
		}
		input.Files = append(input.Files, resultset.File{Path: path, Result: result})
	}
	// A rank's file that is named alone stands for that rank, not for its job.
	if paths[0] == path {
		return input, nil
	}
	input.Files, input.Warnings = resultset.WithoutCopies(input.Files)
	input.Files, err = resultset.MergeRanks(input.Files)
	return input, err
}

type pointKey struct {
	config results.Config
	ranks  int
}

// A series is one point as each of a side's files has it.
type series struct {
	key    pointKey
	byFile []metric.Point
	// independent is true if the side has several files.
	independent bool
}

// values gives a sample for each file, or for each repeat of a lone file.
// Repeats in one process are not independent, so they must not outvote other files.
func (s *series) values(m metric.Metric) []float64 {
	if !s.independent {
		return s.byFile[0].Values(m)
	}
	var medians []float64
	for _, point := range s.byFile {
		if spread := metric.SpreadOf(point.Values(m)); spread.N > 0 {
			medians = append(medians, spread.Median)
		}
	}
	return medians
}

func (in Input) series() (ordered []*series, byKey map[pointKey]*series) {
	byKey = map[pointKey]*series{}
	for _, file := range in.Files {
		inFile := map[pointKey]bool{}
		for _, point := range metric.Points(file.Result) {
			key := pointKey{point.Config, 1}
			for _, trial := range point.Trials {
				key.ranks = max(key.ranks, trial.Ranks())
			}
			s := byKey[key]
			if s == nil {
				s = &series{key: key, independent: len(in.Files) > 1}
				byKey[key], ordered = s, append(ordered, s)
			}
			if inFile[key] {
				last := &s.byFile[len(s.byFile)-1]
				last.Trials = append(last.Trials, point.Trials...)
			} else {
				inFile[key], s.byFile = true, append(s.byFile, point)
			}
		}
	}
	return ordered, byKey
}

// troubles lists the files that did not end ok.
func (in Input) troubles(side string) []string {
	var troubles []string
	for _, file := range in.Files {
		status, why := file.Status, file.Error
		for i := 0; i < len(file.Runs) && status == results.OK; i++ {
			status, why = file.Runs[i].Status, cmp.Or(file.Runs[i].Error, why)
		}
		if status == results.OK {
			continue
		}
		trouble := fmt.Sprintf("%s %s has the status %s", side, file.Path, status)
		if why != nil {
			trouble += ": " + *why
		}
		troubles = append(troubles, trouble)
	}
	return troubles
}

// shares reports whether a run stands on both sides.
func (in Input) shares(other Input) bool {
	ids := map[string]bool{}
	for _, file := range in.Files {
		for i := range file.Runs {
			ids[file.Runs[i].ID] = file.Runs[i].ID != ""
		}
	}
	for _, file := range other.Files {
		for i := range file.Runs {
			if ids[file.Runs[i].ID] {
				return true
			}
		}
	}
	return false
}
