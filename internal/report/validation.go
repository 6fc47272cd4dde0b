package report

import (
	"cmp"
	"fmt"
	"io"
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
	for _, o := range v.Workloads {
		if o.Overhead != nil {
			slowdowns.addBar(o.Name, o.Overhead.Slowdown)
		}
		a := o.Representative()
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
		doc.headlines = []headline{{"rate held", metric.Rate.Format(results.Dispatch, metric.Number(v.Limit.Held)), "(" + v.summary() + ")"}}
	} else {
		doc.headlines = []headline{{"passed", fmt.Sprint(v.passed()), "of " + quantity.Plural(len(v.Workloads), "scenario")}}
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

func (v validationSubject) passed() int {
	passed := 0
	for _, o := range v.Workloads {
		if o.Verdict == verify.Pass {
			passed++
		}
	}
	return passed
}

// scenarioRow is the cells that describe one workload, in any format.
type scenarioRow struct{ passed, ran, traced, slowdown, fault string }

func scenarioRowOf(o *validate.Outcome) scenarioRow {
	row := scenarioRow{ran: absent, traced: absent, slowdown: absent}
	row.passed = fmt.Sprintf("%d/%d", len(o.Attempts)-o.Failed, len(o.Attempts))
	if o.Overhead != nil {
		row.slowdown = times(o.Overhead.Slowdown)
	}
	switch a := o.Representative(); {
	case a == nil:
		row.fault = "did not run"
	case a.Trace == nil:
		row.fault = string(a.Failure)
	default:
		row.ran, row.traced = quantity.Count(a.Trace.Expected), quantity.Count(a.Trace.Found)
		row.fault = strings.Join(a.Trace.Failed(), ", ")
	}
	return row
}

func (v validationSubject) overview() section {
	t := &table{columns: slices.Concat([]column{{name: "scenario", words: true}, {name: "verdict", words: true}},
		numbers("passed", "kernels", "in trace", "slowdown"), []column{{name: "looks for", words: true, spare: true}})}
	for _, o := range v.Workloads {
		row, rowTone := scenarioRowOf(o), neutral
		if o.Verdict != verify.Pass {
			rowTone = bad
		}
		t.add(rowTone, o.Name, string(o.Verdict), row.passed, row.ran, row.traced, row.slowdown, o.Exposes)
	}
	return section{heading: "Scenarios", table: t.compact(), decisive: true}
}

// matrix sets each scenario against each check.
func (v validationSubject) matrix() section {
	var names []string
	statuses := make([]map[string]verify.Status, len(v.Workloads))
	for i, o := range v.Workloads {
		statuses[i] = map[string]verify.Status{}
		if a := o.Representative(); a != nil && a.Trace != nil {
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

// WriteValidationJUnit writes the file of `gpuspin validate --junit`.
func WriteValidationJUnit(w io.Writer, validation *validate.Report) error {
	return junit.Write(w, validationSubject{Report: validation}.suites()...)
}

// suites gives a suite for each workload: one case for the profiler's
// process, and one for each check. A search for the limit is a single case.
func (v validationSubject) suites() []junit.Suite {
	overall := junit.Case{Name: "verdict", Message: v.summary()}
	if v.Verdict != verify.Pass {
		overall.Outcome = junit.Failed
	}
	if v.Error != nil {
		overall.Lines = strings.Split(*v.Error, "\n")
	}
	var suites []junit.Suite
	if v.Limit != nil || v.Error != nil {
		suites = append(suites, junit.Suite{Name: v.Profiler, Cases: []junit.Case{overall}})
	}
	for _, outcome := range v.Workloads {
		a := outcome.Representative()
		if a == nil || v.Limit != nil {
			continue
		}
		suite := junit.Suite{Name: v.Profiler + "." + outcome.Name}
		process := junit.Case{Name: "profiler", Message: attemptCounts(outcome), Lines: []string{outcome.Reproduce}}
		if a.Trace != nil {
			suite = verdictSuite(a.Trace, suite.Name)
		} else {
			process.Outcome, process.Message, process.Lines = junit.Failed, a.Detail, slices.Concat(process.Lines, a.Output)
		}
		suite.Cases = slices.Insert(suite.Cases, 0, process)
		suites = append(suites, suite)
	}
	return suites
}
