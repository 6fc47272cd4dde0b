package report

import (
	"fmt"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/results"
)

// Cost returns the figure that a metric of overhead names, or nil.
func Cost(c validate.Costs, m metric.Metric) *validate.Figure {
	switch m.Name {
	case metric.Slowdown.Name:
		return c.Slowdowns
	case metric.AddedTime.Name:
		return c.AddedNsPerDispatch
	case metric.AddedMemory.Name:
		return c.AddedPeakBytes
	case metric.TraceBytes.Name:
		return c.TraceBytesPerRecord
	}
	return nil
}

func times(ratio float64) string { return metric.Slowdown.Format(results.Dispatch, ratio) }

// costCell is a median, and how far the furthest attempt lies from it.
func costCell(c validate.Costs, m metric.Metric) string {
	f := Cost(c, m)
	if f == nil {
		return absent
	}
	text := m.Format(results.Dispatch, f.Median)
	if len(f.Values) > 1 {
		text += " ±" + m.Format(results.Dispatch, max(f.Max-f.Median, f.Median-f.Min))
	}
	return text
}

func (v validationSubject) addOverhead(doc *document) {
	shown := []metric.Metric{metric.Slowdown, metric.AddedTime, metric.AddedMemory, metric.TraceBytes}
	t := &table{columns: []column{{name: "scenario", words: true}}}
	for _, m := range shown {
		t.columns = append(t.columns, column{name: m.Name})
	}
	t.columns = append(t.columns, column{name: "rate", spare: true})
	slowdowns := chart{title: "Slowdown under the profiler", caption: "The bare rate over the profiled one.", format: times}
	for _, o := range v.Workloads {
		if o.Overhead == nil {
			continue
		}
		slowdowns.addBar(o.Name, o.Overhead.Slowdown)
		costs, cells := o.Costs(), []string{o.Name}
		for _, m := range shown {
			cells = append(cells, costCell(costs, m))
		}
		t.add(neutral, append(cells, dispatchRate(o.Overhead.Profiled.DispatchesPerSecond))...)
	}
	if len(t.rows) == 0 {
		return
	}
	doc.addChart(slowdowns)
	s := section{heading: "Overhead", table: t.compact(), notes: []string{
		"Time and bytes are for each dispatch or copy. Figures are medians, with ± to the furthest attempt.",
	}}
	if len(v.Workloads) == 1 {
		s.facts = sideBySide(v.Workloads[0].Overhead)
	}
	doc.sections = append(doc.sections, s)
}

func dispatchRate(rate float64) string { return metric.Rate.Format(results.Dispatch, rate) }

func sideBySide(h *validate.Overhead) (facts []fact) {
	add := func(name string, show func(float64) string, bare, profiled float64) {
		if bare > 0 {
			facts = append(facts, fact{name, show(bare) + " bare, " + show(profiled) + " profiled"})
		}
	}
	add("rate", dispatchRate, h.Bare.DispatchesPerSecond, h.Profiled.DispatchesPerSecond)
	add("launch call", quantity.Nanoseconds, h.Bare.LaunchNs, h.Profiled.LaunchNs)
	add("whole process", quantity.Nanoseconds, h.Bare.ProcessNs, h.Profiled.ProcessNs)
	add("peak memory", formatOf(metric.AddedMemory, results.Dispatch), h.Bare.PeakBytes, h.Profiled.PeakBytes)
	return facts
}

// addLimit shows a search for the limit: its rates, its steps, and the failure at the lowest rate.
func (v validationSubject) addLimit(doc *document) {
	l := v.Limit
	t := &table{columns: append(numbers("rate", "reached", "kernels", "in trace"), column{name: "effect", words: true})}
	var (
		broken     *validate.Outcome
		brokenRate float64
		fastest    float64
	)
	for _, step := range l.Steps {
		i := slices.IndexFunc(v.Workloads, func(o *validate.Outcome) bool { return o.Name == step.Workload })
		if i < 0 {
			continue
		}
		row, reached, effect, rowTone := scenarioRowOf(v.Workloads[i]), absent, string(step.Effect), neutral
		if step.Reached != nil {
			reached, fastest = quantity.Rate(*step.Reached), max(fastest, *step.Reached)
		}
		if step.Effect == validate.Failed {
			effect, rowTone = effect+": "+row.fault, bad
			if step.Slowed {
				effect = "slowed and " + effect
			}
			if broken == nil || step.Rate < brokenRate {
				broken, brokenRate = v.Workloads[i], step.Rate
			}
		}
		t.add(rowTone, quantity.Rate(step.Rate), reached, row.ran, row.traced, effect)
	}
	held := "none"
	if l.Held != nil {
		held = dispatchRate(*l.Held)
	}
	doc.headlines = []headline{{"rate held", held, "(the workload alone reaches " + dispatchRate(l.Bare) + ")"}}
	from := func(name string, rate *float64, rest string) {
		if rate != nil {
			doc.headlines = append(doc.headlines, headline{name, dispatchRate(*rate), rest})
		} else {
			doc.headlines = append(doc.headlines, headline{name, "no rate", "that was tried; the fastest step reached " + dispatchRate(fastest)})
		}
	}
	slowedAt, failedAt := limitRates(l)
	from("slowed at", slowedAt, fmt.Sprintf("by over %.3g%%", 100*l.MaxSlowdown))
	from("failed at", failedAt, "")
	doc.sections = []section{{heading: "Steps", table: t, decisive: true}}
	if broken != nil {
		doc.sections = append(doc.sections, attemptSections(broken, false)...)
	}
}

// limitRates also serves a report of release 0.1, which has only the first limit.
func limitRates(l *validate.Limit) (slowedAt, failedAt *float64) {
	switch {
	case l.Broke == nil || l.SlowedAt != nil || l.FailedAt != nil:
		return l.SlowedAt, l.FailedAt
	case *l.By == validate.Slowed:
		return l.Broke, nil
	}
	return nil, l.Broke
}

func limitSummary(l *validate.Limit) string {
	text := "no rate that was tried held"
	if l.Held != nil {
		text = dispatchRate(*l.Held) + " held"
	}
	slowedAt, failedAt := limitRates(l)
	if slowedAt != nil {
		text += "; slowed at " + dispatchRate(*slowedAt)
	}
	if failedAt != nil {
		text += "; lost records or failed at " + dispatchRate(*failedAt)
	}
	return text
}
