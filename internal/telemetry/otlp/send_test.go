package otlp

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/gpuspin/gpuspin/test/receiver"
)

func TestMain(m *testing.M) {
	receiver.ClearEnvironment()
	os.Exit(m.Run())
}

// numbered makes n spans of about 1 kB, over two resources.
func numbered(n int) func(Writer) error {
	resources := []*Resource{{Attributes: []Attribute{Int("side", 0)}}, {Attributes: []Attribute{Int("side", 1)}}}
	return func(w Writer) error {
		span := Span{Trace: [16]byte{1}, Name: "span", Start: 1, End: 2, Attributes: []Attribute{String("pad", strings.Repeat("x", 1000))}}
		for i := range n {
			binary.BigEndian.PutUint64(span.ID[:], uint64(i+1))
			if err := w.Write(resources[i%2], &span); err != nil {
				return err
			}
		}
		return nil
	}
}

func send(t *testing.T, url, protocol string, idleTimeout time.Duration, produce func(Writer) error) (Receipt, error) {
	t.Helper()
	r, err := NewReceiver(Traces, url, protocol)
	if err != nil {
		t.Fatal(err)
	}
	r.idleTimeout = idleTimeout
	return r.Send(t.Context(), produce)
}

func eachProtocol(t *testing.T, test func(t *testing.T, protocol string)) {
	for _, protocol := range receiver.Protocols {
		t.Run(protocol, func(t *testing.T) { test(t, protocol) })
	}
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("error %v lacks %q", err, word)
		}
	}
}

func TestEveryEncodingCarriesTheSameSpan(t *testing.T) {
	long := strings.Repeat("é", 1500)
	span := Span{
		Trace: [16]byte{1, 15: 2}, ID: [8]byte{3, 7: 4}, Parent: [8]byte{5}, TraceState: "a=b", Name: "quote\"\n", Start: 1<<62 + 1, End: 1<<62 + 3,
		Attributes: []Attribute{
			String("text", "a\xffb"), String("empty", ""), String("long", long), Int("negative", -7), Int("zero", 0), Count("huge", math.MaxUint64),
			Bool("yes", true), Bool("no", false), Float("rate", 0.1), Float("infinite", math.Inf(1)),
		},
		Events: make([]Event, 2000), Links: []Link{{[16]byte{6}, [8]byte{7}}}, Error: "broke",
	}
	want := receiver.Span{
		Ref: receiver.Ref{Trace: "01000000000000000000000000000002", ID: "0300000000000004"}, Parent: "0500000000000000",
		State: "a=b", Name: span.Name, Start: 1<<62 + 1, End: 1<<62 + 3,
		Attributes: receiver.Attributes{
			"text": "a\uFFFDb", "empty": "", "long": long, "negative": int64(-7), "zero": int64(0), "huge": int64(math.MaxInt64),
			"yes": true, "no": false, "rate": 0.1, "infinite": math.Inf(1),
		},
		Resource: receiver.Attributes{"service.name": "test"},
		Links:    []receiver.Ref{{Trace: "06000000000000000000000000000000", ID: "0700000000000000"}}, Error: "broke",
	}
	for i := range span.Events {
		span.Events[i] = Event{"mark", int64(i + 1), []Attribute{Int("i", i)}}
		want.Events = append(want.Events, receiver.Event{Name: "mark", Time: uint64(i + 1), Attributes: receiver.Attributes{"i": int64(i)}})
	}
	produce := func(w Writer) error {
		return w.Write(&Resource{Attributes: []Attribute{String("service.name", "test")}, Scope: "scope", SchemaURL: "schema"}, &span)
	}
	var file bytes.Buffer
	if err := WriteJSON(&file, produce); err != nil {
		t.Fatal(err)
	}
	got := map[string][]receiver.Span{"file": receiver.Decode(t, file.Bytes())}
	for _, protocol := range []string{GRPC, HTTP, HTTPJSON} {
		r := receiver.Start(t, protocol, receiver.Options{})
		if _, err := send(t, r.URL, protocol, time.Minute, produce); err != nil {
			t.Fatal(protocol, err)
		}
		got[protocol] = r.Spans()
	}
	for way, spans := range got {
		if diff := cmp.Diff([]receiver.Span{want}, spans); diff != "" {
			t.Errorf("%s:\n%s", way, diff)
		}
	}
}

func TestAFileOfManyChunksIsOneDocument(t *testing.T) {
	for _, n := range []int{0, 1200} {
		var file bytes.Buffer
		if err := WriteJSON(&file, numbered(n)); err != nil {
			t.Fatal(err)
		}
		if got := len(receiver.Check(t, receiver.Decode(t, file.Bytes()), "").ByRef); got != n {
			t.Errorf("read %d spans of %d", got, n)
		}
	}
}

func TestPassingTroubleLosesNothing(t *testing.T) {
	t.Parallel()
	first := func(n int, reply receiver.Reply) receiver.Options {
		return receiver.Options{Reply: func(r receiver.Request) receiver.Reply {
			if r.Number < n {
				return reply
			}
			return receiver.Reply{}
		}}
	}
	for name, test := range map[string]struct {
		options receiver.Options
		spans   int
	}{
		"none":       {spans: 6000},
		"429":        {first(1, receiver.Reply{Status: 429, RetryAfter: time.Second}), 10},
		"503":        {first(4, receiver.Reply{Status: 503}), 3000},
		"dropped":    {first(2, receiver.Reply{Drop: true}), 10},
		"size limit": {receiver.Options{MaxBytes: 20_000}, 1500},
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, protocol string) {
				t.Parallel()
				r := receiver.Start(t, protocol, test.options)
				receipt, err := send(t, r.URL, protocol, time.Minute, numbered(test.spans))
				if arrived := len(receiver.Check(t, r.Spans(), "").ByRef); err != nil || arrived != test.spans || receipt.Delivered != uint64(arrived) {
					t.Fatalf("%d of %d arrived, and %d were counted: %v", arrived, test.spans, receipt.Delivered, err)
				}
				for _, span := range r.Spans() {
					if odd := strings.ContainsAny(span.ID[15:], "13579bdf"); odd != (span.Resource["side"] == int64(0)) {
						t.Fatalf("span %s came under resource %v", span.ID, span.Resource)
					}
				}
				if requests := r.Requests(); name == "429" && requests[1].Time.Sub(requests[0].Time) < time.Second {
					t.Error("the retry did not wait as long as it was told to")
				}
			})
		})
	}
}

func TestPartialSuccessIsCountedAndNotRetried(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		r := receiver.Start(t, protocol, receiver.Options{Reply: func(r receiver.Request) receiver.Reply {
			if r.Number == 0 {
				return receiver.Reply{Rejected: 7, Message: "too old"}
			}
			return receiver.Reply{}
		}})
		receipt, err := send(t, r.URL, protocol, time.Minute, numbered(2500))
		wantError(t, err, "rejected 7 spans", "too old")
		if receipt.Delivered != 2493 || r.Count() != 2493 {
			t.Errorf("counted %d, and the receiver took %d; want 2493", receipt.Delivered, r.Count())
		}
	})
}

func TestAWarningIsNoFailure(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		r := receiver.Start(t, protocol, always(receiver.Reply{Message: "deprecated"}))
		if receipt, err := send(t, r.URL, protocol, time.Minute, numbered(3)); err != nil || receipt != (Receipt{3, "deprecated"}) {
			t.Errorf("got %+v, %v", receipt, err)
		}
	})
}

func always(reply receiver.Reply) receiver.Options {
	return receiver.Options{Reply: func(receiver.Request) receiver.Reply { return reply }}
}

func TestARefusalIsFinal(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		for words, options := range map[string]receiver.Options{
			"bad span":        always(receiver.Reply{Status: 400, Message: "bad span"}),
			"a whole request": always(receiver.Reply{Rejected: 5}),
			"a single span":   {MaxBytes: 500},
		} {
			r := receiver.Start(t, protocol, options)
			receipt, err := send(t, r.URL, protocol, time.Minute, numbered(5))
			wantError(t, err, words)
			if receipt.Delivered != 0 || len(r.Requests()) > 1 {
				t.Errorf("%s: counted %d in %d requests", words, receipt.Delivered, len(r.Requests()))
			}
		}
	})
}

func TestNoProgressEndsTheExport(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, protocol string) {
		for name, url := range map[string]string{
			"dead":      receiver.Dead(t),
			"hung":      receiver.Start(t, protocol, always(receiver.Reply{Hang: true})).URL,
			"busy":      receiver.Start(t, protocol, always(receiver.Reply{Status: 503})).URL,
			"throttled": receiver.Start(t, protocol, always(receiver.Reply{Status: 429, RetryAfter: time.Hour})).URL,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				// The producer has no end of its own.
				receipt, err := send(t, url, protocol, 300*time.Millisecond, numbered(math.MaxInt))
				wantError(t, err, "took nothing for 300ms")
				if receipt.Delivered != 0 {
					t.Errorf("counted %d", receipt.Delivered)
				}
			})
		}
	})
}

func TestARequestMayWaitWhileOthersProgress(t *testing.T) {
	t.Parallel()
	const idleTimeout = 2 * time.Second
	var released atomic.Bool
	r := receiver.Start(t, HTTP, receiver.Options{CountOnly: true, Reply: func(r receiver.Request) receiver.Reply {
		if r.Number == 0 {
			time.Sleep(idleTimeout * 5 / 4)
			released.Store(true)
		}
		time.Sleep(idleTimeout / 10)
		return receiver.Reply{}
	}})
	receipt, err := send(t, r.URL, HTTP, idleTimeout, func(w Writer) (err error) {
		for err == nil && !released.Load() {
			err = numbered(100)(w)
		}
		return err
	})
	if err != nil || receipt.Delivered != r.Count() {
		t.Errorf("counted %d of %d: %v", receipt.Delivered, r.Count(), err)
	}
}

func TestCancellingKeepsTheCause(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		ctx, cancel := context.WithCancelCause(t.Context())
		cause := errors.New("signal")
		r, err := NewReceiver(Traces, receiver.Start(t, protocol, receiver.Options{Reply: func(receiver.Request) receiver.Reply {
			cancel(cause)
			return receiver.Reply{Hang: true}
		}}).URL, protocol)
		if err == nil {
			_, err = r.Send(ctx, numbered(1))
		}
		if !errors.Is(err, cause) {
			t.Errorf("got %v", err)
		}
	})
}

func TestOnlyAReceiverAcknowledges(t *testing.T) {
	for words, handler := range map[string]http.HandlerFunc{
		"web page": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html><p>Jaeger UI") },
		"not followed": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/login" {
				http.Redirect(w, r, "/login", http.StatusFound)
			}
		},
		"not an OTLP response": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, "{")
		},
	} {
		server := httptest.NewServer(handler)
		receipt, err := send(t, server.URL, HTTP, time.Minute, numbered(1))
		server.Close()
		wantError(t, err, words)
		if receipt.Delivered != 0 {
			t.Errorf("%s: counted %d", words, receipt.Delivered)
		}
	}
}

func TestAnOKCountsOnlyWithAnOTLPResponse(t *testing.T) {
	for body, want := range map[string]uint64{
		"": 5, "\n": 5, "{}": 5, `{"partialSuccess":{},"later":1}`: 5, "\n\x00": 5,
		`{"partialSuccess":{"rejectedSpans":"2"}}`: 3, "\n\x02\b\x02": 3,
		`{"partialSuccess":{"rejectedDataPoints":"2"}}`: 3,
		"upstream connect error":                        0, "hi": 0, `{"error":"please log in"}`: 0, "<html>Log in": 0, "[]": 0,
	} {
		for _, media := range []string{"text/plain", "application/json", "application/x-protobuf", "application/octet-stream"} {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", media)
				fmt.Fprint(w, body)
			}))
			receipt, err := send(t, server.URL, HTTP, time.Minute, numbered(5))
			if receipt.Delivered != want || (err == nil) != (want == 5) {
				t.Errorf("%q as %s: counted %d, want %d: %v", body, media, receipt.Delivered, want, err)
			}
			r, _ := NewReceiver(Metrics, server.URL, HTTP)
			err = r.SendMetrics(t.Context(), &metricdata.ResourceMetrics{Resource: resource.Empty()})
			server.Close()
			if (err == nil) != (want == 5) {
				t.Errorf("%q as %s, for metrics: %v", body, media, err)
			}
		}
	}
}

func TestAUnixSocket(t *testing.T) {
	t.Chdir(t.TempDir())
	path, _ := filepath.Abs("otlp.sock")
	r := receiver.Start(t, GRPC, receiver.Options{Socket: path})
	for _, endpoint := range []string{r.URL, "unix:otlp.sock"} {
		to, err := NewReceiver(Traces, endpoint, "")
		if err != nil || to.Probe(t.Context()) != nil || to.String() != r.URL {
			t.Fatalf("%s gave %v: %v", endpoint, to, err)
		}
		if receipt, err := to.Send(t.Context(), numbered(3)); err != nil || receipt.Delivered != 3 {
			t.Errorf("%s: %+v, %v", endpoint, receipt, err)
		}
	}
	_, err := NewReceiver(Traces, r.URL, HTTP)
	wantError(t, err, "takes only grpc")
}

func TestHeadersArriveAndAreNeverShown(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "ignored=because-traces-has-its-own")
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "Authorization=Bearer%20s3cr3t-token, x-team = k=ey5")
	t.Setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
	eachProtocol(t, func(t *testing.T, protocol string) {
		r := receiver.Start(t, protocol, always(receiver.Reply{Status: 401, Message: "unknown token s3cr3t-token of k=ey5 at hush"}))
		_, err := send(t, r.URL+"?key=hush", protocol, time.Minute, numbered(1))
		wantError(t, err, "unknown token [hidden] of [hidden] at [hidden]")
		request := r.Requests()[0]
		if h := request.Header; h.Get("Authorization") != "Bearer s3cr3t-token" || h.Get("X-Team") != "k=ey5" || h.Get("Ignored") != "" {
			t.Errorf("headers: %v", h)
		}
		if protocol == HTTP && (request.Target != "/v1/traces?key=hush" || request.Header.Get("Content-Encoding") != "gzip") {
			t.Errorf("request: %+v", request)
		}
	})
}

func TestTLS(t *testing.T) {
	server, certificate, key := receiver.MutualTLS(t)
	eachProtocol(t, func(t *testing.T, protocol string) {
		r := receiver.Start(t, protocol, receiver.Options{TLS: server})
		untrusting, err := NewReceiver(Traces, r.URL, protocol)
		if err != nil {
			t.Fatal(err)
		}
		if err := untrusting.Probe(t.Context()); err == nil {
			t.Error("the probe trusted an unknown certificate")
		}
		t.Setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", certificate)
		if _, err := send(t, r.URL, protocol, 300*time.Millisecond, numbered(1)); err == nil || r.Count() > 0 {
			t.Error("the receiver took spans without a client certificate")
		}
		t.Setenv("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", certificate)
		t.Setenv("OTEL_EXPORTER_OTLP_TRACES_CLIENT_KEY", key)
		if receipt, err := send(t, r.URL, protocol, time.Minute, numbered(20)); err != nil || receipt.Delivered != 20 || r.Count() != 20 {
			t.Errorf("counted %d, and %d arrived: %v", receipt.Delivered, r.Count(), err)
		}
		// A certificate in the environment must not turn http:// into TLS.
		plain := receiver.Start(t, protocol, receiver.Options{})
		if _, err := send(t, plain.URL, protocol, time.Minute, numbered(1)); err != nil {
			t.Error(err)
		}
	})
}

func TestAWrongSchemeOrProtocolNamesItsCure(t *testing.T) {
	server, _, _ := receiver.MutualTLS(t)
	start := func(protocol string) string { return receiver.Start(t, protocol, receiver.Options{}).URL }
	notHTTP := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, "\x00\x00\x06\x04\n")
			t.Cleanup(func() { _ = conn.Close() })
		}
	}))
	t.Cleanup(notHTTP.Close)
	withTLS := strings.Replace(start(HTTP), "http:", "https:", 1)
	untrusted := receiver.Start(t, HTTP, receiver.Options{TLS: server}).URL
	for _, c := range []struct{ url, protocol, cure string }{
		{withTLS, HTTP, "write http://"},
		{withTLS, GRPC, "write http://"},
		{untrusted, HTTP, "OTEL_EXPORTER_OTLP_CERTIFICATE"},
		{untrusted, GRPC, "OTEL_EXPORTER_OTLP_CERTIFICATE"},
		{notHTTP.URL, HTTP, "it may speak gRPC"},
		{start(HTTP), GRPC, "it may speak " + HTTP},
	} {
		t.Run(c.protocol+" "+c.cure, func(t *testing.T) {
			t.Parallel()
			_, err := send(t, c.url, c.protocol, 2*time.Second, numbered(1))
			wantError(t, err, c.cure)
		})
	}
}
