package report

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/gpuspin/gpuspin/internal/cli/plain"
)

// A job summary holds 1 MiB on GitHub, and is dropped whole past that.
const mostMarkdownRows = 1000

// escape keeps text from acting as Markdown, HTML, a link or a formula. An
// underscore inside a word is inert, and stays readable.
func escape(text string) string {
	text = plain.Line(text)
	var out strings.Builder
	for i, r := range text {
		switch {
		case r == '<':
			out.WriteString("&lt;")
		case r == '>':
			out.WriteString("&gt;")
		case r == '&':
			out.WriteString("&amp;")
		case r == '@':
			// A backslash does not stop a mention or a mail link. A word joiner does.
			out.WriteString("@&#8288;")
		case strings.ContainsRune("\\`*[]|~$#", r),
			r == '_' && (!alphanumeric(text, i-1) || !alphanumeric(text, i+1)),
			r == ':' && strings.HasPrefix(text[i:], "://"),
			r == '.' && strings.EqualFold(text[max(i-3, 0):i], "www"):
			out.WriteString("\\" + string(r))
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

func alphanumeric(text string, i int) bool {
	return i >= 0 && i < len(text) && (unicode.IsLetter(rune(text[i])) || unicode.IsDigit(rune(text[i]))) && text[i] < unicode.MaxASCII
}

// paragraph is escape for text that starts a line, where it could open a list.
func paragraph(text string) string {
	text = escape(strings.TrimSpace(text))
	rest := strings.TrimLeft(text, "0123456789")
	if at := len(text) - len(rest); strings.IndexAny(rest, "-+=.)") == 0 {
		return text[:at] + "\\" + rest
	}
	return text
}

func writeMarkdown(w io.Writer, doc *document) {
	sign := map[tone]string{good: "✅", bad: "❌", caution: "⚠️"}[doc.tone]
	fmt.Fprintf(w, "## %s %s: %s\n", sign, escape(doc.verdict), escape(doc.title))
	if doc.path != "" {
		fmt.Fprintf(w, "\n%s\n", paragraph(doc.path))
	}
	for _, problem := range doc.problems {
		fmt.Fprintf(w, "\n> %s\n", paragraph(problem))
	}
	facts := doc.headlineFacts()
	for _, warning := range doc.warnings {
		facts = append(facts, fact{"warning", warning})
	}
	writeMarkdownFacts(w, facts)
	for _, s := range doc.sections {
		if s.pageOnly {
			continue
		}
		if s.heading != "" {
			fmt.Fprintf(w, "\n### %s\n", escape(s.heading))
		}
		writeMarkdownFacts(w, s.facts)
		if s.table != nil && len(s.table.rows) > 0 {
			writeMarkdownTable(w, s.table)
		}
		for _, note := range s.notes {
			fmt.Fprintf(w, "\n%s\n", paragraph(note))
		}
	}
	if len(doc.machine) > 0 {
		fmt.Fprint(w, "\n### Machine\n")
		writeMarkdownFacts(w, doc.machine)
	}
}

func writeMarkdownFacts(w io.Writer, facts []fact) {
	if len(facts) > 0 {
		fmt.Fprintln(w)
	}
	for _, f := range facts {
		fmt.Fprintf(w, "- **%s**: %s\n", escape(f.name), escape(f.value))
	}
}

func writeMarkdownTable(w io.Writer, t *table) {
	header, rule := "|", "|"
	for _, c := range t.columns {
		header += " " + escape(c.name) + " |"
		if c.words {
			rule += " :-- |"
		} else {
			rule += " --: |"
		}
	}
	fmt.Fprintf(w, "\n%s\n%s\n", header, rule)
	for _, r := range t.rows[:min(len(t.rows), mostMarkdownRows)] {
		fmt.Fprint(w, "|")
		for _, cell := range r.cells {
			cell = strings.TrimSpace(escape(cell))
			if r.tone == bad && cell != "" {
				cell = "**" + cell + "**"
			}
			fmt.Fprintf(w, " %s |", cell)
		}
		fmt.Fprintln(w)
	}
	if left := len(t.rows) - mostMarkdownRows; left > 0 {
		fmt.Fprintf(w, "\nThe other %d rows are in the CSV and HTML formats.\n", left)
	}
}
