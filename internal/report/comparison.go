package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/gate/compare"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/internal/report/junit"
	"github.com/gpuspin/gpuspin/internal/system/backend"
)

// Comparison is the subject for a comparison.
func Comparison(c *compare.Comparison) Subject { return comparisonSubject{Comparison: c} }

type comparisonSubject struct {
	*compare.Comparison
	source
}

func (c comparisonSubject) document() *document {
	doc := &document{
		tone: bad, verdict: string(c.Verdict), problems: capped(c.Reasons), warnings: capped(c.Warnings),
		title: c.New.Path + " against " + c.Base.Path,
	}
	// A comparison that was refused has only its reasons.
	if c.Base.Results > 0 {
		doc.title += ", on " + c.where()
		doc.machine = []fact{{"BASE", sideSentence(c.Base)}, {"NEW", sideSentence(c.New)}}
	}
	switch c.Verdict {
	case compare.Pass:
		doc.tone = good
	case compare.Undecided:
		doc.tone = caution
	}
	if c.Alpha == 0 {
		doc.tone = bad
		return doc
	}
	c.addHosts(doc)
	count := map[compare.Outcome]int{}
	for _, change := range c.Changes {
		count[change.Outcome]++
	}
	if decided := c.Tests - count[compare.TooFew]; decided > 0 {
		name, what := "regressed", ""
		if c.Hosts != nil {
			name, what = "whole fleet", " regressed"
		}
		doc.headlines = append(doc.headlines, headline{name, fmt.Sprint(count[compare.Regressed]),
			fmt.Sprintf("of %s%s, with %d improved", quantity.Plural(decided, "test"), what, count[compare.Improved])})
	}
	if worst := c.worst(); worst != nil {
		doc.headlines = append(doc.headlines, headline{"worst change", worst.Signed(), fmt.Sprintf("in %s at %s (%s)", worst.Metric, strings.TrimSuffix(worst.Label+" on "+worst.Host, " on "), worst.Outcome)})
	}
	doc.headlines = append(doc.headlines, headline{"threshold", fmt.Sprintf("%g%%", c.ThresholdPercent), fmt.Sprintf("for the worse, with p at most %g", c.Alpha)})
	for _, name := range c.metricNames() {
		changes := slices.DeleteFunc(slices.Clone(c.Changes), func(change compare.Change) bool { return change.Metric != name })
		doc.sections = append(doc.sections, changeSection(changes))
		doc.addChart(c.sampleChart(changes))
	}
	if len(doc.sections) > 0 {
		doc.sections[len(doc.sections)-1].notes = []string{fmt.Sprintf(
			"Medians of n samples, with ± for 95%% confidence. p is Mann-Whitney's, corrected for %s.", quantity.Plural(c.Tests, "test"))}
		if c.Hosts != nil {
			last := &doc.sections[len(doc.sections)-1]
			last.notes = append(last.notes, "Where that test decides nothing, the change and p are those of the hosts' pairs.")
		}
	}
	if len(c.Differences) > 0 {
		t := &table{columns: []column{{name: "what", words: true}, {name: "BASE", words: true}, {name: "NEW", words: true}}}
		for _, difference := range c.Differences {
			t.add(neutral, difference.What, difference.Base, difference.New)
		}
		doc.sections = append(doc.sections, section{heading: "Differences between the machines", table: t})
	}
	return doc
}

func (c comparisonSubject) metricNames() []string {
	return unique(gather(c.Changes, func(change compare.Change) []string { return []string{change.Metric} }))
}

func (c comparisonSubject) where() string {
	place := func(side compare.Side) string {
		if backend.Named(side.Backend).IsCPU() {
			return cpuDevice
		}
		return side.Backend + " (" + side.GPU + ")"
	}
	return strings.Join(unique([]string{place(c.New), place(c.Base)}), " against ")
}

func sideSentence(side compare.Side) string {
	return fmt.Sprintf("%s: %s, backend %s, GPU %s, CPU %s", side.Path, quantity.Plural(side.Results, "result"), side.Backend, side.GPU, side.CPU)
}

func (c comparisonSubject) worst() (worst *compare.Change) {
	least := math.Inf(1)
	all := slices.Concat(c.Changes, c.Hosts)
	for i, change := range all {
		if gain := metric.Number(change.Percent) * float64(change.Measured().Better); gain < least {
			least, worst = gain, &all[i]
		}
	}
	return worst
}

func changeSection(changes []compare.Change) section {
	m := changes[0].Measured()
	t := &table{columns: slices.Concat([]column{{name: "#", spare: true}, {name: "point", words: true}},
		numbers("BASE", "±", "NEW", "±", "change", "p", "n"), []column{{name: "outcome", words: true}, {name: "more runs"}})}
	for i, change := range changes {
		cells, sizes := []string{fmt.Sprint(i + 1), change.Label}, []string{"0", "0"}
		for side, sample := range []*compare.Sample{change.Base, change.New} {
			if sample == nil {
				cells = append(cells, absent, absent)
				continue
			}
			reach := max(metric.Number(sample.High)-sample.Median, sample.Median-metric.Number(sample.Low))
			cells, sizes[side] = append(cells, m.Format(change.Workload, sample.Median), percent(reach/sample.Median)), fmt.Sprint(len(sample.Values))
		}
		outcome, rowTone := outcomeCell(change)
		t.add(rowTone, append(cells, change.Signed(), pValue(change.P), strings.Join(sizes, "+"), outcome, moreRuns(change))...)
	}
	return section{heading: changes[0].Metric, table: t.compact(), decisive: true}
}

func outcomeCell(change compare.Change) (string, tone) {
	outcome := string(change.Outcome)
	switch change.Outcome {
	case compare.Regressed, compare.Missing:
		return strings.ToUpper(outcome), bad
	case compare.Improved:
		return outcome, good
	case compare.Unsettled, compare.Noisy, compare.TooFew:
		return outcome, caution
	}
	return outcome, neutral
}

// moreRuns is empty for a change that is decided.
func moreRuns(change compare.Change) string {
	switch change.MoreRuns {
	case 0:
		return ""
	case compare.MostRuns:
		return "many"
	}
	return fmt.Sprint(change.MoreRuns)
}

func pValue(p *float64) string {
	switch {
	case p == nil:
		return absent
	case *p < 0.001:
		return "<0.001"
	}
	return fmt.Sprintf("%.3f", *p)
}

// sampleChart shows every sample, so that a reader can see the noise.
func (c comparisonSubject) sampleChart(changes []compare.Change) chart {
	out := chart{
		title: "Samples of " + changes[0].Metric + ", against the BASE median", caption: "By the point's # in the table. The dashed line is the threshold.",
		scatter: true, lines: []line{{name: "BASE"}, {name: "NEW"}},
		limits: []float64{-c.ThresholdPercent * float64(changes[0].Measured().Better)},
		format: func(percent float64) string { return fmt.Sprintf("%.1f%%", percent) },
	}
	const mostPoints, mostSamples = 100, 50
	for x, change := range changes[:min(len(changes), mostPoints)] {
		out.categories = append(out.categories, fmt.Sprint(x+1))
		if change.Base == nil || change.New == nil || change.Base.Median <= 0 {
			continue
		}
		for side, values := range [][]float64{change.Base.Values, change.New.Values} {
			for i := 0; i < len(values); i += 1 + len(values)/mostSamples {
				// The values are sorted, so steps in order would look like a trend.
				across := float64(x) - 0.15 + 0.3*float64(side) + 0.025*float64(3*i%5-2)
				out.lines[side].marks = append(out.lines[side].marks, mark{x: across, y: 100 * (values[i]/change.Base.Median - 1)})
			}
		}
	}
	return out
}

func (c comparisonSubject) records() []record {
	var records []record
	for _, change := range slices.Concat(c.Changes, c.Hosts) {
		var r record
		r.text("verdict", string(c.Verdict))
		r.text("backend", c.New.Backend)
		r.text("workload", string(change.Workload))
		r.text("settings", change.Settings)
		r.text("metric", change.Metric)
		r.text("unit", change.Unit)
		for i, sample := range []*compare.Sample{change.Base, change.New} {
			if sample == nil {
				sample = &compare.Sample{Median: math.NaN()}
			}
			side := []string{"base_", "new_"}[i]
			r.number(side+"median", sample.Median)
			r.number(side+"low", metric.Number(sample.Low))
			r.number(side+"high", metric.Number(sample.High))
			r.number(side+"samples", float64(len(sample.Values)))
		}
		r.number("change_percent", metric.Number(change.Percent))
		r.number("corrected_p", metric.Number(change.P))
		r.text("outcome", string(change.Outcome))
		r.text("more_runs", moreRuns(change))
		r.text("host", change.Host)
		records = append(records, r)
	}
	if records == nil {
		return []record{verdictRecord(string(c.Verdict))}
	}
	return records
}

func (c comparisonSubject) suites() []junit.Suite {
	verdict := junit.Case{Name: "verdict", Message: string(c.Verdict), Lines: capped(slices.Concat(c.Reasons, c.Warnings))}
	if c.Err() != nil {
		verdict.Outcome = junit.Failed
	} else if c.Verdict != compare.Pass {
		verdict.Outcome = junit.Skipped
	}
	suite := junit.Suite{Name: "gpuspin.compare." + cmp.Or(c.New.Backend, unknown), Cases: []junit.Case{verdict}}
	for _, change := range c.Changes {
		suite.Cases = append(suite.Cases, changeCase(fmt.Sprint(change.Metric, " ", change.Workload, " ", change.Settings), change))
	}
	for _, changes := range c.ByHost() {
		suite.Cases = append(suite.Cases, changeCase("host "+changes[0].Host, changes[0]))
	}
	return []junit.Suite{suite}
}

func changeCase(name string, change compare.Change) junit.Case {
	test := junit.Case{Name: name, Message: string(change.Outcome)}
	if change.Base != nil && change.New != nil {
		format := formatOf(change.Measured(), change.Workload)
		test.Message += fmt.Sprintf(": %s to %s (%s, p %s)", format(change.Base.Median), format(change.New.Median), change.Signed(), pValue(change.P))
	}
	if change.Host != "" {
		test.Lines = []string{change.Metric + " at " + change.Label}
	}
	switch change.Outcome {
	case compare.Regressed, compare.Missing:
		test.Outcome = junit.Failed
	case compare.TooFew, compare.Added, compare.Unsettled:
		test.Outcome = junit.Skipped
	}
	return test
}
