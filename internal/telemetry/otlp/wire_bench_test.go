package otlp

import (
	"testing"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"
)

// BenchmarkEncoder compares wire.go with the generated types, on one request of
// kernel spans. The two take turns, and are timed in CPU time, so that other
// load affects both alike. "reused" is the generated types at their best: the
// messages are built once, and only marshalled.
func BenchmarkEncoder(b *testing.B) {
	spans := make([]Span, 5000)
	for i := range spans {
		spans[i] = Span{
			Trace: [16]byte{1}, ID: [8]byte{1, byte(i >> 8), byte(i)}, Parent: [8]byte{2}, Name: "kernel", Start: 1<<60 + int64(i), End: 1 << 61,
			Attributes: []Attribute{Int("gpuspin.sequence", i), Int("gpuspin.stream", i%4), Int("gpuspin.duration_ns", 2000+i)},
		}
	}
	marshal := func(scope *tracepb.ScopeSpans) []byte {
		data, err := proto.Marshal(scope)
		if err != nil {
			b.Fatal(err)
		}
		return data
	}
	byHand := func() []byte {
		data := make([]byte, 0, chunkBytes)
		for i := range spans {
			data = appendWireSpan(data, &spans[i])
		}
		scope := new(tracepb.ScopeSpans)
		scope.ProtoReflect().SetUnknown(data)
		return marshal(scope)
	}
	built, decoded := generated(spans), new(tracepb.ScopeSpans)
	if err := proto.Unmarshal(byHand(), decoded); err != nil || !proto.Equal(built, decoded) {
		b.Fatalf("the two encoders disagree: %v", err)
	}
	var hand, fresh, reused time.Duration
	for b.Loop() {
		hand += cpuTime(b, func() { byHand() })
		fresh += cpuTime(b, func() { marshal(generated(spans)) })
		reused += cpuTime(b, func() { marshal(built) })
	}
	b.ReportMetric(float64(hand)/float64(b.N*len(spans)), "cpu-ns/span")
	b.ReportMetric(float64(fresh)/float64(hand), "generated/hand")
	b.ReportMetric(float64(reused)/float64(hand), "reused/hand")
}

// generated handles only what a kernel span has.
func generated(spans []Span) *tracepb.ScopeSpans {
	scope := &tracepb.ScopeSpans{Spans: make([]*tracepb.Span, len(spans))}
	for i := range spans {
		s := &spans[i]
		attributes := make([]*commonpb.KeyValue, len(s.Attributes))
		for j, a := range s.Attributes {
			attributes[j] = &commonpb.KeyValue{Key: a.Key, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: int64(a.bits)}}}
		}
		scope.Spans[i] = &tracepb.Span{
			TraceId: s.Trace[:], SpanId: s.ID[:], ParentSpanId: s.Parent[:], Name: s.Name, Kind: tracepb.Span_SPAN_KIND_INTERNAL,
			StartTimeUnixNano: uint64(s.Start), EndTimeUnixNano: uint64(s.End), Attributes: attributes, Flags: sampled,
		}
	}
	return scope
}

// cpuTime is the whole process's, so that it includes the garbage collector.
func cpuTime(b *testing.B, work func()) time.Duration {
	now := func() int64 {
		var t unix.Timespec
		if err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t); err != nil {
			b.Fatal(err)
		}
		return t.Nano()
	}
	start := now()
	work()
	return time.Duration(now() - start)
}
