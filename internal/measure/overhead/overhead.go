// Package overhead gives the figures of validations to the gates of --expect,
// and to `compare`.
package overhead

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/gate/compare"
	"github.com/gpuspin/gpuspin/internal/gate/expect"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/internal/report"
	"github.com/gpuspin/gpuspin/results"
)

// rowsOf has a row for each workload. A search for the limit is one row, whose
// only figure is the rate that held.
func rowsOf(r *validate.Report, byFlags bool) (rows []metric.Row) {
	if r.Limit != nil {
		return []metric.Row{{Settings: "limit", Label: "limit", Values: func(m metric.Metric) []float64 {
			if m.Name != metric.Rate.Name || r.Limit.Held == nil {
				return nil
			}
			return []float64{*r.Limit.Held}
		}}}
	}
	for _, o := range r.Workloads {
		row := metric.Row{Settings: o.Name, Label: o.Name, Values: func(m metric.Metric) []float64 { return values(o, m) }}
		if byFlags && len(o.Flags) > 0 {
			row.Settings = strings.Join(o.Flags, " ")
		}
		rows = append(rows, row)
	}
	return rows
}

func values(o *validate.Outcome, m metric.Metric) (rates []float64) {
	if m.Name != metric.Rate.Name {
		if figure := report.Cost(o.Costs(), m); figure != nil {
			return figure.Values
		}
		return nil
	}
	for _, a := range o.Attempts {
		if a.Speed != nil {
			rates = append(rates, a.Speed.DispatchesPerSecond)
		}
	}
	return rates
}

// Gates are the limits that a validation is held to.
type Gates struct {
	expected []expect.Gate
	// maxSlowdown is a percentage of the rate, or 0 for none.
	maxSlowdown float64
}

// NewGates parses the expressions of --expect. searching is true for --find-limit.
func NewGates(texts []string, maxSlowdown float64, searching bool) (Gates, error) {
	gates := Gates{maxSlowdown: maxSlowdown}
	if maxSlowdown > 0 {
		texts = append(slices.Clone(texts), "slowdown<="+strconv.FormatFloat(100/(100-maxSlowdown), 'f', 6, 64))
	}
	for _, text := range texts {
		gate, err := expect.ParseOverhead(text)
		if err == nil && searching && gate.Metric().Name != metric.Rate.Name {
			err = fmt.Errorf("%q: the only figure of --find-limit is rate, the highest that held", text)
		}
		if err != nil {
			return gates, exit.Usage.Errorf("--expect %w", err)
		}
		gates.expected = append(gates.expected, gate)
	}
	return gates, nil
}

// Apply records each gate's outcome in the report.
func (g Gates) Apply(r *validate.Report) {
	var outcomes []results.Gate
	for _, gate := range g.expected {
		outcomes = append(outcomes, gate.JudgeRows(rowsOf(r, false)))
	}
	if g.maxSlowdown > 0 {
		outcomes[len(outcomes)-1].Expression = fmt.Sprintf("slowdown<=%.3g (--max-slowdown %g%%)", 100/(100-g.maxSlowdown), g.maxSlowdown)
	}
	r.SetGates(outcomes)
}

// Sides are the validations that `compare` was given.
type Sides struct {
	Base, New compare.Validations
	// Searches is true if they come from --find-limit.
	Searches bool
}

// ErrNotValidations says that neither side is a validation.
var ErrNotValidations = errors.New("neither side is a validation")

// Read opens a validation or a folder of them for each side.
func Read(basePath, newPath string) (Sides, error) {
	base, baseOthers, baseErr := report.ReadValidations(basePath)
	next, nextOthers, nextErr := report.ReadValidations(newPath)
	if len(base)+len(next) == 0 {
		return Sides{}, ErrNotValidations
	}
	if err := errors.Join(baseErr, nextErr); err != nil {
		return Sides{}, err
	}
	if others := slices.Concat(baseOthers, nextOthers); len(others) > 0 {
		// This names the cause, for a file that is missing or is not JSON.
		if _, err := results.Read(others[0]); err != nil {
			return Sides{}, err
		}
		return Sides{}, fmt.Errorf("%s is not a report of `gpuspin validate`, as other files here are: compare two of a kind", others[0])
	}
	all := slices.Concat(base, next)
	// Release 0.1 did not record a row's flags, so its rows pair up by name.
	byFlags := !slices.ContainsFunc(all, func(file report.SavedValidation) bool {
		return slices.ContainsFunc(file.Workloads, func(o *validate.Outcome) bool { return o.Flags == nil })
	})
	return Sides{side(basePath, base, byFlags), side(newPath, next, byFlags), all[0].Limit != nil}, nil
}

func side(path string, files []report.SavedValidation, byFlags bool) compare.Validations {
	s := compare.Validations{Path: path}
	for n, file := range files {
		// A copy would count its attempts twice.
		if i := slices.IndexFunc(files[:n], func(f report.SavedValidation) bool { return reflect.DeepEqual(f.Report, file.Report) }); i >= 0 {
			s.Warnings = append(s.Warnings, file.Path+" is a copy of "+files[i].Path+", and is left out")
			continue
		}
		v := compare.Validation{Path: file.Path, Profiler: file.Title(), Backend: file.Backend, Devices: file.Devices, Host: file.Host}
		if file.Verdict != verify.Pass {
			v.Failure = *cmp.Or(file.Error, new(fmt.Sprint(file.Err())))
		}
		s.Files = append(s.Files, v)
		for _, row := range rowsOf(file.Report, byFlags) {
			i := slices.IndexFunc(s.Rows, func(earlier metric.Row) bool { return earlier.Settings == row.Settings })
			if i < 0 {
				s.Rows = append(s.Rows, row)
				continue
			}
			earlier := s.Rows[i].Values
			s.Rows[i].Values = func(m metric.Metric) []float64 { return slices.Concat(earlier(m), row.Values(m)) }
		}
	}
	return s
}
