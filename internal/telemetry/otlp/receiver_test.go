package otlp

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/gpuspin/gpuspin/test/receiver"
)

// setVariables takes NAME=value without the common prefix.
func setVariables(t *testing.T, settings string) {
	for setting := range strings.FieldsSeq(settings) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(generalPrefix+name, value)
	}
}

// These tests only parse: nothing connects to the addresses in them.
func TestEndpointAndProtocol(t *testing.T) {
	for _, test := range []struct{ endpoint, protocol, variables, want string }{
		{"http://h:4318", "", "", "http/protobuf http://h:4318/v1/traces"},
		{"http://h:4318/", "", "", "http/protobuf http://h:4318/v1/traces"},
		{"https://h/otlp/spans", "", "", "http/protobuf https://h/otlp/spans"},
		{"http://h:4317", "", "", "grpc http://h:4317"},
		{"http://h:4317", "", "PROTOCOL=http/protobuf", "http/protobuf http://h:4317/v1/traces"},
		{"http://h:1", "", "PROTOCOL=http/json TRACES_PROTOCOL=grpc", "grpc http://h:1"},
		{"http://h:4317", "http", "PROTOCOL=grpc", "http/protobuf http://h:4317/v1/traces"},
		{"localhost:4317", "", "", "grpc http://localhost:4317"},
		{"[::1]:4318", "", "", "http/protobuf http://[::1]:4318/v1/traces"},
		{"h:4317", "", "", "grpc https://h:4317"},
		{"h:4317", "", "INSECURE=true", "grpc http://h:4317"},
		{"https://h:4317", "", "INSECURE=true", "grpc https://h:4317"},
		{"http://me:secret@h/?key=secret", "", "", "http/protobuf http://h/v1/traces"},
		{"http://flag", "", "ENDPOINT=http://variable", "http/protobuf http://flag/v1/traces"},
		{"", "", "ENDPOINT=http://h/base/", "http/protobuf http://h/base/v1/traces"},
		{"", "", "ENDPOINT=http://h TRACES_ENDPOINT=http://t/exact", "http/protobuf http://t/exact"},
	} {
		t.Run(test.want, func(t *testing.T) {
			setVariables(t, test.variables)
			r, err := NewReceiver(Traces, test.endpoint, test.protocol)
			if err != nil || r.Protocol+" "+r.String() != test.want {
				t.Errorf("%+v: got %+v, %v", test, r, err)
			}
		})
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	if _, err := NewReceiver(Traces, "", ""); !errors.Is(err, ErrNoEndpoint) {
		t.Errorf("with no endpoint: %v", err)
	}
	for _, test := range []struct{ endpoint, variables, want string }{
		{"grpc://h", "", "http:// or https://"},
		{"http://", "", "no host"},
		{"http://h:70000", "", "port"},
		{"http://me:secret@h:x", "", "not a URL"},
		{"", "ENDPOINT=ftp://h", "OTEL_EXPORTER_OTLP_ENDPOINT"},
		{"http://h", "PROTOCOL=thrift", "OTEL_EXPORTER_OTLP_PROTOCOL"},
		{"http://h", "HEADERS=a=b,secret", "HEADERS: entry 2"},
		{"http://h", "HEADERS=a=secret%0A", "HEADERS: entry 1"},
		{"http://h", "TRACES_TIMEOUT=5s", "milliseconds"},
		{"http://h", "COMPRESSION=zstd", "gzip or none"},
		{"https://h", "CERTIFICATE=absent.pem", "absent.pem"},
		{"https://h", "CERTIFICATE=receiver_test.go", "no PEM"},
		{"https://h", "CERTIFICATE=/dev/zero", "limit of 4 MiB"},
		{"https://h", "CLIENT_CERTIFICATE=receiver_test.go CLIENT_KEY=/dev/zero", "/dev/zero is larger"},
		{"https://h", "CLIENT_KEY=key.pem", "set both"},
	} {
		t.Run(test.want, func(t *testing.T) {
			setVariables(t, test.variables)
			_, err := NewReceiver(Traces, test.endpoint, "")
			wantError(t, err, test.want)
			if strings.Contains(err.Error(), "secret") {
				t.Errorf("%v shows a secret", err)
			}
		})
	}
}

func TestTimeoutAndPassword(t *testing.T) {
	setVariables(t, "TIMEOUT=1500")
	r, err := NewReceiver(Traces, "http://me:pw@h", "")
	if err != nil || r.idleTimeout != 1500*time.Millisecond || r.headers["authorization"] != "Basic bWU6cHc=" {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestInvited(t *testing.T) {
	if Traces.EnabledByEnvironment() {
		t.Error("enabled with no endpoint")
	}
	setVariables(t, "ENDPOINT="+receiver.Dead(t))
	for setting, want := range map[string]bool{
		"OTEL_SDK_DISABLED=false": true, "OTEL_SDK_DISABLED=TRUE": false,
		"OTEL_TRACES_EXPORTER=none": false, "OTEL_TRACES_EXPORTER=zipkin": false, "OTEL_TRACES_EXPORTER=console, otlp": true,
	} {
		t.Run(setting, func(t *testing.T) {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
			if Traces.EnabledByEnvironment() != want {
				t.Errorf("want %v", want)
			}
		})
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("https://me:pw@[::1]:4317/a%2Fb?key=value", "a=b%20c, d=e")
	f.Add("localhost:4318", "=,")
	f.Fuzz(func(t *testing.T, endpoint, headers string) {
		if parsed, err := parseHeaders(headers); err == nil {
			for name, value := range parsed {
				if name == "" || strings.ContainsAny(name+value, "\r\n") {
					t.Errorf("%q gave the header %q: %q", headers, name, value)
				}
			}
		}
		u, err := Traces.parseEndpoint(endpoint)
		if err != nil {
			return
		}
		shown := (&Receiver{url: u}).String()
		again, err := Traces.parseEndpoint(shown)
		if err != nil || hostAndPort(again) != hostAndPort(u) || again.User != nil || again.RawQuery != "" {
			t.Errorf("%q is shown as %q, which reads as %v, %v", endpoint, shown, again, err)
		}
	})
}

func FuzzAnswer(f *testing.F) {
	f.Add(200, "application/x-protobuf", []byte("\n\x02\b\x07"))
	f.Add(200, "application/json", []byte(`{"partialSuccess":{"rejectedSpans":"-3"}}`))
	f.Add(400, "text/plain", []byte("request body too large: s3cr3t"))
	r, err := NewReceiver(Traces, "http://me:s3cr3t@h", "")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, code int, media string, body []byte) {
		a := readAnswer(&http.Response{StatusCode: code, Header: http.Header{"Content-Type": {media}}}, body)
		if a.accepted && code/100 != 2 || !a.accepted && a.problem == "" {
			t.Errorf("status %d gave %+v", code, a)
		}
		s := &sender{receiver: r}
		err := s.count(chunk{{spans: 10}}, a)
		if s.receipt.Delivered > 10 || s.receipt.Delivered > 0 && !a.accepted {
			t.Errorf("%+v counted as %d of 10", a, s.receipt.Delivered)
		}
		if err != nil && (strings.Contains(err.Error(), "s3cr3t") || utf8.RuneCountInString(err.Error()) > 600) {
			t.Errorf("unfit to show: %v", err)
		}
	})
}
