package report

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/gpuspin/gpuspin/internal/cli/plain"
)

const (
	textWidth = 100
	gutter    = "  "
	// A column of words wraps rather than grow narrower than this.
	narrowest = 12
)

// writeText writes a document for a terminal or a CI log, within textWidth.
// Warnings are left to the caller, since they belong on standard error.
func writeText(w io.Writer, doc *document) {
	if doc.path != "" {
		hang(w, "== ", doc.path)
	}
	hang(w, plain.Line(doc.verdict)+": ", doc.title)
	for _, problem := range doc.problems {
		hang(w, "  ! ", problem)
	}
	writeFacts(w, doc.headlineFacts(), false)
	for _, s := range doc.sections {
		if s.pageOnly {
			continue
		}
		if s.table != nil || s.heading != "" {
			fmt.Fprintln(w)
		}
		if s.heading != "" {
			hang(w, "", s.heading)
		}
		writeFacts(w, s.facts, s.verbatim)
		if s.table != nil {
			writeTable(w, s.table)
		}
		for _, note := range s.notes {
			hang(w, "  ", note)
		}
	}
}

func writeFacts(w io.Writer, facts []fact, verbatim bool) {
	width := narrowest
	for _, f := range facts {
		width = min(max(width, uniseg.StringWidth(plain.Line(f.name))), textWidth/3)
	}
	for _, f := range facts {
		label := "  " + pad(plain.Line(f.name), width, true) + gutter
		if verbatim {
			fmt.Fprintln(w, label+plain.Line(f.value))
		} else {
			hang(w, label, f.value)
		}
	}
}

// hang writes text after prefix, and indents the lines that follow to match.
func hang(w io.Writer, prefix, text string) {
	indent := uniseg.StringWidth(prefix)
	if indent > textWidth/2 {
		prefix, text, indent = "", prefix+text, 0
	}
	for _, line := range wrap(plain.Line(text), textWidth-indent) {
		fmt.Fprintln(w, strings.TrimRight(prefix+line, " "))
		prefix = strings.Repeat(" ", indent)
	}
}

// wrap breaks at spaces, and inside a word only if it fills a whole line.
func wrap(text string, width int) []string {
	if uniseg.StringWidth(text) <= width {
		return []string{text}
	}
	var (
		lines []string
		line  strings.Builder
		used  int
	)
	flush := func() {
		lines, used = append(lines, line.String()), 0
		line.Reset()
	}
	for word := range strings.FieldsSeq(text) {
		if used > 0 && used+1+uniseg.StringWidth(word) > width {
			flush()
		} else if used > 0 {
			word = " " + word
		}
		for letters := uniseg.NewGraphemes(word); letters.Next(); used += letters.Width() {
			if used > 0 && used+letters.Width() > width {
				flush()
			}
			line.WriteString(letters.Str())
		}
	}
	flush()
	return lines
}

func pad(text string, width int, left bool) string {
	space := strings.Repeat(" ", max(width-uniseg.StringWidth(text), 0))
	if left {
		return text + space
	}
	return space + text
}

func writeTable(w io.Writer, t *table) {
	t, widths := fit(t)
	header := make([]string, len(t.columns))
	for i, c := range t.columns {
		header[i] = c.name
	}
	rows, rowLines := t.rows, math.MaxInt
	if t.mostLines > 0 && len(rows) > 0 {
		rows, rowLines = rows[:min(len(rows), t.mostLines)], max(t.mostLines/len(rows), 1)
	}
	for _, r := range slices.Concat([]row{{cells: header}}, rows) {
		cells, height := make([][]string, len(r.cells)), 0
		for i, cell := range r.cells {
			cells[i] = clip(wrap(plain.Line(cell), widths[i]), rowLines, widths[i])
			height = max(height, len(cells[i]))
		}
		for n := range height {
			line := ""
			for i, cell := range cells {
				text := ""
				if n < len(cell) {
					text = cell[n]
				}
				line += gutter + pad(text, widths[i], t.columns[i].words)
			}
			fmt.Fprintln(w, strings.TrimRight(line, " "))
		}
	}
	if left := len(t.rows) - len(rows); left > 0 {
		fmt.Fprintf(w, "  The other %d rows are in the Markdown and HTML formats.\n", left)
	}
}

// clip ends a cell's lines with an ellipsis if they are too many.
func clip(lines []string, most, width int) []string {
	if len(lines) <= most {
		return lines
	}
	return append(lines[:most-1], wrap(lines[most-1], max(width-3, 1))[0]+"...")
}

// fit drops spare columns and then narrows the widest, until the table fits.
func fit(t *table) (*table, []int) {
	widths, excess := make([]int, len(t.columns)), -textWidth
	for i, c := range t.columns {
		widths[i] = uniseg.StringWidth(plain.Line(c.name))
		for _, r := range t.rows {
			widths[i] = min(max(widths[i], uniseg.StringWidth(plain.Line(r.cells[i]))), textWidth)
		}
		excess += len(gutter) + widths[i]
	}
	for i := len(t.columns) - 1; i >= 0 && excess > 0; i-- {
		if t.columns[i].spare {
			excess -= len(gutter) + widths[i]
			t, widths = t.without(i), slices.Delete(widths, i, i+1)
		}
	}
	for _, wordsOnly := range []bool{true, false} {
		for ; excess > 0; excess-- {
			widest := -1
			for i, width := range widths {
				eligible := t.columns[i].words && width > narrowest || !wordsOnly && width > 2
				if eligible && (widest < 0 || width > widths[widest]) {
					widest = i
				}
			}
			if widest < 0 {
				break
			}
			widths[widest]--
		}
	}
	return t, widths
}
