package report

import (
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
		title:   fmt.Sprintf("%s against %s, on %s", c.New.Path, c.Base.Path, c.where()),
		machine: []fact{{"BASE", sideSentence(c.Base)}, {"NEW", sideSentence(c.New)}},
	}
	switch c.Verdict {
	case compare.Pass:
		doc.tone = good
	case compare.Undecided:
		doc.tone = caution
	}
	count := map[compare.Outcome]int{}
	for _, change := range c.Changes {
		count[change.Outcome]++
	}
	if decided := c.Tests - count[compare.TooFew]; decided > 0 {
		doc.headlines = append(doc.headlines, headline{"regressed", fmt.Sprint(count[compare.Regressed]),
			fmt.Sprintf("of %s, with %d improved", quantity.Plural(decided, "test"), count[compare.Improved])})
	}
	if worst := c.worst(); worst != nil {
		doc.headlines = append(doc.headlines, headline{"worst change", worst.Signed(), fmt.Sprintf("in %s at %s (%s)", worst.Metric, worst.Label, worst.Outcome)})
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

// metricOf makes do with plain numbers for a metric of a later release.
func metricOf(change compare.Change) metric.Metric {
	known := slices.Concat(metric.All(), metric.Overheads())
	if i := slices.IndexFunc(known, func(m metric.Metric) bool { return m.Name == change.Metric }); i >= 0 {
		return known[i]
	}
	return metric.Metric{}
}

func (c comparisonSubject) worst() (worst *compare.Change) {
	least := math.Inf(1)
	for i, change := range c.Changes {
		if gain := metric.Number(change.Percent) * float64(metricOf(change).Better); gain < least {
			least, worst = gain, &c.Changes[i]
		}
	}
	return worst
}

func changeSection(changes []compare.Change) section {
	m := metricOf(changes[0])
	t := &table{columns: slices.Concat([]column{{name: "#", spare: true}, {name: "point", words: true}},
		numbers("BASE", "±", "NEW", "±", "change", "p", "n"), []column{{name: "outcome", words: true}})}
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
		outcome, rowTone := string(change.Outcome), neutral
		switch change.Outcome {
		case compare.Regressed, compare.Missing:
			outcome, rowTone = strings.ToUpper(outcome), bad
		case compare.Improved:
			rowTone = good
		case compare.Noisy, compare.TooFew:
			rowTone = caution
		}
		t.add(rowTone, append(cells, change.Signed(), pValue(change.P), strings.Join(sizes, "+"), outcome)...)
	}
	return section{heading: changes[0].Metric, table: t.compact(), decisive: true}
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
		limits: []float64{-c.ThresholdPercent * float64(metricOf(changes[0]).Better)},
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
	for _, change := range c.Changes {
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
		records = append(records, r)
	}
	if records == nil {
		return []record{verdictRecord(string(c.Verdict))}
	}
	return records
}

func (c comparisonSubject) suites() []junit.Suite {
	suite := junit.Suite{Name: "gpuspin.compare." + c.New.Backend, Cases: []junit.Case{
		failedUnless(c.Verdict == compare.Pass, junit.Case{Name: "verdict", Message: string(c.Verdict), Lines: capped(slices.Concat(c.Reasons, c.Warnings))}),
	}}
	for _, change := range c.Changes {
		test := junit.Case{Name: fmt.Sprint(change.Metric, " ", change.Workload, " ", change.Settings), Message: string(change.Outcome)}
		if change.Base != nil && change.New != nil {
			format := formatOf(metricOf(change), change.Workload)
			test.Message += fmt.Sprintf(": %s to %s (%s, p %s)", format(change.Base.Median), format(change.New.Median), change.Signed(), pValue(change.P))
		}
		switch change.Outcome {
		case compare.Regressed, compare.Missing:
			test.Outcome = junit.Failed
		case compare.TooFew, compare.Added:
			test.Outcome = junit.Skipped
		}
		suite.Cases = append(suite.Cases, test)
	}
	return []junit.Suite{suite}
}
