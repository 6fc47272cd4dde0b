package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/internal/report/junit"
	"github.com/gpuspin/gpuspin/results"
)

// addStress sums up all the runs, since a run after a fault only carries the first one on.
func (d *document) addStress(points []metric.Point) {
	var (
		sum      results.StressDetail
		executed uint64
		failed   int
	)
	for run := range runsOf(points) {
		s := run.Stress
		if s == nil {
			continue
		}
		sum.Programs, sum.Operations, sum.Ordered = sum.Programs+s.Programs, sum.Operations+s.Operations, sum.Ordered+s.Ordered
		sum.Copies, sum.Memsets, sum.HostFunctions = sum.Copies+s.Copies, sum.Memsets+s.Memsets, sum.HostFunctions+s.HostFunctions
		sum.Features, sum.Lacking, executed = unique(slices.Concat(sum.Features, s.Features)), s.Lacking, executed+run.Totals.Dispatched
		if s.Failure != nil {
			failed++
		}
	}
	facts := []fact{
		{"programs", fmt.Sprintf("%s, of which %d failed", quantity.Count(sum.Programs), failed)},
		{"operations", fmt.Sprintf("%s, with %s, %s and %s", quantity.Count(sum.Operations),
			quantity.Plural(sum.Copies, "copy"), quantity.Plural(sum.Memsets, "memset"), quantity.Plural(sum.HostFunctions, "host function"))},
		{"order checked", fmt.Sprintf("%s of %s kernels", quantity.Count(sum.Ordered), quantity.Count(executed))},
	}
	d.sections = append(d.sections, section{heading: "Programs", facts: append(facts, featureFacts(sum.Features, sum.Lacking)...)})
}

func featureFacts(used, lacking []string) []fact {
	facts := []fact{{"features", featureList(used)}}
	if len(lacking) > 0 {
		facts = append(facts, fact{"left out", featureList(lacking) + ", which the backend lacks"})
	}
	return facts
}

func featureList(features []string) string {
	if len(features) == 0 {
		return "none"
	}
	return strings.Join(features, ", ")
}

// addFaults has a section for each fault that stress programs found.
func (d *document) addFaults(faults []results.Fault) {
	for i, f := range faults {
		size := quantity.Plural(f.Operations, "operation") + " on " + quantity.Plural(f.Threads, "thread")
		if !f.Minimal {
			size += ", not fully cut down"
		}
		facts := []fact{{"seen", f.Detail}, {"features", featureList(f.Features)}, {"size", size}}
		if f.Tries > 0 {
			facts = append(facts, fact{"reproduced", fmt.Sprintf("%d of %d times", f.Reproduced, f.Tries)})
		}
		if f.Seed != nil {
			facts = append(facts, fact{"first seed", fmt.Sprint(*f.Seed)})
		}
		facts = append(facts, fact{"program", f.Program}, fact{"source", f.Source})
		d.sections = append(d.sections, section{heading: fmt.Sprintf("Fault %d: the %s fails the %s check", i+1, f.Blame, f.Check), decisive: true, verbatim: true, facts: facts})
	}
}

func (v validationSubject) addSearch(doc *document) {
	s := v.Stress
	doc.headlines = []headline{
		{"faults", fmt.Sprint(len(v.Faults)), ""},
		{"programs", quantity.Count(s.Programs), fmt.Sprintf("from seed %d in %s, of which %d failed", s.Seed, duration(float64(s.ElapsedNs)), s.Failed)},
	}
	facts := featureFacts(s.Features, s.Lacking)
	if len(s.Unchecked) > 0 {
		facts = append(facts, fact{"not checkable", strings.Join(s.Unchecked, ", ")})
	}
	var partial []string
	for _, p := range s.Partial {
		partial = append(partial, fmt.Sprintf("%s (%s)", p.Check, quantity.Plural(p.Programs, "program")))
	}
	if partial != nil {
		facts = append(facts, fact{"only in part", strings.Join(partial, ", ")})
	}
	doc.sections = append(doc.sections, section{facts: facts})
	doc.addFaults(v.Faults)
}

// searchSuite has a case for each fault, or one that passes.
func (v validationSubject) searchSuite() junit.Suite {
	suite := junit.Suite{Name: v.Profiler + ".stress"}
	for _, f := range v.Faults {
		suite.Cases = append(suite.Cases, junit.Case{
			Name: fmt.Sprintf("%s with %s", f.Check, featureList(f.Features)), Outcome: junit.Failed, Message: f.Detail, Lines: []string{f.Program, f.Source},
		})
	}
	if len(v.Faults) == 0 && v.Error == nil {
		suite.Cases = []junit.Case{{Name: "programs", Message: v.summary()}}
	}
	return suite
}
