package verify

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/traces"
)

// damage changes one field of one record, or loses or doubles the record. A time
// moves by at least leastNs, since a call may truly begin or end anywhere in the
// time that the records give it. Calls that only set a run up are left alone.
func damage(t *rapid.T, rows []row, leastNs int64) ([]row, string) {
	byKind := map[string][]int{}
	for i, r := range rows {
		kind := r.kind
		if kind == "call" {
			kind = map[bool]string{true: "sync", false: "launch"}[profile.RoleOf(r.name) == profile.Sync]
		}
		if !r.setup {
			byKind[kind] = append(byKind[kind], i)
		}
	}
	kinds := slices.DeleteFunc([]string{"kernel", "copy", "launch", "sync", "mark", "range"}, func(kind string) bool { return byKind[kind] == nil })
	kind := rapid.SampledFrom(kinds).Draw(t, "kind")
	at := rapid.SampledFrom(byKind[kind]).Draw(t, "row")
	rows = slices.Clone(rows)
	r, before := &rows[at], rows[at]
	field := rapid.SampledFrom(append([]string{"lost", "doubled", "name", "pid", "tid", "times"}, map[string][]string{
		"kernel": {"start", "end", "stream", "device", "grid", "block", "correlation"},
		"copy":   {"start", "end", "stream", "device", "bytes", "correlation"},
		"launch": {"start", "end", "correlation"}, "sync": {"start", "end"}, "range": {"start", "end"},
	}[kind]...)).Draw(t, "field")
	if kind == "kernel" {
		leastNs = 100_000
	}
	sign := rapid.SampledFrom([]int64{-1, 1}).Draw(t, "sign")
	if kind == "range" && field == "start" && sign < 0 {
		leastNs = 200_000_000 // A worker may open its range at any time in the run's set-up.
	}
	shift, step := sign*rapid.Int64Range(leastNs, 3600e9).Draw(t, "shift"), rapid.Int64Range(1, 300).Draw(t, "step")
	switch field {
	case "lost":
		rows = slices.Delete(rows, at, at+1)
	case "doubled":
		rows = append(rows, *r)
	case "name":
		r.name = map[bool]string{true: "d2d", false: "other"}[kind == "copy"]
	case "times":
		r.start, r.end = r.start+shift, r.end+shift
	case "start":
		r.start += shift
	case "end":
		r.end += shift
	default:
		value := map[string]*int64{"pid": &r.pid, "tid": &r.tid, "stream": &r.stream, "device": &r.device,
			"grid": &r.grid, "block": &r.block, "correlation": &r.correlation, "bytes": &r.bytes}[field]
		// An empty cell is no damage, and the plain CSV is written with one for 0.
		if *value+sign*step <= 0 {
			sign = 1
		}
		*value += sign * step
	}
	return rows, fmt.Sprintf("%s of %+v (by %d, or %d ns)", field, before, sign*step, shift)
}

func wantDamageFound(t *testing.T, r *rapid.T, result *results.Result, rows []row, leastNs int64) {
	damaged, what := damage(r, rows, leastNs)
	if v := verifyFiles(t, result, Options{}, writeCSV(t, allColumns+",bytes", damaged)); v.Verdict != Fail {
		r.Fatalf("passed with the %s\n%s", what, v.table())
	}
}

func TestAnyDamageToASimulatedTraceFails(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		phases := rapid.SliceOfN(rapid.Custom(drawPhase), 1, 2).Draw(r, "phases")
		for i := range phases {
			// With one record of a kind, a tool that lost it looks like one that was not asked for it.
			phases[i].Iterations, phases[i].Tag, phases[i].Markers = 12+phases[i].Iterations%50, true, true
			phases[i].Threads = max(phases[i].Threads, 2)
		}
		s := simulate(t, rapid.IntRange(1, 2).Draw(r, "processes"), phases...)
		if v := verifyFiles(t, s.result, Options{Require: []string{"calls", "syncs", "timeline"}}, writeCSV(t, allColumns, s.rows)); v.Verdict != Pass {
			r.Fatalf("a right trace failed\n%s", v.table())
		}
		for range 5 {
			wantDamageFound(t, r, s.result, s.rows, 10_000_000)
		}
	})
}

// realRows reads a real trace into rows. A device's number is raised by one, since 0 is written as unknown.
func realRows(t *testing.T, run traces.Run) (rows []row) {
	copies := run.Result(t).Runs[0].Copy != nil
	_, err := profile.Read(t.Context(), []string{run.Dir()}, func(r *profile.Record) error {
		if r.Kind == profile.Call && r.Role == profile.OtherCall {
			return nil
		}
		rows = append(rows, row{
			kind: []string{"kernel", "mark", "range", "copy", "call"}[r.Kind], name: r.Name, start: r.StartNs, end: r.EndNs,
			pid: r.Process, tid: r.Thread, stream: r.Stream, device: r.Device + 1, grid: r.Grid, block: r.Block, correlation: r.Correlation, bytes: r.Bytes,
			// The result does not say how many syncs a copy run made.
			setup: copies && r.Role == profile.Sync,
		})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestAnyDamageToARealTraceFails(t *testing.T) {
	for run, leastNs := range map[traces.Run]int64{"nsys-stream": 10_000_000, "kineto-stream": 10_000_000, "nsys-copy": 200_000_000} {
		t.Run(string(run), func(t *testing.T) {
			result, rows := run.Result(t), realRows(t, run)
			wantFailed(t, verifyFiles(t, result, Options{Require: []string{"calls", "timeline"}}, writeCSV(t, allColumns+",bytes", rows)), "")
			rapid.Check(t, func(r *rapid.T) { wantDamageFound(t, r, result, rows, leastNs) })
		})
	}
}

func TestAFillOnAStreamOfItsOwnFailsWhereTheOthersHaveNone(t *testing.T) {
	run := traces.Run("nsys-copy")
	rows := realRows(t, run)
	rows[slices.IndexFunc(rows, func(r row) bool { return r.kind == "copy" && r.correlation == 806 })].stream = 999
	if v := verifyFiles(t, run.Result(t), Options{}, writeCSV(t, allColumns+",bytes", rows)); v.Verdict != Fail {
		t.Error(v.table())
	}
}
