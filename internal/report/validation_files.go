package report

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/internal/report/junit"
)

// SavedValidation is a report of `gpuspin validate`, and its file.
type SavedValidation struct {
	Path string
	*validate.Report
}

// ReadValidations opens the validations in a file or a folder, and lists its other files.
func ReadValidations(path string) (validations []SavedValidation, others []string, err error) {
	paths, err := resultset.Expand(path)
	for _, path := range paths {
		subject, readErr := readVerdict(path)
		if v, ok := subject.(validationSubject); ok {
			validations = append(validations, SavedValidation{path, v.Report})
		} else if readErr == nil || errors.Is(readErr, errNoVerdict) {
			others = append(others, path)
		} else {
			err = errors.Join(err, fmt.Errorf("%s: %w", path, readErr))
		}
	}
	return validations, others, err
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
	if v.Stress != nil {
		suites = append(suites, v.searchSuite())
	}
	if len(v.Gates) > 0 {
		suite := junit.Suite{Name: v.Profiler + ".gates"}
		for _, gate := range v.Gates {
			suite.Cases = append(suite.Cases, failedUnless(gate.Passed, junit.Case{Name: gate.Expression, Message: gate.Detail}))
		}
		suites = append(suites, suite)
	}
	for _, outcome := range v.Workloads {
		a, suite := outcome.Representative(), junit.Suite{Name: v.Profiler + "." + outcome.Name}
		if outcome.Lacking != "" {
			suite.Cases = []junit.Case{{Name: "profiler", Outcome: junit.Skipped, Message: "not checkable: " + outcome.Lacking}}
			suites = append(suites, suite)
		}
		if a == nil || v.Limit != nil {
			continue
		}
		process := junit.Case{Name: "profiler", Message: attemptCounts(outcome), Lines: []string{outcome.Reproduce}}
		if a.Trace != nil {
			suite = verdictSuite(a.Trace, suite.Name)
		}
		for _, phase := range phaseFacts(a) {
			process.Lines = append(process.Lines, phase.name+": "+phase.value)
		}
		switch {
		// A failure that no check shows is the process's.
		case a.Verdict != verify.Pass && (a.Trace == nil || len(a.Trace.Failed()) == 0):
			process.Outcome, process.Message, process.Lines = junit.Failed, a.Detail, slices.Concat(process.Lines, a.Output)
		case outcome.Verdict == verify.NotCheckable:
			process.Outcome, process.Message = junit.Skipped, "not checkable: "+a.Unchecked
		}
		suite.Cases = slices.Insert(suite.Cases, 0, process)
		suites = append(suites, suite)
	}
	return suites
}
