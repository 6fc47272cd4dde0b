package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload"
)

const confirmingRuns = 5

type peakCmd struct {
	Budget time.Duration `default:"30s" help:"How long the search and its confirmation may take."`
	dispatchFlags
	harnessFlags
	formatFlag
}

func (c *peakCmd) Help() string {
	return "A flag that is given fixes its setting, and a list limits the search to its values. " +
		"The spin is 0 unless given. --iterations, --duration and --repeat apply to the confirming runs."
}

func (c *peakCmd) Run(ctx context.Context, term *console, parsed *kong.Context) error {
	if c.Budget <= 0 {
		return exit.Usage.Errorf("--budget must be more than 0")
	}
	search, err := newPeakSearch(c.dispatchFlags, c.Budget)
	if err != nil {
		return err
	}
	if !given(parsed, "repeat") {
		c.Repeat = confirmingRuns
	}
	return c.measure(ctx, &measurement{term: term, command: "peak"}, func(ctx context.Context, options workload.Options) (*results.Result, error) {
		winner, failure, err := search.find(ctx, options)
		if err != nil {
			return failure, err
		}
		options.Progress = nil
		result, err := workload.Dispatch(ctx, options, winner)
		if result != nil && len(result.Runs) > 0 {
			result.Warnings = append(result.Warnings, search.warnings...)
			result.Peak = &results.Peak{Tried: len(search.rates), Command: runLine(result, options.Devices)}
		}
		return result, err
	}, c.show)
}

func (c *peakCmd) show(m *measurement) error {
	err := c.print(m)
	if peak := m.result.Peak; peak != nil && c.Format == "table" {
		fmt.Fprintf(m.term.stdout, "\nThe best of %d settings tried. To run it again:\n%s\n", peak.Tried, peak.Command)
	} else if peak != nil {
		m.term.notice("to run it again: " + peak.Command)
	}
	return err
}

// runLine is the command that repeats a result's first run.
func runLine(result *results.Result, devices []int) string {
	words := []string{"gpuspin", "run", "--backend=" + *result.Backend}
	if devices != nil {
		var ordinals []string
		for _, device := range devices {
			ordinals = append(ordinals, strconv.Itoa(device))
		}
		words = append(words, "--devices="+strings.Join(ordinals, ","))
	}
	defaults := dispatchArgs(results.DefaultDispatch())
	for _, arg := range dispatchArgs(result.Runs[0].Config.(results.DispatchConfig)) {
		// The cadence has another default with graphs.
		if !slices.Contains(defaults, arg) || strings.HasPrefix(arg, "--sync-every=") {
			words = append(words, arg)
		}
	}
	return strings.Join(words, " ")
}
