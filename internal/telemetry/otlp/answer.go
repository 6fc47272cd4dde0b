package otlp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	coltracepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// An answer is a receiver's reply to one attempt. The OTLP clients keep the
// count of rejected spans to themselves, and take any web page for success, so
// a witness under each client reads the reply first.
type answer struct {
	accepted bool
	// rejected is how many spans of an accepted request were not taken.
	rejected int64
	tooLarge bool
	// problem is in the receiver's words, which may repeat a secret.
	problem string
}

// answerKey finds a request's *answer in its context.
type answerKey struct{}

// errFinal stops a client from retrying. The answer says what happened.
var errFinal = errors.New("final answer")

const maxAnswerBytes = 64 << 10

func record(ctx context.Context, a answer) {
	// An attempt that was called off says less than the one before it.
	if last, ok := ctx.Value(answerKey{}).(*answer); ok && (a.accepted || ctx.Err() == nil) {
		*last = a
	}
}

func acceptance(response *coltracepb.ExportTraceServiceResponse) answer {
	partial := response.GetPartialSuccess()
	return answer{accepted: true, rejected: partial.GetRejectedSpans(), problem: partial.GetErrorMessage()}
}

// aboutSize tells a size limit from a quota, which shares its status codes.
func aboutSize(message string) bool {
	return slices.ContainsFunc([]string{"too large", "larger than", "maximum size"}, func(words string) bool {
		return strings.Contains(message, words)
	})
}

func witnessGRPC(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	if response, ok := reply.(*coltracepb.ExportTraceServiceResponse); ok && err == nil {
		record(ctx, acceptance(response))
		return nil
	}
	s := status.Convert(err)
	a := answer{problem: fmt.Sprintf("gRPC %s: %s", s.Code(), s.Message())}
	a.tooLarge = (s.Code() == codes.ResourceExhausted || s.Code() == codes.OutOfRange) && aboutSize(s.Message())
	record(ctx, a)
	if a.tooLarge {
		return errFinal
	}
	return err
}

type httpWitness struct {
	transport http.RoundTripper
	// query is the URL's, which the OTLP client leaves out.
	query string
}

func (w httpWitness) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	request = request.Clone(ctx)
	request.URL.RawQuery = w.query
	response, err := w.transport.RoundTrip(request)
	var body []byte
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
		_ = response.Body.Close()
	}
	if err != nil {
		record(ctx, answer{problem: err.Error()})
		return nil, lostConnection(err)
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

// lostConnection marks the ways of dropping a connection that net/http reports
// in words alone, so that the client retries them like the others.
func lostConnection(err error) error {
	for _, words := range []string{"server closed idle connection", "connection broken", "GOAWAY", "stream error", "connection lost"} {
		if strings.Contains(err.Error(), words) && !strings.Contains(err.Error(), "malformed") {
			return io.ErrUnexpectedEOF
		}
	}
	return err
}

func readAnswer(response *http.Response, body []byte) answer {
	media, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	code := response.StatusCode
	head := "HTTP " + strings.TrimSpace(fmt.Sprintf("%d %s", code, http.StatusText(code)))
	switch {
	case code/100 == 2 && media == "text/html" && len(body) > 0:
		return answer{problem: "it answered with a web page, so it is no OTLP receiver: those listen on port 4318 or 4317 by default"}
	case code/100 == 2:
		var accepted coltracepb.ExportTraceServiceResponse
		if _, err := decodeBody(media, body, &accepted); err != nil {
			return answer{problem: head + " with a body that is not an OTLP response"}
		}
		return acceptance(&accepted)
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

// explain makes a problem fit to show: no secret, one short line, and a cure
// where one is known.
func (r *Receiver) explain(problem string) string {
	problem = strings.Join(strings.Fields(r.redact(problem)), " ")
	const longest = 400
	if len(problem) > longest {
		problem = strings.ToValidUTF8(problem[:longest], "") + "..."
	}
	for _, known := range []struct{ sign, cure string }{
		{"does not look like a TLS handshake", "write http:// for a receiver without TLS"},
		{"unknown authority", "name its authority's certificate in " + generalPrefix + "CERTIFICATE"},
		{"malformed HTTP response", "it may speak gRPC"},
		{"server preface", "it may speak " + HTTP + ", or need https://"},
	} {
		if strings.Contains(problem, known.sign) {
			return problem + " (" + known.cure + ")"
		}
	}
	return problem
}

// redact hides header and query values, whole or word by word, since a
// receiver may quote a token without its "Bearer".
func (r *Receiver) redact(text string) string {
	password, _ := r.url.User.Password()
	values := []string{password}
	for _, value := range r.headers {
		values = append(values, value)
	}
	for _, list := range r.url.Query() {
		values = append(values, list...)
	}
	var secrets []string
	for _, value := range values {
		secrets = append(append(secrets, value, url.QueryEscape(value)), strings.Fields(value)...)
	}
	// Hiding a value such as "1" wherever it stands would garble every address.
	const shortest = 4
	secrets = slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < shortest })
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret, "[hidden]")
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
