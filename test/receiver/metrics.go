package receiver

import (
	"context"
	"encoding/hex"
	"net/http"

	colmetricpb "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	metricpb "go.opentelemetry.io/proto/otlp/metrics/v1"
	"google.golang.org/protobuf/proto"
)

// Point is one data point of a metric.
type Point struct {
	// Value is a histogram's count.
	Value                float64
	Attributes, Resource Attributes
	Exemplars            []Ref
}

// Metrics returns the points of each request that brought metrics, by their metric's name.
func (r *Receiver) Metrics() []map[string][]Point {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.metrics
}

func (r *Receiver) takeMetrics(request *colmetricpb.ExportMetricsServiceRequest) {
	points := map[string][]Point{}
	for _, group := range request.GetResourceMetrics() {
		resource := attributes(group.GetResource().GetAttributes())
		for _, scope := range group.GetScopeMetrics() {
			for _, m := range scope.GetMetrics() {
				for _, p := range append(m.GetSum().GetDataPoints(), m.GetGauge().GetDataPoints()...) {
					points[m.GetName()] = append(points[m.GetName()], Point{p.GetAsDouble(), attributes(p.GetAttributes()), resource, refs(p.GetExemplars())})
				}
				for _, p := range m.GetHistogram().GetDataPoints() {
					points[m.GetName()] = append(points[m.GetName()], Point{float64(p.GetCount()), attributes(p.GetAttributes()), resource, refs(p.GetExemplars())})
				}
			}
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.metrics = append(r.metrics, points)
}

func refs(exemplars []*metricpb.Exemplar) (spans []Ref) {
	for _, e := range exemplars {
		spans = append(spans, Ref{hex.EncodeToString(e.GetTraceId()), hex.EncodeToString(e.GetSpanId())})
	}
	return spans
}

func (r *Receiver) serveMetrics(w http.ResponseWriter, data []byte) {
	request := new(colmetricpb.ExportMetricsServiceRequest)
	if err := proto.Unmarshal(data, request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.takeMetrics(request)
}

type grpcMetrics struct {
	colmetricpb.UnimplementedMetricsServiceServer
	receiver *Receiver
}

func (s grpcMetrics) Export(_ context.Context, request *colmetricpb.ExportMetricsServiceRequest) (*colmetricpb.ExportMetricsServiceResponse, error) {
	s.receiver.takeMetrics(request)
	return new(colmetricpb.ExportMetricsServiceResponse), nil
}
