package receiver

import (
	coltracepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// codec is protobuf. If it skims, a request gets a nil span for each real one.
type codec struct{ skim bool }

func (codec) Name() string { return "proto" }

func (codec) Marshal(v any) ([]byte, error) {
	message, _ := v.(proto.Message)
	return proto.Marshal(message)
}

func (c codec) Unmarshal(data []byte, v any) error {
	request, ok := v.(*coltracepb.ExportTraceServiceRequest)
	if !ok || !c.skim {
		message, _ := v.(proto.Message)
		return proto.Unmarshal(data, message)
	}
	const resourceSpans, scopeSpans, spans = 1, 2, 2
	n, err := countAt(data, resourceSpans, scopeSpans, spans)
	request.ResourceSpans = []*tracepb.ResourceSpans{{ScopeSpans: []*tracepb.ScopeSpans{{Spans: make([]*tracepb.Span, n)}}}}
	return err
}

// countAt counts the messages at the end of a path of fields.
func countAt(data []byte, path ...protowire.Number) (count int, err error) {
	if len(path) == 0 {
		return 1, nil
	}
	for len(data) > 0 {
		field, _, size := protowire.ConsumeField(data)
		if size < 0 {
			return 0, protowire.ParseError(size)
		}
		if field == path[0] {
			inner, _ := protowire.ConsumeBytes(data[protowire.SizeTag(field):])
			n, err := countAt(inner, path[1:]...)
			if err != nil {
				return 0, err
			}
			count += n
		}
		data = data[size:]
	}
	return count, nil
}
