package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
)

// validationSubject is what `gpuspin validate` saves.
type validationSubject struct {
	*validate.Report
	source
}

// WriteValidation prints a validation as a table.
func WriteValidation(w io.Writer, validation *validate.Report) error {
	if validation.Backend == nil {
		return nil // Nothing ran, and the error says why.
	}
	return Render(w, "table", validationSubject{Report: validation})
}

func (v validationSubject) document() *document {
	doc := &document{
		tone: checkTone(v.Verdict), verdict: string(v.Verdict), warnings: capped(v.Warnings), problems: capped(v.problems()),
		title: v.Title() + " " + placeOf(v.Backend, modelsOf(v.Devices)), machine: deviceFacts(v.Devices),
	}
	switch {
	case v.Limit != nil:
		v.addLimit(doc)
	case v.Stress != nil:
		v.addSearch(doc)
	default:
		v.addWorkloads(doc)
	}
	if len(v.Gates) > 0 {
		doc.sections = append(doc.sections, v.gates())
	}
	closing := section{heading: "Verdict", verbatim: true, facts: []fact{{"validation", v.summary()}}}
	if v.Dir != nil {
		closing.facts = slices.Insert(closing.facts, 0, fact{"files kept in", *v.Dir})
	}
	doc.sections = append(doc.sections, closing)
	return doc
}

func (v validationSubject) problems() (problems []string) {
	if v.Error != nil {
		problems = strings.Split(*v.Error, "\n")
	}
	for _, o := range v.Workloads {
		if a := o.Representative(); a != nil && o.Failed > 0 && v.Limit == nil {
			problems = append(problems, o.Name+": "+a.Detail)
		}
	}
	for _, gate := range v.Gates {
		if !gate.Passed {
			problems = append(problems, "expected "+gate.Expression+", saw "+gate.Detail)
		}
	}
	return problems
}

func (v validationSubject) addWorkloads(doc *document) {
	doc.headlines = []headline{{"passed", fmt.Sprint(v.count(verify.Pass)), "of " + quantity.Plural(len(v.Workloads), "scenario")}}
	doc.sections = []section{v.overview()}
	if matrix := v.matrix(); len(matrix.table.rows) > 1 && len(matrix.table.columns) > 1 {
		doc.sections = append(doc.sections, matrix)
	}
	v.addOverhead(doc)
	for _, o := range v.Workloads {
		if o.Failed > 0 || len(v.Workloads) == 1 {
			doc.sections = append(doc.sections, attemptSections(o, len(v.Workloads) == 1)...)
		}
	}
}

// summary is the validation in one line.
func (v validationSubject) summary() string {
	if v.Error != nil {
		return "fail (it did not finish)"
	}
	parts := []string{fmt.Sprintf("%d of %d passed", v.count(verify.Pass), len(v.Workloads))}
	switch {
	case v.Limit != nil:
		parts = []string{limitSummary(v.Limit)}
	case v.Stress != nil:
		parts = []string{quantity.Plural(len(v.Faults), "fault") + " in " + quantity.Plural(int(v.Stress.Programs), "program")}
	case len(v.Workloads) == 1 && v.Workloads[0].Verdict != verify.NotCheckable:
		parts = []string{attemptCounts(v.Workloads[0])}
	case v.count(verify.NotCheckable) > 0:
		parts = append(parts, fmt.Sprintf("%d not checkable", v.count(verify.NotCheckable)))
	}
	for _, gate := range v.Gates {
		if !gate.Passed {
			parts = append(parts, gate.Expression+" did not hold")
		}
	}
	return fmt.Sprintf("%s (%s)", v.Verdict, strings.Join(parts, "; "))
}

func attemptCounts(o *validate.Outcome) string {
	if o.Failed == 0 {
		return fmt.Sprintf("%d of %d attempts passed", len(o.Attempts), len(o.Attempts))
	}
	return fmt.Sprintf("%d of %d attempts failed", o.Failed, len(o.Attempts))
}

func (v validationSubject) count(verdict verify.Status) (n int) {
	for _, o := range v.Workloads {
		if o.Verdict == verdict {
			n++
		}
	}
	return n
}

// scenarioRow is the cells that describe one workload, in any format.
type scenarioRow struct{ passed, ran, traced, fault string }

func scenarioRowOf(o *validate.Outcome) scenarioRow {
	row := scenarioRow{ran: absent, traced: absent}
	row.passed = fmt.Sprintf("%d/%d", len(o.Attempts)-o.Failed, len(o.Attempts))
	switch a := o.Representative(); {
	case a == nil:
		row.fault = "did not run"
	case a.Trace == nil:
		row.fault = string(a.Failure)
	default:
		row.ran, row.traced = quantity.Count(a.Trace.Expected), quantity.Count(a.Trace.Found)
		var causes []string
		for _, check := range a.Trace.Checks {
			if check.IsCause() {
				causes = append(causes, check.Name)
			}
		}
		row.fault = cmp.Or(strings.Join(causes, ", "), string(a.Failure))
	}
	return row
}

func (v validationSubject) overview() section {
	t := &table{columns: slices.Concat([]column{{name: "scenario", words: true}, {name: "verdict", words: true}},
		numbers("passed", "kernels", "in trace"), []column{{name: "fault", words: true}, {name: "looks for", words: true, spare: true}})}
	var notes []string
	for _, o := range v.Workloads {
		row, verdict, rowTone := scenarioRowOf(o), string(o.Verdict), neutral
		switch a := o.Representative(); {
		case o.Unchecked() != "":
			rowTone, notes = caution, append(notes, o.Name+" is not checkable: "+o.Unchecked())
		case o.Verdict != verify.Pass:
			rowTone, verdict = bad, strings.ToUpper(verdict)
		case a != nil && a.Concurrency != nil:
			notes = append(notes, fmt.Sprintf("%s: %d kernels ran at a time, and %d with no profiler", o.Name, a.Concurrency.Profiled, a.Concurrency.Bare))
		}
		t.add(rowTone, o.Name, verdict, row.passed, row.ran, row.traced, row.fault, o.Exposes)
	}
	if len(v.Workloads) > 1 {
		notes = append(notes, v.unchecked()...)
	}
	return section{heading: "Scenarios", table: t.compact(), decisive: true, notes: capped(notes)}
}

// unchecked lists what the passes say nothing about.
func (v validationSubject) unchecked() (notes []string) {
	var checks []string
	where, applies := map[string][]string{}, map[string]int{}
	for _, o := range v.Workloads {
		a := o.Representative()
		if o.Verdict != verify.Pass || a == nil || a.Trace == nil {
			continue
		}
		for _, check := range a.Trace.Checks {
			applies[check.Name]++
			if check.Status == verify.NotCheckable {
				checks, where[check.Name] = append(checks, check.Name), append(where[check.Name], o.Name)
			}
		}
	}
	var places []string
	checksIn := map[string][]string{}
	for _, check := range unique(checks) {
		place := strings.Join(where[check], ", ")
		if len(where[check]) == applies[check] {
			place = "any pass"
		}
		places, checksIn[place] = append(places, place), append(checksIn[place], check)
	}
	for _, place := range unique(places) {
		notes = append(notes, "not checkable in "+place+": "+strings.Join(checksIn[place], ", "))
	}
	return notes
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
	return section{heading: "Checks by scenario", table: t, decisive: true, pageOnly: true, notes: []string{"A dash is a check that could not be made."}}
}

// attemptSections show the first failure, or else the first attempt, and how to see it again.
func attemptSections(o *validate.Outcome, everyCheck bool) []section {
	a := o.Representative()
	if a == nil {
		return nil
	}
	heading := fmt.Sprintf("%s, attempt %d", o.Name, a.Number)
	checks := section{heading: heading, notes: []string{a.Detail}}
	if a.Trace != nil && (everyCheck || len(a.Trace.Failed()) > 0) {
		shown := *a.Trace
		shown.Checks = slices.DeleteFunc(slices.Clone(shown.Checks), func(c verify.Check) bool { return !everyCheck && !c.IsCause() })
		checks = checkSection(&shown, heading)
	}
	again := section{verbatim: true, facts: phaseFacts(a)}
	for _, line := range a.Output {
		again.facts = append(again.facts, fact{"output", line})
	}
	again.facts = append(again.facts, fact{"ran as", a.Command})
	if command := a.VerifyCommand(); command != "" {
		again.facts = append(again.facts, fact{"check again", command})
	}
	again.facts = append(again.facts, fact{"reproduce", o.Reproduce})
	return []section{checks, again}
}

// phaseFacts gives the settings of the phases in which an attempt failed.
func phaseFacts(a *validate.Attempt) (facts []fact) {
	for _, phase := range a.Phases[:min(len(a.Phases), mostRows)] {
		name := fmt.Sprint("run ", phase.FirstRun)
		if phase.LastRun > phase.FirstRun {
			name = fmt.Sprintf("runs %d to %d", phase.FirstRun, phase.LastRun)
		}
		facts = append(facts, fact{name, phase.Settings})
	}
	return facts
}

func (v validationSubject) gates() section {
	t := &table{columns: []column{{name: "gate", words: true}, {name: "outcome", words: true}, {name: "seen", words: true}}}
	for _, gate := range v.Gates {
		if gate.Passed {
			t.add(neutral, gate.Expression, "held", gate.Detail)
		} else {
			t.add(bad, gate.Expression, "FAILED", gate.Detail)
		}
	}
	return section{heading: "Gates", table: t, decisive: true}
}
