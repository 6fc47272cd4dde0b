package main

import (
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/internal/gate/expect"
	"github.com/gpuspin/gpuspin/internal/report"
	"github.com/gpuspin/gpuspin/results"
)

type reportCmd struct {
	Files  []string `arg:"" name:"result" help:"Saved files, or folders of them with their subfolders. Results from several hosts or nights are summarised."`
	Format string   `default:"auto" enum:"auto,table,markdown,html,csv,csv-workers,junit,bench,perfetto,nccl-tests,jsonl,json" help:"One of ${enum}. auto follows the extension of --output, and is otherwise table."`
	// GPUSPIN_OUTPUT and GPUSPIN_EXPECT are meant for a job's run, not its report.
	// So is an output at the top of a config file, which names the run's result.
	Output string   `short:"o" placeholder:"FILE" env:"-" config:"section" help:"Write to this file instead of standard output."`
	Expect []string `placeholder:"GATE" env:"-" help:"Hold saved results to a gate, as run --expect does. A percentage, as in 'rate>=90%', is a share of the median of like results."`
}

func (c *reportCmd) Run(term *console, parsed *kong.Context) error {
	saved, err := report.Read(c.Files...)
	if err != nil {
		return exit.Usage.Wrap(err)
	}
	term.files.InputSet(saved.Set)
	if err := term.files.Output("--output", c.Output); err != nil {
		return err
	}
	failures, err := c.check(parsed.Model, saved.Set)
	if err != nil {
		return err
	}
	subjects := saved.Subjects
	for _, warning := range append(saved.Warnings, report.Warnings(subjects...)...) {
		term.notice("warning: " + warning)
	}
	format, all := formatFor(c.Format, c.Output), report.Results(subjects)
	switch {
	case c.Output == "":
		err = renderReport(term, term.stdout, format, subjects...)
	case format == "json" && len(subjects) == 1 && len(all) == 1:
		// This keeps the paths of records relative to the new file.
		err = all[0].Write(c.Output)
	default:
		err = atomicfile.Write(c.Output, func(w io.Writer) error { return renderReport(term, w, format, subjects...) })
	}
	return errors.Join(append(failures, err)...)
}

// check makes the checks that no run could have made: that every file is whole,
// that every rank left one, and the gates given to this command.
func (c *reportCmd) check(model *kong.Application, set resultset.Set) (failures []error, err error) {
	for _, file := range set.Unreadable {
		failures = append(failures, exit.Usage.Wrap(file.Err))
	}
	if len(c.Expect) > 0 && len(set.Files) == 0 {
		failures = append(failures, exit.Usage.Errorf("--expect needs the result of a run"))
	}
	gates := map[results.Workload][]expect.Gate{}
	for _, file := range set.Files {
		if missing := resultset.MissingRanks(file.Job); missing != "" {
			failures = append(failures, exit.Check.Errorf("%s", missing))
		}
		if workload := savedWorkload(model, file.Result); gates[workload] == nil {
			gates[workload], err = parseGates(c.Expect, workload)
			if err != nil {
				return nil, err
			}
		}
	}
	gatesOf := func(result *results.Result) []expect.Gate { return gates[savedWorkload(model, result)] }
	return append(failures, expect.ApplySaved(set.Files, gatesOf)), nil
}

// savedWorkload is that of a result's runs or, with no run, that of its command.
func savedWorkload(model *kong.Application, result *results.Result) results.Workload {
	if len(result.Runs) > 0 {
		return result.Runs[0].Workload
	}
	for _, command := range model.Children {
		if command.Name == result.Command {
			return taggedWorkload(command)
		}
	}
	return results.Dispatch
}

func renderReport(term *console, w io.Writer, format string, subjects ...report.Subject) error {
	err := report.Render(w, format, subjects...)
	if errors.Is(err, results.ErrCutShort) {
		term.notice("warning: " + setting.ForCommandLine(err))
		return nil
	}
	return err
}

// formatFor resolves the format auto.
func formatFor(format, path string) string {
	if format != "auto" {
		return format
	}
	switch extension := strings.ToLower(filepath.Ext(path)); extension {
	case ".html", ".csv", ".json":
		return extension[1:]
	case ".md":
		return "markdown"
	case ".xml":
		return "junit"
	}
	return "table"
}
