package validate_test

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspin/gpuspin/test/programs"
)

// collected returns the rows of the collector's one trace, by kind.
func collected(t *testing.T, outcome programs.Outcome) map[string][][]string {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(outcome.Dir, "out", "*.csv"))
	if len(files) != 1 {
		t.Fatalf("traces: %v", files)
	}
	text, err := os.ReadFile(files[0])
	if err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	kinds := map[string][][]string{}
	for _, row := range rows[1:] {
		kinds[row[0]] = append(kinds[row[0]], row)
	}
	return kinds
}

func TestCollector(t *testing.T) {
	t.Parallel()
	mock := programs.Library(t, "libcupti.so", "test/validate/testdata/cupti.c")
	collect := func(t *testing.T, code int, env []string, flags ...string) programs.Outcome {
		t.Helper()
		args := append(append([]string{"cupti", "--library", mock, "--out", "out"}, flags...), "--", "--version")
		return programs.Gpuspin(t, code, env, args...)
	}

	t.Run("writes every record, and obeys a pause", func(t *testing.T) {
		outcome := collect(t, 0, nil, "--buffer-size", "4K")
		rows := collected(t, outcome)
		if len(rows["kernel"]) != 90 || len(rows["mark"]) != 90 || len(rows["range"]) != 3 || len(rows["call"]) != 91 || rows["dropped"][0][11] != "0" {
			t.Fatalf("rows: %v", rows)
		}
		first, last := rows["kernel"][0], rows["kernel"][89]
		pid, thread := first[4], first[5]
		want := [][]string{
			{"kernel", `k<"a",b>`, "11", "15", pid, thread, "14", "3", "2x3x4", "32x2x1", "1", "", ""},
			{"call", "cuLaunchCooperativeKernel", "10", "11", pid, "77", "", "", "", "", "1", "", ""},
			{"call", "cuStreamSynchronize", "1050", "1051", pid, "77", "", "", "", "", "105", "", ""},
			{"range", "run", "5", "9000", pid, "77", "", "", "", "", "", "", ""},
			{"range", "inner", "2001", "2002", pid, "77", "", "", "", "", "", "", ""},
			{"range", "outer", "2000", "2003", pid, "77", "", "", "", "", "", "", ""},
			{"copy", "h2d", "1011", "1015", pid, thread, "14", "3", "", "", "101", "", "4096"},
			{"copy", "peer", "1011", "1015", pid, "", "14", "3", "", "", "102", "", "4096"},
		}
		if diff := cmp.Diff(want, slices.Concat([][]string{first, rows["call"][0], rows["call"][90]}, rows["range"], rows["copy"])); diff != "" {
			t.Error(diff)
		}
		if thread == "" || last[5] != "" {
			t.Errorf("threads %q and %q: only a kernel whose launch was seen has one", thread, last[5])
		}
		programs.WantText(t, outcome.Stderr, "tracing with CUPTI 13.0.1")
		programs.Gpuspin(t, 0, nil, "inspect", filepath.Join(outcome.Dir, "out"))
	})

	t.Run("reports what a starved CUPTI drops", func(t *testing.T) {
		outcome := collect(t, 0, nil, "--buffer-size", "1K", "--max-buffers", "2")
		// Two buffers hold 16 of the 281 records.
		if got := collected(t, outcome)["dropped"][0][11]; got != "265" || !strings.Contains(outcome.Stderr, "dropped 265 records") {
			t.Errorf("dropped %s\n%s", got, outcome.Stderr)
		}
	})

	t.Run("names each call that fails, and leaves no trace that looks whole", func(t *testing.T) {
		for _, call := range strings.Fields(`GetCallbackName SetThreadIdType Subscribe EnableCallback ActivityRegisterCallbacks ActivityEnable
			ActivityDisable ActivityGetNextRecord ActivityGetNumDroppedRecords ActivityFlushAll`) {
			outcome := collect(t, 3, []string{"MOCK_CUPTI_FAIL=cupti" + call})
			programs.WantText(t, outcome.Stderr, "cupti"+call+": CUPTI_ERROR_MOCK")
			if rows := collected(t, outcome)["dropped"]; rows != nil {
				t.Errorf("%s: the trace has its closing row", call)
			}
		}
		programs.WantText(t, collect(t, 3, []string{"MOCK_CUPTI_FAIL=old"}).Stderr, "CUDA 11.0 or later")
		programs.WantText(t, collect(t, 3, []string{"MOCK_CUPTI_FAIL=12.1"}, "--max-buffers", "2").Stderr, "before CUDA 12.9")
	})

	t.Run("follows a scenario into its processes", func(t *testing.T) {
		outcome := programs.Gpuspin(t, 0, nil, "cupti", "--library", mock, "--out", "out", "--",
			"run", "--backend", "cpu", "--scenario", "processes", "-n", "5")
		if files, _ := filepath.Glob(filepath.Join(outcome.Dir, "out", "*.csv")); len(files) != 5 {
			t.Errorf("want a trace of the parent and of 4 processes: %v", files)
		}
	})
}
