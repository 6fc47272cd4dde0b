// Package otlp carries spans to an OpenTelemetry receiver or an OTLP JSON file,
// and counts the ones that arrived.
//
// Spans are plain values that are encoded as they are written, so a caller can
// reuse one for millions. The encoded bytes travel through OpenTelemetry's own
// OTLP clients, which compress and retry. The SDK's span processors are not
// used, since they drop spans without an error.
package otlp

import (
	"math"
	"strings"

	"go.opentelemetry.io/otel/trace"
)

// Writer takes spans. It keeps no reference to a span, and tells resources
// apart by their address.
type Writer interface {
	Write(resource *Resource, span *Span) error
}

// Resource describes what made a span.
type Resource struct {
	Attributes []Attribute
	SchemaURL  string
	// Scope and ScopeVersion name the instrumentation.
	Scope, ScopeVersion string
}

// Span is a sampled span of the internal kind. Times are Unix nanoseconds.
type Span struct {
	Trace      trace.TraceID
	ID, Parent trace.SpanID
	TraceState string
	Name       string
	Start, End int64
	Attributes []Attribute
	Events     []Event
	Links      []Link
	// Error, if set, is the message of an error status.
	Error string
}

// Event is a moment in a span.
type Event struct {
	Name       string
	Time       int64
	Attributes []Attribute
}

// Link points at a span of another trace.
type Link struct {
	Trace trace.TraceID
	Span  trace.SpanID
}

// Attribute is a key with a typed value.
type Attribute struct {
	Key  string
	kind kind
	bits uint64
	text string
}

type kind uint8

const (
	kindString kind = iota
	kindBool
	kindInt
	kindFloat
)

// String makes a text attribute.
func String(key, value string) Attribute {
	return Attribute{Key: key, text: Text(value)}
}

// Bool makes a boolean attribute.
func Bool(key string, value bool) Attribute {
	if value {
		return Attribute{Key: key, kind: kindBool, bits: 1}
	}
	return Attribute{Key: key, kind: kindBool}
}

// Int makes an integer attribute.
func Int[T int | int64](key string, value T) Attribute {
	return Attribute{Key: key, kind: kindInt, bits: uint64(value)}
}

// Count makes an integer attribute, which OTLP limits to 63 bits.
func Count(key string, value uint64) Attribute {
	return Int(key, int64(min(value, math.MaxInt64)))
}

// Float makes a floating-point attribute.
func Float(key string, value float64) Attribute {
	return Attribute{Key: key, kind: kindFloat, bits: math.Float64bits(value)}
}

const maxTextBytes = 4096

// Text makes a string fit to send. Receivers refuse a whole request over one
// string that is not UTF-8, or over its size.
func Text(text string) string {
	if len(text) > maxTextBytes {
		text = text[:maxTextBytes] + "..."
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
