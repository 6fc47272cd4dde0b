package otlp

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/url"
	"slices"
	"strings"
)

// explain makes a problem fit to show: one short line, with no secret.
func (r *Receiver) explain(problem string) string {
	problem = strings.Join(strings.Fields(r.redact(problem)), " ")
	const longest = 400
	if len(problem) > longest {
		problem = strings.ToValidUTF8(problem[:longest], "") + "..."
	}
	return problem
}

// withTLSCure is the message of err, and the cure if TLS is set up wrongly.
func withTLSCure(err error) string { return err.Error() + tlsCure(err) }

func tlsCure(err error) string {
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return " (write http:// for a receiver without TLS)"
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return " (name its authority's certificate in " + generalPrefix + "CERTIFICATE)"
	}
	return ""
}

// grpcCure is for a receiver that gRPC could not connect to. gRPC gives the
// reason only as text, so this makes a plain connection to find it.
func (r *Receiver) grpcCure(ctx context.Context) string {
	if err := r.dial(ctx); err != nil {
		return tlsCure(err)
	}
	return " (it may speak " + HTTP + ", or need https://)"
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
