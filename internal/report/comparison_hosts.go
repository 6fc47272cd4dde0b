package report

import (
	"fmt"
	"slices"

	"github.com/gpuspin/gpuspin/internal/gate/compare"
)

// addHosts shows each host's worst change, where a comparison paired them.
func (c comparisonSubject) addHosts(doc *document) {
	hosts := c.ByHost()
	if hosts == nil {
		return
	}
	columns := slices.Concat([]column{{name: "host", words: true}}, numbers("BASE", "NEW", "change", "p"),
		[]column{{name: "outcome", words: true}, {name: "more runs"}, {name: "worst test", words: true, spare: true, long: true}})
	failed, all := &table{columns: columns, mostLines: mostFindings}, &table{columns: columns}
	count := map[compare.Outcome]int{}
	for _, changes := range hosts {
		worst := changes[0]
		cells := []string{worst.Host}
		for _, sample := range []*compare.Sample{worst.Base, worst.New} {
			text := absent
			if sample != nil {
				text = worst.Measured().Format(worst.Workload, sample.Median)
			}
			cells = append(cells, text)
		}
		outcome, rowTone := outcomeCell(worst)
		test := ""
		if len(c.Changes) > 1 {
			test = worst.Metric + " at " + worst.Label
		}
		cells = append(cells, worst.Signed(), pValue(worst.P), outcome, moreRuns(worst), test)
		count[worst.Outcome]++
		all.add(rowTone, cells...)
		// Undecided hosts are the finding only where none failed.
		if rowTone == bad || worst.Outcome == compare.Unsettled && c.Verdict != compare.Fail && len(failed.rows) < mostRows {
			failed.add(rowTone, cells...)
		}
	}
	open := count[compare.Unsettled] + count[compare.TooFew]
	doc.headlines = append(doc.headlines, headline{"hosts", fmt.Sprint(count[compare.Regressed]),
		fmt.Sprintf("of %d regressed, with %d missing and %d undecided", len(hosts), count[compare.Missing], open)})
	if failed.rows != nil {
		// The table says it all, and a long list of the same would push it off the screen.
		inTable := c.FailedHosts()
		doc.problems = capped(slices.DeleteFunc(slices.Clone(c.Reasons), func(reason string) bool { return slices.Contains(inTable, reason) }))
		doc.sections = append(doc.sections, section{heading: "Worst hosts", table: failed.compact(), decisive: true, notes: []string{fmt.Sprintf(
			"Each host against itself. p is a t-test's, corrected for all hosts, and is significant at %g.", compare.HostAlpha)}})
	}
	doc.sections = append(doc.sections, section{heading: "All hosts", table: all.compact(), pageOnly: true})
}
