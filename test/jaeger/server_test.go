//go:build integration

package jaeger_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpuspin/gpuspin/test/programs"
	"github.com/gpuspin/gpuspin/test/receiver"
)

// jaeger holds the URLs of a Jaeger that runs until its test ends.
type jaeger struct {
	grpc, http, query string
}

const patience = 2 * time.Minute

func start(t *testing.T) jaeger {
	t.Helper()
	program := os.Getenv("GPUSPIN_TEST_JAEGER")
	if program == "" {
		t.Fatal("GPUSPIN_TEST_JAEGER is not set: run make test-jaeger")
	}
	var env, urls []string
	names := []string{"OTLP_GRPC", "OTLP_HTTP", "QUERY_HTTP", "QUERY_GRPC"}
	for i, port := range freePorts(t, len(names)) {
		env, urls = append(env, "JAEGER_"+names[i]+"_PORT="+port), append(urls, "http://127.0.0.1:"+port)
	}
	serve(t, env, program, "--config", filepath.Join(programs.Root, "tools", "jaeger", "jaeger.yaml"))
	for _, url := range urls {
		eventually(t, "Jaeger to listen at "+url, func() bool {
			conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
			return err == nil && conn.Close() == nil
		})
	}
	return jaeger{urls[0], urls[1], urls[2]}
}

// freePorts holds them all until the last is chosen, so that they differ.
func freePorts(t *testing.T, count int) (ports []string) {
	t.Helper()
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = listener.Close() }()
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		ports = append(ports, port)
	}
	return ports
}

// A logFile is the path of a server's output.
type logFile string

func (l logFile) text() string {
	data, _ := os.ReadFile(string(l))
	return string(data)
}

// serve runs a server until the test ends.
func serve(t *testing.T, env []string, argv ...string) logFile {
	t.Helper()
	log := logFile(filepath.Join(t.TempDir(), "log"))
	file, err := os.Create(string(log))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	server := programs.Command(t, env, argv...)
	server.Stdout, server.Stderr = file, file
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Wait() // The end of the test has killed it.
		if t.Failed() {
			t.Logf("the log of %s:\n%.4000s", argv[0], log.text())
		}
	})
	return log
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

// call returns nil for 404. With a body it is a POST.
func call(t *testing.T, url string, body []byte) []byte {
	t.Helper()
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	if response.StatusCode == http.StatusNotFound {
		return nil
	}
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s: %.500s %v", url, response.Status, data, err)
	}
	return data
}

// shown is what Jaeger's page is given to draw.
type shown struct {
	spans    []receiver.Span
	warnings []string
}

// read waits until the batch processor has stored as many spans as size asks for.
func (j jaeger) read(t *testing.T, id string, size func([]receiver.Span) int) (s shown) {
	t.Helper()
	eventually(t, "the whole of trace "+id, func() bool {
		s = decodeShown(t, call(t, j.query+"/api/traces/"+id, nil))
		return len(s.spans) > 0 && len(s.spans) == size(s.spans)
	})
	return s
}

func decodeShown(t *testing.T, data []byte) (s shown) {
	t.Helper()
	if data == nil {
		return s
	}
	var answer struct {
		Data []struct {
			Warnings []string
			Spans    []struct {
				TraceID, SpanID, OperationName string
				StartTime, Duration            uint64
				References                     []struct{ RefType, TraceID, SpanID string }
				Tags                           []struct {
					Key   string
					Value any
				}
				Logs     []struct{ Timestamp uint64 }
				Warnings []string
			}
		}
	}
	if err := json.Unmarshal(data, &answer); err != nil {
		t.Fatal(err)
	}
	// Jaeger drops the upper half of a trace id when it is zero.
	full := func(id string) string { return fmt.Sprintf("%032s", id) }
	for _, trace := range answer.Data {
		s.warnings = append(s.warnings, trace.Warnings...)
		for _, in := range trace.Spans {
			span := receiver.Span{
				Ref: receiver.Ref{Trace: full(in.TraceID), ID: in.SpanID}, Name: in.OperationName,
				Start: in.StartTime * 1000, End: (in.StartTime + in.Duration) * 1000, Attributes: receiver.Attributes{},
			}
			for _, reference := range in.References {
				if reference.RefType == "CHILD_OF" {
					span.Parent = reference.SpanID
				} else {
					span.Links = append(span.Links, receiver.Ref{Trace: full(reference.TraceID), ID: reference.SpanID})
				}
			}
			for _, tag := range in.Tags {
				span.Attributes[tag.Key] = tag.Value
			}
			for _, log := range in.Logs {
				span.Events = append(span.Events, receiver.Event{Time: log.Timestamp * 1000})
			}
			s.spans, s.warnings = append(s.spans, span), append(s.warnings, in.Warnings...)
		}
	}
	return s
}
