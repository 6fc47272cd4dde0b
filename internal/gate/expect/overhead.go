package expect

import (
	"fmt"

	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

// ParseOverhead reads a gate for a validation, such as slowdown<=1.5.
func ParseOverhead(text string) (Gate, error) {
	gate, err := parseWith(text, results.Dispatch, metric.FindOverhead)
	if err == nil && gate.relative {
		err = fmt.Errorf("%q: a percentage is a share of a fleet's median, which a validation lacks: write a value", text)
	}
	return gate, err
}

// Metric is the figure that the gate limits.
func (g Gate) Metric() metric.Metric { return g.metric }

// JudgeRows holds the median of each row to the gate.
func (g Gate) JudgeRows(rows []metric.Row) results.Gate {
	seen, labels := make([][]observation, len(rows)), make([]string, len(rows))
	for i, row := range rows {
		spread := metric.SpreadOf(row.Values(g.metric))
		seen[i] = []observation{{Reading: metric.Reading{Value: spread.Median}, workload: results.Dispatch, repeats: spread.N, scale: 1}}
		labels[i] = row.Label
	}
	return g.conclude(seen, func() []string { return labels }).Gate
}
