package report

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/plain"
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
		if check.Status == verify.Fail {
			doc.problems = append(doc.problems, check.Name+": "+check.Detail)
		}
	}
	doc.headlines = []headline{
		{"kernels found", quantity.Count(v.Found), "of " + quantity.Count(v.Expected) + " that ran"},
		{"checks held", fmt.Sprint(count[verify.Pass]), fmt.Sprintf("of %d, with %d not checkable", len(v.Checks), count[verify.NotCheckable])},
	}
	doc.sections = []section{checkSection(v.Verdict, "Checks")}
	traces := &table{columns: []column{{name: "file", words: true}, {name: "format", words: true}, {name: "dropped"}}}
	for _, trace := range v.Traces {
		traces.add(neutral, trace.Path, trace.Format, quantity.OrUnknown(trace.Dropped))
	}
	others := &table{columns: []column{{name: "count"}, {name: "kernel", words: true}}}
	for _, other := range v.Others[:min(len(v.Others), 4*mostRows)] {
		others.add(neutral, quantity.Count(other.Count), other.Name)
	}
	for _, s := range []section{{heading: "Trace", table: traces}, {heading: "Other kernels, not counted", table: others}} {
		if len(s.table.rows) > 0 {
			doc.sections = append(doc.sections, s)
		}
	}
	return doc
}

func checkSection(v *verify.Verdict, heading string) section {
	t := &table{columns: []column{{name: "check", words: true}, {name: "status", words: true}, {name: "detail", words: true}}}
	for _, check := range v.Checks {
		rowTone := checkTone(check.Status)
		if rowTone == good {
			rowTone = neutral
		}
		t.add(rowTone, check.Name, string(check.Status), strings.Join(append([]string{check.Detail}, check.Findings...), "; "))
	}
	return section{heading: heading, table: t, notes: v.Notes}
}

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

const othersShown = 10

// WriteVerdict prints a verdict as `gpuspin verify` shows it.
func WriteVerdict(w io.Writer, v *verify.Verdict) error {
	out := bufio.NewWriter(w)
	for _, source := range v.Traces {
		fmt.Fprintf(out, "%s (%s)\n", plain.Line(source.Path), source.Format)
	}
	if len(v.Traces) > 0 {
		fmt.Fprintln(out)
	}
	for _, check := range v.Checks {
		status := string(check.Status)
		if check.Status == verify.Fail {
			status = "FAIL"
		}
		fmt.Fprintf(out, "%-12s %-14s %s\n", check.Name, status, plain.Line(check.Detail))
		for _, finding := range check.Findings {
			fmt.Fprintf(out, "%27s - %s\n", "", plain.Line(finding))
		}
	}
	if len(v.Others) > 0 {
		fmt.Fprintln(out, "\nOther kernels, not counted:")
	}
	for i, other := range v.Others {
		if i == othersShown {
			fmt.Fprintf(out, "%12s  and %d more names\n", "", len(v.Others)-i)
			break
		}
		fmt.Fprintf(out, "%12s  %.200s\n", quantity.Count(other.Count), plain.Line(other.Name))
	}
	fmt.Fprintln(out)
	for _, note := range v.Notes {
		fmt.Fprintln(out, "note:", plain.Line(note))
	}
	count := countChecks(v)
	fmt.Fprintf(out, "verdict: %s (of %d checks, %d held, %d did not and %d could not be made)\n",
		v.Verdict, len(v.Checks), count[verify.Pass], count[verify.Fail], count[verify.NotCheckable])
	return out.Flush()
}
