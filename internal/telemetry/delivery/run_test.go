package delivery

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

// runBeforeExport prepares a delivery and runs, for a trace file.
func runBeforeExport(t *testing.T) (*Pending, *results.Result) {
	t.Helper()
	receiver.ClearEnvironment()
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	config := results.DefaultDispatch()
	config.Iterations = 5
	p, err := Prepare(t.Context(), Run{
		Request: Request{TraceFile: filepath.Join(dir, "t.json")}, Console: Console{io.Discard, func(string) {}},
		Command: "run", Output: filepath.Join(dir, "r.json"),
	})
	if err != nil {
		t.Fatal(err)
	}
	result, err := workload.Dispatch(t.Context(), workload.Options{Backend: "cpu", Records: p.Records(), Placement: workload.Placement{MPI: "off"}}, config)
	if err != nil {
		t.Fatal(err)
	}
	return p, result
}

func TestLostRecordsStillGiveTheRunSpans(t *testing.T) {
	p, result := runBeforeExport(t)
	if err := os.Remove(p.Records()); err != nil {
		t.Fatal(err)
	}
	if _, err := p.Finish(t.Context(), result); exit.Of(err) != exit.Runtime || !strings.Contains(err.Error(), "cannot read the records") {
		t.Errorf("got exit %d: %v", exit.Of(err), err)
	}
	if got := receiver.Check(t, receiver.ReadFile(t, p.run.TraceFile), "").Counts(); got["run"] != 2 || len(got) != 2 {
		t.Errorf("the file holds %v", got)
	}
}

func TestAnInterruptedRunIsExportedOrKept(t *testing.T) {
	p, result := runBeforeExport(t)
	ctx, cancel := context.WithCancelCause(t.Context())
	signal := errors.New("signal")
	cancel(signal)
	// A loaded machine may use up the grace, and then the records must be kept.
	switch _, err := p.Finish(ctx, result); {
	case err == nil:
		if got := receiver.Check(t, receiver.ReadFile(t, p.run.TraceFile), "").Counts(); got["kernel"] != 10 || result.Records != nil {
			t.Errorf("the file holds %v, and the result names the records %v", got, result.Records)
		}
	case !errors.Is(err, signal) || result.Records == nil:
		t.Errorf("the result names the records %v: %v", result.Records, err)
	}
}
