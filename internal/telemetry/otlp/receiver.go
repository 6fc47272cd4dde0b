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
	tracesPath = "/v1/traces"
)

// ErrNoEndpoint means that nothing names a receiver. There is no default one.
var ErrNoEndpoint = errors.New("no OTLP endpoint is set")

// Receiver is where spans go, and how.
type Receiver struct {
	Protocol string

	url     *url.URL
	headers map[string]string
	tls     *tls.Config
	// idleTimeout is how long a request may go with nothing acknowledged.
	idleTimeout time.Duration
}

// NewReceiver checks an endpoint and a protocol. The standard variables stand
// in for an empty one, and give the other settings. No error holds a secret.
func NewReceiver(endpoint, protocol string) (*Receiver, error) {
	r := new(Receiver)
	source := "the OTLP endpoint"
	if endpoint == "" {
		source, endpoint = variable("ENDPOINT")
		if endpoint == "" {
			return nil, ErrNoEndpoint
		}
	}
	var err error
	r.url, err = parseEndpoint(endpoint)
	if err != nil {
		return nil, fmt.Errorf("%s %w", source, err)
	}
	r.Protocol, err = chooseProtocol(protocol, r.url)
	if err != nil {
		return nil, err
	}
	switch {
	case r.Protocol == GRPC:
		r.url.Path, r.url.RawPath = "", ""
	case source == tracesPrefix+"ENDPOINT":
		// The specification has this one used as it stands.
	case source == generalPrefix+"ENDPOINT", r.url.Path == "", r.url.Path == "/":
		r.url.Path = cmp.Or(r.url.Path, "/")
		r.url = r.url.JoinPath(tracesPath)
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

func parseEndpoint(text string) (*url.URL, error) {
	const example = "write it as http://localhost:4318"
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
		return nil, errors.New("must start with http:// or https://, for gRPC too")
	case u.Hostname() == "":
		return nil, errors.New("has no host: " + example)
	case err != nil || port == 0:
		return nil, errors.New("has a port outside 1 to 65535")
	}
	if _, insecure := variable("INSECURE"); bare && (strings.EqualFold(insecure, "true") || insecure == "" && isLoopback(u.Hostname())) {
		u.Scheme = "http"
	}
	return u, nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

func chooseProtocol(protocol string, u *url.URL) (string, error) {
	source := "the OTLP protocol"
	if protocol == "" {
		source, protocol = variable("PROTOCOL")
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
	if u.Port() == grpcPort {
		return GRPC
	}
	return HTTP
}

// UsesDefaultProtocol reports whether the URL alone leads to the same protocol,
// with or without the standard variable.
func (r *Receiver) UsesDefaultProtocol() bool {
	byVariable, _ := chooseProtocol("", r.url)
	return r.Protocol == protocolByPort(r.url) && r.Protocol == byVariable
}

// String is the receiver's URL without a user, password or query, any of which
// may be a secret.
func (r *Receiver) String() string {
	return (&url.URL{Scheme: r.url.Scheme, Host: r.url.Host, Path: r.url.Path, RawPath: r.url.RawPath}).String()
}

func (r *Receiver) secure() bool { return r.url.Scheme == "https" }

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
	address, dial := hostAndPort(r.url), new(net.Dialer).DialContext
	if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: &route}); proxy != nil {
		address = hostAndPort(proxy)
	} else if r.secure() {
		config := r.tls.Clone()
		config.NextProtos = []string{"h2", "http/1.1"}
		dial = (&tls.Dialer{Config: config}).DialContext
	}
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return err
	}
	_ = conn.Close()
	return nil
}
