package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/measure/peak"
	"github.com/gpuspin/gpuspin/internal/measure/sweep"
)

type peakCmd struct {
	Budget time.Duration `default:"30s" help:"How long the search and its confirmation may take."`
	sweep.Dispatch
	harnessFlags
	formatFlag
}

func (c *peakCmd) Help() string {
	return "A flag that is given fixes its setting, and a list limits the search to its values. " +
		"--iterations, --duration and --repeat apply to the confirming runs."
}

// Defaults replaces those of run in the help.
func (c *peakCmd) Defaults() map[string]string {
	const searched = "is to search"
	return map[string]string{
		"spin": "0", "sync-every": "0", "repeat": strconv.Itoa(peak.ConfirmingRuns), "iterations": "follows --budget",
		"threads": searched, "launch": searched, "graph-size": searched, "streams": searched,
	}
}

func (c *peakCmd) Run(ctx context.Context, m *measurement, parsed *kong.Context) error {
	if c.Budget <= 0 {
		return exit.Usage.Errorf("--budget must be more than 0")
	}
	search, err := peak.NewSearch(c.Dispatch, c.Budget)
	if err != nil {
		return err
	}
	if !given(parsed, "repeat") {
		c.Repeat = peak.ConfirmingRuns
	}
	// Each rank's search takes its own path, so there is no run to start together.
	m.ranksAlone = true
	return c.measure(ctx, m, search.Run, c.show)
}

func (c *peakCmd) show(m *measurement) error {
	err := c.print(m)
	if best := m.result.Peak; best != nil && c.Format == "table" {
		fmt.Fprintf(m.term.stdout, "\nThe best of %d settings tried. To run it again:\n%s\n", best.Tried, best.Command)
	} else if best != nil {
		m.term.notice("to run it again: " + best.Command)
	}
	return err
}
