package metrics

import (
	"math"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/semconv/v1.45.0/hwconv"

	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/internal/telemetry/origin"
	"github.com/gpuspin/gpuspin/results"
)

type kind int

const (
	gauge kind = iota
	counter
	histogram
)

type instrument struct {
	kind                    kind
	name, unit, description string
}

var (
	dispatches   = instrument{counter, "gpuspin.dispatches", "{dispatch}", "Timed dispatches that the device's ledger has recorded."}
	transferred  = instrument{counter, "gpuspin.transferred", "By", "Bytes of timed copies, and of collectives both out of place and in place."}
	faults       = instrument{counter, "gpuspin.errors", "{error}", "Lost and doubled dispatches, and wrong bytes or elements."}
	dispatchRate = instrument{gauge, "gpuspin.dispatch.rate", "{dispatch}/s", "The dispatch rate of the last interval."}
	transferRate = instrument{gauge, "gpuspin.transfer.rate", "By/s", "The transfer rate of the last interval."}
	clock        = instrument{gauge, "gpuspin.gpu.clock", "Hz", "A GPU's core or memory clock."}
	throttled    = instrument{counter, "gpuspin.gpu.throttled", "s", "Time for which power or heat held a GPU's clocks down."}
	throttling   = instrument{gauge, "gpuspin.gpu.throttling", "{reason}", "1 while this reason holds a GPU's clocks down."}

	temperature    = conventional(gauge, hwconv.Temperature{})
	power          = conventional(gauge, hwconv.Power{})
	hardwareErrors = conventional(counter, hwconv.Errors{})
)

func conventional(k kind, convention interface {
	Name() string
	Unit() string
	Description() string
},
) instrument {
	return instrument{k, convention.Name(), convention.Unit(), convention.Description()}
}

// bounds are the histograms', in seconds: 1, 2 and 5 in each decade from 100 ns to 50 s.
var bounds = func() (all []float64) {
	for decade := 2; decade <= 10; decade++ {
		for _, step := range []float64{1, 2, 5} {
			all = append(all, step*math.Pow10(decade)/1e9)
		}
	}
	return all
}()

// Add takes the next snapshot.
func (t *Totals) Add(s *live.Snapshot) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.head = new(*s.Result)
	t.head.Runs = nil
	run, workload := s.Run, attribute.String("gpuspin.workload", string(s.Run.Workload))
	exemplar := metricdata.Exemplar[float64]{Time: time.Unix(0, s.Interval.EndUnixNs)}
	if sent := s.Result.Trace; sent != nil && sent.Live {
		traceID, spanID := live.IntervalIDs(sent.ID, run.ID, s.Interval.Number)
		exemplar.TraceID, exemplar.SpanID = traceID[:], spanID[:]
	}

	t.find(faults, workload).count(run.ID, float64(live.Errors(run)), exemplar)
	if run.Totals.Transfer != nil {
		t.find(transferred, workload).count(run.ID, float64(run.Totals.Bytes), exemplar)
	}
	// What is left of an interval at the end of a run is too short to have a rate.
	if s.Due || s.Interval.Number == 0 {
		t.set(dispatchRate, s.Interval.DispatchesPerSecond, 1, workload)
		t.set(transferRate, s.Interval.GigabytesPerSecond, 1e9, workload)
	}
	for _, h := range s.Histograms {
		timing := instrument{histogram, "gpuspin." + h.Name + ".duration", "s", "The timing that a result calls " + h.Name + "."}
		t.find(timing, workload).observe(h, exemplar)
	}
	for i := range run.Devices {
		device := &run.Devices[i]
		identity := origin.Identity(device)
		if run.Totals.Transfer == nil && len(run.Workers) > 0 {
			t.find(dispatches, append(identity, workload)...).count(run.ID, executedOn(run, device.Index), exemplar)
		}
		for _, health := range s.Interval.Health {
			if health.Device == device.Index {
				t.addHealth(run.ID, health, identity, exemplar)
			}
		}
	}
}

func executedOn(run *results.Run, device int) (executed float64) {
	for i := range run.Workers {
		if run.Workers[i].Device == device {
			executed += float64(run.Workers[i].Executed)
		}
	}
	return executed
}

// set gives a gauge a value times its unit. An unknown value makes no series.
func (t *Totals) set(i instrument, value *float64, unit float64, attributes ...attribute.KeyValue) {
	if value != nil {
		t.find(i, attributes...).value = *value * unit
	}
}

func (t *Totals) addHealth(run string, health results.Health, device []attribute.KeyValue, exemplar metricdata.Exemplar[float64]) {
	with := func(more ...attribute.KeyValue) []attribute.KeyValue { return slices.Concat(device, more) }
	for _, count := range live.HardwareErrors(&health) {
		t.find(hardwareErrors, with(semconv.ErrorTypeKey.String(count.Kind))...).count(run, float64(count.Count), exemplar)
	}
	if health.ThrottledNs != nil {
		t.find(throttled, with()...).count(run, float64(*health.ThrottledNs)/1e9, exemplar)
	}
	for _, sample := range health.Samples {
		t.set(temperature, sample.TemperatureC, 1, with()...)
		t.set(power, sample.PowerW, 1, with()...)
		for name, mhz := range map[string]*int{"core": sample.CoreMHz, "memory": sample.MemoryMHz} {
			if mhz != nil {
				t.set(clock, new(float64(*mhz)), 1e6, with(attribute.String("gpuspin.clock", name))...)
			}
		}
		for _, reason := range health.Throttling {
			active := t.find(throttling, with(attribute.String("gpuspin.reason", reason))...)
			active.value = 0
			if slices.Contains(sample.Throttling, reason) {
				active.value = 1
			}
		}
	}
}
