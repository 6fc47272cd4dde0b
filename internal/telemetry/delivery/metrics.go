package delivery

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/internal/telemetry/metrics"
	"github.com/gpuspin/gpuspin/internal/telemetry/otlp"
	"github.com/gpuspin/gpuspin/results"
)

// liveMetrics sends a process's metrics at each interval, and once more at the end.
type liveMetrics struct {
	receiver *otlp.Receiver
	// required is true if the flag asked for them, and not only the environment.
	required bool
	timeout  time.Duration
	totals   metrics.Totals
	sender   *background
}

// chooseMetrics settles where metrics go, if anywhere. Every rank sends its own.
func (p *Pending) chooseMetrics(ctx context.Context) error {
	m := &liveMetrics{required: p.run.Metrics != "", timeout: impliedTimeout}
	if !m.required && !otlp.Metrics.EnabledByEnvironment() {
		return nil
	}
	if variable := otlp.Metrics.DisabledBy(); variable != "" {
		p.warn(variable + " is set, so no metrics are sent")
		return nil
	}
	receiver, err := otlp.NewReceiver(otlp.Metrics, p.run.Metrics, "")
	if errors.Is(err, otlp.ErrNoEndpoint) && p.run.OTLP != "" {
		receiver, err = otlp.NewReceiver(otlp.Metrics, besideSpans(p.run.OTLP), p.run.OTLPProtocol)
	}
	switch {
	case err != nil && m.required:
		return exit.Usage.Errorf("--otlp-metrics: %w", err)
	case err != nil:
		p.warn("no metrics are sent: " + err.Error())
		return nil
	}
	if err := receiver.Probe(ctx); err != nil {
		p.warn(fmt.Sprintf("cannot reach %s now, and will try again with each interval's metrics: %v", receiver, err))
		m.timeout = unreachableTimeout
	}
	m.receiver, p.metrics = receiver, m
	return nil
}

// besideSpans is the URL for metrics on the receiver that takes the spans.
func besideSpans(endpoint string) string {
	u, err := url.Parse(endpoint)
	if err != nil || !strings.HasSuffix(u.Path, "/v1/traces") {
		return endpoint
	}
	return u.JoinPath("../metrics").String()
}

// metricsInterval is the standard variable's, for a run that has no interval of its own.
func (p *Pending) metricsInterval() time.Duration {
	const variable, standard = "OTEL_METRIC_EXPORT_INTERVAL", time.Minute
	text := strings.TrimSpace(os.Getenv(variable))
	milliseconds, err := strconv.ParseUint(text, 10, 32)
	if err == nil && milliseconds > 0 {
		return max(time.Duration(milliseconds)*time.Millisecond, live.ShortestInterval)
	}
	if text != "" {
		p.warn(fmt.Sprintf("%s=%.40q is not a number of milliseconds, so metrics are sent once a minute", variable, text))
	}
	return standard
}

func (p *Pending) observeMetrics(ctx context.Context, s *live.Snapshot) {
	m := p.metrics
	m.totals.Add(s)
	if !s.Due {
		return
	}
	if m.sender == nil {
		m.sender = startBackground(ctx, "metrics", p.run.Notice, func(ctx context.Context) error { return m.send(ctx, nil) })
	}
	m.sender.poke()
}

func (m *liveMetrics) send(ctx context.Context, whole *results.Trace) error {
	data := m.totals.Collect(whole)
	if data == nil {
		return nil
	}
	if err := m.receiver.SendMetrics(ctx, data); err != nil {
		return fmt.Errorf("%s did not take the metrics: %w", m.receiver, err)
	}
	return nil
}

// finishMetrics sends the final counts, which alone must arrive.
func (p *Pending) finishMetrics(ctx context.Context, result *results.Result) error {
	m := p.metrics
	if m == nil {
		return nil
	}
	if m.required {
		return m.send(ctx, result.Trace)
	}
	ctx, cancel := context.WithTimeout(ctx, m.timeout)
	defer cancel()
	if err := m.send(ctx, result.Trace); err != nil {
		p.warn(err.Error())
	}
	return nil
}
