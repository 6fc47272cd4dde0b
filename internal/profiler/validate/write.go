package validate

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/gpuspin/gpuspin/internal/cli/plain"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/internal/report/junit"
)

// Encode writes the report as JSON.
func (r *Report) Encode(w io.Writer) error { return plain.JSON(w, r) }

// WriteJUnit writes the suites of [Report.JUnit].
func (r *Report) WriteJUnit(w io.Writer) error { return junit.Write(w, r.JUnit()...) }

// JUnit gives a suite for each workload: one case for the profiler's
// process, and one for each check. A search for the limit is a single case.
func (r *Report) JUnit() []junit.Suite {
	overall := junit.Case{Name: "verdict", Message: r.Summary()}
	if r.Verdict != verify.Pass {
		overall.Outcome = junit.Failed
	}
	if r.Error != nil {
		overall.Lines = strings.Split(*r.Error, "\n")
	}
	var suites []junit.Suite
	if r.Limit != nil || r.Error != nil {
		suites = append(suites, junit.Suite{Name: r.Profiler, Cases: []junit.Case{overall}})
	}
	for _, outcome := range r.Workloads {
		a := outcome.Telling()
		if a == nil || r.Limit != nil {
			continue
		}
		suite := junit.Suite{Name: r.Profiler + "." + outcome.Name}
		process := junit.Case{Name: "profiler", Message: outcome.tally(), Lines: []string{outcome.Reproduce}}
		if a.Trace != nil {
			suite = a.Trace.JUnit(suite.Name)
		} else {
			process.Outcome, process.Message, process.Lines = junit.Failed, a.Detail, slices.Concat(process.Lines, a.Output)
		}
		suite.Cases = slices.Insert(suite.Cases, 0, process)
		suites = append(suites, suite)
	}
	return suites
}

// WriteTable prints the report for a terminal.
func (r *Report) WriteTable(w io.Writer) error {
	if r.Backend == nil {
		return nil // Nothing ran, and the error says why.
	}
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s on %s", r.Profiler, plain.Line(*r.Backend))
	if len(r.Devices) > 0 {
		fmt.Fprintf(out, " (%s)", plain.Line(r.Devices[0].Name))
	}
	fmt.Fprint(out, "\n\n")
	switch {
	case r.Limit != nil:
		r.writeSteps(out)
	case len(r.Workloads) == 1:
		r.Workloads[0].writeAlone(out)
	default:
		r.writeMatrix(out)
	}
	if r.Dir != nil {
		fmt.Fprintln(out, "files kept in", plain.Line(*r.Dir))
	}
	fmt.Fprintln(out, r.Summary())
	return out.Flush()
}

// Summary is the report in one line.
func (r *Report) Summary() string {
	passed := 0
	for _, outcome := range r.Workloads {
		if outcome.Verdict == verify.Pass {
			passed++
		}
	}
	switch {
	case r.Error != nil:
		return "validation: fail (it did not finish)"
	case r.Limit != nil:
		return r.Limit.summary()
	case len(r.Workloads) == 1:
		return fmt.Sprintf("validation: %s (%s)", r.Verdict, r.Workloads[0].tally())
	}
	return fmt.Sprintf("validation: %s (%d of %d passed)", r.Verdict, passed, len(r.Workloads))
}

func (l *Limit) summary() string {
	held := "no rate that was tried held"
	if l.Held != nil {
		held = quantity.Rate(*l.Held) + " dispatches a second held"
	}
	switch {
	case l.Broke == nil:
		return fmt.Sprintf("limit: none found; %s, and the workload itself reaches %s", held, quantity.Rate(l.Bare))
	case *l.By == Slowed:
		return fmt.Sprintf("limit: %s; at %s the profiler slowed the run by over %.3g%%", held, quantity.Rate(*l.Broke), 100*l.MaxSlowdown)
	}
	return fmt.Sprintf("limit: %s; at %s the profiler lost records or failed", held, quantity.Rate(*l.Broke))
}

func (o *Outcome) tally() string {
	if o.Failed == 0 {
		return fmt.Sprintf("%d of %d attempts passed", len(o.Attempts), len(o.Attempts))
	}
	return fmt.Sprintf("%d of %d attempts failed", o.Failed, len(o.Attempts))
}

func columns(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

// The writers below go to a bufio.Writer, which keeps its first error.

func (o *Outcome) writeAlone(out io.Writer) {
	a := o.Telling()
	if a == nil {
		return
	}
	if a.Trace != nil {
		trace := *a.Trace
		if a.Dir == nil {
			trace.Traces = nil // They are gone.
		}
		_ = trace.WriteTable(out)
		fmt.Fprintln(out)
	}
	if h := o.Overhead; h != nil {
		table := columns(out)
		fmt.Fprintln(table, "overhead\tbare\tprofiled\tcost")
		row := func(name string, show func(float64) string, bare, profiled, cost float64) {
			fmt.Fprintf(table, "%s\t%s\t%s\t%.2fx\n", name, show(bare), show(profiled), cost)
		}
		row("dispatches a second", quantity.Rate, h.Bare.DispatchesPerSecond, h.Profiled.DispatchesPerSecond, h.Slowdown)
		row("launch call", quantity.Nanoseconds, h.Bare.LaunchNs, h.Profiled.LaunchNs, h.Profiled.LaunchNs/h.Bare.LaunchNs)
		row("whole process", quantity.Nanoseconds, h.Bare.ProcessNs, h.Profiled.ProcessNs, h.Profiled.ProcessNs/h.Bare.ProcessNs)
		_ = table.Flush()
		fmt.Fprintln(out)
	}
	o.writeFailure(out, false)
}

// writeFailure says what went wrong first, and how to see it again.
func (o *Outcome) writeFailure(out io.Writer, withChecks bool) {
	if o.Failed == 0 {
		return
	}
	a := o.Telling()
	line := func(label, text string) { fmt.Fprintf(out, "  %-12s %s\n", label, plain.Line(text)) }
	fmt.Fprintf(out, "%s, attempt %d: %s\n", o.Name, a.Number, plain.Line(a.Detail))
	if withChecks && a.Trace != nil {
		for _, check := range a.Trace.Checks {
			if check.Status == verify.Fail {
				line(check.Name, strings.Join(append([]string{check.Detail}, check.Findings[:min(1, len(check.Findings))]...), ": "))
			}
		}
		for _, note := range a.Trace.Notes {
			line("note", note)
		}
	}
	for _, text := range a.Output {
		line("output", text)
	}
	if o.Exposes != "" {
		line("looks for", o.Exposes)
	}
	line("ran as", a.Command)
	if a.Dir != nil && (a.Failure == Wrong || a.Failure == Unreadable) {
		line("check again", CommandLine("gpuspin", "verify", filepath.Join(*a.Dir, resultFile), filepath.Join(*a.Dir, traceDir)))
	}
	line("reproduce", o.Reproduce)
	fmt.Fprintln(out)
}

// cells are a workload's kernels as run and as traced, and what failed.
func (o *Outcome) cells() (ran, traced, failed string) {
	a := o.Telling()
	switch {
	case a == nil:
		return "-", "-", "did not run"
	case a.Trace == nil:
		return "-", "-", string(a.Failure)
	}
	return quantity.Count(a.Trace.Expected), quantity.Count(a.Trace.Found), strings.Join(a.Trace.Failed(), ", ")
}

func (r *Report) writeMatrix(out io.Writer) {
	table := columns(out)
	fmt.Fprintln(table, "scenario\tverdict\tpassed\tkernels\tin trace\tslowdown\tfault")
	for _, o := range r.Workloads {
		verdict, slowdown := "pass", "-"
		if o.Verdict != verify.Pass {
			verdict = "FAIL"
		}
		if o.Overhead != nil {
			slowdown = fmt.Sprintf("%.2fx", o.Overhead.Slowdown)
		}
		ran, traced, failed := o.cells()
		fmt.Fprintf(table, "%s\t%s\t%d/%d\t%s\t%s\t%s\t%s\n", o.Name, verdict, len(o.Attempts)-o.Failed, len(o.Attempts), ran, traced, slowdown, failed)
	}
	_ = table.Flush()
	fmt.Fprintln(out)
	r.writeUnchecked(out)
	for _, o := range r.Workloads {
		o.writeFailure(out, true)
	}
}

// writeUnchecked lists what the passes in a matrix say nothing about.
func (r *Report) writeUnchecked(out io.Writer) {
	var checks []string
	where := map[string][]string{}
	passes := 0
	for _, o := range r.Workloads {
		if o.Verdict != verify.Pass {
			continue
		}
		passes++
		for _, check := range o.Telling().Trace.Checks {
			if check.Status != verify.NotCheckable {
				continue
			}
			if where[check.Name] == nil {
				checks = append(checks, check.Name)
			}
			where[check.Name] = append(where[check.Name], o.Name)
		}
	}
	for len(checks) > 0 {
		names := where[checks[0]]
		var alike []string
		checks = slices.DeleteFunc(checks, func(check string) bool {
			same := slices.Equal(where[check], names)
			if same {
				alike = append(alike, check)
			}
			return same
		})
		if len(names) == passes {
			names = []string{"any pass"}
		}
		fmt.Fprintf(out, "not checkable in %s: %s\n", strings.Join(names, ", "), strings.Join(alike, ", "))
	}
	if len(where) > 0 {
		fmt.Fprintln(out)
	}
}

func (r *Report) writeSteps(out io.Writer) {
	table := columns(out)
	fmt.Fprintln(table, "rate\treached\tkernels\tin trace\teffect")
	var broken *Outcome
	for _, step := range r.Limit.Steps {
		o := r.Workloads[slices.IndexFunc(r.Workloads, func(o *Outcome) bool { return o.Name == step.Workload })]
		reached, effect := "-", string(step.Effect)
		if step.Reached != nil {
			reached = quantity.Rate(*step.Reached)
		}
		ran, traced, failed := o.cells()
		if step.Effect == Failed {
			broken, effect = o, effect+": "+failed
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", quantity.Rate(step.Rate), reached, ran, traced, effect)
	}
	_ = table.Flush()
	fmt.Fprintln(out)
	if broken != nil {
		broken.writeFailure(out, true)
	}
}
