package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A phrase is part of a message. It keeps what it names as numbers too, so that no reader of a verdict has to parse text.
type phrase struct {
	text string
	// runs count from 0 in their process, and lines are those of a stress program.
	runs, lines []int
}

func (p phrase) String() string { return p.text }

// phrasef is fmt.Sprintf. The result names all that the phrases among args do.
func phrasef(format string, args ...any) phrase {
	p := phrase{text: fmt.Sprintf(format, args...)}
	for _, arg := range args {
		if part, ok := arg.(phrase); ok {
			p.runs, p.lines = union(p.runs, part.runs), union(p.lines, part.lines)
		}
	}
	return p
}

func union(a, b []int) []int {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// runPrefix starts the names of a run's parts, in a process that has several.
func runPrefix(process phrase, run int) phrase {
	return phrase{text: fmt.Sprintf("%srun %d, ", process, run), runs: []int{run}}
}

// runName is what a prefix calls its run.
func runName(prefix phrase) phrase {
	prefix.text = cmp.Or(strings.TrimSuffix(prefix.text, ", "), "the run")
	return prefix
}
