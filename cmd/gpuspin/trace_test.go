package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/receiver"
	"github.com/gpuspin/gpuspin/workload"
)

// runBeforeExport takes the stage up to its after, for a trace file.
func runBeforeExport(t *testing.T) (*traceFlags, *measurement) {
	t.Helper()
	receiver.ClearEnvironment()
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	config := results.DefaultDispatch()
	config.Iterations = 5
	f := &traceFlags{Spans: spanFlags{TraceFile: filepath.Join(dir, "t.json")}}
	m := &measurement{term: &console{stdout: io.Discard, stderr: io.Discard}, command: "run", output: filepath.Join(dir, "r.json")}
	m.options = workload.Options{Backend: "cpu", Placement: workload.Placement{MPI: "off"}}
	err := f.before(t.Context(), m)
	if err == nil {
		m.result, err = workload.Dispatch(t.Context(), m.options, config)
	}
	if err != nil {
		t.Fatal(err)
	}
	return f, m
}

func TestLostRecordsStillGiveTheRunSpans(t *testing.T) {
	f, m := runBeforeExport(t)
	if err := os.Remove(m.options.Records); err != nil {
		t.Fatal(err)
	}
	if err := f.after(t.Context(), m); exit.Of(err) != exit.Runtime || !strings.Contains(err.Error(), "cannot read the records") {
		t.Errorf("got exit %d: %v", exit.Of(err), err)
	}
	if got := receiver.Check(t, receiver.ReadFile(t, f.Spans.TraceFile), "").Counts(); got["run"] != 2 || len(got) != 2 {
		t.Errorf("the file holds %v", got)
	}
}

func TestAnInterruptedRunIsExportedOrKept(t *testing.T) {
	f, m := runBeforeExport(t)
	ctx, cancel := context.WithCancelCause(t.Context())
	signal := errors.New("signal")
	cancel(signal)
	// A loaded machine may use up the grace, and then the records must be kept.
	switch err := f.after(ctx, m); {
	case err == nil:
		if got := receiver.Check(t, receiver.ReadFile(t, f.Spans.TraceFile), "").Counts(); got["kernel"] != 10 || m.result.Records != nil {
			t.Errorf("the file holds %v, and the result names the records %v", got, m.result.Records)
		}
	case !errors.Is(err, signal) || m.result.Records == nil:
		t.Errorf("the result names the records %v: %v", m.result.Records, err)
	}
}
