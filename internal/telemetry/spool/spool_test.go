package spool

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload"
)

// spooledResult has rank 0's records and those of another rank in a new spool.
func spooledResult(t *testing.T) (*results.Result, *Spool) {
	t.Helper()
	t.Setenv("TMPDIR", t.TempDir())
	s, err := New()
	if err != nil {
		t.Fatal(err)
	}
	for path, text := range map[string]string{s.Path(): "own", s.Path() + ".rank1": "other"} {
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	other := results.Run{Workload: results.Dispatch, Records: new(s.Path() + ".rank1")}
	return &results.Result{Version: results.Version, Status: results.OK, Records: new(s.Path()), Runs: []results.Run{other, other}}, s
}

func TestKeptRecordsStayReadableAndReplaceNothing(t *testing.T) {
	dir := t.TempDir()
	earlier := filepath.Join(dir, "r.records")
	if err := os.WriteFile(earlier, []byte("earlier"), 0o666); err != nil {
		t.Fatal(err)
	}
	for output, besideOutput := range map[string]bool{filepath.Join(dir, "r.json"): true, filepath.Join(dir, "gone", "r.json"): false} {
		result, s := spooledResult(t)
		path, err := Keep(result, output, s)
		if err != nil || (path == output) != besideOutput {
			t.Fatalf("-o %s was kept at %s: %v", output, path, err)
		}
		s.Remove(result)
		kept, err := results.Read(path)
		if err != nil {
			t.Fatal(err)
		}
		for file, want := range map[string]string{*kept.Records: "own", *kept.Runs[1].Records: "other", earlier: "earlier"} {
			if got, err := os.ReadFile(file); string(got) != want {
				t.Errorf("%s holds %q, want %q: %v", file, got, want, err)
			}
		}
		if _, err := os.Stat(s.dir); (err != nil) != besideOutput {
			t.Errorf("-o %s: the spool should stay only if it holds the run: %v", output, err)
		}
	}
}

func TestTheEstimateOfTheRecordsIsNear(t *testing.T) {
	for _, change := range []func(*results.DispatchConfig){
		func(*results.DispatchConfig) {},
		func(c *results.DispatchConfig) { c.SyncEvery = 0 },
		func(c *results.DispatchConfig) { c.Launch, c.GraphSize, c.SyncEvery = "graph", 100, 100 },
	} {
		config := results.DefaultDispatch()
		config.Iterations, config.SpinCycles = 300, 0
		change(&config)
		options := workload.Options{Backend: "cpu", Repeat: 2, Records: filepath.Join(t.TempDir(), "records"), Placement: workload.Placement{MPI: "off"}}
		if _, err := workload.Dispatch(t.Context(), options, config); err != nil {
			t.Fatal(err)
		}
		info, err := os.Stat(options.Records)
		if err != nil {
			t.Fatal(err)
		}
		if ratio := Estimate([]results.Config{config}, 1, options.Repeat) / float64(info.Size()); ratio < 0.7 || ratio > 2 {
			t.Errorf("%+v: the estimate is %.2f of the real size", config, ratio)
		}
	}
}
