package report

import (
	"encoding/csv"
	"encoding/xml"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/perf/benchfmt"

	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/internal/gate/compare"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/sample"
)

func regression() Subject {
	side := func(rates ...float64) compare.Input {
		return compare.Input{Path: "side", Files: []resultset.File{{Result: sample.Repeats(rates...)}}}
	}
	c, _ := compare.Compare(side(100, 101, 102, 103, 104, 105), side(80, 81, 82, 83, 84, 85), compare.Options{Metrics: []metric.Metric{metric.Rate}, ThresholdPercent: 5})
	return Comparison(c)
}

func lostKernel() *verify.Verdict {
	return &verify.Verdict{
		Verdict: verify.Fail, Expected: 10, Found: 9, Others: []verify.Other{{Name: "other", Count: 1}},
		Traces: []profile.Source{{Path: "trace", Format: "nsys"}}, Notes: []string{"a note"},
		Checks: []verify.Check{
			{Name: "count", Status: verify.Fail, Detail: "9 of 10", Findings: []string{"lost 4"}},
			{Name: "order", Status: verify.Pass, Detail: "in order"}, {Name: "markers", Status: verify.NotCheckable, Detail: "none"},
		},
	}
}

func failedValidation() Subject {
	return validationSubject{Report: &validate.Report{
		Version: 1, Verdict: verify.Fail, Profiler: "nsys", Backend: new("cuda"), Devices: []results.Device{sample.Device(0)},
		Workloads: []*validate.Outcome{{
			Name: "burst", Verdict: verify.Fail, Failed: 1, Reproduce: "again", Overhead: &validate.Overhead{Slowdown: 2},
			Attempts: []validate.Attempt{{Number: 1, Verdict: verify.Fail, Detail: "lost one", Trace: lostKernel()}},
		}, {
			Name: "idle", Verdict: verify.Fail, Failed: 1,
			Attempts: []validate.Attempt{{Number: 1, Verdict: verify.Fail, Failure: validate.Hung, Detail: "it hung", Output: []string{"last words"}}},
		}},
	}}
}

func everyKind() []Subject {
	gated := threadSweep()
	gated.Gates, gated.Warnings, gated.Error = []results.Gate{{Expression: "rate>=1M", Detail: "low"}}, []string{"careful"}, new("wrong")
	return []Subject{
		of(sample.Repeats(1e5)), of(gated), of(mergedJob(3, 0, 1)), of(peers()),
		of(sample.Result(sample.Collective(0, 1, 1<<10, 1), sample.Collective(0, 1, 1<<20, 10))),
		regression(), verdictSubject{Verdict: lostKernel()}, failedValidation(),
	}
}

func csvRows(t *testing.T, text string) []map[string]string {
	t.Helper()
	lines, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	var rows []map[string]string
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, name := range lines[0] {
			row[name] = line[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func TestCSV(t *testing.T) {
	rows := csvRows(t, rendered(t, "csv", of(threadSweep()), of(peers())))
	run := rows[3]
	if len(rows) != 6 || run["threads"] != "8" || run["repeat"] != "1" || run["dispatches_per_second"] != "440000" || run["launch_p99_9_ns"] != "12000" {
		t.Errorf("got %d rows, and %v", len(rows), run)
	}
	if run["event_ns"] != "" || run["gap_p50_ns"] != "" || rows[5]["gigabytes_per_second"] != "16" || rows[5]["pair"] != "1to0" {
		t.Errorf("got %v and %v", run, rows[5])
	}
	if workers := csvRows(t, rendered(t, "csv-workers", of(threadSweep()))); len(workers) != 18 || workers[8]["worker"] != "7" || workers[8]["dispatches_per_second"] != "50000" {
		t.Errorf("got %v", workers)
	}
}

func TestBenchLeavesOutFailedRuns(t *testing.T) {
	result := threadSweep()
	result.Runs[0].Status = results.Failed
	var rates []float64
	for reader := benchfmt.NewReader(strings.NewReader(rendered(t, "bench", of(result))), "bench"); reader.Scan(); {
		switch record := reader.Result().(type) {
		case *benchfmt.SyntaxError:
			t.Error(record)
		case *benchfmt.Result:
			rate, _ := record.Value("dispatches/s")
			rates = append(rates, rate)
			if record.GetConfig("backend") != "cuda" || !strings.Contains(record.Name.String(), "/threads=") {
				t.Errorf("got %+v", record)
			}
		}
	}
	if !slices.Equal(rates, []float64{110e3, 400e3, 440e3}) {
		t.Errorf("rates %v", rates)
	}
}

func TestJUnitFailsWhenItsSubjectDid(t *testing.T) {
	noDevice := of(&results.Result{Status: results.Failed})
	undecided := Comparison(&compare.Comparison{Verdict: compare.Undecided})
	fails := []bool{false, true, true, false, false, true, true, true, true, true}
	for i, subject := range append(everyKind(), noDevice, undecided) {
		var got struct {
			Tests    int `xml:"tests,attr"`
			Failures int `xml:"failures,attr"`
		}
		if err := xml.Unmarshal([]byte(rendered(t, "junit", subject)), &got); err != nil || got.Tests == 0 || got.Failures > 0 != fails[i] {
			t.Errorf("subject %d: %+v, %v", i, got, err)
		}
	}
}

const hostile = "=HYPERLINK(\"x\")|<script>alert(1)</script>[a](b)`c`\x1b[31m\nBenchmarkForged 1 1 ns/op\u202e"

// poison sets every string within value to hostile, but for those that choose
// the layout.
func poison(value reflect.Value) {
	switch value.Kind() {
	case reflect.String:
		if value.CanSet() && value.Type() != reflect.TypeFor[results.Workload]() && value.String() != "ok" {
			value.SetString(hostile)
		}
	case reflect.Pointer:
		poison(value.Elem())
	case reflect.Interface:
		if value.CanSet() && !value.IsNil() {
			inner := reflect.New(value.Elem().Type()).Elem()
			inner.Set(value.Elem())
			poison(inner)
			value.Set(inner)
		}
	case reflect.Struct:
		for _, field := range value.Fields() {
			poison(field)
		}
	case reflect.Slice:
		for i := range value.Len() {
			poison(value.Index(i))
		}
	}
}

func TestEveryStringStaysTextInEveryFormat(t *testing.T) {
	for i, subject := range everyKind() {
		poison(reflect.ValueOf(subject))
		formats := []string{"table", "markdown", "html", "csv", "junit"}
		if Results([]Subject{subject}) != nil {
			formats = append(formats, "csv-workers", "bench")
		}
		for _, format := range formats {
			text := rendered(t, format, subject)
			forbidden := slices.Concat(map[string][]string{
				"markdown": {"<script", "[a](b)", ")|", "`c`"}, "html": {"<script"}, "junit": {"<script"},
			}[format], []string{"\x1b", "\u202e"})
			if format != "table" {
				forbidden = append(forbidden, "\nBenchmarkForged")
			}
			for _, fragment := range forbidden {
				if strings.Contains(text, fragment) {
					t.Errorf("subject %d, %s: %q got through", i, format, fragment)
				}
			}
			if !strings.Contains(text, "HYPERLINK") {
				t.Errorf("subject %d, %s: the text is gone", i, format)
			}
			if strings.HasPrefix(format, "csv") {
				for _, row := range csvRows(t, text) {
					for name, cell := range row {
						if strings.HasPrefix(cell, "=") {
							t.Errorf("subject %d, %s: %s is a formula", i, format, name)
						}
					}
				}
			}
		}
	}
}

func TestSweepChartHasALineForEachOtherSetting(t *testing.T) {
	var runs []results.Run
	for _, direction := range []string{"h2d", "d2h"} {
		for _, size := range []uint64{1 << 20, 512, 4 << 10} {
			runs = append(runs, sample.Copy(direction, results.Pair{}, size, float64(size)))
			// The count follows from the size, and so makes no lines of its own.
			config := runs[len(runs)-1].Config.(results.CopyConfig)
			config.Iterations = 1 << 30 / size
			runs[len(runs)-1].Config = config
		}
	}
	c := of(sample.Result(runs...)).document().charts[0]
	if c.title != "Rate against size" || !slices.Equal(c.categories, []string{"512", "4K", "1M"}) ||
		len(c.lines) != 2 || c.lines[1].name != "direction=d2h" || c.lines[1].marks[0] != (mark{x: 2, y: 1 << 20}) {
		t.Errorf("got %+v", c)
	}
}

func TestRateOverTimeLeavesOutThePartialInterval(t *testing.T) {
	run := sample.Dispatch(1, 1e5)
	if got := timeChart(&run, "").lines[0].marks; len(got) != 4 || got[1] != (mark{x: 1.5e6, y: 1e5}) {
		t.Errorf("got %v", got)
	}
}

func TestTheFirstBenchFigureFallsWhenThingsGetBetter(t *testing.T) {
	for want, run := range map[string]results.Run{
		" 2000 10000 ns/op 100000 dispatches/s": sample.Dispatch(2, 1e5),
		" 1 25000 ns/MB 40 GB/s":                sample.Copy("h2d", results.Pair{}, 1<<20, 40),
		" 1 100 ns/op 10 GB/s":                  sample.Collective(0, 1, 1000, 10),
	} {
		if text := rendered(t, "bench", of(sample.Result(run))); !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
}

func TestManyRanksKeepTheirNumbersInTheChart(t *testing.T) {
	var runs []results.Run
	for rank := range 64 {
		runs = append(runs, sample.Rank(rank, 64, map[bool]float64{true: 7e4, false: 1e5}[rank == 41]).Runs[0])
	}
	if c := of(sample.Result(runs...)).document().charts[0]; len(c.bars) != 64 || c.bars[0].label != "rank 41 on node41" {
		t.Errorf("got %+v", c)
	}
}

func TestASurveyKeepsStringsAsText(t *testing.T) {
	var subjects []Subject
	for i := range 30 {
		result := sample.Host(i%3, i/3, 1e5-3e4*float64(i/15), 1e5/float64(1+i%3/2))
		result.Runs[0].Host.Name += hostile
		result.Labels = map[string]string{hostile: fmt.Sprint(hostile, i/15)}
		subjects = append(subjects, resultSubject{Result: result, source: source{hostile}})
	}
	for _, format := range []string{"markdown", "html", "junit"} {
		if text := rendered(t, format, subjects...); strings.Contains(text, "<script") || strings.Contains(text, "\x1b") || !strings.Contains(text, "HYPERLINK") {
			t.Errorf("%s:\n%s", format, text)
		}
	}
}
