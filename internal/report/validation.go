package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/internal/report/junit"
	"github.com/gpuspin/gpuspin/results"
)

// validationSubject is what `gpuspin validate` saves.
type validationSubject struct {
	*validate.Report
	source
}

func (v validationSubject) document() *document {
	doc := &document{
		tone: checkTone(v.Verdict), verdict: string(v.Verdict), warnings: capped(v.Warnings),
		title: v.Profiler + " " + placeOf(v.Backend, modelsOf(v.Devices)), machine: deviceFacts(v.Devices),
	}
	if v.Error != nil {
		doc.problems = strings.Split(*v.Error, "\n")
	}
	slowdowns := chart{title: "Slowdown under the profiler", caption: "The bare rate over the profiled one.", format: times}
	var details []section
	passed := 0
	for _, o := range v.Workloads {
		if o.Verdict == verify.Pass {
			passed++
		}
		if o.Overhead != nil {
			slowdowns.addBar(o.Name, o.Overhead.Slowdown)
		}
		a := o.Telling()
		if a == nil {
			continue
		}
		if o.Failed > 0 && v.Limit == nil {
			doc.problems = append(doc.problems, o.Name+": "+a.Detail)
		}
		if o.Failed > 0 || len(v.Workloads) == 1 {
			details = append(details, attemptSection(o, a))
		}
	}
	doc.problems = capped(doc.problems)
	if v.Limit != nil {
		doc.headlines = []headline{{"rate held", metric.Rate.Format(results.Dispatch, metric.Number(v.Limit.Held)), "(" + v.Summary() + ")"}}
	} else {
		doc.headlines = []headline{{"passed", fmt.Sprint(passed), "of " + quantity.Plural(len(v.Workloads), "scenario")}}
	}
	doc.addChart(slowdowns)
	doc.sections = []section{v.overview()}
	if matrix := v.matrix(); len(matrix.table.rows) > 1 && len(matrix.table.columns) > 1 {
		doc.sections = append(doc.sections, matrix)
	}
	doc.sections = append(doc.sections, details...)
	return doc
}

func times(ratio float64) string { return fmt.Sprintf("%.2fx", ratio) }

func (v validationSubject) overview() section {
	t := &table{columns: slices.Concat([]column{{name: "scenario", words: true}, {name: "verdict", words: true}},
		numbers("passed", "kernels", "in trace", "slowdown"), []column{{name: "looks for", words: true, spare: true}})}
	for _, o := range v.Workloads {
		ran, traced, slowdown, rowTone := absent, absent, absent, neutral
		if a := o.Telling(); a != nil && a.Trace != nil {
			ran, traced = quantity.Count(a.Trace.Expected), quantity.Count(a.Trace.Found)
		}
		if o.Overhead != nil {
			slowdown = times(o.Overhead.Slowdown)
		}
		if o.Verdict != verify.Pass {
			rowTone = bad
		}
		t.add(rowTone, o.Name, string(o.Verdict), fmt.Sprintf("%d/%d", len(o.Attempts)-o.Failed, len(o.Attempts)), ran, traced, slowdown, o.Exposes)
	}
	return section{heading: "Scenarios", table: t.compact(), decisive: true}
}

// matrix sets each scenario against each check.
func (v validationSubject) matrix() section {
	var names []string
	statuses := make([]map[string]verify.Status, len(v.Workloads))
	for i, o := range v.Workloads {
		statuses[i] = map[string]verify.Status{}
		if a := o.Telling(); a != nil && a.Trace != nil {
			for _, check := range a.Trace.Checks {
				names, statuses[i][check.Name] = append(names, check.Name), check.Status
			}
		}
	}
	names = unique(names)
	t := &table{columns: append([]column{{name: "scenario", words: true}}, numbers(names[:min(len(names), 2*mostRows)]...)...)}
	for i, o := range v.Workloads {
		cells, rowTone := []string{o.Name}, neutral
		for _, check := range t.columns[1:] {
			status := statuses[i][check.name]
			if status == verify.Fail {
				rowTone = bad
			}
			cells = append(cells, cmp.Or(map[verify.Status]string{verify.Pass: "ok", verify.Fail: "FAIL"}[status], absent))
		}
		t.add(rowTone, cells...)
	}
	return section{heading: "Checks by scenario", table: t, decisive: true, notes: []string{"A dash is a check that could not be made."}}
}

func attemptSection(o *validate.Outcome, a *validate.Attempt) section {
	heading := fmt.Sprintf("%s, attempt %d", o.Name, a.Number)
	s := section{heading: heading, notes: append([]string{a.Detail}, a.Output...)}
	if a.Trace != nil {
		s = checkSection(a.Trace, heading)
	}
	s.facts = []fact{{"ran as", a.Command}, {"reproduce", o.Reproduce}}
	return s
}

func (v validationSubject) records() []record {
	var records []record
	for _, o := range v.Workloads {
		for _, a := range o.Attempts {
			head := verdictRecord(string(v.Verdict))
			head.text("profiler", v.Profiler)
			head.text("backend", orEmpty(v.Backend))
			head.text("scenario", o.Name)
			head.number("attempt", float64(a.Number))
			head.text("failure", string(a.Failure))
			records = append(records, checkRecords(head, cmp.Or(a.Trace, &verify.Verdict{}).Checks)...)
		}
	}
	if records == nil {
		return []record{verdictRecord(string(v.Verdict))}
	}
	return records
}

func (v validationSubject) suites() []junit.Suite { return v.JUnit() }
