package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
)

// A document is what the table, Markdown and HTML formats all show. Its
// strings are raw, and each format escapes them as it writes.
type document struct {
	tone tone
	// verdict is a word such as ok or stalled, and title says of what.
	verdict, title string
	// path tells the document from others in one report, and is empty if alone.
	path string
	// headlines are the few figures that a reader came for.
	headlines []headline
	problems  []string
	warnings  []string
	// machine and charts are for the page, where they precede the sections.
	machine  []fact
	charts   []chart
	sections []section
}

// A tone colours a verdict or a row where the format has colours. The words
// always say the same.
type tone string

const (
	neutral tone = ""
	good    tone = "good"
	bad     tone = "bad"
	caution tone = "caution"
)

type fact struct{ name, value string }

// A headline reads as one sentence: its figure, and then the rest.
type headline struct{ name, figure, rest string }

func (h headline) sentence() string { return strings.TrimSpace(h.figure + " " + h.rest) }

func (d *document) headlineFacts() []fact {
	var facts []fact
	for _, h := range d.headlines {
		facts = append(facts, fact{h.name, h.sentence()})
	}
	return facts
}

type section struct {
	heading string
	// pageOnly sections would crowd a terminal or a job summary.
	pageOnly bool
	// decisive sections explain the verdict, and follow it on the page.
	decisive bool
	// verbatim facts, such as commands to paste, are never wrapped.
	verbatim bool
	facts    []fact
	table    *table
	notes    []string
}

type table struct {
	columns []column
	rows    []row
	// mostLines, if set, is what a terminal gives the rows. Past it, they are cut short.
	mostLines int
}

type column struct {
	name string
	// words align left and may wrap. Other columns hold numbers.
	words bool
	// spare columns are dropped, last first, before a terminal's table wraps.
	spare bool
	// long columns get a line of their own in each row, on a small screen.
	long bool
}

type row struct {
	cells []string
	tone  tone
}

func numbers(names ...string) []column {
	columns := make([]column, len(names))
	for i, name := range names {
		columns[i].name = name
	}
	return columns
}

func (t *table) add(tone tone, cells ...string) {
	t.rows = append(t.rows, row{cells, tone})
}

func (t *table) without(i int) *table {
	out := &table{mostLines: t.mostLines, columns: slices.Delete(slices.Clone(t.columns), i, i+1)}
	for _, r := range t.rows {
		out.add(r.tone, slices.Delete(slices.Clone(r.cells), i, i+1)...)
	}
	return out
}

// compact drops the columns that have nothing in any row.
func (t *table) compact() *table {
	for i := len(t.columns) - 1; i >= 0; i-- {
		if !slices.ContainsFunc(t.rows, func(r row) bool { return r.cells[i] != "" && r.cells[i] != absent }) {
			t = t.without(i)
		}
	}
	return t
}

const (
	// unknown is a figure that the run should have and did not observe.
	unknown = quantity.Unknown
	// absent is a figure that does not apply, such as event time without events.
	absent = "-"
)

func duration(ns float64) string {
	if math.IsNaN(ns) {
		return unknown
	}
	return quantity.Nanoseconds(ns)
}

func optionalDuration(ns float64) string {
	if math.IsNaN(ns) {
		return absent
	}
	return quantity.Nanoseconds(ns)
}

func percent(share float64) string {
	if math.IsNaN(share) {
		return absent
	}
	return fmt.Sprintf("%.1f%%", 100*share)
}

// capped keeps a list of messages short enough to read.
func capped(messages []string) []string {
	const most = 20
	if len(messages) <= most {
		return messages
	}
	return append(messages[:most:most], fmt.Sprintf("and %d more, which the JSON lists", len(messages)-most))
}

func unique(items []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}
