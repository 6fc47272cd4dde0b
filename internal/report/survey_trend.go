package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpuspin/gpuspin/internal/gate/fleet"
)

// roundName is a round's date, with the time of day if the trend has days with several.
func roundName(t *fleet.Trend, at int) string {
	days := t.Rounds[len(t.Rounds)-1].Time().Sub(t.Rounds[0].Time()).Hours() / 24
	if days < 0.75*float64(len(t.Rounds)-1) {
		return t.Rounds[at].Time().Format("2006-01-02 15:04")
	}
	return t.Rounds[at].Time().Format(time.DateOnly)
}

func stepSize(step fleet.Step) string {
	return fmt.Sprintf("%+.1f%%", 100*(step.After/step.Before-1))
}

// stepCause says what else changed at a step.
func stepCause(t *fleet.Trend, step fleet.Step) string {
	var changes []string
	for _, change := range step.Changes {
		changes = append(changes, fmt.Sprintf("%s %s -> %s", change.What, change.Base, change.New))
	}
	cause := cmp.Or(strings.Join(changes, "; "), "no recorded change")
	if step.Nearby {
		cause += ", one check away"
	}
	if step.At == len(t.Rounds)-1 {
		cause += " (the newest check alone)"
	}
	return cause
}

func stepSentence(t *fleet.Trend, step fleet.Step) string {
	return fmt.Sprintf("%s on %s: %s", stepSize(step), roundName(t, step.At), stepCause(t, step))
}

func (s *survey) trends() []*surveyedGroup {
	return slices.DeleteFunc(slices.Clone(s.groups), func(g *surveyedGroup) bool { return g.trend == nil })
}

// addTrendHeadlines is about the group that has lost the most.
func (s *survey) addTrendHeadlines(doc *document) {
	trends := s.trends()
	if len(trends) == 0 {
		return
	}
	g := slices.MaxFunc(trends, func(a, b *surveyedGroup) int { return cmp.Compare(a.trend.Loss(), b.trend.Loss()) })
	t, at := g.trend, ""
	if len(s.groups) > 1 {
		at = ", at " + g.label
	}
	newest := len(t.Rounds) - 1
	if !g.isFleet() {
		doc.headlines = append(doc.headlines, headline{"newest", g.format(t.Rounds[newest].Median), "on " + roundName(t, newest) + at})
	}
	switch {
	case t.Steps != nil:
		last := t.Steps[len(t.Steps)-1]
		doc.headlines = append(doc.headlines, headline{"last step", stepSize(last), "on " + roundName(t, last.At) + at})
	case len(t.Rounds) < fleet.FewestForSteps:
		doc.headlines = append(doc.headlines, headline{"steps", unknown, fmt.Sprintf("until there are %d checks, of which this has %d%s", fleet.FewestForSteps, len(t.Rounds), at)})
	default:
		doc.headlines = append(doc.headlines, headline{"steps", "0", fmt.Sprintf("in %d checks%s", len(t.Rounds), at)})
	}
}

// stepSection has a line for each step, from the newest.
func (s *survey) stepSection() section {
	t := &table{mostLines: mostSteps, columns: slices.Concat([]column{{name: "date (UTC)", words: true}}, numbers("from", "to", "step"),
		[]column{{name: "what changed", words: true, long: true}, {name: "at", words: true, long: true}})}
	for _, g := range s.trends() {
		for _, step := range g.trend.Steps {
			rowTone, at := good, ""
			if step.After < step.Before {
				rowTone = caution
			}
			if len(s.groups) > 1 {
				at = g.label
			}
			t.add(rowTone, roundName(g.trend, step.At), g.format(step.Before), g.format(step.After), stepSize(step), stepCause(g.trend, step), at)
		}
	}
	slices.SortStableFunc(t.rows, func(a, b row) int { return cmp.Compare(b.cells[0], a.cells[0]) })
	return section{heading: "Steps", table: t.compact(), decisive: true}
}

func trendChart(g *surveyedGroup, title string) chart {
	c := chart{title: title, format: g.format, timeline: true, lines: []line{{}}, caption: "A dot for each check. The line is the level between steps."}
	for i, round := range g.trend.Rounds {
		x := float64(i)
		c.categories = append(c.categories, roundName(g.trend, i))
		c.lines[0].marks = append(c.lines[0].marks, mark{x, round.Median, round.Median - round.Min, round.Max - round.Median})
		if i == 0 {
			c.levels = marks{{y: round.Level}}
		}
		if slices.ContainsFunc(g.trend.Steps, func(step fleet.Step) bool { return step.At == i }) {
			c.steps = append(c.steps, x-0.5)
			c.levels = append(c.levels, mark{x: x - 0.5, y: g.trend.Rounds[i-1].Level}, mark{x: x - 0.5, y: round.Level})
		}
	}
	c.levels = append(c.levels, mark{x: float64(len(c.categories) - 1), y: c.levels[len(c.levels)-1].y})
	if g.isFleet() {
		c.caption = "The median host of each check, with whiskers from the slowest to the fastest. The line is the level between steps."
	}
	return c
}
