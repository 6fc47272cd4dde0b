package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/gate/fleet"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
)

// These keep a survey of 64 hosts within 120 lines of a terminal, however many of them fail.
const (
	mostFindings = 66
	mostGroups   = 14
	mostSteps    = 8
	mostGates    = 4
	// mostCharted groups get charts on the page.
	mostCharted = 8
)

func (s *survey) document() *document {
	doc := &document{tone: good, verdict: "ok", title: s.title()}
	findings := s.findings()
	switch {
	case findings[0].tone == bad:
		doc.tone, doc.verdict = bad, "not ok"
	case slices.ContainsFunc(s.groups, (*surveyedGroup).slower):
		doc.tone, doc.verdict = caution, "slower"
	case findings[0].tone == caution:
		doc.tone, doc.verdict = caution, "outliers"
	}
	s.addHeadlines(doc, findings)
	columns := []column{{name: "host", words: true}, {name: "finding", words: true}, {name: "rate"}, {name: "of median"}, {name: "detail", words: true, long: true}}
	flagged, all := &table{columns: columns, mostLines: mostFindings}, &table{columns: columns[:4]}
	for _, f := range findings {
		cells := []string{f.name, f.word, f.rate(), percent(f.share()), strings.Join(capped(f.details), "; ")}
		if f.tone != neutral {
			flagged.add(f.tone, cells...)
		}
		all.add(f.tone, cells[:4]...)
	}
	for _, part := range []section{
		{heading: "Failed hosts and outliers", table: flagged.compact(), decisive: true}, s.stepSection(), s.gateSection(), s.groupSection(),
	} {
		if len(part.table.rows) > 0 {
			doc.sections = append(doc.sections, part)
		}
	}
	if s.earlier > 0 {
		doc.sections = append(doc.sections, section{facts: []fact{{"earlier", fmt.Sprintf(
			"%s did not end ok, before a later check of the same host", quantity.Plural(s.earlier, "result"))}}})
	}
	s.addCharts(doc)
	doc.sections = append(doc.sections, section{heading: "Machines", facts: s.machineFacts(), pageOnly: true})
	// With one group, the chart has every host already.
	if fleets := s.fleets(); len(fleets) > 1 {
		doc.sections = append(doc.sections, section{heading: "All hosts, each at its worst point", table: all.compact(), pageOnly: true})
	}
	return doc
}

func (g *surveyedGroup) slower() bool { return g.trend != nil && g.trend.Loss() > 0 }

func (s *survey) fleets() []*surveyedGroup {
	return slices.DeleteFunc(slices.Clone(s.groups), func(g *surveyedGroup) bool { return !g.isFleet() })
}

func (s *survey) addHeadlines(doc *document, findings []*finding) {
	count := map[tone]int{}
	for _, host := range s.hosts {
		count[host.tone]++
	}
	fleets := s.fleets()
	if len(s.hosts) > 1 && (len(fleets) > 0 || count[neutral] < len(s.hosts)) {
		doc.headlines = append(doc.headlines, headline{"hosts", fmt.Sprint(count[neutral]),
			fmt.Sprintf("of %d are ok, with %d failed and %s", len(s.hosts), count[bad], quantity.Plural(count[caution], "outlier"))})
	}
	if len(fleets) == 1 {
		spread := fleets[0].ranking.Spread
		doc.headlines = append(doc.headlines, headline{"median", fleets[0].format(spread.Median), "for a host, with a spread of " + percent(spread.Variation)})
	}
	if ranked := slices.DeleteFunc(slices.Clone(findings), func(f *finding) bool { return f.standing == nil }); len(ranked) > 0 {
		worst := slices.MinFunc(ranked, func(a, b *finding) int { return cmp.Compare(a.share(), b.share()) })
		doc.headlines = append(doc.headlines, headline{"slowest", percent(worst.share()), "of the median, on " + worst.name})
	}
	s.addTrendHeadlines(doc)
}

func (g *surveyedGroup) format(rate float64) string {
	return metric.Rate.Format(g.Point().Workload, rate)
}

func (s *survey) groupSection() section {
	t := &table{mostLines: mostGroups, columns: slices.Concat([]column{{name: "settings", words: true, long: true}},
		numbers("hosts", "median", "spread"), []column{{name: "slowest", spare: true}, {name: "fastest", spare: true}, {name: "results", spare: true}})}
	for _, g := range s.groups {
		spread, hosts := g.ranking.Spread, fmt.Sprint(len(g.ranking.Hosts))
		if g.trend != nil && !g.isFleet() {
			spread = g.trend.Spread()
		}
		t.add(neutral, g.label, hosts, g.format(spread.Median), percent(spread.Variation), g.format(spread.Min), g.format(spread.Max), fmt.Sprint(len(g.Samples)))
	}
	return section{heading: "Groups", table: t.compact()}
}

// gateSection counts each expression's outcomes, of which the findings have the failures.
func (s *survey) gateSection() section {
	var expressions []string
	passed, failed := map[string]int{}, map[string]int{}
	for _, result := range s.results {
		for _, gate := range result.Gates {
			if passed[gate.Expression]+failed[gate.Expression] == 0 {
				expressions = append(expressions, gate.Expression)
			}
			if gate.Passed {
				passed[gate.Expression]++
			} else {
				failed[gate.Expression]++
			}
		}
	}
	t := &table{mostLines: mostGates, columns: []column{{name: "expect", words: true}, {name: "passed"}, {name: "failed"}}}
	for _, expression := range expressions {
		rowTone := good
		if failed[expression] > 0 {
			rowTone = bad
		}
		t.add(rowTone, expression, fmt.Sprint(passed[expression]), fmt.Sprint(failed[expression]))
	}
	return section{heading: "Gates", table: t}
}

func (s *survey) machineFacts() (facts []fact) {
	traits := fleet.TraitsOf(gather(s.groups, func(g *surveyedGroup) []fleet.Sample { return g.Current().Samples }))
	for _, name := range []string{fleet.GPUModel, fleet.CPUModel, fleet.Driver, fleet.Runtime, fleet.Kernel, fleet.Gpuspin} {
		if traits[name] != nil {
			facts = append(facts, fact{name, traits.Text(name)})
		}
	}
	return facts
}

// addCharts draws the groups with the worst news first.
func (s *survey) addCharts(doc *document) {
	loss := func(g *surveyedGroup) (worst float64) {
		if g.trend != nil {
			worst = g.trend.Loss()
		}
		if g.isFleet() && g.ranking.Hosts[0].Outlier {
			worst = max(worst, 1-g.ranking.Hosts[0].Share)
		}
		return worst
	}
	groups := slices.SortedStableFunc(slices.Values(s.groups), func(a, b *surveyedGroup) int { return cmp.Compare(loss(b), loss(a)) })
	for _, g := range groups[:min(len(groups), mostCharted)] {
		at := ""
		if len(groups) > 1 {
			at = ", " + g.label
		}
		if g.trend != nil {
			doc.addChart(trendChart(g, "Rate by date"+at))
		}
		if g.isFleet() {
			doc.addChart(s.hostChart(g, "Rate by host"+at))
		}
	}
}

func (s *survey) hostChart(g *surveyedGroup, title string) chart {
	c := chart{title: title, format: g.format}
	for _, standing := range g.ranking.Hosts {
		b := bar{label: standing.Host, value: standing.Rate}
		if host := s.hosts[standing.Host]; host.tone == bad || standing.Outlier {
			b.tone = host.tone
		}
		c.bars = append(c.bars, b)
	}
	c.sortBars()
	c.caption += " The median is " + g.format(g.ranking.Spread.Median) + "."
	return c
}
