package verify

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/plain"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/report/junit"
)

const othersShown = 10

// WriteTable prints the verdict for a terminal.
func (v *Verdict) WriteTable(w io.Writer) error {
	out := bufio.NewWriter(w)
	for _, source := range v.Traces {
		fmt.Fprintf(out, "%s (%s)\n", plain.Line(source.Path), source.Format)
	}
	if len(v.Traces) > 0 {
		fmt.Fprintln(out)
	}
	count := map[Status]int{}
	for _, check := range v.Checks {
		count[check.Status]++
		status := string(check.Status)
		if check.Status == Fail {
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
	fmt.Fprintf(out, "verdict: %s (of %d checks, %d held, %d did not and %d could not be made)\n",
		v.Verdict, len(v.Checks), count[Pass], count[Fail], count[NotCheckable])
	return out.Flush()
}

// JUnit gives one case per check. One that is not checkable is skipped.
func (v *Verdict) JUnit(name string) junit.Suite {
	suite := junit.Suite{Name: name}
	for _, check := range v.Checks {
		c := junit.Case{Name: check.Name, Message: check.Detail, Lines: check.Findings}
		switch check.Status {
		case Fail:
			c.Outcome = junit.Failed
		case NotCheckable:
			c.Outcome, c.Message = junit.Skipped, strings.Join([]string{string(NotCheckable), check.Detail}, ": ")
		}
		suite.Cases = append(suite.Cases, c)
	}
	return suite
}
