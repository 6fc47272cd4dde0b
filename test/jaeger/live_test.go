//go:build integration

package jaeger_test

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
	"github.com/gpuspin/gpuspin/test/receiver"
)

// prometheus is the URL of a Prometheus that runs until its test ends.
type prometheus string

func startPrometheus(t *testing.T) prometheus {
	t.Helper()
	program := os.Getenv("GPUSPIN_TEST_PROMETHEUS")
	if program == "" {
		t.Fatal("GPUSPIN_TEST_PROMETHEUS is not set: run make test-jaeger")
	}
	port := freePorts(t, 1)[0]
	log := serve(t, nil, program, "--config.file=/dev/null", "--storage.tsdb.path="+t.TempDir(), "--web.listen-address=127.0.0.1:"+port,
		"--web.enable-otlp-receiver", "--enable-feature=exemplar-storage")
	eventually(t, "Prometheus to be ready", func() bool { return strings.Contains(log.text(), "Server is ready") })
	return prometheus("http://127.0.0.1:" + port)
}

// value is that of a query with one result, or -1.
func (p prometheus) value(t *testing.T, query string) float64 {
	t.Helper()
	var answer struct {
		Data struct {
			Result []struct{ Value [2]json.Number }
		}
	}
	if err := json.Unmarshal(call(t, string(p)+"/api/v1/query?query="+url.QueryEscape(query), nil), &answer); err != nil {
		t.Fatal(err)
	}
	if len(answer.Data.Result) != 1 {
		return -1
	}
	value, _ := strconv.ParseFloat(answer.Data.Result[0].Value[1].String(), 64)
	return value
}

// exemplarTraces lists the traces that a metric's exemplars lead to.
func (p prometheus) exemplarTraces(t *testing.T, metric string) (ids []string) {
	t.Helper()
	var answer struct {
		Data []struct {
			Exemplars []struct{ Labels map[string]string }
		}
	}
	if err := json.Unmarshal(call(t, string(p)+"/api/v1/query_exemplars?query="+metric, nil), &answer); err != nil {
		t.Fatal(err)
	}
	for _, series := range answer.Data {
		for _, exemplar := range series.Exemplars {
			ids = append(ids, exemplar.Labels["trace_id"])
		}
	}
	return ids
}

func has(spans []receiver.Span, name string) bool {
	return slices.ContainsFunc(spans, func(span receiver.Span) bool { return span.Name == name })
}

func TestASoakIsReadWhileItRuns(t *testing.T) {
	j, p := start(t), startPrometheus(t)
	soak := programs.Command(t, []string{"TMPDIR=" + t.TempDir()}, programs.Path(t, "gpuspin"), "run", "--backend", "cpu", "--duration", "1h", "--rate", "1000",
		"--sync-every", "10", "--interval", "500ms", "-o", "result.json", "--otlp", j.http, "--otlp-metrics", string(p)+"/api/v1/otlp/v1/metrics")
	if err := soak.Start(); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(soak.Dir, "result.json")
	show := func(id string) []receiver.Span { return decodeShown(t, call(t, j.query+"/api/traces/"+id, nil)).spans }
	eventually(t, "Jaeger to lead from the checkpoint's trace to a kernel", func() bool {
		checkpoint, err := results.Read(path)
		return err == nil && slices.ContainsFunc(show(checkpoint.Trace.ID), func(link receiver.Span) bool { return has(show(link.Links[0].Trace), "kernel") })
	})
	eventually(t, "Prometheus to have a rate", func() bool { return p.value(t, "gpuspin_dispatch_rate_per_second") > 0 })
	eventually(t, "an exemplar to lead to an interval", func() bool {
		return slices.ContainsFunc(p.exemplarTraces(t, "gpuspin_latency_duration_seconds_bucket"), func(id string) bool { return has(show(id), "interval") })
	})

	if err := soak.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal("the soak had ended:", err)
	}
	_ = soak.Wait()
	result, err := results.Read(path)
	if err != nil || result.Status != results.Interrupted {
		t.Fatalf("the soak left %+v: %v", result, err)
	}
}

func TestPrometheusCountsWhatTheResultDoes(t *testing.T) {
	p := startPrometheus(t)
	result := run(t, 0, "--duration", "700ms", "--repeat", "2", "--interval", "200ms", "--otlp-metrics", string(p)+"/api/v1/otlp/v1/metrics").Result(t, "result.json")
	executed := float64(result.Runs[0].Totals.Executed + result.Runs[1].Totals.Executed)
	for _, query := range []string{"sum(gpuspin_dispatches_total)", "gpuspin_kernel_duration_seconds_count"} {
		if got := p.value(t, query); got != executed || got == 0 {
			t.Errorf("%s is %v, and the result counts %v", query, got, executed)
		}
	}
}
