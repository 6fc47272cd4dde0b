// Package plain keeps names that came from a device or a file from acting as
// anything but text.
package plain

import (
	"strconv"
	"strings"
	"unicode"
)

// Line escapes whatever a terminal would act on: control codes, line breaks
// and direction overrides.
func Line(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// Cell is Line for CSV: a spreadsheet shows it and does not evaluate it.
func Cell(text string) string {
	text = Line(text)
	if trimmed := strings.TrimSpace(text); trimmed != "" && strings.ContainsRune("=+-@", rune(trimmed[0])) {
		return "'" + text
	}
	return text
}
