package copy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/mock"
	"github.com/gpuspin/gpuspin/test/programs"
)

// profile writes the mock driver's journal as a profiler's Chrome trace. The journal names no stream.
func profile(t *testing.T, journal string) string {
	t.Helper()
	names := map[string]string{"h2d": "HtoD", "d2h": "DtoH", "d2d": "DtoD", "peer": "PtoP"}
	var events []string
	for line := range strings.Lines(journal) {
		f := strings.Fields(line)
		category, name := "gpu_memcpy", "Memcpy "+names[f[1]]
		if f[0] == "kernel" {
			category, name = "kernel", "gpuspin_copy"
		}
		events = append(events, fmt.Sprintf(`{"ph":"X","cat":%q,"name":%q,"pid":%s,"ts":%d,"dur":1,"args":{"device":%[3]s,"correlation":%[4]d,"bytes":%s}}`,
			category, name, f[2], 2*len(events)+1, f[3]))
	}
	path := filepath.Join(t.TempDir(), "profile.json")
	if err := os.WriteFile(path, []byte(`{"traceEvents":[`+strings.Join(events, ",\n")+"]}"), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestOtherCommandsTakeCopies(t *testing.T) {
	t.Parallel()
	outcome := newMachine(t).copy(t, 0, "MOCK_DEVICES=2",
		"--gpu-to-gpu --direction both,d2d --size 4K --streams 2 -n 3 --repeat 6 --trace-file spans.json")
	path := filepath.Join(outcome.Dir, "result.json")
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(outcome.Dir, name))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}

	t.Run("table", func(t *testing.T) {
		if n := strings.Count(outcome.Stdout, "Peer GB/s"); n != 2 {
			t.Errorf("%d peer matrices, want one for each engine:\n%s", n, outcome.Stdout)
		}
		programs.WantText(t, programs.Gpuspin(t, 0, nil, "report", path, "--format", "html").Stdout, "Peer GB/s", "nvlink", "of limit", "Link counters")
	})

	t.Run("spans", func(t *testing.T) {
		const workers = 4 + 2 + 4
		if got, want := strings.Count(read("spans.json"), `"name":"copy"`), workers*2*3*6; got != want {
			t.Errorf("%d copy spans, want %d", got, want)
		}
	})

	t.Run("verify", func(t *testing.T) {
		journal := strings.Join(mock.ReadJournal(t, outcome).Copies, "\n") + "\n"
		const one = "dma peer 0 4096\n"
		programs.Gpuspin(t, 0, nil, "verify", path, profile(t, journal), "--require", "copies")
		for changed, want := range map[string]string{"": "peer cop", "dma d2d 0 4096\n": "d2d cop", "dma peer 0 4095\n": "bytes"} {
			failed := programs.Gpuspin(t, 1, nil, "verify", path, profile(t, strings.Replace(journal, one, changed, 1)))
			programs.WantText(t, failed.Stdout+failed.Stderr, want)
		}
	})

	t.Run("compare", func(t *testing.T) {
		// The mock's own rates are noise, so each side gets known ones.
		withSlowPair := func(name string, slow results.Pair) string {
			result := outcome.Result(t, "result.json")
			for i, run := range result.Runs {
				rate := 40 + float64(run.Repeat)/10
				if config := run.Config.(results.CopyConfig); config.Direction == "peer" && config.Pair == slow {
					rate /= 2
				}
				result.Runs[i].Totals.GigabytesPerSecond = &rate
			}
			file := filepath.Join(outcome.Dir, name)
			if err := result.Write(file); err != nil {
				t.Fatal(err)
			}
			return file
		}
		good := withSlowPair("good.json", results.Pair{})
		programs.Gpuspin(t, 0, nil, "compare", good, good)
		complaint := programs.Gpuspin(t, 1, nil, "compare", good, withSlowPair("bad.json", results.Pair{From: 1, To: 0})).Stderr
		if !strings.Contains(complaint, "pair=1to0") || strings.Contains(complaint, "pair=0to1") {
			t.Errorf("the slow pair is not singled out:\n%s", complaint)
		}
	})
}
