package validate

import (
	"bytes"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
)

// fatalLine matches what a process prints as it aborts.
var fatalLine = regexp.MustCompile(`(?m)^(` + strings.Join([]string{
	`F\d{4,8} \d\d:\d\d:\d\d`, // glog and Abseil, which AMD's tools log with
	`\*\*\* Aborted at `,
	`.*rocprofv3 caught signal 6\b`,
	`terminate called `,            // C++
	`.*: Assertion .* failed\.`,    // glibc
	`SIG(ABRT|SEGV|BUS|ILL|FPE): `, // Go
	`Fatal Python error: `,
}, "|") + `)`)

// A logWatch looks for an abort in a growing log. A profiler's handler for
// SIGABRT may never return, and the crash would then pass for a hang.
type logWatch struct {
	path string
	// searched is the length of the log that has no fatal line.
	searched int64
}

// fatal returns the first fatal line and the few after it, which often hold the
// message. It is nil if there is none yet.
func (w *logWatch) fatal() []string {
	const piece, message, shown = 1 << 20, 2048, 4
	file, err := os.Open(w.path)
	if err != nil {
		return nil
	}
	defer file.Close()
	for {
		text, _ := io.ReadAll(io.NewSectionReader(file, w.searched, piece))
		if at := fatalLine.FindIndex(text); at != nil {
			lines := linesOf(text[at[0]:min(len(text), at[0]+message)])
			return lines[:min(len(lines), shown)]
		}
		whole := bytes.LastIndexByte(text, '\n') + 1
		if whole == 0 && len(text) == piece {
			whole = piece
		}
		w.searched += int64(whole)
		if len(text) < piece {
			return nil
		}
	}
}

// linesOf leaves out blank lines, and what a progress bar has drawn over.
func linesOf(text []byte) (lines []string) {
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		line = strings.TrimSpace(line[strings.LastIndexByte(line, '\r')+1:])
		if line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// tail returns the last lines of a log.
func tail(path string) []string {
	const shown, length = 8, 4096
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	_, _ = file.Seek(-length, io.SeekEnd) // A shorter file is read from its start.
	text, _ := io.ReadAll(io.LimitReader(file, length))
	lines := linesOf(text)
	return lines[max(0, len(lines)-shown):]
}

// lastWords is the tail of a log, after any fatal lines that came before it.
func lastWords(path string, fatal []string) []string {
	last := tail(path)
	earlier := slices.DeleteFunc(slices.Clone(fatal), func(line string) bool { return slices.Contains(last, line) })
	if len(earlier) > 0 {
		earlier = append(earlier, "...")
	}
	return append(earlier, last...)
}

// complaints is tail, cut down to gpuspin's own messages if it has any.
func complaints(path string) []string {
	lines := tail(path)
	var own []string
	for _, line := range lines {
		if message, ok := strings.CutPrefix(line, "gpuspin: "); ok {
			own = append(own, message)
		}
	}
	if own != nil {
		return own
	}
	return lines
}
