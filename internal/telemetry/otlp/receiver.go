package otlp

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// The protocols, as OTEL_EXPORTER_OTLP_PROTOCOL spells them.
const (
	GRPC     = "grpc"
	HTTP     = "http/protobuf"
	HTTPJSON = "http/json"
)

const (
	grpcPort   = "4317"
	unixScheme = "unix"
)

// ErrNoEndpoint means that nothing names a receiver. There is no default one.
var ErrNoEndpoint = errors.New("no OTLP endpoint is set")

// Receiver is where spans or metrics go, and how.
type Receiver struct {
	Protocol string

	signal  Signal
	url     *url.URL
	headers map[string]string
	tls     *tls.Config
	// idleTimeout is how long a request may go with nothing acknowledged.
	idleTimeout time.Duration
}

// NewReceiver checks an endpoint and a protocol. The standard variables stand
// in for an empty one, and give the other settings. No error holds a secret.
func NewReceiver(signal Signal, endpoint, protocol string) (*Receiver, error) {
	r := &Receiver{signal: signal}
	source := "the OTLP endpoint"
	if endpoint == "" {
		source, endpoint = signal.variable("ENDPOINT")
		if endpoint == "" {
			return nil, ErrNoEndpoint
		}
	}
	var err error
	r.url, err = signal.parseEndpoint(endpoint)
	if err != nil {
		return nil, fmt.Errorf("%s %w", source, err)
	}
	r.Protocol, err = signal.chooseProtocol(protocol, r.url)
	if err != nil {
		return nil, err
	}
	switch {
	case r.isSocket() && r.Protocol != GRPC:
		return nil, fmt.Errorf("%s is a Unix socket, which takes only %s", source, GRPC)
	case r.isSocket():
	case r.Protocol == GRPC:
		r.url.Path, r.url.RawPath = "", ""
	case source == signal.prefix()+"ENDPOINT":
		// The specification has this one used as it stands.
	case source == generalPrefix+"ENDPOINT", r.url.Path == "", r.url.Path == "/":
		r.url.Path = cmp.Or(r.url.Path, "/")
		r.url = r.url.JoinPath("v1", strings.ToLower(string(signal)))
	}
	if err := r.readVariables(); err != nil {
		return nil, err
	}
	if user := r.url.User; user != nil {
		password, _ := user.Password()
		r.headers["authorization"] = "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
	}
	return r, nil
}

func (s Signal) parseEndpoint(text string) (*url.URL, error) {
	const example = "write it as http://localhost:4318"
	if path, isSocket := strings.CutPrefix(text, unixScheme+":"); isSocket {
		path = strings.TrimPrefix(path, "//")
		if path == "" {
			return nil, errors.New("has no path: write it as unix:///run/otel.sock")
		}
		path, err := filepath.Abs(path)
		return &url.URL{Scheme: unixScheme, Path: path}, err
	}
	bare := !strings.Contains(text, "://")
	if bare {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil {
		// The parser's error repeats the text, which may hold a password.
		return nil, errors.New("is not a URL: " + example)
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), "1"), 10, 16)
	switch {
	case u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("must start with http:// or https://, for gRPC too, or with unix://")
	case u.Hostname() == "":
		return nil, errors.New("has no host: " + example)
	case err != nil || port == 0:
		return nil, errors.New("has a port outside 1 to 65535")
	}
	if _, insecure := s.variable("INSECURE"); bare && (strings.EqualFold(insecure, "true") || insecure == "" && isLoopback(u.Hostname())) {
		u.Scheme = "http"
	}
	return u, nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

func (s Signal) chooseProtocol(protocol string, u *url.URL) (string, error) {
	source := "the OTLP protocol"
	if protocol == "" {
		source, protocol = s.variable("PROTOCOL")
	}
	protocol = strings.ToLower(protocol)
	switch protocol {
	case GRPC, HTTP, HTTPJSON:
		return protocol, nil
	case "http":
		return HTTP, nil
	case "":
		return protocolByPort(u), nil
	}
	return "", fmt.Errorf("%s is %q, and must be %s, %s or %s", source, protocol, GRPC, HTTP, HTTPJSON)
}

func protocolByPort(u *url.URL) string {
	if u.Port() == grpcPort || u.Scheme == unixScheme {
		return GRPC
	}
	return HTTP
}

// UsesDefaultProtocol reports whether the URL alone leads to the same protocol,
// with or without the standard variable.
func (r *Receiver) UsesDefaultProtocol() bool {
	byVariable, _ := r.signal.chooseProtocol("", r.url)
	return r.Protocol == protocolByPort(r.url) && r.Protocol == byVariable
}

// String is the receiver's URL without a user, password or query, any of which
// may be a secret.
func (r *Receiver) String() string {
	return (&url.URL{Scheme: r.url.Scheme, Host: r.url.Host, Path: r.url.Path, RawPath: r.url.RawPath}).String()
}

func (r *Receiver) secure() bool { return r.url.Scheme == "https" }

func (r *Receiver) isSocket() bool { return r.url.Scheme == unixScheme }

// grpcTarget skips gRPC's own name lookup, so that a proxy gets the name.
func (r *Receiver) grpcTarget() string {
	if r.isSocket() {
		return r.String()
	}
	return "passthrough:///" + hostAndPort(r.url)
}

func hostAndPort(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
}

const probeTimeout = 2 * time.Second

// Probe reports whether the receiver takes a connection, and sends it nothing.
// Behind a proxy it can only try the proxy.
func (r *Receiver) Probe(ctx context.Context) error {
	if err := r.dial(ctx); err != nil {
		return errors.New(r.explain(withTLSCure(err)))
	}
	return nil
}

func (r *Receiver) dial(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	route := *r.url
	if r.Protocol == GRPC {
		route.Scheme = "https" // gRPC reads HTTPS_PROXY alone.
	}
	network, address, dial := "tcp", hostAndPort(r.url), new(net.Dialer).DialContext
	if r.isSocket() {
		network, address = "unix", r.url.Path
	} else if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: &route}); proxy != nil {
		address = hostAndPort(proxy)
	} else if r.secure() {
		config := r.tls.Clone()
		config.NextProtos = []string{"h2", "http/1.1"}
		dial = (&tls.Dialer{Config: config}).DialContext
	}
	conn, err := dial(ctx, network, address)
	if err != nil {
		return err
	}
	_ = conn.Close()
	return nil
}
