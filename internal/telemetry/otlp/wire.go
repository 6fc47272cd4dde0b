package otlp

import (
	"encoding/binary"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"
)

// The functions here write the protobuf form of opentelemetry/proto/trace/v1
// straight into a buffer. The generated types need three objects for each
// attribute, and take about 6 times the CPU time in BenchmarkEncoder. This file
// is worth keeping only while that ratio is 1.5 or more.

// appendWireSpan appends one entry of ScopeSpans.spans.
func appendWireSpan(b []byte, s *Span) []byte {
	b, span := openField(b, 2)
	b = appendID(appendID(b, 1, s.Trace[:]), 2, s.ID[:])
	b = appendString(b, 3, s.TraceState)
	if s.Parent.IsValid() {
		b = appendID(b, 4, s.Parent[:])
	}
	b = appendString(b, 5, s.Name)
	b = appendVarint(b, 6, uint64(tracepb.Span_SPAN_KIND_INTERNAL))
	b = appendFixed(b, 7, uint64(s.Start))
	b = appendFixed(b, 8, uint64(s.End))
	b = appendWireAttributes(b, 9, s.Attributes)
	var inner int
	for i := range s.Events {
		event := &s.Events[i]
		b, inner = openField(b, 11)
		b = appendFixed(b, 1, uint64(event.Time))
		b = appendString(b, 2, event.Name)
		b = closeField(appendWireAttributes(b, 3, event.Attributes), inner)
	}
	for i := range s.Links {
		b, inner = openField(b, 13)
		b = appendID(b, 1, s.Links[i].Trace[:])
		b = closeField(appendID(b, 2, s.Links[i].Span[:]), inner)
	}
	if s.Error != "" {
		b, inner = openField(b, 15)
		b = appendString(b, 2, s.Error)
		b = closeField(appendVarint(b, 3, uint64(tracepb.Status_STATUS_CODE_ERROR)), inner)
	}
	b = protowire.AppendFixed32(protowire.AppendTag(b, 16, protowire.Fixed32Type), sampled)
	return closeField(b, span)
}

// message wraps a group for the OTLP clients. What is already encoded goes in
// as unknown fields, which protobuf marshals by copying.
func (g group) message() *tracepb.ResourceSpans {
	resource := new(resourcepb.Resource)
	resource.ProtoReflect().SetUnknown(appendWireAttributes(nil, 1, g.resource.Attributes))
	spans := &tracepb.ScopeSpans{Scope: &commonpb.InstrumentationScope{Name: g.resource.Scope, Version: g.resource.ScopeVersion}}
	spans.ProtoReflect().SetUnknown(g.data)
	return &tracepb.ResourceSpans{Resource: resource, ScopeSpans: []*tracepb.ScopeSpans{spans}, SchemaUrl: g.resource.SchemaURL}
}

func appendWireAttributes(b []byte, field protowire.Number, attributes []Attribute) []byte {
	var pair, value int
	for i := range attributes {
		a := &attributes[i]
		if a.kind == kindInt && len(a.Key) <= longestShortKey {
			b = appendShortInt(b, field, a)
			continue
		}
		b, pair = openField(b, field)
		b, value = openField(appendString(b, 1, a.Key), 2)
		switch a.kind {
		case kindString:
			b = protowire.AppendString(appendTag(b, 1, protowire.BytesType), a.text)
		case kindBool:
			b = appendVarint(b, 2, a.bits)
		case kindInt:
			b = appendVarint(b, 3, a.bits)
		case kindFloat:
			b = appendFixed(b, 4, a.bits)
		}
		b = closeField(closeField(b, value), pair)
	}
	return b
}

// longestShortKey leaves room for any integer in a message whose length takes one byte.
const longestShortKey = 100

// appendShortInt writes nearly every attribute of a kernel or a launch. It works
// out the lengths first, and so needs no second look at what it has written.
func appendShortInt(b []byte, field protowire.Number, a *Attribute) []byte {
	const keyTag, valueTag, intTag = 1<<3 | byte(protowire.BytesType), 2<<3 | byte(protowire.BytesType), 3 << 3
	valueSize := 1 + protowire.SizeVarint(a.bits)
	b = append(b, byte(protowire.EncodeTag(field, protowire.BytesType)), byte(4+len(a.Key)+valueSize), keyTag, byte(len(a.Key)))
	b = append(append(b, a.Key...), valueTag, byte(valueSize), intTag)
	return binary.AppendUvarint(b, a.bits)
}

// sampled is the W3C trace flag that every span carries.
const sampled = 1

// appendTag serves fields up to 15, whose tag is one byte.
func appendTag(b []byte, field protowire.Number, wireType protowire.Type) []byte {
	return append(b, byte(protowire.EncodeTag(field, wireType)))
}

func appendVarint(b []byte, field protowire.Number, v uint64) []byte {
	return protowire.AppendVarint(appendTag(b, field, protowire.VarintType), v)
}

func appendFixed(b []byte, field protowire.Number, v uint64) []byte {
	return binary.LittleEndian.AppendUint64(appendTag(b, field, protowire.Fixed64Type), v)
}

// appendID serves an id, whose length takes one byte.
func appendID(b []byte, field protowire.Number, id []byte) []byte {
	return append(append(b, byte(protowire.EncodeTag(field, protowire.BytesType)), byte(len(id))), id...)
}

func appendString(b []byte, field protowire.Number, v string) []byte {
	if v == "" {
		return b
	}
	return protowire.AppendString(appendTag(b, field, protowire.BytesType), v)
}

// openField starts a nested message, with one byte set aside for its length.
func openField(b []byte, field protowire.Number) (out []byte, start int) {
	b = append(appendTag(b, field, protowire.BytesType), 0)
	return b, len(b)
}

// closeField fills in the length, and makes room if it needs more than a byte.
func closeField(b []byte, start int) []byte {
	if size := len(b) - start; size < 0x80 {
		b[start-1] = byte(size)
		return b
	}
	return closeLongField(b, start)
}

func closeLongField(b []byte, start int) []byte {
	size := len(b) - start
	extra := protowire.SizeVarint(uint64(size)) - 1
	b = append(b, make([]byte, extra)...)
	copy(b[start+extra:], b[start:start+size])
	protowire.AppendVarint(b[:start-1], uint64(size))
	return b
}
