// Package metric names the figures of a result, so that reports, gates and
// comparisons agree on what each one means.
//
// A result's runs group into points, one for each config. A point has a trial
// for each repeat, and a trial has a run for each rank. A metric reads one
// number from a trial.
package metric

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuspin/gpuspin/results"
)

// Point is every run of one config.
type Point struct {
	Workload results.Workload
	Config   results.Config
	Trials   []Trial
}

// Trial is one repeat of a point: a run for each rank, in rank order. It is
// never empty.
type Trial []*results.Run

// Points groups a result's runs, in the order of each point's first run.
func Points(result *results.Result) []Point {
	type pointKey struct {
		index  int
		config results.Config
	}
	type trialKey struct{ point, repeat int }
	var points []Point
	pointAt, trialAt := map[pointKey]int{}, map[trialKey]int{}
	for i := range result.Runs {
		run := &result.Runs[i]
		p, known := pointAt[pointKey{run.Point, run.Config}]
		if !known {
			p = len(points)
			pointAt[pointKey{run.Point, run.Config}] = p
			points = append(points, Point{Workload: run.Workload, Config: run.Config})
		}
		t, known := trialAt[trialKey{p, run.Repeat}]
		if !known {
			t = len(points[p].Trials)
			trialAt[trialKey{p, run.Repeat}] = t
			points[p].Trials = append(points[p].Trials, nil)
		}
		points[p].Trials[t] = append(points[p].Trials[t], run)
	}
	for _, point := range points {
		for _, trial := range point.Trials {
			slices.SortStableFunc(trial, func(a, b *results.Run) int { return cmp.Compare(a.Rank, b.Rank) })
		}
	}
	return points
}

// Status is the worst of the trial's runs.
func (t Trial) Status() results.Status {
	status := results.OK
	for _, run := range t {
		status = worse(status, run.Status)
	}
	return status
}

// Status is the worst of the point's trials.
func (p Point) Status() results.Status {
	status := results.OK
	for _, trial := range p.Trials {
		status = status.Worse(trial.Status())
	}
	return status
}

// worse is Status.Worse, except that a status it does not know is a failure.
func worse(status, other results.Status) results.Status {
	if other != results.OK {
		other = other.Worse(results.Failed)
	}
	return status.Worse(other)
}

// Values returns the metric of each trial that ended ok and has it.
func (p Point) Values(m Metric) []float64 {
	var values []float64
	for _, trial := range p.Trials {
		if reading, known := m.Worst(trial); known && trial.Status() == results.OK {
			values = append(values, reading.Value)
		}
	}
	return values
}

// Place is a metric's values on one rank, device or worker, over the repeats.
type Place struct {
	Where  string
	Values []float64
}

// Places returns the metric's readings in the trials that ended ok.
func (p Point) Places(m Metric) []Place {
	var places []Place
	position := map[string]int{}
	for _, trial := range p.Trials {
		if trial.Status() != results.OK {
			continue
		}
		for _, reading := range m.Readings(trial) {
			i, known := position[reading.Where]
			if !known {
				i, position[reading.Where], places = len(places), len(places), append(places, Place{Where: reading.Where})
			}
			places[i].Values = append(places[i].Values, reading.Value)
		}
	}
	return places
}

// Median is NaN if any of the values is unknown.
func (p Place) Median() float64 {
	if slices.ContainsFunc(p.Values, math.IsNaN) {
		return math.NaN()
	}
	return Median(p.Values)
}

// Median is the metric's median over the repeats, or NaN.
func (p Point) Median(m Metric) float64 { return Median(p.Values(m)) }

// Best returns the position of the point with the highest rate, or -1.
func Best(points []Point) int {
	best, bestRate := -1, math.Inf(-1)
	for i, point := range points {
		if rate := point.Median(Rate); rate > bestRate {
			best, bestRate = i, rate
		}
	}
	return best
}

// Typical returns the trial to show in full: the first that went wrong, or
// else the one with the median rate.
func (p Point) Typical() Trial {
	if i := slices.IndexFunc(p.Trials, func(t Trial) bool { return t.Status() != results.OK }); i >= 0 {
		return p.Trials[i]
	}
	trials := slices.SortedStableFunc(slices.Values(p.Trials), func(a, b Trial) int {
		x, _ := Rate.Worst(a)
		y, _ := Rate.Worst(b)
		return cmp.Compare(x.Value, y.Value)
	})
	return trials[(len(trials)-1)/2]
}
