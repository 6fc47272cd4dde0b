package verify

import (
	"slices"
	"testing"
)

// Each fault that a profiler has really had, and some that one could have.
func TestPlantedFaults(t *testing.T) {
	plain := []phase{config(2, 600, streams(2))}
	tags := []phase{config(2, 600, streams(2), tagged)}
	for _, test := range []struct {
		name      string
		processes int
		phases    []phase
		plant     func(*simulation)
		failed    string
		says      string
	}{
		{"a varying share of kernels lost", 1, slices.Repeat(plain, 3),
			func(s *simulation) { s.drop(func(r row) bool { return r.run == 1 && r.sequence%7 == 3 }) },
			"count", "run 1 has 1,028 kernels in the trace, and should have 1,200"},
		{"every launch call lost, and the syncs kept", 1, tags,
			func(s *simulation) {
				s.rows = slices.DeleteFunc(s.rows, func(r row) bool { return r.name == "cuLaunchKernel" })
			},
			"calls", "no launch call has the correlation id of"},
		{"a part of the graph kernels seen", 1, []phase{config(2, 1000, graphs(100, 100))},
			func(s *simulation) { s.drop(func(r row) bool { return r.sequence%100 >= 40 }) },
			"count", "1,200 missing"},
		{"graph kernels given each other's durations", 1, []phase{config(1, 60, mixed, graphs(20, 20))},
			func(s *simulation) {
				a, b := s.kernel(0, 21), s.kernel(0, 22)
				shift := (b.end - b.start) - (a.end - a.start)
				a.end, b.start = a.end+shift, b.start+shift
			},
			"durations", "2 kernels have a duration outside the tolerance"},
		{"no records and no warning", 1, plain, func(s *simulation) { s.rows = nil }, "trace", "the trace holds no record"},
		{"a whole stream lost", 1, tags,
			func(s *simulation) { s.drop(func(r row) bool { return r.index == 3 }) },
			"count", "worker 1, stream 3 lost dispatches 0 to 299, which is all"},
		{"a reused stream handle given to the wrong stream", 1, slices.Repeat(tags, 3),
			func(s *simulation) {
				s.edit(func(r *row) {
					if r.run == 2 && r.index == 1 {
						r.stream--
					}
				})
			},
			"streams", "300 kernels of run 2, worker 0, stream 1 went to stream 2013"},
		{"the same without tags", 1, plain,
			func(s *simulation) {
				s.edit(func(r *row) {
					if r.index == 1 {
						r.stream--
					}
				})
			},
			"streams order", "has 600 kernels, and should have 300"},
		{"repeated correlation ids and the wrong stream", 1, []phase{config(8, 50, tagged)},
			func(s *simulation) {
				a, b := s.kernel(0, 49), s.kernel(2, 0)
				a.stream, b.stream, a.correlation = b.stream, a.stream, b.correlation
			},
			"streams correlation", "1 kernel of worker 0 went to stream 15, which is that of worker 2"},
		{"records doubled", 1, plain,
			func(s *simulation) { s.rows = append(s.rows, *s.kernel(1, 5)) },
			"duplicates", "the same times and ids as another, at dispatch 5"},
		{"one record lost and one doubled", 1, plain,
			func(s *simulation) { *s.kernel(1, 6) = *s.kernel(1, 5) },
			"duplicates", "1 record has the same times and ids as another"},
		{"a hang with a deep backlog", 1, []phase{config(1, 10_000, tagged)},
			func(s *simulation) { s.drop(func(r row) bool { return r.sequence >= 7000 }) },
			"count", "worker 0 lost dispatches 7000 to 9999"},
		{"a hang on pause", 1, []phase{config(2, 50, control("resume")), config(2, 50, control("pause")), config(2, 70, control("resume"))},
			func(s *simulation) { s.drop(func(r row) bool { return r.run > 0 }) },
			"count", "run 2 has 0 kernels in the trace, and should have 140"},
		{"the first kernels after idling lost", 1, []phase{config(2, 300, tagged, warmup(10), func(c *phase) { c.IdleNs = 2e9 })},
			func(s *simulation) {
				s.drop(func(r row) bool { return r.worker == 1 && r.sequence >= 0 && r.sequence < 3 })
			},
			"count", "worker 1 lost dispatches 0 to 2"},
		{"zero timestamps late in a run", 1, slices.Repeat(tags, 2),
			func(s *simulation) {
				s.edit(func(r *row) {
					if r.run == 1 && r.sequence >= 250 {
						r.start, r.end = 0, 0
					}
				})
			},
			"times", "200 records have a timestamp of zero"},
		{"only rank 0 traced", 4, plain,
			func(s *simulation) { s.rows = slices.DeleteFunc(s.rows, func(r row) bool { return r.pid != 10_000 }) },
			"count", "rank 3 (process 40000) has 0 kernels in the trace, and should have 1,200"},

		{"the wrong thread", 1, plain,
			func(s *simulation) { s.kernel(0, 9).tid++ }, "threads", "worker 0 has 599 kernels in the trace (as thread 10001)"},
		{"two threads exchanged", 1, tags,
			func(s *simulation) { s.edit(func(r *row) { r.tid = 20_003 - r.tid }) },
			"threads", "600 kernels of worker 0 went to thread 10002, which is worker 1"},
		{"the wrong device", 1, tags, func(s *simulation) { s.edit(func(r *row) { r.device = 4 }) }, "devices", "device 1 has no kernel"},
		{"a process that did not run", 1, plain,
			func(s *simulation) { s.kernel(0, 9).pid = 5 }, "count", "1 kernel has a process that the result does not list"},
		{"a grid in threads", 1, plain,
			func(s *simulation) { s.edit(func(r *row) { r.grid *= r.block }) },
			"geometry", "1,200 kernels have grid 4096 and block 32, but the launches had grid 128 and block 32"},
		{"one wrong tag", 1, tags, func(s *simulation) { s.kernel(0, 9).grid++ }, "geometry", "3 kernels have grid 11 and block 1, but only 2 dispatches had"},
		{"two kernels exchanged", 1, tags,
			func(s *simulation) {
				a, b := s.kernel(2, 40), s.kernel(2, 41)
				a.grid, b.grid = b.grid, a.grid
			},
			"order", "worker 1, stream 2: the kernels are out of order from dispatch 40 on"},
		{"two launches exchanged", 1, plain,
			func(s *simulation) {
				a, b := s.kernel(2, 40), s.kernel(2, 41)
				a.correlation, b.correlation = b.correlation, a.correlation
			},
			"order", "launched later"},
		{"an overlap on a stream", 1, []phase{config(2, 600, func(c *phase) { c.SyncEvery = 0 })},
			func(s *simulation) {
				s.kernel(0, 9).start, s.kernel(0, 9).end = s.kernel(0, 9).start-9000, s.kernel(0, 9).end-9000
			},
			"order", "(2.00 us is allowed), at dispatch 9"},
		{"an end before its start", 1, plain,
			func(s *simulation) { s.kernel(0, 9).end = s.kernel(0, 9).start - 1 }, "times", "an end before the start"},
		{"a clock that jumps", 1, tags,
			func(s *simulation) {
				s.edit(func(r *row) {
					if r.sequence > 100 {
						r.start, r.end = r.start+5e8, r.end+5e8
					}
				})
			},
			"timeline", "worker 0, stream 0: the sync's return comes up to 500 ms before the kernel's end, in dispatches 101 to 299"},
		{"a start from another clock", 1, plain, func(s *simulation) { s.kernel(0, 0).start = 1 }, "durations", "the worst is dispatch 0"},
		{"a lost mark", 1, plain,
			func(s *simulation) { s.rows = s.rows[1:] }, "marks", "worker 0 has 599 marks in the trace (as thread 10001), and should have 600"},
		{"a mark on another thread", 1, plain, func(s *simulation) { s.rows[0].tid++ }, "marks", "worker 1 has 601 marks"},
		{"a lost range", 1, plain, func(s *simulation) { s.rows = s.rows[:len(s.rows)-1] }, "ranges", "worker 1 has 0 ranges in the trace"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := simulate(t, test.processes, test.phases...)
			right := slices.Clone(s.rows)
			wantFailed(t, s.verify(t, allColumns), "")
			s.shuffle()
			wantFailed(t, s.verify(t, allColumns), "")

			s.rows = right
			test.plant(s)
			wantFailed(t, s.verify(t, allColumns), test.failed, test.says)
			s.shuffle()
			wantFailed(t, s.verify(t, allColumns), test.failed, test.says)
		})
	}
}

func TestTagsNameTheLoss(t *testing.T) {
	between := func(from, to int) func(int) bool { return func(n int) bool { return n >= from && n <= to } }
	for _, test := range []struct {
		name   string
		config phase
		lost   func(sequence int) bool
		says   []string
	}{
		{"a buffer", config(2, 5000, tagged), between(4096, 4351), []string{"worker 1 lost dispatches 4096 to 4351"}},
		{"one", config(2, 600, tagged), between(0, 0), []string{"worker 1 lost dispatch 0\n"}},
		{"the warm-up", config(2, 600, tagged, warmup(7)), between(-1, 1), []string{"worker 1 lost warm-up dispatches 0 to 6 and dispatches 0 to 1"}},
		{"two gaps", config(2, 600, tagged), func(n int) bool { return n == 17 || n > 590 },
			[]string{"worker 1 lost dispatch 17\n", "worker 1 lost dispatches 591 to 599"}},
		{"a period", config(2, 900, tagged), between(100, 350), []string{"worker 1 lost 251 dispatches; the place is ambiguous"}},
		{"a replay", config(2, 900, tagged, graphs(100, 100)), between(300, 399), []string{"worker 1 lost 100 dispatches; the place is ambiguous"}},
		{"part of a short replay", config(2, 900, tagged, graphs(64, 100)), between(270, 279), []string{"worker 1 lost dispatches 270 to 279"}},
		{"a long gap and a short one", config(2, 2000, tagged), func(n int) bool { return n == 9 || n >= 500 && n < 756 },
			[]string{"worker 1 lost 257 dispatches in several gaps; the place of 251 is ambiguous", "at the earliest dispatches 500 to 504"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := simulate(t, 1, test.config)
			s.drop(func(r row) bool { return r.worker == 1 && test.lost(r.sequence) })
			s.shuffle()
			wantFailed(t, s.verify(t, "name,start_ns,end_ns,grid,block"), "count", test.says...)
		})
	}
}

func TestLossOnOneStreamDoesNotCancelExtrasOnAnother(t *testing.T) {
	s := simulate(t, 1, config(2, 100, tagged))
	extra := *s.kernel(1, 99)
	extra.start, extra.end = extra.start+1e5, extra.end+1e5
	*s.kernel(0, 99) = extra
	wantFailed(t, s.verify(t, "name,start_ns,end_ns,grid,block"), "count", "worker 0 lost dispatch 99", "worker 1 has 101 kernels")
}

func TestLossIsPlacedInItsRunWithoutThreadIDs(t *testing.T) {
	s := simulate(t, 1, slices.Repeat([]phase{config(2, 400, tagged)}, 5)...)
	s.drop(func(r row) bool {
		return r.run == 1 && r.worker == 0 && r.sequence < 30 || r.run == 3 && r.worker == 1 && r.sequence == 399
	})
	v := s.verify(t, "name,start_ns,end_ns,grid,block")
	wantFailed(t, v, "count", "run 1, worker 0 lost dispatches 0 to 29", "run 3, worker 1 lost dispatch 399")
	if findings := v.check("count").Findings; len(findings) != 2 {
		t.Errorf("findings: %q, want one for each of the two streams", findings)
	}
}

func TestWrongDurationsAreFoundWithoutAnyIDs(t *testing.T) {
	s := simulate(t, 1, config(3, 100, warmup(2)))
	wantStatus(t, s.verify(t, "name,start_ns,end_ns"), NotCheckable, "durations")
	s.edit(func(r *row) { r.end = r.start + (r.end-r.start)/10 })
	wantFailed(t, s.verify(t, "name,start_ns,end_ns"), "durations")
}
