// Package metrics adds up a measurement's intervals as OpenTelemetry metrics.
//
// It fills in the SDK's data types, and uses none of its instruments. Those
// take one value at a time, and the collector has already counted and sorted
// millions a second. Every sum and histogram is cumulative, so one delivery
// makes up for any that were lost before it.
package metrics

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/internal/telemetry/origin"
	"github.com/gpuspin/gpuspin/results"
)

// Totals are the metrics of one process. They are safe for concurrent use.
type Totals struct {
	mu sync.Mutex
	// head is the latest snapshot's result.
	head   *results.Result
	series []*series
	byKey  map[seriesKey]*series
	// collected is the time of the last Collect.
	collected time.Time
}

type seriesKey struct {
	name       string
	attributes attribute.Distinct
}

// A series is one metric with one set of attributes.
type series struct {
	instrument
	attributes attribute.Set
	// value is a gauge's, or the sum of a counter or a histogram.
	value float64
	// ofRun is the part of a counter's value that this run has added.
	run   string
	ofRun float64
	// counts has one for each of bounds, and one for all above.
	counts   []uint64
	exemplar metricdata.Exemplar[float64]
}

func (t *Totals) find(i instrument, attributes ...attribute.KeyValue) *series {
	set := attribute.NewSet(attributes...)
	key := seriesKey{i.name, set.Equivalent()}
	if t.byKey == nil {
		t.byKey = map[seriesKey]*series{}
	}
	if t.byKey[key] == nil {
		t.byKey[key] = &series{instrument: i, attributes: set}
		t.series = append(t.series, t.byKey[key])
	}
	return t.byKey[key]
}

// count takes a run's count so far. The exemplar is that of the interval which raised it.
func (s *series) count(run string, soFar float64, exemplar metricdata.Exemplar[float64]) {
	if s.run != run {
		s.run, s.ofRun = run, 0
	}
	if added := soFar - s.ofRun; added > 0 {
		exemplar.Value = added
		s.value, s.ofRun, s.exemplar = s.value+added, soFar, exemplar
	}
}

// observe takes an interval's durations. The exemplar is the longest.
func (s *series) observe(histogram live.Histogram, exemplar metricdata.Exemplar[float64]) {
	if s.counts == nil {
		s.counts = make([]uint64, len(bounds)+1)
	}
	for _, bar := range histogram.Bars {
		bucket, _ := slices.BinarySearch(bounds, float64(bar.Ns)/1e9)
		s.counts[bucket] += bar.Count
	}
	exemplar.Value = float64(histogram.Summary.MaxNs) / 1e9
	s.value, s.exemplar = s.value+histogram.Summary.MeanNs*float64(histogram.Summary.Count)/1e9, exemplar
}

// Collect returns the metrics so far, or nil if there are none. Exemplars that
// have no interval's trace to lead to get the whole trace, if there is one.
func (t *Totals) Collect(whole *results.Trace) *metricdata.ResourceMetrics {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.head == nil {
		return nil
	}
	// Prometheus keeps milliseconds, and refuses two values for the same one.
	t.collected = slices.MaxFunc([]time.Time{time.Now(), t.collected.Add(time.Millisecond)}, time.Time.Compare)
	scope := metricdata.ScopeMetrics{Scope: instrumentation.Scope{Name: "github.com/gpuspin/gpuspin", Version: t.head.Gpuspin}}
	all := slices.SortedStableFunc(slices.Values(t.series), func(a, b *series) int { return cmp.Compare(a.name, b.name) })
	for _, s := range all {
		if n := len(scope.Metrics); n == 0 || scope.Metrics[n-1].Name != s.name {
			scope.Metrics = append(scope.Metrics, metricdata.Metrics{Name: s.name, Unit: s.unit, Description: s.description})
		}
		metric := &scope.Metrics[len(scope.Metrics)-1]
		metric.Data = s.appendTo(metric.Data, time.Unix(0, t.head.StartUnixNs), t.collected, s.exemplars(whole))
	}
	return &metricdata.ResourceMetrics{Resource: describe(t.head), ScopeMetrics: []metricdata.ScopeMetrics{scope}}
}

func (s *series) exemplars(whole *results.Trace) []metricdata.Exemplar[float64] {
	exemplar := s.exemplar
	if exemplar.TraceID == nil && whole != nil && !exemplar.Time.IsZero() {
		if id, err := trace.TraceIDFromHex(whole.ID); err == nil {
			exemplar.TraceID = id[:]
		}
	}
	if exemplar.TraceID == nil {
		return nil
	}
	return []metricdata.Exemplar[float64]{exemplar}
}

// appendTo adds the series' point to those of its metric, which are nil at first.
func (s *series) appendTo(points metricdata.Aggregation, start, now time.Time, exemplars []metricdata.Exemplar[float64]) metricdata.Aggregation {
	point := metricdata.DataPoint[float64]{Attributes: s.attributes, StartTime: start, Time: now, Value: s.value, Exemplars: exemplars}
	switch s.kind {
	case gauge:
		data, _ := points.(metricdata.Gauge[float64])
		return metricdata.Gauge[float64]{DataPoints: append(data.DataPoints, point)}
	case counter:
		data, _ := points.(metricdata.Sum[float64])
		return metricdata.Sum[float64]{Temporality: metricdata.CumulativeTemporality, IsMonotonic: true, DataPoints: append(data.DataPoints, point)}
	}
	var count uint64
	for _, n := range s.counts {
		count += n
	}
	data, _ := points.(metricdata.Histogram[float64])
	return metricdata.Histogram[float64]{Temporality: metricdata.CumulativeTemporality, DataPoints: append(data.DataPoints, metricdata.HistogramDataPoint[float64]{
		Attributes: s.attributes, StartTime: start, Time: now, Count: count, Sum: s.value, Bounds: bounds, BucketCounts: slices.Clone(s.counts), Exemplars: exemplars,
	})}
}

// describe adds the instance, by which a metrics store tells processes apart.
func describe(result *results.Result) *resource.Resource {
	rank := 0
	if result.Job != nil {
		rank = result.Job.Rank
	}
	overrides, _ := origin.Overrides() // The export of spans reports a bad entry.
	instance := semconv.ServiceInstanceID(fmt.Sprintf("%s:%d", result.Host.Name, result.Host.PID))
	return resource.NewWithAttributes(semconv.SchemaURL, slices.Concat(origin.Process(result, &result.Host, rank), []attribute.KeyValue{instance}, overrides)...)
}
