package otlp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"

	colmetricpb "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	coltracepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// An answer is a receiver's reply to one attempt. The OTLP clients keep the
// count of rejected spans to themselves, and take any web page for success, so
// an interceptor under each client reads the reply first.
type answer struct {
	accepted bool
	// rejected is how many spans of an accepted request were not taken.
	rejected int64
	tooLarge bool
	// unconnected is true if a gRPC call found no working connection.
	unconnected bool
	// problem is in the receiver's words, which may repeat a secret.
	problem string
}

// answerKey finds a request's *answer in its context.
type answerKey struct{}

// errFinal stops a client from retrying. The answer says what happened.
var errFinal = errors.New("final answer")

const maxAnswerBytes = 64 << 10

func record(ctx context.Context, a answer) {
	// An attempt that was cancelled says less than the one before it.
	if last, ok := ctx.Value(answerKey{}).(*answer); ok && (a.accepted || ctx.Err() == nil) {
		*last = a
	}
}

func acceptance(response *coltracepb.ExportTraceServiceResponse) answer {
	partial := response.GetPartialSuccess()
	return answer{accepted: true, rejected: partial.GetRejectedSpans(), problem: partial.GetErrorMessage()}
}

// aboutSize tells a size limit from a quota, which shares its status codes.
// OTLP has no other sign: only the receiver's own message says which it is.
func aboutSize(message string) bool {
	return slices.ContainsFunc([]string{"too large", "larger than", "maximum size"}, func(words string) bool {
		return strings.Contains(message, words)
	})
}

func recordGRPC(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	var server peer.Peer
	err := invoke(ctx, method, request, reply, conn, append(options, grpc.Peer(&server))...)
	if response, ok := reply.(*coltracepb.ExportTraceServiceResponse); ok && err == nil {
		record(ctx, acceptance(response))
		return nil
	}
	s := status.Convert(err)
	a := answer{problem: fmt.Sprintf("gRPC %s: %s", s.Code(), s.Message()), unconnected: server.Addr == nil}
	a.tooLarge = (s.Code() == codes.ResourceExhausted || s.Code() == codes.OutOfRange) && aboutSize(s.Message())
	record(ctx, a)
	if a.tooLarge {
		return errFinal
	}
	return err
}

type recordingTransport struct {
	transport http.RoundTripper
	// query is the URL's, which the OTLP client leaves out.
	query string
}

func (w recordingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	var connected, answered atomic.Bool
	request = request.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn:              func(httptrace.GotConnInfo) { connected.Store(true) },
		GotFirstResponseByte: func() { answered.Store(true) },
	}))
	request.URL.RawQuery = w.query
	response, err := w.transport.RoundTrip(request)
	var body []byte
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
		_ = response.Body.Close()
	}
	if err != nil {
		problem := withTLSCure(err)
		// The client can tell by itself which network errors are worth a retry.
		if _, known := errors.AsType[*net.OpError](err); !known && connected.Load() {
			if answered.Load() && response == nil && !errors.Is(err, io.ErrUnexpectedEOF) {
				problem += " (it may speak gRPC)" // The answer is not HTTP.
			} else {
				err = io.ErrUnexpectedEOF // The connection was lost, and the client retries this error.
			}
		}
		record(ctx, answer{problem: problem})
		return nil, err
	}
	a := readAnswer(response, body)
	record(ctx, a)
	if response.StatusCode < http.StatusBadRequest {
		// That includes a redirect, which would take the headers to another
		// host, or turn the request into a GET that seems to succeed.
		return nil, errFinal
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

func readAnswer(response *http.Response, body []byte) answer {
	media, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	code := response.StatusCode
	head := "HTTP " + strings.TrimSpace(fmt.Sprintf("%d %s", code, http.StatusText(code)))
	switch {
	case code/100 == 2 && media == "text/html" && len(body) > 0:
		return answer{problem: "it answered with a web page, so it is no OTLP receiver: those listen on port 4318 or 4317 by default"}
	case code/100 == 2:
		accepted, ok := decodeResponse(body)
		if !ok {
			return answer{problem: head + " with a body that is not an OTLP response: " + string(body)}
		}
		return acceptance(accepted)
	case code/100 == 3:
		target, _, _ := strings.Cut(response.Header.Get("Location"), "?")
		return answer{problem: fmt.Sprintf("%s: redirects are not followed, and this one leads to %q", head, target)}
	}
	var refusal statuspb.Status
	if known, err := decodeBody(media, body, &refusal); (!known || err != nil || refusal.GetMessage() == "") && media != "text/html" {
		refusal.Message = strings.TrimSpace(string(body))
	}
	return answer{
		problem:  strings.TrimSuffix(head+": "+refusal.GetMessage(), ": "),
		tooLarge: code == http.StatusRequestEntityTooLarge || code == http.StatusBadRequest && aboutSize(refusal.GetMessage()),
	}
}

// decodeResponse goes by the body alone, since proxies change the content type.
// Both readers skip fields that they do not know, so almost any text would pass
// them: such fields count only beside one that OTLP has.
func decodeResponse(body []byte) (response *coltracepb.ExportTraceServiceResponse, ok bool) {
	response = new(coltracepb.ExportTraceServiceResponse)
	if len(bytes.TrimSpace(body)) == 0 || protojson.Unmarshal(body, response) == nil {
		return response, true
	}
	lenient, forMetrics := protojson.UnmarshalOptions{DiscardUnknown: true}, new(colmetricpb.ExportMetricsServiceResponse)
	ok = lenient.Unmarshal(body, response) == nil || proto.Unmarshal(body, response) == nil
	// The response for metrics differs only in JSON, by the name of its count.
	if partial := response.GetPartialSuccess(); partial != nil && lenient.Unmarshal(body, forMetrics) == nil {
		partial.RejectedSpans += forMetrics.GetPartialSuccess().GetRejectedDataPoints()
	}
	return response, ok && response.GetPartialSuccess() != nil
}

func decodeBody(media string, body []byte, into proto.Message) (known bool, err error) {
	switch {
	case len(body) == 0:
		return true, nil
	case media == "application/x-protobuf":
		return true, proto.Unmarshal(body, into)
	case media == "application/json":
		return true, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(body, into)
	}
	return false, nil
}
