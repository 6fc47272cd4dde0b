package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/internal/gate/fleet"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/internal/report/junit"
	"github.com/gpuspin/gpuspin/results"
)

// mostInFull results are still shown one by one, after their survey.
const mostInFull = 4

// A survey is the summary of saved results from several hosts, or from several nights.
type survey struct {
	source
	results []resultSubject
	groups  []*surveyedGroup
	// covered are the results that it speaks for.
	covered map[*results.Result]bool
	hosts   map[string]*finding
	// others are about a whole job or an unreadable file.
	others []*finding
	// earlier counts failed results that a later check has replaced.
	earlier int
}

type surveyedGroup struct {
	*fleet.Group
	label   string
	ranking fleet.Ranking
	// trend is nil without enough history.
	trend *fleet.Trend
}

// isFleet is false of one host, and of runners that have a new name each night.
func (g *surveyedGroup) isFleet() bool {
	return len(g.ranking.Hosts) > 1 && (g.trend == nil || g.trend.Together())
}

// A finding is how one host, job or file fared.
type finding struct {
	name string
	tone tone
	// word is such as stalled or slow, and is empty if all is well.
	word    string
	details []string
	// standing is the host's worst, in the group of that workload.
	standing *fleet.Standing
	workload results.Workload
}

// flag keeps the word of the first failure, or else of the first caution.
func (f *finding) flag(t tone, word, detail string) {
	if f.word == "" || t == bad && f.tone != bad {
		f.tone, f.word = t, word
	}
	if detail != "" && !slices.Contains(f.details, detail) {
		f.details = append(f.details, detail)
	}
}

// summarized puts a survey first, if the subjects call for one, and leaves out
// what it stands in for.
func summarized(subjects []Subject) []Subject {
	s := newSurvey(subjects)
	if s == nil {
		return subjects
	}
	return append([]Subject{s}, slices.DeleteFunc(slices.Clone(subjects), func(subject Subject) bool {
		_, isResult := subject.(resultSubject)
		return !s.omits(subject) && (!isResult || len(s.covered) > mostInFull)
	})...)
}

// omits reports whether the survey does not speak for a subject.
func (s *survey) omits(subject Subject) bool {
	switch subject := subject.(type) {
	case resultSubject:
		return !s.covered[subject.Result]
	case unreadableSubject:
		return false
	}
	return true
}

func newSurvey(subjects []Subject) *survey {
	s := &survey{covered: map[*results.Result]bool{}, hosts: map[string]*finding{}}
	var files []resultset.File
	for _, subject := range subjects {
		switch subject := subject.(type) {
		case resultSubject:
			// A command that prints its own result has no path for it, and wants it as it is.
			if subject.path != "" {
				s.results, files = append(s.results, subject), append(files, resultset.File{Path: subject.path, Result: subject.Result})
			}
		case unreadableSubject:
			s.others = append(s.others, &finding{name: subject.path, tone: bad, word: unreadable, details: []string{subject.reason()}})
		}
	}
	groups := fleet.Grouping{}.Groups(files)
	hostsOf := hostsOfResults(files, groups)
	for _, hosts := range hostsOf {
		for _, name := range hosts {
			s.hosts[name] = &finding{name: name}
		}
	}
	// A job on two hosts is told well enough by its table of ranks.
	several := len(s.hosts) > 2 || len(s.hosts) == 2 && len(files) > 1
	for i, label := range fleet.Labels(groups) {
		g := &surveyedGroup{groups[i], label, groups[i].Rank(), groups[i].Trend()}
		if several || g.trend != nil {
			for _, sample := range g.Samples {
				s.covered[sample.File.Result] = true
			}
		}
		s.groups = append(s.groups, g)
	}
	// A point that is too new to have a trend is still listed, if its result is not shown.
	s.groups = slices.DeleteFunc(s.groups, func(g *surveyedGroup) bool {
		return !slices.ContainsFunc(g.Samples, func(sample fleet.Sample) bool { return s.covered[sample.File.Result] })
	})
	if !several && len(s.groups) == 0 {
		return nil
	}
	superseded := fleet.Superseded(files, groups)
	for _, result := range s.results {
		if s.covered[result.Result] || len(result.Runs) == 0 {
			s.covered[result.Result] = true
			s.noteFailure(result, hostsOf[result.Result], superseded[result.Result])
		}
	}
	for _, g := range s.groups {
		s.noteOutliers(g)
		for name, last := range g.Stale() {
			s.hosts[name].flag(caution, "stale", "no result since "+last.Format(time.DateOnly))
		}
	}
	return s
}

func hostsOfResults(files []resultset.File, groups []*fleet.Group) map[*results.Result][]string {
	hosts := map[*results.Result][]string{}
	for _, g := range groups {
		for _, sample := range g.Samples {
			hosts[sample.File.Result] = append(hosts[sample.File.Result], sample.Host)
		}
	}
	for _, file := range files {
		hosts[file.Result] = unique(hosts[file.Result])
		if hosts[file.Result] == nil {
			hosts[file.Result] = []string{fleet.HostOf(file.Result)}
		}
	}
	return hosts
}

// noteFailure blames a result's host. In a job of several it blames those whose
// own runs or gates failed, and the job itself for anything else.
func (s *survey) noteFailure(result resultSubject, hosts []string, superseded bool) {
	status, why := resultset.Outcome(result.Result)
	failedGate := func(gate results.Gate) bool { return !gate.Passed }
	switch {
	case status == results.OK:
		return
	case superseded && resultset.MissingRanks(result.Job) == "" && !slices.ContainsFunc(result.Gates[result.savedGates:], failedGate):
		s.earlier++
		return
	case len(hosts) == 1:
		s.hosts[hosts[0]].flag(bad, string(status), strings.ReplaceAll(cmp.Or(why, "see "+result.path), "\n", "; "))
		return
	}
	for i := range result.Runs {
		if run := &result.Runs[i]; run.Status != results.OK && s.hosts[run.Host.Name] != nil {
			s.hosts[run.Host.Name].flag(bad, string(run.Status), fmt.Sprintf("rank %d: %s", run.Rank, orEmpty(run.Error)))
		}
	}
	explained := resultset.Finished(result.Result)
	for _, gate := range result.Gates {
		if host := s.hosts[gate.Host]; failedGate(gate) && host != nil {
			host.flag(bad, string(results.Failed), "expected "+gate.Expression+", saw "+strings.TrimPrefix(gate.Detail, gate.Host+": "))
		} else if failedGate(gate) {
			explained = false
		}
	}
	if !explained {
		s.others = append(s.others, &finding{name: result.path, tone: bad, word: string(status), details: capped(resultProblems(result.Result))})
	}
}

func (s *survey) noteOutliers(g *surveyedGroup) {
	if !g.isFleet() {
		return
	}
	at := ""
	if len(s.groups) > 1 {
		at = "at " + g.label
	}
	slow := map[string]bool{}
	for i, standing := range g.ranking.Hosts {
		host := s.hosts[standing.Host]
		if host.standing == nil || standing.Share < host.standing.Share {
			host.standing, host.workload = &g.ranking.Hosts[i], g.Point().Workload
		}
		if standing.Outlier {
			slow[standing.Host] = true
			host.flag(caution, "slow", at)
		}
	}
	slowGPUs, gpus := map[string][]string{}, map[string]int{}
	for _, gpu := range g.ranking.GPUs {
		gpus[gpu.Host]++
		if gpu.Outlier {
			slow[gpu.Host], slowGPUs[gpu.Host] = true, append(slowGPUs[gpu.Host], gpu.GPU+" at "+percent(gpu.Share))
		}
	}
	if len(slow) == 0 {
		return
	}
	oddities := g.Oddities()
	for _, own := range g.ByHost() {
		name := own.Host()
		if !slow[name] {
			continue
		}
		host := s.hosts[name]
		if n := len(slowGPUs[name]); n > 0 && n == gpus[name] {
			host.flag(caution, "slow", fmt.Sprintf("all %d GPUs are slow", n))
		} else if n > 0 {
			host.flag(caution, "slow GPU", strings.TrimSpace(strings.Join(slowGPUs[name], ", ")+" "+at))
		}
		if trend := own.Trend(); trend != nil && trend.Loss() > 0 {
			host.flag(caution, "slow", "a step of "+stepSentence(trend, trend.Steps[len(trend.Steps)-1]))
		}
		for _, odd := range oddities[name] {
			host.flag(caution, "slow", fmt.Sprintf("%s %s (most have %s)", odd.What, odd.New, odd.Base))
		}
	}
}

// findings lists failures first, and then hosts from the slowest.
func (s *survey) findings() []*finding {
	order := []tone{bad, caution, neutral}
	return slices.SortedFunc(slices.Values(slices.AppendSeq(slices.Clone(s.others), maps.Values(s.hosts))), func(a, b *finding) int {
		return cmp.Or(slices.Index(order, a.tone)-slices.Index(order, b.tone), cmp.Compare(a.share(), b.share()), cmp.Compare(a.name, b.name))
	})
}

func (f *finding) share() float64 {
	if f.standing == nil {
		return metric.Number[float64](nil)
	}
	return f.standing.Share
}

func (f *finding) rate() string {
	if f.standing == nil {
		return absent
	}
	return metric.Rate.Format(f.workload, f.standing.Rate)
}

// records is empty, since CSV has the results themselves.
func (*survey) records() []record { return nil }

// suites has a case for each host. A slow one fails only if a gate says so.
func (s *survey) suites() []junit.Suite {
	suite := junit.Suite{Name: "gpuspin.fleet"}
	for _, f := range s.findings() {
		c := junit.Case{Name: f.name, Message: cmp.Or(f.word, string(results.OK)), Lines: capped(f.details)}
		if f.standing != nil {
			c.Message += fmt.Sprintf(": %s, %s of the median", f.rate(), percent(f.share()))
		} else if f.details != nil {
			c.Message += ": " + f.details[0]
		}
		suite.Cases = append(suite.Cases, failedUnless(f.tone != bad, c))
	}
	slices.SortFunc(suite.Cases, func(a, b junit.Case) int { return cmp.Compare(a.Name, b.Name) })
	return []junit.Suite{suite}
}

func (s *survey) title() string {
	var places []string
	first, last := s.results[0].StartUnixNs, s.results[0].StartUnixNs
	for _, g := range s.groups {
		places = append(places, strings.TrimPrefix(placeOf(&g.Key.Backend, g.Key.GPU), "on "))
	}
	for _, result := range s.results {
		first, last = min(first, result.StartUnixNs), max(last, result.StartUnixNs)
	}
	from := quantity.Plural(len(s.hosts), "host")
	if len(s.hosts) == 1 {
		from = slices.Collect(maps.Keys(s.hosts))[0]
	}
	title := quantity.Plural(len(s.covered), "result") + " from " + from
	if places != nil {
		title += " on " + strings.Join(unique(places), " and ")
	}
	day := func(unixNs int64) string { return time.Unix(0, unixNs).UTC().Format(time.DateOnly) }
	return title + ", " + strings.Join(unique([]string{day(first), day(last)}), " to ")
}
