package verify

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// keep leaves what a profiler would hold that was on between two times.
func (s *simulation) keep(from, to int64) {
	launched := map[[2]int64]bool{}
	for _, r := range s.rows {
		if r.kind == "call" && r.start >= from {
			launched[[2]int64{r.pid, r.correlation}] = true
		}
	}
	s.rows = slices.DeleteFunc(s.rows, func(r row) bool {
		return r.start < from || r.end > to || r.kind == "kernel" && !launched[[2]int64{r.pid, r.correlation}]
	})
}

func (s *simulation) verifyWindow(t testing.TB, columns string) *Verdict {
	t.Helper()
	return verifyFiles(t, s.result, Options{Window: true}, writeCSV(t, columns, s.rows))
}

func paced(c *phase) { c.Rate = 5000 }

func TestAnyWindowPassesAndAnyHoleInItFails(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		phases := rapid.SliceOfN(rapid.Custom(drawPhase), 1, 3).Draw(r, "phases")
		for i := range phases {
			phases[i].Tag, phases[i].Rate = true, rapid.SampledFrom([]float64{0, 5000}).Draw(r, "rate")
		}
		s := simulate(t, 1, phases...)
		if rapid.Bool().Draw(r, "no records") {
			s.result.Records = nil
		}
		length := s.result.Runs[len(phases)-1].EndUnixNs - unixEpoch
		from := rapid.Int64Range(0, 90).Draw(r, "from")
		s.keep(traceEpoch+length*from/100, traceEpoch+length*rapid.Int64Range(from+10, 100).Draw(r, "to")/100)
		first := slices.IndexFunc(s.rows, func(k row) bool { return k.kind == "kernel" })
		if first < 0 {
			return
		}
		columns := rapid.SampledFrom([]string{allColumns, kernelColumns}).Draw(r, "columns")
		if v := s.verifyWindow(t, columns); v.Verdict != Pass {
			r.Fatalf("a right window failed\n%s", v.table())
		}
		// Tags show a hole only if they differ on its two sides.
		lost := s.rows[first]
		own := slices.DeleteFunc(slices.Clone(s.rows), func(k row) bool { return k.kind != "kernel" || k.stream != lost.stream })
		if len(own) < 4 || own[0].grid+1 != own[1].grid || own[1].grid+1 != own[2].grid {
			return
		}
		s.drop(func(k row) bool { return k == own[1] })
		if v := s.verifyWindow(t, columns); v.check("count").Status != Fail {
			r.Fatalf("a window with a hole passed\n%s", v.table())
		}
	})
}

func TestWindows(t *testing.T) {
	for _, test := range []struct {
		name         string
		lost         func(row) bool
		failed, says string
	}{
		{"right", func(row) bool { return false }, "", "in one unbroken stretch"},
		{"a hole", func(r row) bool { return r.run == 0 && r.worker == 1 && r.sequence >= 500 && r.sequence < 510 }, "count", "run 0, worker 1 lost dispatches 500 to 509"},
		{"a hole near the end", func(r row) bool { return r.run == 2 && r.worker == 1 && r.sequence == 100 }, "count", "run 2, worker 1 lost dispatch 100 inside the window"},
		{"a run inside that is not whole", func(r row) bool { return r.run == 1 && r.sequence < 3 }, "count", "run 1, worker 0 lost dispatches 0 to 2"},
		{"a stream that starts late", func(r row) bool { return r.run == 0 && r.worker == 1 && r.sequence < 450 }, "count", "to 449, which ran while the profiler was on"},
		{"a stream that ends early", func(r row) bool { return r.run == 2 && r.worker == 0 && r.sequence >= 99 }, "count", "run 2, worker 0 lost dispatches 99 to"},
		{"a whole stream", func(r row) bool { return r.run == 2 && r.worker == 0 }, "count", "run 2, worker 0 lost dispatches 0 to"},
		{"the last kernels of every stream", func(r row) bool { return r.kind == "kernel" && r.run == 2 && r.sequence >= 99 }, "count", "run 2, worker 1 lost dispatches 99 to"},
		{"the kernels of the last run", func(r row) bool { return r.kind == "kernel" && r.run == 2 }, "count", "run 2, worker 1 lost dispatches 0 to"},
		{"the kernels of the first run", func(r row) bool { return r.kind == "kernel" && r.run == 0 }, "count", "to 599, which ran while the profiler was on"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := simulate(t, 1, slices.Repeat([]phase{config(2, 600, tagged, paced)}, 3)...)
			s.keep(s.kernel(0, 300).start-20_000, traceEpoch+s.result.Runs[2].BeginUnixNs-unixEpoch+70_000_000)
			s.drop(test.lost)
			wantFailed(t, s.verifyWindow(t, allColumns), test.failed, test.says)
			wantStatus(t, s.verify(t, allColumns), Fail, "count")
		})
	}
}

func TestAWindowWithoutTagsIsNotVouchedFor(t *testing.T) {
	s := simulate(t, 1, config(1, 600, paced))
	s.keep(s.kernel(0, 100).start-20_000, s.kernel(0, 400).end)
	v := s.verifyWindow(t, allColumns)
	wantFailed(t, v, "", "run with --tag")
	wantStatus(t, v, NotCheckable, "count")
	if want := []Stretch{{"worker 0", 301, "dispatches 100 to 400"}}; !slices.Equal(v.Window, want) {
		t.Errorf("covers %v, want %v", v.Window, want)
	}
}

func TestCallsPastAWindowsKernelsNeedRecords(t *testing.T) {
	s := simulate(t, 1, config(1, 600, tagged, paced))
	s.result.Records = nil
	s.keep(0, s.kernel(0, 400).end)
	wantStatus(t, s.verifyWindow(t, allColumns), Pass, "count")
	s.drop(func(r row) bool { return r.kind == "kernel" && r.sequence > 200 })
	wantStatus(t, s.verifyWindow(t, allColumns), NotCheckable, "count")
}

func TestPauses(t *testing.T) {
	unsynced := func(c *phase) { c.SyncEvery = 0 }
	for _, test := range []struct {
		name         string
		lost         func(row) bool
		failed, says string
	}{
		{"all that was in flight is traced", func(r row) bool { return r.run == 2 }, "", ""},
		{"none of that is", func(r row) bool { return r.run == 2 || r.run == 1 && r.sequence >= 70 && r.kind == "kernel" }, "", ""},
		{"the pause is ignored", func(row) bool { return false }, "count", "run 2 has 400 kernels in the trace, but ran while the profiler was paused"},
		{"the pausing run is lost", func(r row) bool { return r.run == 1 || r.run == 2 }, "count", "run 1"},
		{"one kernel before the pause is lost", func(r row) bool { return r.run == 2 || r.run == 1 && r.sequence == 5 && r.kind == "kernel" }, "count", "lost dispatch 5, which ran before the pause"},
		{"the run before is lost", func(r row) bool { return r.run == 0 || r.run == 2 }, "count", "run 0"},
		{"the resume is ignored", func(r row) bool { return r.run >= 2 }, "count", "run 3"},
		{"pause and resume are exchanged", func(r row) bool { return r.run == 3 }, "count", "run 3"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := simulate(t, 1, config(2, 200, tagged, control("resume")), config(2, 300, tagged, unsynced, control("pause")),
				config(2, 200, tagged, control("paused")), config(2, 200, tagged, control("resume")))
			s.rows = slices.DeleteFunc(s.rows, test.lost)
			wantFailed(t, s.verify(t, allColumns), test.failed, test.says)
			if v := s.verify(t, "name,start_ns,end_ns,grid,block"); (v.Verdict == Pass) != (test.failed == "") {
				t.Errorf("with no ids:\n%s", v.table())
			}
		})
	}
}

func TestARightPausePasses(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		phases := rapid.SliceOfN(rapid.Custom(drawPhase), 4, 4).Draw(r, "phases")
		phases[1].Profiler, phases[2].Profiler = "pause", "paused"
		s, columns := simulate(t, 1, phases...), drawColumns(r)
		var pause int64
		for _, k := range s.rows {
			if k.run == 1 && k.kind == "call" && k.name != "cuStreamSynchronize" {
				pause = max(pause, k.end)
			}
		}
		pause += rapid.Int64Range(0, 3_000_000).Draw(r, "still traced for")
		// A worker that polls goes on before its kernel has ended.
		s.rows = slices.DeleteFunc(s.rows, func(k row) bool { return k.run == 2 || k.run == 1 && k.end > pause+20_000 })
		if rapid.Bool().Draw(r, "namespace") {
			s.renumber()
		}
		if rapid.Bool().Draw(r, "no records") {
			s.result.Records = nil
		}
		if v := s.verify(t, columns); v.Verdict != Pass {
			r.Fatalf("a right trace failed with %s\n%s", columns, v.table())
		}
	})
}
