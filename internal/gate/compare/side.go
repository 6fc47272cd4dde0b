package compare

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/internal/gate/fleet"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

// Input is one side of a comparison: a result for each process or job.
type Input struct {
	Path       string
	Files      []resultset.File
	Unreadable []resultset.Unreadable
	Warnings   []string
}

// Read opens a result, or a folder of them. It is an error only if there is no result at all.
func Read(path string) (Input, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		// A rank's file that is named alone stands for that rank, not for its job.
		result, err := results.Read(path)
		return Input{Path: path, Files: []resultset.File{{Path: path, Result: result}}}, err
	}
	set, err := resultset.Read(path)
	if err == nil && len(set.Files) == 0 {
		err = set.Unreadable[0].Err
	}
	return Input{path, set.Files, set.Unreadable, set.Warnings}, err
}

// A side is an input that has been grouped.
type side struct {
	Input
	// points keep jobs whole, and hosts split them.
	points, hosts []*fleet.Group
	traits        fleet.Traits
	// files counts the results of each kind of machine.
	files map[fleet.Machine]int
}

func newSide(in Input, options Options) *side {
	by := fleet.Grouping{AnyBackend: options.allows("backend"), AnyGPU: options.allows("gpu")}
	s := &side{Input: in, hosts: by.Groups(in.Files), traits: fleet.Traits{}, files: map[fleet.Machine]int{}}
	by.WholeJobs = true
	s.points = by.Groups(in.Files)
	for _, g := range s.points {
		s.files[g.Key.Machine] = max(s.files[g.Key.Machine], len(g.Samples))
	}
	for _, file := range in.Files {
		s.traits.Add(file.Result)
	}
	return s
}

func byKey(groups []*fleet.Group) map[fleet.Key]*fleet.Group {
	index := map[fleet.Key]*fleet.Group{}
	for _, g := range groups {
		index[g.Key] = g
	}
	return index
}

// values gives a sample for each file, or for each repeat of a lone file.
// Repeats in one process are not independent, so they must not outvote other files.
func (s *side) values(g *fleet.Group) func(metric.Metric) []float64 {
	switch {
	case g == nil:
		return nil
	case s.files[g.Key.Machine] == 1:
		return g.Point().Values
	}
	return g.Values
}

// lone reports whether some kind of machine has only one process to show.
func (s *side) lone() bool { return slices.Contains(slices.Collect(maps.Values(s.files)), 1) }

// troubles lists the files that did not end ok.
func (in Input) troubles(side string) []string {
	var troubles []string
	for _, file := range in.Files {
		status, why := resultset.Outcome(file.Result)
		if status != results.OK {
			trouble := fmt.Sprintf("%s %s, from %s, has the status %s: %s", side, file.Path, fleet.HostOf(file.Result), status, why)
			troubles = append(troubles, strings.TrimSuffix(trouble, ": "))
		}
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
