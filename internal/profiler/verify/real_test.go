package verify

import (
	"compress/gzip"
	"database/sql"
	"encoding/csv"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/system/kernel"
	"github.com/gpuspin/gpuspin/test/traces"
)

func TestRealTraces(t *testing.T) {
	const (
		kernels = "trace count processes threads streams devices duplicates geometry order times"
		host    = " marks ranges calls syncs timeline durations"
		window  = "trace duplicates geometry order times"
	)
	want := map[traces.Run]struct {
		failed, says, passed string
		// all is true if the trace has everything that its format can hold.
		all bool
	}{
		"kineto-stream":          {"", "", kernels + " correlation durations calls timeline", true},
		"nsys-copy":              {"", "", "trace times copies bytes calls timeline", true},
		"nsys-graphs":            {"", "", kernels + " correlation" + host, true},
		"nsys-stream":            {"", "a median of +1.63 us", kernels + " correlation" + host, true},
		"nsys-window":            {"count", "pass --window", window, false},
		"rocprofv3-api":          {"", "", kernels + host, true},
		"rocprofv3-copy":         {"", "", "trace times copies", false},
		"rocprofv3-counters":     {"", "durations not checkable this profiler stops or replays", "trace count processes threads devices duplicates geometry order times", false},
		"rocprofv3-window":       {"count", "worker 1 lost dispatches 343 to 499", window, false},
		"rocprofv3-wrong-thread": {"threads", "GPU_MAX_HW_QUEUES", "trace count processes devices duplicates geometry marks ranges order times", false},
	}
	for _, run := range traces.All(t) {
		for format, files := range run.Formats(t) {
			t.Run(string(run)+"/"+format, func(t *testing.T) {
				checks, listed := want[run]
				if !listed {
					t.Fatal("the run has no row")
				}
				var options Options
				if checks.all {
					options.Require = []string{"all"}
				}
				v := verifyFiles(t, run.Result(t), options, files...)
				wantFailed(t, v, checks.failed, checks.says)
				wantStatus(t, v, Pass, checks.passed)
			})
		}
	}
}

func TestRealWindows(t *testing.T) {
	for run, want := range map[traces.Run][]Stretch{
		"nsys-window":      {{"worker 0", 1437, "dispatches 1563 to 2999"}},
		"rocprofv3-window": {{"worker 0", 343, "dispatches 0 to 342"}, {"worker 1", 343, "dispatches 0 to 342"}},
		"nsys-stream":      nil,
	} {
		v := verifyFiles(t, run.Result(t), Options{Window: true}, run.Dir())
		wantFailed(t, v, "")
		wantStatus(t, v, Pass, "count threads streams marks order durations timeline")
		if !slices.Equal(v.Window, want) {
			t.Errorf("%s covers %v, want %v", run, v.Window, want)
		}
	}
}

// Each row of DAMAGE.tsv plants one fault in a real nsys trace, and names the one check that should report it.
func TestDamagedRealTraces(t *testing.T) {
	table, err := os.ReadFile("testdata/DAMAGE.tsv")
	if err != nil {
		t.Fatal(err)
	}
	databases := map[traces.Run]string{}
	for line := range strings.Lines(string(table)[strings.IndexByte(string(table), '\n')+1:]) {
		cells := strings.Split(strings.TrimSpace(line), "\t")
		run, fault, failed, script := traces.Run(cells[0]), cells[1], cells[2], cells[3]
		if databases[run] == "" {
			databases[run] = gunzip(t, run.Formats(t)["sqlite"][0])
		}
		whole := databases[run]
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			path := write(t, "trace.sqlite", whole)
			db, err := sql.Open("sqlite", path)
			if err == nil {
				_, err = db.Exec("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF;" + tableNames.Replace(script))
			}
			if err != nil || db.Close() != nil {
				t.Fatal(err)
			}
			wantFailed(t, verifyFiles(t, run.Result(t), Options{Window: run == "nsys-window"}, path), failed)
		})
	}
}

func TestDamagedRocprofv3Traces(t *testing.T) {
	// cells rewrites the rows of the CSV file with that suffix.
	cells := func(suffix string, change func(cell func(column string) *string)) func(name, text string) string {
		return func(name, text string) string {
			rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
			if err != nil || !strings.HasSuffix(name, suffix) {
				return text
			}
			for _, row := range rows[1:] {
				change(func(column string) *string { return &row[slices.Index(rows[0], column)] })
			}
			var out strings.Builder
			_ = csv.NewWriter(&out).WriteAll(rows)
			return out.String()
		}
	}
	add := func(cell *string, n int64) {
		value, _ := strconv.ParseInt(*cell, 10, 64)
		*cell = strconv.FormatInt(value+n, 10)
	}
	for _, test := range []struct {
		name           string
		run            traces.Run
		format, failed string
		damage         func(name, text string) string
	}{
		{"kernels linked to the call after their launch", "rocprofv3-api", "csv", "calls",
			cells("kernel_trace.csv", func(cell func(string) *string) { add(cell("Correlation_Id"), 2) })},
		{"calls that failed", "rocprofv3-api", "json", "calls",
			func(_, text string) string {
				return strings.ReplaceAll(text, `"uint64_t_retval":0`, `"uint64_t_retval":719`)
			}},
		{"copies of no length", "rocprofv3-copy", "csv", "copies",
			cells("memory_copy_trace.csv", func(cell func(string) *string) { *cell("End_Timestamp") = *cell("Start_Timestamp") })},
		{"ranges a second early in a window", "rocprofv3-window", "csv", "timeline",
			cells("marker_api_trace.csv", func(cell func(string) *string) {
				if *cell("Function") == kernel.Range {
					add(cell("Start_Timestamp"), -1e9)
					add(cell("End_Timestamp"), -1e9)
				}
			})},
	} {
		t.Run(test.name, func(t *testing.T) {
			dir := t.TempDir()
			for _, path := range test.run.Formats(t)[test.format] {
				name := strings.TrimSuffix(filepath.Base(path), ".gz")
				if err := os.WriteFile(filepath.Join(dir, name), []byte(test.damage(name, gunzip(t, path))), 0o666); err != nil {
					t.Fatal(err)
				}
			}
			wantFailed(t, verifyFiles(t, test.run.Result(t), Options{Window: test.run == "rocprofv3-window"}, dir), test.failed)
		})
	}
}

var tableNames = strings.NewReplacer(
	"$K", "CUPTI_ACTIVITY_KIND_KERNEL", "$R", "CUPTI_ACTIVITY_KIND_RUNTIME", "$M", "CUPTI_ACTIVITY_KIND_MEMCPY",
	"$launch", "nameId in (select id from StringIds where value = 'cuLaunchKernel')",
	"$replay", "nameId in (select id from StringIds where value = 'cuGraphLaunch')",
	"$sync", "nameId in (select id from StringIds where value like '%Synchronize')",
	"$copy", "nameId in (select id from StringIds where value like 'cuMemcpy%')",
)

func gunzip(t *testing.T, path string) string {
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	in, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(in)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// The drop-in's output has no times or ids, only a count for each thread.
func TestARealTraceAgainstTheDropInsOutput(t *testing.T) {
	against := func(iterations int) *Verdict {
		result, err := ReadResult(write(t, "out.txt", dropInText(7, 2, iterations)))
		if err != nil {
			t.Fatal(err)
		}
		// The traced program launched the kernel that signs the ledger.
		result.Runs[0].Kernel = new(kernel.Spin)
		return verifyFiles(t, result, Options{}, traces.Run("nsys-stream").Dir())
	}
	right := against(1000)
	// The traced run was tagged, so its grids are not the drop-in's.
	wantFailed(t, right, "geometry")
	wantStatus(t, right, Pass, "count processes threads streams devices duplicates correlation marks ranges order times calls timeline")
	wrong := against(1001)
	wantFailed(t, wrong, "count geometry")
	wantStatus(t, wrong, Pass, "ranges")
}
