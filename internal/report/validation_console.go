package report

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/gpuspin/gpuspin/internal/cli/plain"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
)

// WriteValidation prints a validation as `gpuspin validate` shows it.
func WriteValidation(w io.Writer, validation *validate.Report) error {
	v := validationSubject{Report: validation}
	if v.Backend == nil {
		return nil // Nothing ran, and the error says why.
	}
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s on %s", v.Profiler, plain.Line(*v.Backend))
	if len(v.Devices) > 0 {
		fmt.Fprintf(out, " (%s)", plain.Line(v.Devices[0].Name))
	}
	fmt.Fprint(out, "\n\n")
	switch {
	case v.Limit != nil:
		v.writeSteps(out)
	case len(v.Workloads) == 1:
		writeOutcome(out, v.Workloads[0])
	default:
		v.writeMatrix(out)
	}
	if v.Dir != nil {
		fmt.Fprintln(out, "files kept in", plain.Line(*v.Dir))
	}
	fmt.Fprintln(out, v.summary())
	return out.Flush()
}

// summary is the validation in one line.
func (v validationSubject) summary() string {
	switch {
	case v.Error != nil:
		return "validation: fail (it did not finish)"
	case v.Limit != nil:
		return limitSummary(v.Limit)
	case len(v.Workloads) == 1:
		return fmt.Sprintf("validation: %s (%s)", v.Verdict, attemptCounts(v.Workloads[0]))
	}
	return fmt.Sprintf("validation: %s (%d of %d passed)", v.Verdict, v.passed(), len(v.Workloads))
}

func limitSummary(l *validate.Limit) string {
	held := "no rate that was tried held"
	if l.Held != nil {
		held = quantity.Rate(*l.Held) + " dispatches a second held"
	}
	switch {
	case l.Broke == nil:
		return fmt.Sprintf("limit: none found; %s, and the workload itself reaches %s", held, quantity.Rate(l.Bare))
	case *l.By == validate.Slowed:
		return fmt.Sprintf("limit: %s; at %s the profiler slowed the run by over %.3g%%", held, quantity.Rate(*l.Broke), 100*l.MaxSlowdown)
	}
	return fmt.Sprintf("limit: %s; at %s the profiler lost records or failed", held, quantity.Rate(*l.Broke))
}

func attemptCounts(o *validate.Outcome) string {
	if o.Failed == 0 {
		return fmt.Sprintf("%d of %d attempts passed", len(o.Attempts), len(o.Attempts))
	}
	return fmt.Sprintf("%d of %d attempts failed", o.Failed, len(o.Attempts))
}

func tabbed(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

// The writers below go to a bufio.Writer, which keeps its first error.

func writeOutcome(out io.Writer, o *validate.Outcome) {
	a := o.Representative()
	if a == nil {
		return
	}
	if a.Trace != nil {
		trace := *a.Trace
		if a.Dir == nil {
			trace.Traces = nil // They are gone.
		}
		_ = WriteVerdict(out, &trace)
		fmt.Fprintln(out)
	}
	if h := o.Overhead; h != nil {
		table := tabbed(out)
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
	writeFailure(out, o, false)
}

// writeFailure says what went wrong first, and how to see it again.
func writeFailure(out io.Writer, o *validate.Outcome, withChecks bool) {
	if o.Failed == 0 {
		return
	}
	a := o.Representative()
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
	if command := a.VerifyCommand(); command != "" {
		line("check again", command)
	}
	line("reproduce", o.Reproduce)
	fmt.Fprintln(out)
}

func (v validationSubject) writeMatrix(out io.Writer) {
	table := tabbed(out)
	fmt.Fprintln(table, "scenario\tverdict\tpassed\tkernels\tin trace\tslowdown\tfault")
	for _, o := range v.Workloads {
		row, verdict := scenarioRowOf(o), "pass"
		if o.Verdict != verify.Pass {
			verdict = "FAIL"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", o.Name, verdict, row.passed, row.ran, row.traced, row.slowdown, row.fault)
	}
	_ = table.Flush()
	fmt.Fprintln(out)
	v.writeUnchecked(out)
	for _, o := range v.Workloads {
		writeFailure(out, o, true)
	}
}

// writeUnchecked lists what the passes in a matrix say nothing about.
func (v validationSubject) writeUnchecked(out io.Writer) {
	var checks []string
	where := map[string][]string{}
	passes := 0
	for _, o := range v.Workloads {
		if o.Verdict != verify.Pass {
			continue
		}
		passes++
		for _, check := range o.Representative().Trace.Checks {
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

func (v validationSubject) writeSteps(out io.Writer) {
	table := tabbed(out)
	fmt.Fprintln(table, "rate\treached\tkernels\tin trace\teffect")
	var broken *validate.Outcome
	for _, step := range v.Limit.Steps {
		o := v.Workloads[slices.IndexFunc(v.Workloads, func(o *validate.Outcome) bool { return o.Name == step.Workload })]
		reached, effect := "-", string(step.Effect)
		if step.Reached != nil {
			reached = quantity.Rate(*step.Reached)
		}
		row := scenarioRowOf(o)
		if step.Effect == validate.Failed {
			broken, effect = o, effect+": "+row.fault
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", quantity.Rate(step.Rate), reached, row.ran, row.traced, effect)
	}
	_ = table.Flush()
	fmt.Fprintln(out)
	if broken != nil {
		writeFailure(out, broken, true)
	}
}
