package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/flagvalue"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/gate/compare"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/internal/measure/overhead"
	"github.com/gpuspin/gpuspin/internal/report"
)

type compareCmd struct {
	Base           string               `arg:"" help:"A result, or better a folder of results from separate processes. Or the same of validate's reports."`
	New            string               `arg:"" help:"The same for the build under test."`
	Threshold      flagvalue.Percentage `default:"5%" help:"The change for the worse that is tolerated."`
	Metric         []string             `default:"rate" help:"What to gate on, such as rate, device.rate or round_trip.p99. For validations: slowdown (the default), added_time, added_memory, trace_bytes or rate. May be repeated."`
	AllowDifferent []string             `enum:"backend,gpu,cpu,quota,all" placeholder:"WHAT" help:"Compare although these differ: ${enum}."`
	Strict         bool                 `help:"Exit 1 if a loss past the threshold cannot be ruled out."`
	Format         string               `default:"table" enum:"table,markdown,html,csv,junit,json" help:"For standard output: ${enum}."`
	Output         string               `short:"o" placeholder:"FILE" env:"-" config:"section" help:"Also save the comparison: as JSON for the report command, or as .html, .md, .csv or JUnit .xml."`
}

func (c *compareCmd) options(find func(name string) (metric.Metric, error)) (compare.Options, error) {
	options := compare.Options{ThresholdPercent: float64(c.Threshold), AllowDifferent: c.AllowDifferent, Strict: c.Strict}
	for i, name := range c.Metric {
		m, err := find(name)
		switch {
		case err != nil:
			return options, fmt.Errorf("--metric: %w", err)
		case m.Better == 0:
			return options, fmt.Errorf("--metric: %s is neither better nor worse for being larger: gate on it with --expect", name)
		case m.Better > 0 && c.Threshold >= 100:
			return options, fmt.Errorf("--threshold: %s cannot fall by more than %g%%, so nothing could fail", name, c.Threshold)
		case slices.Index(c.Metric, name) == i:
			options.Metrics = append(options.Metrics, m)
		}
	}
	if options.Metrics == nil {
		return options, errors.New("--metric: name at least one")
	}
	return options, nil
}

func (c *compareCmd) compareResults() (*compare.Comparison, error) {
	options, err := c.options(metric.Find)
	if err != nil {
		return nil, exit.Usage.Wrap(err)
	}
	base, baseErr := compare.Read(c.Base)
	next, nextErr := compare.Read(c.New)
	if err := errors.Join(baseErr, nextErr); err != nil {
		return nil, exit.Usage.Wrap(err)
	}
	return compare.Compare(base, next, options)
}

func (c *compareCmd) compare(parsed *kong.Context) (*compare.Comparison, error) {
	sides, err := overhead.Read(c.Base, c.New)
	switch {
	case errors.Is(err, overhead.ErrNotValidations):
		return c.compareResults()
	case err != nil:
		return nil, exit.Usage.Wrap(err)
	case !given(parsed, "metric") && !sides.Searches:
		c.Metric = []string{metric.Slowdown.Name}
	}
	options, err := c.options(metric.FindOverhead)
	if err != nil {
		return nil, exit.Usage.Wrap(err)
	}
	return compare.Overheads(sides.Base, sides.New, options)
}

func (c *compareCmd) Run(term *console, parsed *kong.Context) error {
	term.files.InputResults(c.Base, c.New)
	if err := term.files.Output("--output", c.Output); err != nil {
		return err
	}
	comparison, err := c.compare(parsed)
	if err != nil {
		// An earlier comparison in that file must not pass for this one.
		return errors.Join(err, c.save(report.Comparison(compare.Refusal(c.Base, c.New, err))))
	}
	for _, warning := range comparison.Warnings {
		term.notice("warning: " + warning)
	}
	subject := report.Comparison(comparison)
	return errors.Join(comparison.Err(), c.save(subject), report.Render(term.stdout, c.Format, subject))
}

func (c *compareCmd) save(subject report.Subject) error {
	if c.Output == "" {
		return nil
	}
	format := formatFor("auto", c.Output)
	if format == "table" {
		format = "json"
	}
	return atomicfile.Write(c.Output, func(w io.Writer) error { return report.Render(w, format, subject) })
}
