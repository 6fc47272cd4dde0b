package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/internal/report/junit"
)

// verdictSubject is what `gpuspin verify` saves.
type verdictSubject struct {
	*verify.Verdict
	source
}

func checkTone(status verify.Status) tone {
	switch status {
	case verify.Pass:
		return good
	case verify.NotCheckable:
		return caution
	}
	return bad
}

func (v verdictSubject) document() *document {
	doc := &document{tone: checkTone(v.Verdict.Verdict), verdict: string(v.Verdict.Verdict), title: "a profiler's trace against the ledger"}
	count := countChecks(v.Verdict)
	for _, check := range v.Checks {
		if check.IsCause() {
			doc.problems = append(append(doc.problems, check.Name+": "+check.Detail), check.Findings...)
		}
	}
	doc.headlines = []headline{
		{"kernels found", quantity.Count(v.Found), "of " + quantity.Count(v.Expected) + " that ran"},
		{"checks held", fmt.Sprint(count[verify.Pass]), fmt.Sprintf("of %d, with %d not checkable", len(v.Checks), count[verify.NotCheckable])},
	}
	checks := checkTable(v.Verdict, func(verify.Check) string { return "see above" })
	doc.sections = []section{{heading: "Checks", table: checks, notes: v.Notes}}
	window := &table{columns: []column{{name: "stream", words: true}, {name: "kernels"}, {name: "covers", words: true}}}
	for _, stretch := range v.Window[:min(len(v.Window), 4*mostRows)] {
		window.add(neutral, stretch.Stream, quantity.Count(stretch.Kernels), stretch.Covers)
	}
	traces := &table{columns: []column{{name: "file", words: true}, {name: "format", words: true}, {name: "dropped"}}}
	for _, trace := range v.Traces {
		traces.add(neutral, trace.Path, trace.Format, quantity.OrUnknown(trace.Dropped))
	}
	others := &table{columns: []column{{name: "count"}, {name: "kernel", words: true}}}
	for _, other := range v.Others[:min(len(v.Others), 4*mostRows)] {
		others.add(neutral, quantity.Count(other.Count), fmt.Sprintf("%.200s", other.Name))
	}
	for _, s := range []section{{heading: "Window", table: window}, {heading: "Trace", table: traces}, {heading: "Other kernels, not counted", table: others}} {
		if len(s.table.rows) > 0 {
			doc.sections = append(doc.sections, s)
		}
	}
	// A log is read from its end.
	last := &doc.sections[len(doc.sections)-1]
	last.notes = append(slices.Clone(last.notes), "verdict: "+doc.verdict)
	return doc
}

// checkSection is for a document that does not list the verdict's faults itself.
func checkSection(v *verify.Verdict, heading string) section {
	t := checkTable(v, func(check verify.Check) string {
		return strings.Join(append([]string{check.Detail}, check.Findings...), "; ")
	})
	return section{heading: heading, table: t, notes: v.Notes}
}

// checkTable has a row for each check. failure gives the detail of one with a fault of its own.
func checkTable(v *verify.Verdict, failure func(verify.Check) string) *table {
	t := &table{columns: []column{{name: "check", words: true}, {name: "status", words: true}, {name: "detail", words: true}}}
	for _, check := range v.Checks {
		switch {
		case check.Status == verify.Pass:
			t.add(neutral, check.Name, string(check.Status), check.Detail)
		case check.Status == verify.NotCheckable:
			t.add(caution, check.Name, string(check.Status), check.Detail)
		case check.SameAs != "":
			t.add(neutral, check.Name, string(check.Status), sameAs(check))
		default:
			t.add(bad, check.Name, "FAIL", failure(check))
		}
	}
	return t
}

func sameAs(check verify.Check) string { return "as a result of " + check.SameAs }

// verdictRecord starts a record, and alone stands for a subject with no rows.
func verdictRecord(verdict string) (r record) {
	r.text("verdict", verdict)
	return r
}

func checkRecords(head record, checks []verify.Check) []record {
	if len(checks) == 0 {
		return []record{head}
	}
	var records []record
	for _, check := range checks {
		r := head[:len(head):len(head)]
		r.text("check", check.Name)
		r.text("status", string(check.Status))
		r.text("detail", check.Detail)
		r.text("findings", strings.Join(check.Findings, "; "))
		records = append(records, r)
	}
	return records
}

func (v verdictSubject) records() []record {
	return checkRecords(verdictRecord(string(v.Verdict.Verdict)), v.Checks)
}

func (v verdictSubject) suites() []junit.Suite {
	return []junit.Suite{verdictSuite(v.Verdict, "gpuspin.verify")}
}

// WriteVerdictJUnit writes the file of `gpuspin verify --junit`.
func WriteVerdictJUnit(w io.Writer, v *verify.Verdict) error {
	return junit.Write(w, verdictSuite(v, "gpuspin verify"))
}

// verdictSuite gives one case per check. One that is not checkable is skipped.
func verdictSuite(v *verify.Verdict, name string) junit.Suite {
	suite := junit.Suite{Name: name}
	for _, check := range v.Checks {
		c := junit.Case{Name: check.Name, Message: check.Detail, Lines: check.Findings}
		switch check.Status {
		case verify.Fail:
			c.Outcome = junit.Failed
			if check.SameAs != "" {
				c.Message = sameAs(check)
			}
		case verify.NotCheckable:
			c.Outcome, c.Message = junit.Skipped, string(check.Status)+": "+check.Detail
		}
		suite.Cases = append(suite.Cases, c)
	}
	return suite
}

func countChecks(v *verify.Verdict) map[verify.Status]int {
	count := map[verify.Status]int{}
	for _, check := range v.Checks {
		count[check.Status]++
	}
	return count
}

// WriteVerdict prints a verdict as `gpuspin report` does.
func WriteVerdict(w io.Writer, v *verify.Verdict) error {
	return Render(w, "table", verdictSubject{Verdict: v})
}
