// Package junit writes the XML test report that CI systems display.
package junit

import (
	"encoding/xml"
	"io"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/plain"
)

// Outcome is how a case ended.
type Outcome int

// The outcomes.
const (
	Passed Outcome = iota
	Failed
	Skipped
)

// Suite is a named group of cases.
type Suite struct {
	Name  string
	Cases []Case
}

// Case is one test. Its text may come from anywhere.
type Case struct {
	Name    string
	Outcome Outcome
	// Message is one line, and Lines are the details under it.
	Message string
	Lines   []string
}

type tally struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

func (t *tally) add(outcome Outcome) {
	t.Tests++
	switch outcome {
	case Failed:
		t.Failures++
	case Skipped:
		t.Skipped++
	}
}

type suiteElement struct {
	Name string `xml:"name,attr"`
	tally
	Cases []caseElement `xml:"testcase"`
}

type caseElement struct {
	Name    string  `xml:"name,attr"`
	Class   string  `xml:"classname,attr"`
	Failure *reason `xml:"failure"`
	Skipped *reason `xml:"skipped"`
	Output  string  `xml:"system-out,omitempty"`
}

type reason struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func (c Case) element(class string) caseElement {
	lines := []string{plain.Line(c.Message)}
	for _, line := range c.Lines {
		lines = append(lines, plain.Line(line))
	}
	why := &reason{lines[0], strings.Join(lines, "\n")}
	element := caseElement{Name: plain.Line(c.Name), Class: class}
	switch c.Outcome {
	case Failed:
		element.Failure = why
	case Skipped:
		element.Skipped = why
	default:
		element.Output = why.Text
	}
	return element
}

// Write writes the suites as one document.
func Write(w io.Writer, suites ...Suite) error {
	var document struct {
		XMLName xml.Name `xml:"testsuites"`
		tally
		Suites []suiteElement `xml:"testsuite"`
	}
	for _, suite := range suites {
		element := suiteElement{Name: plain.Line(suite.Name)}
		for _, c := range suite.Cases {
			document.add(c.Outcome)
			element.add(c.Outcome)
			element.Cases = append(element.Cases, c.element(element.Name))
		}
		document.Suites = append(document.Suites, element)
	}
	text, err := xml.MarshalIndent(document, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	}
	return err
}
