package tracing

import (
	"reflect"
	"strconv"
	"strings"

	"github.com/gpuspin/gpuspin/internal/telemetry/otlp"
	"github.com/gpuspin/gpuspin/results"
)

// The keys that spans of several kinds share.
const (
	keyWorkload = "gpuspin.workload"
	keyPoint    = "gpuspin.point"
	keyRepeat   = "gpuspin.repeat"
	keyRank     = "gpuspin.rank"
	keyWorker   = "gpuspin.worker"
	keyDevice   = "gpuspin.device"
	keyStream   = "gpuspin.stream"
	keySequence = "gpuspin.sequence"
)

// appendPosition says where a run stands among the command's.
func (r *runNode) appendPosition(attributes []otlp.Attribute) []otlp.Attribute {
	return append(attributes, otlp.Int(keyPoint, r.Point), otlp.Int(keyRepeat, r.Repeat), otlp.Int(keyRank, r.Rank))
}

func (l *workerNode) appendWorker(attributes []otlp.Attribute) []otlp.Attribute {
	return append(attributes, otlp.Int(keyWorker, l.worker.Index), otlp.Int(keyDevice, l.worker.Device))
}

// attributes are those of the worker's run span.
func (l *workerNode) attributes() []otlp.Attribute {
	run := l.run
	attributes := run.appendPosition([]otlp.Attribute{otlp.String(keyWorkload, string(run.Workload)), otlp.String("gpuspin.run.id", run.ID)})
	if run.Kernel != nil {
		attributes = append(attributes, otlp.String("gpuspin.kernel", *run.Kernel))
	}
	if l.omitted > 0 {
		attributes = append(attributes, otlp.Count("gpuspin.trace.omitted", l.omitted))
	}
	attributes = appendFields(attributes, "gpuspin.collective.", run.Collective)
	worker := l.worker
	if worker == nil {
		return appendFields(attributes, "gpuspin.", run.Totals)
	}
	attributes = l.appendWorker(attributes)
	if worker.OSThreadID != 0 {
		attributes = append(attributes, otlp.Int("thread.id", worker.OSThreadID))
	}
	streams := make([]string, len(worker.Streams))
	for i, stream := range worker.Streams {
		streams[i] = strconv.Itoa(stream.Index)
	}
	attributes = append(attributes, otlp.String("gpuspin.streams", strings.Join(streams, ",")))
	attributes = appendFields(attributes, "gpuspin.", worker.Figures)
	attributes = appendFields(attributes, "gpuspin.binding.", worker.Binding)
	for _, clock := range run.Clocks {
		if clock.Device == worker.Device {
			attributes = append(attributes, otlp.Int("gpuspin.clock_error_ns", clock.MaxErrorNs))
			break
		}
	}
	for _, route := range deref(run.Copy).Routes {
		if route.Worker == worker.Index {
			return appendFields(attributes, "gpuspin.copy.", route)
		}
	}
	if run.Workload == results.Collective {
		attributes = appendFields(attributes, "gpuspin.", run.Totals.Transfer)
	}
	return attributes
}

// health is that of the worker's device, or nil.
func (l *workerNode) health() *results.Health {
	for i := range l.run.Health {
		if health := &l.run.Health[i]; l.worker == nil || l.worker.Device == health.Device {
			return health
		}
	}
	return nil
}

func appendHealth(attributes []otlp.Attribute, prefix string, health *results.Health) []otlp.Attribute {
	if len(health.Throttling) > 0 {
		attributes = append(attributes, otlp.String(prefix+"throttling", strings.Join(health.Throttling, ",")))
	}
	return appendFields(attributes, prefix, health)
}

// appendHealthEvents adds the faults that were read after one time, and up to another.
func appendHealthEvents(events []otlp.Event, health *results.Health, after, upTo int64) []otlp.Event {
	for _, event := range health.Events {
		if event.UnixNs > max(after, microsecond) && event.UnixNs <= upTo {
			events = append(events, otlp.Event{Name: otlp.Text(event.Name), Time: validTime(event.UnixNs), Attributes: []otlp.Attribute{otlp.Int(keyDevice, health.Device)}})
		}
	}
	return events
}

// appendFields adds a struct's numbers, strings and flags under their names in
// the result file, so that the two never drift apart. What is null there is
// absent here, and so are lists.
func appendFields(attributes []otlp.Attribute, prefix string, structure any) []otlp.Attribute {
	return appendValue(attributes, strings.TrimSuffix(prefix, "."), reflect.ValueOf(structure))
}

func appendValue(attributes []otlp.Attribute, key string, value reflect.Value) []otlp.Attribute {
	value = reflect.Indirect(value)
	switch {
	case value.CanInt():
		return append(attributes, otlp.Int(key, value.Int()))
	case value.CanUint():
		return append(attributes, otlp.Count(key, value.Uint()))
	case value.CanFloat():
		return append(attributes, otlp.Float(key, value.Float()))
	case value.Kind() == reflect.Bool:
		return append(attributes, otlp.Bool(key, value.Bool()))
	case value.Kind() == reflect.String && value.Len() > 0:
		return append(attributes, otlp.String(key, value.String()))
	case value.Kind() != reflect.Struct:
		return attributes
	}
	for field, inner := range value.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			attributes = appendValue(attributes, key, inner)
		case name != "" && name != "-" && (options == "" || !inner.IsZero()):
			attributes = appendValue(attributes, key+"."+name, inner)
		}
	}
	return attributes
}
