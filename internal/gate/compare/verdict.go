package compare

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
)

// With returns the changes that have an outcome.
func With(outcome Outcome, changes []Change) []Change {
	return slices.DeleteFunc(slices.Clone(changes), func(change Change) bool { return change.Outcome != outcome })
}

// conclude gives the verdict. A failure outranks input that cannot be judged,
// which outranks a change that more runs would settle.
func (c *Comparison) conclude(common int, unreadable []resultset.Unreadable, strict bool) {
	for _, change := range c.Changes {
		switch {
		case change.Outcome == Regressed:
			c.Reasons = append(c.Reasons, change.regression())
		case change.Outcome == Missing && common > 0:
			c.Reasons = append(c.Reasons, fmt.Sprintf("%s is missing from NEW at %s", change.Metric, change.Label))
		}
	}
	c.Reasons = append(c.Reasons, c.FailedHosts()...)
	failed := len(c.Reasons) > 0
	for _, file := range unreadable {
		c.Reasons = append(c.Reasons, file.Err.Error())
	}
	switch tooFew := len(With(TooFew, c.Changes)); {
	case common == 0:
		c.Reasons = append(c.Reasons, "BASE and NEW have no point in common: run both with the same command, settings and ranks"+c.examples())
	case c.Tests == 0 && !failed:
		c.Reasons = append(c.Reasons, "neither side measured the metric: choose another --metric, or run settings that measure it")
	case tooFew > 0:
		n := samplesNeeded(c.Tests)
		c.Reasons = append(c.Reasons, fmt.Sprintf("too few samples to decide %d of %d tests: each side needs at least %d, and %d is safer. "+
			"Run each build %[4]d times with -o into a folder of its own, or once with %[5]s %[4]d", tooFew, c.Tests, n, max(n+3, 10), c.repeatFlag))
	}
	unusable := len(c.Reasons) > 0
	open := c.openQuestions()
	switch {
	case failed:
		c.Verdict, c.Warnings = Fail, append(c.Warnings, open...)
	case unusable || open != nil:
		c.Verdict, c.Reasons = Undecided, append(c.Reasons, open...)
		c.Tolerated, c.strict = !unusable && !strict, !unusable && strict
	default:
		c.Verdict = Pass
	}
}

func (c Change) regression() string {
	m := c.Measured()
	return fmt.Sprintf("%s regressed from %s to %s (%s) at %s", m.Name, m.Format(c.Workload, c.Base.Median), m.Format(c.Workload, c.New.Median), c.Signed(), c.Label)
}

// FailedHosts has a sentence for each host that regressed or is missing.
func (c *Comparison) FailedHosts() (reasons []string) {
	for _, changes := range c.ByHost() {
		first, others := changes[0], ""
		if n := len(With(first.Outcome, changes)) - 1; n > 0 {
			others = ", and in " + quantity.Plural(n, "other test")
		}
		switch {
		case first.Outcome == Regressed:
			reasons = append(reasons, first.Host+": "+first.regression()+others)
		case first.Outcome == Missing && !slices.ContainsFunc(changes, func(other Change) bool { return other.New != nil }):
			reasons = append(reasons, first.Host+" is missing from NEW")
		case first.Outcome == Missing:
			reasons = append(reasons, fmt.Sprintf("%s: %s is missing from NEW at %s%s", first.Host, first.Metric, first.Label, others))
		}
	}
	return reasons
}

// ByHost returns each host's changes. The worst host comes first, and so does its worst change.
func (c *Comparison) ByHost() (hosts [][]Change) {
	order := []Outcome{Missing, Regressed, Unsettled, TooFew, Same, Noisy, Improved, Added}
	gain := func(change Change) float64 { return metric.Number(change.Percent) * float64(change.Measured().Better) }
	position := map[string]int{}
	for _, change := range slices.SortedStableFunc(slices.Values(c.Hosts), func(a, b Change) int {
		return cmp.Or(slices.Index(order, a.Outcome)-slices.Index(order, b.Outcome), cmp.Compare(gain(a), gain(b)))
	}) {
		if _, known := position[change.Host]; !known {
			position[change.Host], hosts = len(hosts), append(hosts, nil)
		}
		hosts[position[change.Host]] = append(hosts[position[change.Host]], change)
	}
	return hosts
}

// openQuestions says what more runs would settle, and how many it would take.
func (c *Comparison) openQuestions() (sentences []string) {
	for i, changes := range [][]Change{c.Changes, c.Hosts} {
		var more []int
		for _, change := range With(Unsettled, changes) {
			more = append(more, change.MoreRuns)
		}
		if more == nil {
			continue
		}
		slices.Sort(more)
		cure := "about " + quantity.Plural(more[len(more)-1], "more run") + " on each side would decide"
		switch half := more[(len(more)-1)/2]; {
		case half == MostRuns:
			cure = "the change is so close to the threshold that more runs may not decide"
		case more[len(more)-1] > 2*half:
			cure = "about " + quantity.Plural(half, "more run") + " on each side would decide half of them"
		}
		sentences = append(sentences, fmt.Sprintf("a loss of more than %g%% cannot be ruled out in %d of %s%s: %s",
			c.ThresholdPercent, len(more), quantity.Plural(len(changes), "test"), []string{"", " of hosts"}[i], cure))
	}
	if n := len(With(TooFew, c.Hosts)); n > 0 {
		sentences = append(sentences, fmt.Sprintf("too few samples to decide %d of %d tests of hosts: give each host 3 runs on each side", n, len(c.Hosts)))
	}
	return sentences
}

// examples shows a point of each side, for sides that have none in common.
func (c *Comparison) examples() string {
	text := ""
	for i, outcome := range []Outcome{Missing, Added} {
		if at := slices.IndexFunc(c.Changes, func(change Change) bool { return change.Outcome == outcome }); at >= 0 {
			text += fmt.Sprintf("; %s has %s %s", []string{"BASE", "NEW"}[i], c.Changes[at].Workload, c.Changes[at].Settings)
		}
	}
	return text
}

// Signed prints the change of the median, such as -12.5%.
func (c Change) Signed() string {
	if c.Percent == nil {
		return "-"
	}
	return fmt.Sprintf("%+.1f%%", *c.Percent)
}
