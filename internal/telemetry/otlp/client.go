package otlp

import (
	"context"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
)

// The clients' own first retry comes after 5 s, which suits a daemon. They get
// no deadline here: a sender ends the retries when progress stops.
const (
	firstRetry   = 200 * time.Millisecond
	longestRetry = 3 * time.Second
)

// A client makes requests, each with its retries.
type client struct {
	otlp      otlptrace.Client
	transport *http.Transport
	asJSON    bool
}

func (r *Receiver) connect(ctx context.Context) (*client, error) {
	c := &client{asJSON: r.Protocol == HTTPJSON}
	if r.Protocol == GRPC {
		c.otlp = r.grpcClient()
	} else {
		c.transport = r.httpTransport()
		c.otlp = r.httpClient(c.transport)
	}
	return c, c.otlp.Start(ctx)
}

func (r *Receiver) httpTransport() *http.Transport {
	return &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: r.tls.Clone(), ForceAttemptHTTP2: true, MaxIdleConnsPerHost: requestsInFlight}
}

func (r *Receiver) grpcSecurity() credentials.TransportCredentials {
	if r.secure() {
		return credentials.NewTLS(r.tls)
	}
	return insecure.NewCredentials()
}

func (r *Receiver) grpcReconnect() grpc.DialOption {
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = firstRetry, longestRetry
	return grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: r.idleTimeout})
}

func (r *Receiver) grpcClient() otlptrace.Client {
	return otlptracegrpc.NewClient(
		otlptracegrpc.WithEndpoint(r.grpcTarget()),
		otlptracegrpc.WithTLSCredentials(r.grpcSecurity()),
		otlptracegrpc.WithHeaders(r.headers),
		otlptracegrpc.WithTimeout(0),
		otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig{Enabled: true, InitialInterval: firstRetry, MaxInterval: longestRetry}),
		otlptracegrpc.WithDialOption(grpc.WithUnaryInterceptor(recordGRPC), r.grpcReconnect()),
	)
}

func (r *Receiver) httpClient(transport *http.Transport) otlptrace.Client {
	encoding := otlptracehttp.EncodingProtobuf
	if r.Protocol == HTTPJSON {
		encoding = otlptracehttp.EncodingJSON
	}
	return otlptracehttp.NewClient(
		otlptracehttp.WithEndpointURL(r.String()),
		otlptracehttp.WithEncoding(encoding),
		otlptracehttp.WithHeaders(r.headers),
		otlptracehttp.WithTLSClientConfig(r.tls),
		otlptracehttp.WithRetry(otlptracehttp.RetryConfig{Enabled: true, InitialInterval: firstRetry, MaxInterval: longestRetry}),
		otlptracehttp.WithHTTPClient(&http.Client{Transport: recordingTransport{transport, r.url.RawQuery}}),
	)
}

// upload returns what the receiver last answered, or why it never did.
func (c *client) upload(ctx context.Context, spans chunk) answer {
	request := make([]*tracepb.ResourceSpans, len(spans))
	for i, g := range spans {
		request[i] = g.message()
		if !c.asJSON {
			continue
		}
		// JSON has no unknown fields, so they must become known ones.
		encoded, err := proto.Marshal(request[i])
		if err == nil {
			err = proto.Unmarshal(encoded, request[i])
		}
		if err != nil {
			return answer{problem: err.Error()}
		}
	}
	var last answer
	err := c.otlp.UploadTraces(context.WithValue(ctx, answerKey{}, &last), request)
	if !last.accepted && last.problem == "" && err != nil && ctx.Err() == nil {
		last.problem = err.Error()
	}
	return last
}

func (c *client) close(ctx context.Context) {
	// Every request has been answered or given up, so an error here loses nothing.
	_ = c.otlp.Stop(ctx)
	if c.transport != nil {
		c.transport.CloseIdleConnections()
	}
}
