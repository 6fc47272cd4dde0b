package report

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

// addPoint shows a lone point in full.
func (d *document) addPoint(point metric.Point, apart bool) {
	points, trial := []metric.Point{point}, point.Typical()
	d.headlines = append(d.headlines, rateHeadline("rate", point, apart), checkHeadline(points))
	about := section{facts: []fact{{"settings", metric.Join(metric.Notable(point.Config))}}}
	d.addLimit("limited by", slowest(trial))
	about.facts = append(about.facts, conditionFacts(points)...)
	d.sections = append(d.sections, about)
	if len(point.Trials) > 1 {
		d.sections = append(d.sections, repeatSection(point))
	}
	views[point.Workload].addSections(d, points)
}

func (d *document) addLimit(name string, run *results.Run) {
	if run.Limit != nil {
		d.headlines = append(d.headlines, headline{name, run.Limit.By, "(" + strings.TrimSuffix(run.Limit.Reason, ".") + ")"})
	}
}

// which says what run of a point is shown in full, for the end of a heading.
func which(point metric.Point, label string) string {
	trial := point.Typical()
	var parts []string
	if label != "" {
		parts = append(parts, label)
	}
	if len(point.Trials) > 1 {
		parts = append(parts, fmt.Sprint("repeat ", trial[0].Repeat))
	}
	if len(trial) > 1 {
		parts = append(parts, fmt.Sprint("rank ", slowest(trial).Rank))
	}
	if parts == nil {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

func rateHeadline(name string, point metric.Point, apart bool) headline {
	format := func(rate float64) string { return metric.Rate.Format(point.Workload, rate) }
	spread := metric.SpreadOf(point.Values(metric.Rate))
	traits := metric.TraitsOf(point.Workload)
	var remarks []string
	switch {
	case spread.N == 0:
		partial, known := metric.Rate.Worst(point.Typical())
		if !known {
			return headline{name, unknown, ""}
		}
		spread.Median, remarks = partial.Value, []string{"from a run that did not end ok"}
	case spread.N > 1:
		remarks = []string{fmt.Sprintf("median of %d repeats, %s to %s, spread %s", spread.N, format(spread.Min), format(spread.Max), percent(spread.Variation))}
	case len(point.Trials) > 1:
		remarks = []string{fmt.Sprintf("from the one repeat of %d that ended ok", len(point.Trials))}
	}
	if apart && len(point.Trials[0]) > 1 && !traits.JobWide {
		remarks = append(remarks, "a sum over ranks that did not start together")
	}
	h := headline{name, bandwidth(spread.Median), metric.Rate.Unit(point.Workload)}
	if traits.CountsDispatches {
		h.figure = quantity.Rate(spread.Median)
	}
	if remarks != nil {
		h.rest += " (" + strings.Join(remarks, "; ") + ")"
	}
	return h
}

// ledgerHeadline sets the kernels that ran against those that were dispatched.
func ledgerHeadline(points []metric.Point) headline {
	counts := metric.Trial(slices.Collect(runsOf(points))).Counts()
	rest := "of " + quantity.Count(counts.Dispatched) + " dispatched"
	if counts.Lost > 0 || counts.Doubled > 0 {
		rest += ", " + quantity.Count(counts.Lost) + " lost, " + quantity.Count(counts.Doubled) + " doubled"
	}
	if counts.WarmupDispatched > 0 {
		rest += ", and " + quantity.Count(counts.WarmupExecuted) + " of " + quantity.Count(counts.WarmupDispatched) + " in warm-up"
	}
	return headline{"executed", quantity.Count(counts.Executed), rest}
}

// slowest picks the rank to show in full: one that went wrong, if any did.
func slowest(trial metric.Trial) *results.Run {
	if i := slices.IndexFunc(trial, func(run *results.Run) bool { return run.Status != results.OK }); i >= 0 {
		return trial[i]
	}
	return slices.MinFunc(trial, func(a, b *results.Run) int {
		return cmp.Compare(metric.Number(a.Rate()), metric.Number(b.Rate()))
	})
}

func repeatSection(point metric.Point) section {
	const most = 10
	t := &table{columns: append(numbers("repeat", "rate", "wall", "set-up", "first launch"),
		column{name: "limited by", words: true}, column{name: "status", words: true})}
	for _, trial := range point.Trials {
		run := slowest(trial)
		rate, _ := metric.Rate.Worst(trial)
		t.add(alarm(trial.Status()), fmt.Sprint(run.Repeat), metric.Rate.Format(point.Workload, rate.Value),
			duration(metric.Number(run.Totals.WallNs)), optionalDuration(metric.Number(run.Totals.SetupNs)),
			optionalDuration(metric.Number(run.Totals.FirstLaunchNs)), limitOf(run), trouble(trial.Status()))
	}
	return section{heading: "Repeats", table: t.compact(), pageOnly: len(point.Trials) > most}
}

func limitOf(run *results.Run) string {
	if run.Limit == nil {
		return absent
	}
	return run.Limit.By
}

// conditionFacts say whether the machine held the runs back.
func conditionFacts(points []metric.Point) []fact {
	var (
		reasons   []string
		throttled int64
	)
	for run := range runsOf(points) {
		if run.Conditions == nil {
			continue
		}
		if ns := run.Conditions.CPUThrottledNs; ns != nil {
			throttled += *ns
		}
		for _, device := range run.Conditions.Devices {
			for _, clocks := range []*results.Clocks{device.Before, device.After} {
				if clocks != nil && len(clocks.Throttling) > 0 {
					reasons = append(reasons, fmt.Sprintf("device %d: %s", device.Device, strings.Join(clocks.Throttling, ", ")))
				}
			}
		}
	}
	if throttled > 0 {
		reasons = append(reasons, "the CPU quota stopped the process for "+duration(float64(throttled)))
	}
	if reasons == nil {
		return nil
	}
	return []fact{{"throttled", strings.Join(capped(unique(reasons)), "; ")}}
}

func runsOf(points []metric.Point) iter.Seq[*results.Run] {
	return func(yield func(*results.Run) bool) {
		for _, point := range points {
			for _, trial := range point.Trials {
				for _, run := range trial {
					if !yield(run) {
						return
					}
				}
			}
		}
	}
}
