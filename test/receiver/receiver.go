// Package receiver is an OTLP receiver for tests, which can be told to misbehave.
package receiver

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	colmetricpb "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	coltracepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	_ "google.golang.org/grpc/encoding/gzip" // for compressed requests
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
)

// Protocols are the two that a Receiver speaks.
var Protocols = []string{"http/protobuf", "grpc"}

// Reply is how to answer one request. The zero value takes all its spans.
type Reply struct {
	// Status is an HTTP status to refuse with. gRPC sends its counterpart.
	Status     int
	RetryAfter time.Duration
	// Rejected spans, the last of the request, make it a partial success.
	Rejected int64
	Message  string
	// Drop closes the connection, and Hang never answers.
	Drop, Hang bool
}

// Request is what arrived in one attempt.
type Request struct {
	// Number counts from 0.
	Number int
	Time   time.Time
	Header http.Header
	// Target is an HTTP request's path and query.
	Target string
	Spans  int
}

// Options shape a Receiver.
type Options struct {
	Reply func(Request) Reply
	// MaxBytes limits a request's size.
	MaxBytes int
	TLS      *tls.Config
	// CountOnly keeps no span. With Skim, it does not decode them either.
	CountOnly, Skim bool
	// Socket is the path of a Unix socket to listen on, in place of a port.
	Socket string
}

// Receiver listens on loopback until its test ends.
type Receiver struct {
	URL string

	options  Options
	mu       sync.Mutex
	requests []Request
	spans    []Span
	metrics  []map[string][]Point
	count    uint64
	conns    []net.Conn
}

// Start returns a receiver that speaks grpc, or else HTTP.
func Start(t testing.TB, protocol string, options Options) *Receiver {
	t.Helper()
	r := &Receiver{options: options}
	scheme, network, address := "http://", "tcp", anyPort
	if options.TLS != nil {
		scheme = "https://"
	}
	if options.Socket != "" {
		scheme, network, address = "unix://", "unix", options.Socket
	}
	listener := tracked{listen(t, network, address), r}
	r.URL = scheme + listener.Addr().String()
	if protocol != "grpc" {
		server := &httptest.Server{Listener: listener, TLS: options.TLS, Config: &http.Server{Handler: r, ErrorLog: log.New(io.Discard, "", 0)}}
		if options.TLS != nil {
			server.StartTLS()
		} else {
			server.Start()
		}
		t.Cleanup(func() { r.dropConnections(); server.Close() })
		return r
	}
	settings := []grpc.ServerOption{grpc.ForceServerCodec(codec{options.Skim})}
	if options.MaxBytes > 0 {
		settings = append(settings, grpc.MaxRecvMsgSize(options.MaxBytes))
	}
	if options.TLS != nil {
		settings = append(settings, grpc.Creds(credentials.NewTLS(options.TLS)))
	}
	server := grpc.NewServer(settings...)
	coltracepb.RegisterTraceServiceServer(server, grpcService{receiver: r})
	colmetricpb.RegisterMetricsServiceServer(server, grpcMetrics{receiver: r})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return r
}

// Dead returns the URL of a loopback port that was opened and closed again.
func Dead(t testing.TB) string {
	t.Helper()
	listener := listen(t, "tcp", anyPort)
	if err := listener.Close(); err != nil {
		t.Fatal(err)
	}
	return "http://" + listener.Addr().String()
}

const anyPort = "127.0.0.1:0"

func listen(t testing.TB, network, address string) net.Listener {
	t.Helper()
	listener, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

// Spans returns the spans that were accepted.
func (r *Receiver) Spans() []Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.spans
}

// Count returns how many spans were accepted.
func (r *Receiver) Count() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.count
}

// Requests returns every attempt that was within the size limit.
func (r *Receiver) Requests() []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests
}

func (r *Receiver) take(ctx context.Context, request Request, body *coltracepb.ExportTraceServiceRequest) (Reply, *coltracepb.ExportTraceServiceResponse) {
	for _, resource := range body.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			request.Spans += len(scope.GetSpans())
		}
	}
	r.mu.Lock()
	request.Number, request.Time = len(r.requests), time.Now()
	r.requests = append(r.requests, request)
	r.mu.Unlock()
	var reply Reply
	if r.options.Reply != nil {
		reply = r.options.Reply(request)
	}
	switch {
	case reply.Drop:
		r.dropConnections()
		return reply, nil
	case reply.Hang:
		<-ctx.Done()
		return reply, nil
	case reply.Status != 0:
		return reply, nil
	}
	accepted := request.Spans - int(reply.Rejected)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count += uint64(accepted)
	if !r.options.CountOnly {
		r.spans = append(r.spans, flatten(body)[:accepted]...)
	}
	return reply, &coltracepb.ExportTraceServiceResponse{
		PartialSuccess: &coltracepb.ExportTracePartialSuccess{RejectedSpans: reply.Rejected, ErrorMessage: reply.Message},
	}
}

func (r *Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	data, err := readBody(request)
	if r.options.MaxBytes > 0 && len(data) > r.options.MaxBytes {
		w.WriteHeader(http.StatusRequestEntityTooLarge)
		return
	}
	if strings.HasSuffix(request.URL.Path, "/v1/metrics") {
		r.serveMetrics(w, data)
		return
	}
	body := new(coltracepb.ExportTraceServiceRequest)
	if err == nil && request.Header.Get("Content-Type") == "application/json" {
		body, err = decodeJSON(data)
	} else if err == nil {
		err = codec{r.options.Skim}.Unmarshal(data, body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	reply, response := r.take(request.Context(), Request{Header: request.Header, Target: request.RequestURI}, body)
	w.Header().Set("Content-Type", "application/x-protobuf")
	var message proto.Message = response
	if response == nil {
		if reply.RetryAfter > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(int(reply.RetryAfter.Seconds())))
		}
		w.WriteHeader(max(reply.Status, http.StatusBadRequest))
		message = status.New(codes.Unknown, reply.Message).Proto()
	}
	data, _ = proto.Marshal(message)
	_, _ = w.Write(data)
}

func readBody(request *http.Request) ([]byte, error) {
	if request.Header.Get("Content-Encoding") != "gzip" {
		data := bytes.NewBuffer(make([]byte, 0, max(request.ContentLength, 0)+bytes.MinRead))
		_, err := data.ReadFrom(request.Body)
		return data.Bytes(), err
	}
	body, err := gzip.NewReader(request.Body)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(body)
}

type grpcService struct {
	coltracepb.UnimplementedTraceServiceServer
	receiver *Receiver
}

func (s grpcService) Export(ctx context.Context, body *coltracepb.ExportTraceServiceRequest) (*coltracepb.ExportTraceServiceResponse, error) {
	header := http.Header{}
	incoming, _ := metadata.FromIncomingContext(ctx)
	for name, values := range incoming {
		header[http.CanonicalHeaderKey(name)] = values
	}
	reply, response := s.receiver.take(ctx, Request{Header: header}, body)
	if response != nil {
		return response, nil
	}
	code := codes.InvalidArgument
	switch reply.Status {
	case http.StatusUnauthorized:
		code = codes.Unauthenticated
	case http.StatusTooManyRequests:
		code = codes.ResourceExhausted
	case http.StatusServiceUnavailable:
		code = codes.Unavailable
	}
	refusal := status.New(code, reply.Message)
	if reply.RetryAfter > 0 {
		refusal, _ = refusal.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(reply.RetryAfter)})
	}
	return nil, refusal.Err()
}

// tracked notes each connection, so that the receiver can drop it.
type tracked struct {
	net.Listener
	receiver *Receiver
}

func (l tracked) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.receiver.mu.Lock()
		defer l.receiver.mu.Unlock()
		l.receiver.conns = append(l.receiver.conns, conn)
	}
	return conn, err
}

func (r *Receiver) dropConnections() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		_ = conn.Close()
	}
	r.conns = nil
}

// ClearEnvironment removes the tracing settings that a CI job hands to its
// steps, so that no test sends spans to that job's receiver.
func ClearEnvironment() {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "OTEL_") || name == "TRACEPARENT" || name == "TRACESTATE" {
			_ = os.Unsetenv(name)
		}
	}
}
