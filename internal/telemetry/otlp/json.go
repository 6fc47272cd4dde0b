package otlp

import (
	"encoding/hex"
	"io"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// WriteJSON writes the spans that produce makes as one OTLP JSON document, a
// span to a line. OTLP departs from protobuf's own JSON by writing ids in hex.
func WriteJSON(w io.Writer, produce func(Writer) error) error {
	if _, err := io.WriteString(w, `{"resourceSpans":[`); err != nil {
		return err
	}
	separator := "\n"
	var text []byte
	spans := &chunker{encode: appendJSONSpan, emit: func(c chunk) error {
		text = text[:0]
		for _, g := range c {
			text = appendJSONGroup(append(text, separator...), g)
			separator = ",\n"
		}
		c.release()
		_, err := w.Write(text)
		return err
	}}
	if err := produce(spans); err != nil {
		return err
	}
	if err := spans.flush(); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n]}\n")
	return err
}

func appendJSONGroup(b []byte, g group) []byte {
	b = appendQuoted(b, `{"schemaUrl":`, g.resource.SchemaURL)
	b = appendJSONAttributes(b, `,"resource":{"attributes":`, g.resource.Attributes)
	b = appendQuoted(b, `},"scopeSpans":[{"scope":{"name":`, g.resource.Scope)
	b = appendQuoted(b, `,"version":`, g.resource.ScopeVersion)
	b = append(b, `},"spans":[`...)
	b = append(b, g.data[len(","):]...)
	return append(b, "\n]}]}"...)
}

// appendJSONSpan starts with a comma, which a group drops from its first span.
func appendJSONSpan(b []byte, s *Span) []byte {
	b = appendHex(b, ",\n"+`{"traceId":`, s.Trace[:])
	b = appendHex(b, `,"spanId":`, s.ID[:])
	if s.Parent.IsValid() {
		b = appendHex(b, `,"parentSpanId":`, s.Parent[:])
	}
	if s.TraceState != "" {
		b = appendQuoted(b, `,"traceState":`, s.TraceState)
	}
	b = appendQuoted(b, `,"flags":1,"kind":1,"name":`, s.Name)
	b = appendDecimal(b, `,"startTimeUnixNano":`, s.Start)
	b = appendDecimal(b, `,"endTimeUnixNano":`, s.End)
	b = appendJSONAttributes(b, `,"attributes":`, s.Attributes)
	if len(s.Events) > 0 {
		b = appendArray(b, `,"events":`, s.Events, func(b []byte, e *Event) []byte {
			b = appendDecimal(b, `{"timeUnixNano":`, e.Time)
			b = appendQuoted(b, `,"name":`, e.Name)
			return append(appendJSONAttributes(b, `,"attributes":`, e.Attributes), '}')
		})
	}
	if len(s.Links) > 0 {
		b = appendArray(b, `,"links":`, s.Links, func(b []byte, l *Link) []byte {
			b = appendHex(b, `{"traceId":`, l.Trace[:])
			return append(appendHex(b, `,"spanId":`, l.Span[:]), '}')
		})
	}
	if s.Error != "" {
		b = append(appendQuoted(b, `,"status":{"code":2,"message":`, s.Error), '}')
	}
	return append(b, '}')
}

func appendJSONAttributes(b []byte, before string, attributes []Attribute) []byte {
	return appendArray(b, before, attributes, func(b []byte, a *Attribute) []byte {
		b = appendQuoted(b, `{"key":`, a.Key)
		switch a.kind {
		case kindString:
			b = appendQuoted(b, `,"value":{"stringValue":`, a.text)
		case kindBool:
			b = strconv.AppendBool(append(b, `,"value":{"boolValue":`...), a.bits != 0)
		case kindInt:
			b = appendDecimal(b, `,"value":{"intValue":`, int64(a.bits))
		case kindFloat:
			b = appendDouble(append(b, `,"value":{"doubleValue":`...), math.Float64frombits(a.bits))
		}
		return append(b, "}}"...)
	})
}

func appendArray[T any](b []byte, before string, items []T, appendItem func([]byte, *T) []byte) []byte {
	b = append(append(b, before...), '[')
	for i := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendItem(b, &items[i])
	}
	return append(b, ']')
}

func appendQuoted(b []byte, before, text string) []byte {
	// The one error is for bytes that are not UTF-8, and they are replaced.
	b, _ = jsontext.AppendQuote(append(b, before...), text)
	return b
}

func appendHex(b []byte, before string, id []byte) []byte {
	return append(hex.AppendEncode(append(append(b, before...), '"'), id), '"')
}

// appendDecimal quotes the number, since a JSON reader may keep only 53 bits.
func appendDecimal(b []byte, before string, v int64) []byte {
	return append(strconv.AppendInt(append(append(b, before...), '"'), v, 10), '"')
}

func appendDouble(b []byte, v float64) []byte {
	switch {
	case math.IsNaN(v):
		return append(b, `"NaN"`...)
	case math.IsInf(v, 1):
		return append(b, `"Infinity"`...)
	case math.IsInf(v, -1):
		return append(b, `"-Infinity"`...)
	}
	return strconv.AppendFloat(b, v, 'g', -1, 64)
}
