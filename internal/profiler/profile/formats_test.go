package profile

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/gpuspin/gpuspin/test/traces"
)

// A sample is a small trace, and the records that it should give. In
// testdata/*.txtar each trace is followed by a file named want, whose first line
// is the format. A trace named .sql is a script that makes a database.
type sample struct {
	name, format string
	data         []byte
	want         []string
}

func samples(t testing.TB) []sample {
	paths, _ := filepath.Glob("testdata/*.txtar")
	var all []sample
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for pair := range slices.Chunk(archive.Files, 2) {
			want := strings.Split(strings.TrimSpace(string(pair[1].Data)), "\n")
			s := sample{name: pair[0].Name, data: pair[0].Data, format: want[0], want: slices.Sorted(slices.Values(want[1:]))}
			if strings.HasSuffix(s.name, ".sql") {
				s.data = makeDatabase(t, string(s.data))
			}
			all = append(all, s)
		}
	}
	if len(all) == 0 {
		t.Fatal("no samples")
	}
	return all
}

func makeDatabase(t testing.TB, script string) []byte {
	path := filepath.Join(t.TempDir(), "made.db")
	db, err := sql.Open("sqlite", path)
	if err == nil {
		_, err = db.Exec("PRAGMA page_size = 512; PRAGMA synchronous = OFF;" + script)
	}
	if err != nil || db.Close() != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func save(t testing.TB, dir, name string, data []byte) string {
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func packed(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data) // A Buffer cannot fail.
	_ = w.Close()
	return out.Bytes()
}

func describe(r *Record) string {
	text := fmt.Sprintf("%s %q", []string{"kernel", "mark", "range", "copy", "call"}[r.Kind], r.Name)
	for _, field := range []struct {
		has   Fields
		name  string
		value int64
	}{
		{HasStart, "at", r.StartNs}, {HasDuration, "for", r.EndNs - r.StartNs}, {HasProcess, "pid", r.Process}, {HasThread, "tid", r.Thread},
		{HasStream, "stream", r.Stream}, {HasDevice, "device", r.Device}, {HasGrid, "grid", r.Grid}, {HasBlock, "block", r.Block},
		{HasDispatch, "dispatch", r.Dispatch}, {HasCorrelation, "correlation", r.Correlation}, {HasBytes, "bytes", r.Bytes},
	} {
		if r.Fields.Has(field.has) {
			text += fmt.Sprintf(" %s %d", field.name, field.value)
		}
	}
	if r.Unclosed {
		text += " unclosed"
	}
	return text + map[Role]string{Launch: " launch", GraphLaunch: " graph launch", CopyCall: " copy", Sync: " sync"}[r.Role]
}

func readAll(t testing.TB, paths ...string) ([]string, Listing, error) {
	var records []string
	listing, err := Read(t.Context(), paths, func(r *Record) error {
		records = append(records, describe(r))
		return nil
	})
	slices.Sort(records)
	return records, listing, err
}

func (s sample) check(t *testing.T, variant string, data []byte) {
	t.Helper()
	// The name must not matter, nor upset a database's URI.
	got, listing, err := readAll(t, save(t, t.TempDir(), "a trace?#%41", data))
	if err != nil || len(listing.Sources) != 1 {
		t.Fatalf("%s: %v, %+v", variant, err, listing)
	}
	if format := listing.Sources[0].Format; format != s.format {
		t.Errorf("%s: format %s, want %s", variant, format, s.format)
	}
	if diff := cmp.Diff(s.want, got); diff != "" {
		t.Errorf("%s: records (-want +got):\n%s", variant, diff)
	}
}

func TestFormats(t *testing.T) {
	for _, s := range samples(t) {
		t.Run(s.name, func(t *testing.T) {
			s.check(t, "plain", s.data)
			s.check(t, "gzipped", packed(s.data))
		})
	}
}

func TestRealTraces(t *testing.T) {
	type counts struct{ kernels, markers, copies, launches uint64 }
	want := map[traces.Run]counts{
		"kineto-stream": {2000, 0, 0, 2000}, "nsys-copy": {0, 0, 528, 0}, "nsys-graphs": {20500, 203, 0, 605},
		"nsys-stream": {2000, 2002, 0, 2000}, "nsys-window": {1437, 1436, 0, 1437},
		"rocprofv3-api": {220, 224, 0, 220}, "rocprofv3-copy": {0, 0, 288, 0}, "rocprofv3-counters": {40, 0, 0, 0},
		"rocprofv3-window": {686, 688, 0, 0}, "rocprofv3-wrong-thread": {4000, 4002, 0, 0},
	}
	for _, run := range traces.All(t) {
		for format, files := range run.Formats(t) {
			t.Run(string(run)+"/"+format, func(t *testing.T) {
				s, err := Summarize(t.Context(), files)
				if err != nil {
					t.Fatal(err)
				}
				if got := (counts{s.Kernels, s.Markers, s.Copies, s.LaunchCalls}); got != want[run] {
					t.Errorf("got %+v, want %+v", got, want[run])
				}
				if counters := s.Files[0].Replayed; counters != (run == "rocprofv3-counters") {
					t.Errorf("counter collection recognised: %t", counters)
				}
			})
		}
	}
}

func TestSamples(t *testing.T) {
	for _, sample := range traces.Samples(t) {
		t.Run(sample.Name, func(t *testing.T) {
			s, err := Summarize(t.Context(), []string{sample.Path})
			if err != nil {
				t.Fatal(err)
			}
			if s.Format != sample.Format || s.Kernels != sample.Kernels || s.Markers != sample.Markers {
				t.Errorf("%s with %d kernels and %d markers, want %+v", s.Format, s.Kernels, s.Markers, sample)
			}
			if strings.Contains(sample.Name, "graph_level") && !strings.Contains(fmt.Sprint(s.Notes), "--cuda-graph-trace=node") {
				t.Errorf("the notes do not say why there is no kernel: %q", s.Notes)
			}
		})
	}
}

func TestAxes(t *testing.T) {
	for name, want := range map[string][2]Axes{
		"plain-calls.csv": {{4, 2, 1}, {1, 1, 32}}, "rocprofv3-6.2.csv": {{256, 3, 1}, {4, 4, 1}}, "nsys.csv": {{2, 2, 2}, {8, 8, 1}},
		"ncu-long.csv": {{128, 2, 1}, {32, 1, 1}}, "kineto.json": {{4, 2, 1}, {32, 1, 1}}, "nsys.sql": {{4, 2, 1}, {32, 1, 1}}, "rocprof-v1.csv": {},
	} {
		var got [][2]Axes
		_, err := Read(t.Context(), []string{save(t, t.TempDir(), name, sampleNamed(t, name).data)}, func(r *Record) error {
			if r.Kind == Kernel && r.Fields.Has(HasAxes) == (want != [2]Axes{}) {
				got = append(got, [2]Axes{r.GridAxes, r.BlockAxes})
			}
			return nil
		})
		if err != nil || len(got) == 0 || got[0] != want {
			t.Errorf("%s: %v, %v, want %v first", name, err, got, want)
		}
	}
}

func TestNames(t *testing.T) {
	for name, want := range map[string]string{
		"Memcpy HtoD (Pageable -> Device)": "h2d", "[CUDA memcpy Device-to-Host]": "d2h", "[CUDA memcpy DtoD]": "d2d",
		"MEMORY_COPY_HOST_TO_DEVICE": "h2d", "CopyDeviceToHost": "d2h", "Memcpy PtoP": "peer", "[CUDA memcpy Peer-to-Peer]": "peer",
		"[CUDA memcpy Host-to-Array]": "h2d", "[CUDA Unified Memory memcpy HtoD]": "h2d", "H2D": "h2d", "photodiode": "",
	} {
		if got := direction(name); got != want {
			t.Errorf("direction(%q) = %q, want %q", name, got, want)
		}
	}
	for _, name := range []string{"k(unsigned int)", "k", "_Z1kj", "_Z1kj.kd", "k(int) [clone .kd]", "k(int) (.kd)", "void k()", "run/k(int)"} {
		if got := BaseName(name); got != "k" {
			t.Errorf("BaseName(%q) = %q", name, got)
		}
	}
}

func TestSummary(t *testing.T) {
	path := save(t, t.TempDir(), "t.csv", []byte("kind,name,start_ns,end_ns,tid,stream,bytes\n"+
		",_Z1kj.kd,100,110,7,1,\n,k(unsigned int),200,230,7,2,\n,k(unsigned int),0,0,8,2,\n,\"\x1b[2Jlong\",300,400,,,\n"+
		"mark,m,5,,7,,\nrange,r,5,25,7,,\ncopy,h2d,1,3,,,4096\n"))
	s, err := Summarize(t.Context(), []string{path})
	if err != nil {
		t.Fatal(err)
	}
	want := &Group{Name: new("k(unsigned int)"), Count: 3, Durations: &Durations{Count: 2, TotalNs: 40, MinNs: 10, MeanNs: 20, MaxNs: 30}}
	if diff := cmp.Diff(want, s.ByName[1]); diff != "" {
		t.Error(diff)
	}
	got := []int{int(s.Kernels), int(s.Markers), int(s.Copies), int(*s.SpanNs), len(s.ByProcess), len(s.ByThread), int(s.ByStream[1].Count), int(*s.CopiesByWay[0].Bytes)}
	if diff := cmp.Diff([]int{4, 2, 1, 300, 0, 2, 2, 4096}, got); diff != "" {
		t.Error(diff)
	}
}
