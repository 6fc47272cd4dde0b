package otlp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
)

// SendMetrics delivers one set of metrics through the SDK's exporter, which
// retries. The error is nil only if the receiver took them all.
func (r *Receiver) SendMetrics(ctx context.Context, data *metricdata.ResourceMetrics) error {
	ctx, cancel := context.WithTimeout(ctx, r.idleTimeout)
	defer cancel()
	transport := r.httpTransport()
	defer transport.CloseIdleConnections()
	exporter, err := r.metricsExporter(ctx, transport)
	if err != nil {
		return errors.New(r.explain(err.Error()))
	}
	defer exporter.Shutdown(ctx) //nolint:errcheck // the one request has been answered or given up

	// Over HTTP, the response has the same encoding as that for spans.
	var last answer
	err = exporter.Export(context.WithValue(ctx, answerKey{}, &last), data)
	switch {
	case last.accepted && last.rejected != 0:
		return fmt.Errorf("%w %s: %s", ErrRejected, quantity.Plural(last.rejected, "data point"), r.explain(last.problem))
	case last.accepted || err == nil:
		return nil
	}
	return errors.New(r.explain(cmp.Or(last.problem, err.Error())))
}

// metricsExporter sends protobuf for http/json too, as the SDK has no JSON for metrics.
func (r *Receiver) metricsExporter(ctx context.Context, transport *http.Transport) (metric.Exporter, error) {
	if r.Protocol == GRPC {
		return otlpmetricgrpc.New(ctx,
			otlpmetricgrpc.WithEndpoint(r.grpcTarget()),
			otlpmetricgrpc.WithTLSCredentials(r.grpcSecurity()),
			otlpmetricgrpc.WithHeaders(r.headers),
			otlpmetricgrpc.WithTimeout(r.idleTimeout),
			otlpmetricgrpc.WithRetry(otlpmetricgrpc.RetryConfig{Enabled: true, InitialInterval: firstRetry, MaxInterval: longestRetry}),
			otlpmetricgrpc.WithDialOption(r.grpcReconnect()),
		)
	}
	return otlpmetrichttp.New(ctx,
		otlpmetrichttp.WithEndpointURL(r.String()),
		otlpmetrichttp.WithHeaders(r.headers),
		otlpmetrichttp.WithTLSClientConfig(r.tls),
		otlpmetrichttp.WithRetry(otlpmetrichttp.RetryConfig{Enabled: true, InitialInterval: firstRetry, MaxInterval: longestRetry}),
		otlpmetrichttp.WithHTTPClient(&http.Client{Transport: recordingTransport{transport, r.url.RawQuery}}),
	)
}
