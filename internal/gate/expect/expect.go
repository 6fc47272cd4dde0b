// Package expect holds a result to limits, such as rate>=200k, or
// rate>=90% of the median of like results.
//
// A gate must hold at every point, and on every rank, device or worker that its
// metric is measured on. Rates and times are judged by their median over the
// repeats, so that one noisy repeat does not fail a job. A figure that was not
// observed never passes.
package expect

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

// Gate is a parsed expression.
type Gate struct {
	text     string
	metric   metric.Metric
	operator string
	limit    float64
	// relative makes limit a share of the group's median.
	relative bool
}

const maxExpression = 200

var expression = regexp.MustCompile(`^\s*([^<>=!\s]+)\s*(>=|<=|==|!=|>|<|=)\s*([^<>=!\s].*?)\s*$`)

// Parse reads a gate for runs of the given workload.
func Parse(text string, workload results.Workload) (Gate, error) {
	return parseWith(text, workload, metric.Find)
}

// A finder looks up a metric by its name.
type finder func(name string) (metric.Metric, error)

func parseWith(text string, workload results.Workload, find finder) (Gate, error) {
	if len(text) > maxExpression {
		return Gate{}, fmt.Errorf("an expression is longer than the limit of %d bytes", maxExpression)
	}
	gate, err := parse(text, workload, find)
	if err != nil {
		return Gate{}, fmt.Errorf("%q: %w", text, err)
	}
	return gate, nil
}

func parse(text string, workload results.Workload, find finder) (Gate, error) {
	match := expression.FindStringSubmatch(text)
	if match == nil {
		return Gate{}, errors.New("write a metric, one of < <= == != >= >, and a value, in quotes that keep it from the shell: 'rate>=200k'")
	}
	m, err := find(match[1])
	if err != nil {
		return Gate{}, err
	}
	if !m.AppliesTo(workload) {
		return Gate{}, fmt.Errorf("a %s run has no metric %s", workload, m.Name)
	}
	gate := Gate{text: strings.TrimSpace(text), metric: m, operator: match[2]}
	value := strings.ReplaceAll(match[3], " ", "")
	if percent, relative := strings.CutSuffix(value, "%"); relative {
		gate.limit, err = quantity.ParseNumber(percent)
		gate.limit, gate.relative = gate.limit/100, true
		return gate, err
	}
	gate.limit, err = parseLimit(m, workload, value)
	return gate, err
}

func parseLimit(m metric.Metric, workload results.Workload, text string) (float64, error) {
	switch {
	case m.Kind == metric.Duration:
		limit, err := quantity.ParseDuration(text)
		return float64(limit), err
	case m.Kind == metric.Ratio:
		return quantity.ParseNumber(strings.TrimSuffix(text, "x"))
	case m.Kind == metric.Bytes:
		limit, err := quantity.ParseSize(text)
		return float64(limit), err
	case m.Kind == metric.Count:
		limit, err := quantity.ParseCount(text)
		return float64(limit), err
	case metric.TraitsOf(workload).CountsDispatches:
		return quantity.ParseNumber(strings.TrimSuffix(text, "/s"))
	}
	// 40G could mean 40 GB/s, or a thousand million times that.
	number := strings.TrimSuffix(text, "GB/s")
	if strings.ContainsAny(number, "kKmMgGtT") {
		return 0, fmt.Errorf("%s is in GB/s: write a number such as 40 or 40GB/s", m.Name)
	}
	return quantity.ParseNumber(number)
}

func (g Gate) holds(value, scale float64) bool {
	limit := g.limit * scale
	switch g.operator {
	case ">=":
		return value >= limit
	case ">":
		return value > limit
	case "<=":
		return value <= limit
	case "<":
		return value < limit
	case "!=":
		return value != limit
	}
	return value == limit
}

// margin orders values from the furthest on the wrong side of the limit.
func (g Gate) margin(value float64) float64 {
	if strings.HasPrefix(g.operator, "<") {
		return g.limit - value
	}
	return value - g.limit
}
