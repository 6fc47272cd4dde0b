// Package nearest finds the name that a user most likely meant.
package nearest

import (
	"cmp"
	"slices"
	"strings"
)

// Name returns the candidate with the fewest edits from typed, or nothing if
// there are no candidates.
func Name(typed string, candidates []string) string {
	if len(candidates) == 0 {
		return ""
	}
	const longest = 64
	typed = strings.ToLower(typed[:min(len(typed), longest)])
	return slices.MinFunc(candidates, func(a, b string) int { return cmp.Compare(cost(typed, a), cost(typed, b)) })
}

// cost favours a name that was cut short, which many edits would complete.
func cost(typed, name string) int {
	if len(typed) > 2 && strings.HasPrefix(name, typed) {
		return min(edits(typed, name), 1)
	}
	return edits(typed, name)
}

// edits counts insertions, deletions, substitutions and swaps of neighbours.
func edits(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					d[i][j] = min(d[i][j], 1+d[i-2][j-2])
				}
			}
		}
	}
	return d[len(a)][len(b)]
}
