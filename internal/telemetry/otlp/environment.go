package otlp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// The OTLP clients read these variables too, but they log a bad value and go
// on without it. Here it is an error, before the run.
const (
	generalPrefix = "OTEL_EXPORTER_OTLP_"

	defaultIdleTimeout = 20 * time.Second
)

// A Signal is a kind of telemetry, as the standard variables spell it.
type Signal string

// The signals.
const (
	Traces  Signal = "TRACES"
	Metrics Signal = "METRICS"
)

func (s Signal) prefix() string { return generalPrefix + string(s) + "_" }

// variable returns the signal's own setting, or else the general one.
func (s Signal) variable(suffix string) (name, value string) {
	for _, name = range []string{s.prefix() + suffix, generalPrefix + suffix} {
		value = strings.TrimSpace(os.Getenv(name))
		if value != "" {
			break
		}
	}
	return name, value
}

// DisabledBy returns the setting that turns the signal's export off, if there is one.
func (s Signal) DisabledBy() string {
	for _, setting := range []string{"OTEL_SDK_DISABLED=true", "OTEL_" + string(s) + "_EXPORTER=none"} {
		name, off, _ := strings.Cut(setting, "=")
		if strings.EqualFold(strings.TrimSpace(os.Getenv(name)), off) {
			return setting
		}
	}
	return ""
}

// EnabledByEnvironment reports whether the environment alone asks for the
// signal. An endpoint is enough for spans. Metrics need their exporter named,
// because many receivers take only spans.
func (s Signal) EnabledByEnvironment() bool {
	_, endpoint := s.variable("ENDPOINT")
	exporters := strings.FieldsFunc(strings.ToLower(os.Getenv("OTEL_"+string(s)+"_EXPORTER")), func(r rune) bool { return r == ',' || r == ' ' })
	named := slices.Contains(exporters, "otlp")
	if s == Metrics {
		return named && s.DisabledBy() == ""
	}
	return endpoint != "" && s.DisabledBy() == "" && (named || len(exporters) == 0)
}

func (r *Receiver) readVariables() (err error) {
	name, value := r.signal.variable("HEADERS")
	r.headers, err = parseHeaders(value)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	name, value = r.signal.variable("COMPRESSION")
	if !slices.Contains([]string{"", "gzip", "none"}, strings.ToLower(value)) {
		return fmt.Errorf("%s is %q, and must be gzip or none", name, value)
	}
	name, value = r.signal.variable("TIMEOUT")
	milliseconds, err := strconv.ParseUint(cmp.Or(value, "0"), 10, 32)
	if err != nil {
		return fmt.Errorf("%s is %q, and must be a whole number of milliseconds", name, value)
	}
	r.idleTimeout = cmp.Or(time.Duration(milliseconds)*time.Millisecond, defaultIdleTimeout)
	if r.secure() {
		r.tls, err = r.readTLS()
	}
	return err
}

// parseHeaders names a bad entry by its position, since any part of it may be
// a secret.
func parseHeaders(list string) (map[string]string, error) {
	headers := map[string]string{}
	for i, entry := range strings.Split(list, ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		name, escaped, paired := strings.Cut(entry, "=")
		name = strings.TrimSpace(name)
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if !paired || err != nil || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("entry %d is not name=value with a percent-encoded value", i+1)
		}
		headers[strings.ToLower(name)] = value
	}
	return headers, nil
}

func (r *Receiver) readTLS() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if name, path := r.signal.variable("CERTIFICATE"); path != "" {
		pem, err := readPEM(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s: %s holds no PEM certificate", name, path)
		}
	}
	certificateName, certificate := r.signal.variable("CLIENT_CERTIFICATE")
	keyName, key := r.signal.variable("CLIENT_KEY")
	if certificate == "" && key == "" {
		return config, nil
	}
	if certificate == "" || key == "" {
		return nil, fmt.Errorf("set both %s and %s, or neither", certificateName, keyName)
	}
	certificatePEM, certificateErr := readPEM(certificate)
	keyPEM, keyErr := readPEM(key)
	pair, err := tls.X509KeyPair(certificatePEM, keyPEM)
	err = cmp.Or(certificateErr, keyErr, err)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", certificateName, keyName, err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

// maxPEMBytes leaves room for a system's whole bundle of authorities.
const maxPEMBytes = 4 << 20

func readPEM(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxPEMBytes+1))
	if len(data) > maxPEMBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB for a PEM file", path, maxPEMBytes>>20)
	}
	return data, err
}
