package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"

	"gonum.org/v1/plot/vg"

	"github.com/gpuspin/gpuspin/internal/cli/plain"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
)

// The types below are a document as page.html reads it. The template escapes
// markup, and plain.Line has dealt with control codes.

type pageArticle struct {
	Tone                 tone
	Verdict, Title, Path string
	Headlines            []pageFact
	Problems, Warnings   []string
	Decisive, Sections   []pageSection
	Machine              []pageFact
	Charts               []pageChart
}

type pageFact struct{ Name, Value, Rest string }

type pageSection struct {
	Heading string
	Facts   []pageFact
	Header  []pageCell
	Rows    []pageRow
	Notes   []string
}

type pageRow struct {
	Tone  tone
	Cells []pageCell
}

type pageCell struct {
	Text string
	// Class is empty for a number.
	Class string
}

type pageChart struct {
	Title, Caption string
	// Narrow, if set, replaces SVG on a small screen.
	SVG, Narrow template.HTML
	Wide, Dense bool
	Legend      []pageFact
	Bars        []pageBar
}

type pageBar struct {
	Name, Value, Width string
	Tone               tone
}

// writeHTML writes one page that needs no script and no other file.
func writeHTML(w io.Writer, docs []*document) error {
	page, err := template.New("page").Parse(pageTemplate)
	if err != nil {
		return err
	}
	var articles []pageArticle
	for _, doc := range docs {
		articles = append(articles, articleOf(doc))
	}
	return page.Execute(w, struct {
		Style    template.CSS
		Articles []pageArticle
	}{template.CSS(pageStyle), articles})
}

func lines(texts []string) []string {
	out := make([]string, len(texts))
	for i, text := range texts {
		out[i] = plain.Line(text)
	}
	return out
}

func pageFacts(facts []fact) []pageFact {
	var out []pageFact
	for _, f := range facts {
		out = append(out, pageFact{Name: plain.Line(f.name), Value: plain.Line(f.value)})
	}
	return out
}

func articleOf(doc *document) pageArticle {
	a := pageArticle{
		Tone: doc.tone, Verdict: plain.Line(doc.verdict), Title: plain.Line(doc.title), Path: plain.Line(doc.path),
		Problems: lines(doc.problems), Warnings: lines(doc.warnings), Machine: pageFacts(doc.machine),
	}
	for _, h := range doc.headlines {
		a.Headlines = append(a.Headlines, pageFact{h.name, plain.Line(h.figure), plain.Line(h.rest)})
	}
	for _, s := range doc.sections {
		switch {
		case s.decisive:
			a.Decisive = append(a.Decisive, pageSectionOf(s))
		case s.heading == "":
			a.Machine = append(a.Machine, pageFacts(s.facts)...)
		default:
			a.Sections = append(a.Sections, pageSectionOf(s))
		}
	}
	for i := range doc.charts {
		a.Charts = append(a.Charts, pageChartOf(&doc.charts[i]))
	}
	return a
}

func pageSectionOf(s section) pageSection {
	out := pageSection{Heading: plain.Line(s.heading), Facts: pageFacts(s.facts), Notes: lines(s.notes)}
	if s.table == nil {
		return out
	}
	for _, c := range s.table.columns {
		out.Header = append(out.Header, pageCell{plain.Line(c.name), c.class()})
	}
	for _, r := range s.table.rows {
		row := pageRow{Tone: r.tone}
		for i, text := range r.cells {
			row.Cells = append(row.Cells, pageCell{plain.Line(text), s.table.columns[i].class()})
		}
		out.Rows = append(out.Rows, row)
	}
	return out
}

func (c column) class() string {
	switch {
	case c.long:
		return "words long"
	case c.words:
		return "words"
	}
	return ""
}

func pageChartOf(c *chart) pageChart {
	out := pageChart{Title: plain.Line(c.title), Caption: plain.Line(c.caption), Wide: c.scatter || c.timeline || c.dense, Dense: c.dense}
	longest := 0.0
	for _, b := range c.bars {
		longest = max(longest, b.value)
	}
	for _, b := range c.bars {
		out.Bars = append(out.Bars, pageBar{plain.Line(b.label), c.format(b.value), fmt.Sprintf("%.1f", 100*b.value/max(longest, 1e-300)), b.tone})
	}
	if len(c.lines) == 0 {
		return out
	}
	width := vg.Length(narrowChart)
	if out.Wide {
		width = wideChart
	}
	svg, err := c.svg(width)
	if err == nil && c.timeline {
		// Scrolling would hide the newest results, which matter most.
		var narrow string
		narrow, err = c.svg(narrowChart)
		out.Narrow = template.HTML(narrow)
	}
	if err != nil {
		out.Caption = "Not drawn: " + err.Error() + "."
		return out
	}
	out.SVG = template.HTML(svg) // The plotting library escapes its labels.
	if slices.ContainsFunc(c.lines, func(l line) bool { return l.name != "" }) {
		for i, l := range c.lines {
			out.Legend = append(out.Legend, pageFact{Name: plain.Line(l.name), Value: cssColour(i)})
		}
	}
	return out
}
