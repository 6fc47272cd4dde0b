package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/sample"
)

func TestTimeline(t *testing.T) {
	result := sample.Repeats(1e5)
	if err := Write(io.Discard, "perfetto", result); exit.Of(err) != exit.Usage {
		t.Errorf("with no records: %v", err)
	}
	result.Runs[0].Kernel, result.Records = new(hostile), new(filepath.Join(t.TempDir(), "records"))
	start := result.StartUnixNs
	var records bytes.Buffer
	writer := results.NewRecordsWriter(&records)
	err := writer.Write(&results.Batch{
		Run: result.Runs[0].ID, Worker: 1, SyncedUnixNs: start + 9000,
		Launches: []results.Launch{{Stream: 3, Dispatches: 3, BeginUnixNs: start + 1001, CallNs: 999}},
		Kernels: []results.Kernel{
			{Stream: 3, StartUnixNs: start + 3000, DurationNs: 800},
			{Stream: 3, Sequence: 1, StartUnixNs: start + 3500, DurationNs: 800},
			{Stream: 3, Sequence: 2, StartUnixNs: start + 3800, DurationNs: 32},
		},
	})
	if err := errors.Join(err, writer.Close()); err != nil {
		t.Fatal(err)
	}
	want := []string{
		"runs: dispatch at 0 for 1e+06 ",
		"worker 1: launch at 1.001 for 0.999 0x1",
		"worker 1: sync at 2 for 7 ",
		"worker 1 stream 3: " + hostile + " at 3 for 0.8 0x1",
		"worker 1 stream 3 overlap 1: " + hostile + " at 3.5 for 0.8 ",
		"worker 1 stream 3: " + hostile + " at 3.8 for 0.032 ",
	}
	for cut, wantErr := range []error{nil, results.ErrCutShort} {
		if err := os.WriteFile(*result.Records, records.Bytes()[:records.Len()-cut], 0o600); err != nil {
			t.Fatal(err)
		}
		var out bytes.Buffer
		if err := Write(&out, "perfetto", result); !errors.Is(err, wantErr) {
			t.Fatalf("got %v, want %v", err, wantErr)
		}
		if diff := cmp.Diff(want, timelineSlices(t, out.Bytes())); diff != "" {
			t.Error(diff)
		}
	}
}

func timelineSlices(t *testing.T, data []byte) (found []string) {
	t.Helper()
	var trace struct {
		TraceEvents []struct {
			Ph, Name string
			Tid      int
			Ts, Dur  float64
			Flow     string `json:"bind_id"`
			Args     struct{ Name string }
		}
	}
	if err := json.Unmarshal(data, &trace); err != nil {
		t.Fatal(err)
	}
	tracks := map[int]string{}
	for _, event := range trace.TraceEvents {
		if event.Ph == "M" {
			tracks[event.Tid] = event.Args.Name
		} else {
			found = append(found, fmt.Sprintf("%s: %s at %g for %g %s", tracks[event.Tid], event.Name, event.Ts, event.Dur, event.Flow))
		}
	}
	return found
}
