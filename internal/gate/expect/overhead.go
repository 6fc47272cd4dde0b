package expect

import (
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

// ParseOverhead reads a gate for a validation, such as slowdown<=1.5.
func ParseOverhead(text string) (Gate, error) {
	return parseWith(text, results.Dispatch, metric.FindOverhead)
}

// Metric is the figure that the gate limits.
func (g Gate) Metric() metric.Metric { return g.metric }

// JudgeRows holds the median of each row to the gate.
func (g Gate) JudgeRows(rows []metric.Row) results.Gate {
	var all []observation
	for _, row := range rows {
		spread := metric.SpreadOf(row.Values(g.metric))
		o := observation{Reading: metric.Reading{Value: spread.Median}, workload: results.Dispatch, repeats: spread.N}
		if len(rows) > 1 {
			o.point = row.Label
		}
		all = append(all, o)
	}
	outcome, _ := g.conclude(all, 0, len(rows))
	return outcome
}
