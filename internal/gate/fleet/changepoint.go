package fleet

import (
	"math"
	"slices"

	"github.com/gpuspin/gpuspin/internal/gate/metric"
)

// smallestStep keeps a very steady machine from having a step every week.
const smallestStep = 0.02

// findSteps returns each position at which the rates move to a new level. One
// odd rate between two others is not a level, but the newest may be the start of one.
func findSteps(rates []float64) []int {
	if len(rates) < FewestForSteps {
		return nil
	}
	logs, positions, moves := make([]float64, len(rates)), make([]int, len(rates)), make([]float64, len(rates)-1)
	for i, rate := range rates {
		logs[i], positions[i] = metric.Log(rate)-metric.Log(rates[0]), i
		if i > 0 {
			moves[i-1] = logs[i] - logs[i-1]
		}
	}
	// A step changes only one of the moves, so they show the noise alone.
	noise := max(metric.Noise(moves)/math.Sqrt2, 0.002)
	penalty := max(5*math.Log(float64(len(rates))), 25) * noise * noise
	bounds := partition(logs, penalty)
	for i := len(bounds) - 3; i >= 0; i-- {
		if at := bounds[i]; bounds[i+1] == at+1 {
			logs, positions = slices.Delete(logs, at, at+1), slices.Delete(positions, at, at+1)
		}
	}
	if len(logs) < len(rates) {
		bounds = partition(logs, penalty)
	}
	var steps []int
	from := 0
	for i := 1; i < len(bounds)-1; i++ {
		if math.Abs(metric.Median(logs[bounds[i]:bounds[i+1]])-metric.Median(logs[from:bounds[i]])) >= smallestStep {
			from = bounds[i]
			steps = append(steps, positions[from])
		}
	}
	return steps
}

// partition returns the bounds, from 0 to len(values), of the segments that
// have the least squared error plus a penalty for each. This is PELT, from
// Killick, Fearnhead and Eckley, "Optimal Detection of Changepoints With a
// Linear Computational Cost" (2012).
func partition(values []float64, penalty float64) []int {
	n := len(values)
	sums, squares := make([]float64, n+1), make([]float64, n+1)
	for i, value := range values {
		sums[i+1], squares[i+1] = sums[i]+value, squares[i]+value*value
	}
	// best[end] is the least cost of values[:end], whose last segment begins at start[end].
	best, start, candidates := make([]float64, n+1), make([]int, n+1), []int{0}
	for end := 1; end <= n; end++ {
		cost := func(from int) float64 {
			sum := sums[end] - sums[from]
			return best[from] + squares[end] - squares[from] - sum*sum/float64(end-from)
		}
		best[end] = math.Inf(1)
		for _, from := range candidates {
			if total := cost(from) + penalty; total < best[end] {
				best[end], start[end] = total, from
			}
		}
		// A start that is already a penalty behind can never catch up.
		candidates = append(slices.DeleteFunc(candidates, func(from int) bool { return cost(from) > best[end] }), end)
	}
	bounds := []int{n}
	for end := n; end > 0; end = start[end] {
		bounds = append(bounds, start[end])
	}
	slices.Reverse(bounds)
	return bounds
}
