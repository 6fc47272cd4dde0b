// Package compare decides whether one set of results is worse than another.
//
// Points pair up by GPU model, settings and number of ranks. A point regressed
// only if its median moved for the worse by more than a threshold, and a
// Mann-Whitney U test finds the move significant after Bonferroni's correction
// for all the tests made. It is the same only if such a loss can be ruled out,
// and is otherwise undecided. Where both sides hold the same hosts, each host is
// also set against itself.
package compare

import (
	"errors"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/gate/fleet"
	"github.com/gpuspin/gpuspin/results"
)

// Version is the format of a saved Comparison.
const Version = 1

// Verdict is the outcome of a whole comparison.
type Verdict string

// The verdicts.
const (
	Pass      Verdict = "pass"
	Fail      Verdict = "fail"
	Undecided Verdict = "undecided"
)

// Outcome is the outcome of one metric at one point.
type Outcome string

// The outcomes.
const (
	// Same is a change within the threshold, with any loss past it ruled out.
	Same Outcome = "same"
	// Noisy is a gain past the threshold that is not significant.
	Noisy Outcome = "noisy"
	// Unsettled means that a loss past the threshold is neither shown nor ruled out.
	Unsettled Outcome = "undecided"
	Improved  Outcome = "improved"
	Regressed Outcome = "regressed"
	Missing   Outcome = "missing"
	Added     Outcome = "added"
	TooFew    Outcome = "too few samples"
)

// Comparison is what `gpuspin compare` prints and saves.
type Comparison struct {
	Version int     `json:"version"`
	Verdict Verdict `json:"verdict"`
	// Reasons say why the verdict is not a pass.
	Reasons          []string `json:"reasons"`
	Warnings         []string `json:"warnings"`
	ThresholdPercent float64  `json:"threshold_percent"`
	// Alpha is the significance level of the whole comparison, which Tests share.
	Alpha       float64      `json:"alpha"`
	Tests       int          `json:"tests"`
	Base        Side         `json:"base"`
	New         Side         `json:"new"`
	Differences []Difference `json:"differences"`
	Changes     []Change     `json:"changes"`
	// Hosts has a change for each host, point and metric, if hosts were paired.
	Hosts []Change `json:"hosts,omitempty"`
	// Tolerated is true of an undecided verdict that exits 0.
	Tolerated bool `json:"tolerated,omitempty"`

	// strict is true of an undecided verdict that only Options.Strict keeps from exiting 0.
	strict bool
	// repeatFlag is the flag that gives a side more samples.
	repeatFlag string
}

// Side describes one of the two sets of results.
type Side struct {
	Path string `json:"path"`
	// Results counts processes, or jobs of several ranks.
	Results int    `json:"results"`
	Backend string `json:"backend"`
	GPU     string `json:"gpu_model"`
	CPU     string `json:"cpu_model"`
}

// Difference is something about the machines that was not alike.
type Difference = fleet.Difference

// Change is one metric at one point.
type Change struct {
	Workload results.Workload `json:"workload"`
	// Settings identify the point, and Label tells it from the others.
	Settings string `json:"settings"`
	Label    string `json:"label"`
	Metric   string `json:"metric"`
	Unit     string `json:"unit"`
	// Base and New are nil where that side has no sample.
	Base *Sample `json:"base"`
	New  *Sample `json:"new"`
	// Percent is the change of the median, and nil from a median of 0.
	Percent *float64 `json:"change_percent"`
	// P is the test's p-value times Tests, to be read against Alpha.
	P       *float64 `json:"corrected_p"`
	Outcome Outcome  `json:"outcome"`
	// MoreRuns estimates the runs to add on each side to settle an undecided change. It is at most MostRuns.
	MoreRuns int `json:"more_runs,omitempty"`
	// Host is set in Comparison.Hosts, where P is to be read against HostAlpha.
	Host string `json:"host,omitempty"`
}

// Sample is one side's measurements, in ascending order.
type Sample struct {
	Median float64 `json:"median"`
	// Low and High bound the median with 95% confidence, given 6 values or more.
	Low    *float64  `json:"low"`
	High   *float64  `json:"high"`
	Values []float64 `json:"values"`
}

// Refusal is the comparison to save when none could be made, so that a report
// on the job's folder shows the failure.
func Refusal(base, next string, err error) *Comparison {
	return &Comparison{
		Version: Version, Verdict: Undecided, Reasons: strings.Split(err.Error(), "\n"), Warnings: []string{},
		Base: Side{Path: base}, New: Side{Path: next}, Differences: []Difference{}, Changes: []Change{},
	}
}

// Err is nil for an exit code of 0, and otherwise has the reasons and the code.
func (c *Comparison) Err() error {
	err := errors.New(strings.Join(c.Reasons, "\n"))
	switch {
	case c.Verdict == Pass || c.Verdict == Undecided && c.Tolerated:
		return nil
	case c.Verdict == Undecided && !c.strict:
		return exit.Usage.Wrap(err)
	}
	return exit.Check.Wrap(err)
}
