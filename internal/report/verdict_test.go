package report

import (
	"encoding/xml"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
)

func TestTextFromATraceIsEscapedInAVerdict(t *testing.T) {
	const name = "\x1b[2J<b>&\n]]>"
	v := &verify.Verdict{
		Verdict: verify.Fail, Others: []verify.Other{{Name: name, Count: 1}}, Notes: []string{name}, Traces: []profile.Source{{Path: name}},
		Checks: []verify.Check{
			{Name: "trace", Status: verify.Fail, Detail: name, Findings: []string{name}},
			{Name: "count", Status: verify.Pass},
			{Name: "marks", Status: verify.NotCheckable, Detail: name},
		},
	}
	var table, report strings.Builder
	if err := errors.Join(WriteVerdict(&table, v), WriteVerdictJUnit(&report, v)); err != nil {
		t.Fatal(err)
	}
	if text := table.String() + report.String(); strings.Contains(text, "\x1b") || !strings.Contains(text, `\x1b[2J<b>&\n]]>`) {
		t.Errorf("not escaped:\n%s", text)
	}
	var suites struct {
		Failures int `xml:"failures,attr"`
		Cases    []struct {
			Name    string    `xml:"name,attr"`
			Failure *struct{} `xml:"failure"`
			Skipped *struct{} `xml:"skipped"`
		} `xml:"testsuite>testcase"`
	}
	if err := xml.Unmarshal([]byte(report.String()), &suites); err != nil || len(suites.Cases) != len(v.Checks) || suites.Failures != 1 {
		t.Fatalf("%v\n%s", err, &report)
	}
	for i, c := range suites.Cases {
		if check := v.Checks[i]; c.Name != check.Name || (c.Failure != nil) != (check.Status == verify.Fail) || (c.Skipped != nil) != (check.Status == verify.NotCheckable) {
			t.Errorf("case %+v for %+v", c, check)
		}
	}
}

func inspect(t *testing.T, trace string, top int) (string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace")
	if err := os.WriteFile(path, []byte(trace), 0o600); err != nil {
		t.Fatal(err)
	}
	summary, err := profile.Summarize(t.Context(), []string{path})
	if err != nil {
		return "", err
	}
	var table strings.Builder
	if err := WriteInspection(&table, summary, top); err != nil {
		t.Fatal(err)
	}
	return table.String(), nil
}

const twoKernels = "name,start_ns,end_ns\nk,100,110\n\"\x1b[2Jlong\",300,400\n"

func TestInspectionShowsTheTopRows(t *testing.T) {
	table, err := inspect(t, twoKernels, 1)
	if err != nil || !strings.Contains(table, `\x1b[2Jlong`) || !strings.Contains(table, "and 1 more") {
		t.Errorf("%v\n%s", err, table)
	}
}

func FuzzInspection(f *testing.F) {
	f.Add(twoKernels)
	f.Add(`{"traceEvents":[{"ph":"X","cat":"kernel","name":"\u001b\r","ts":1,"dur":2}]}`)
	f.Fuzz(func(t *testing.T, trace string) {
		if table, _ := inspect(t, trace, 5); strings.ContainsAny(table, "\x1b\r\x00") {
			t.Errorf("not escaped: %q", table)
		}
	})
}
