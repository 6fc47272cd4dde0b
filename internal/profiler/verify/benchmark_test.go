package verify

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	self "github.com/gpuspin/gpuspin/internal/system/process"
	"github.com/gpuspin/gpuspin/test/programs"
)

const plainColumns = "name,start_ns,end_ns,pid,tid,stream,device,grid,block"

// BenchmarkMillionRows alternates a whole verdict with encoding/csv's reading of
// the same file, and reports the ratio of their medians.
func BenchmarkMillionRows(b *testing.B) {
	for _, test := range []struct {
		name, columns    string
		shuffle, records bool
	}{
		{"plain", plainColumns, false, false},
		{"three-columns", "name,start_ns,end_ns", false, false},
		{"records", plainColumns, false, true},
		{"shuffled", plainColumns, true, false},
	} {
		b.Run(test.name, func(b *testing.B) {
			s := simulate(b, 1, config(8, 125_000, tagged, func(c *phase) { c.Markers = false }))
			slices.SortFunc(s.rows, func(a, b row) int { return int(a.start - b.start) })
			if test.shuffle {
				s.shuffle()
			}
			if !test.records {
				s.result.Records = nil
			}
			path := writeCSV(b, test.columns, s.rows)
			s.rows = nil
			var ours, theirs stopwatch
			for b.Loop() {
				theirs.time(func() { readWithStandardLibrary(b, path) })
				ours.time(func() { wantFailed(b, verifyFiles(b, s.result, Options{}, path), "") })
			}
			b.ReportMetric(median(ours.wall)/median(theirs.wall), "x-encoding/csv")
			b.ReportMetric(median(ours.cpu)/median(theirs.cpu), "x-encoding/csv-cpu")
			b.ReportMetric(median(ours.cpu)/1e6, "cpu-ms/verdict")
			b.ReportMetric(0, "ns/op")
		})
	}
}

type stopwatch struct{ wall, cpu []float64 }

func (s *stopwatch) time(work func()) {
	cpu := func() int64 {
		var now unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now) // Linux always has this clock.
		return now.Nano()
	}
	runtime.GC()
	began, used := time.Now(), cpu()
	work()
	s.wall, s.cpu = append(s.wall, float64(time.Since(began))), append(s.cpu, float64(cpu()-used))
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// The baseline is encoding/csv at its fastest, reusing its record.
func readWithStandardLibrary(b *testing.B, path string) {
	file, err := os.Open(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	reader := csv.NewReader(file)
	reader.ReuseRecord = true
	for err == nil {
		_, err = reader.Read()
	}
	if !errors.Is(err, io.EOF) {
		b.Fatal(err)
	}
}

// BenchmarkTenMillionDispatches runs the program on a trace with a mark and a
// call for each dispatch, and with records. It reports the peak memory, and the
// time against encoding/csv's for the same file, which takes up to 3 GB.
func BenchmarkTenMillionDispatches(b *testing.B) {
	for _, every := range []uint64{1000, 1} {
		b.Run(fmt.Sprint("sync-every-", every), func(b *testing.B) {
			var s simulation
			path, add, end := csvFile(b, allColumns)
			s.play(b, add, 1, config(2, 5_000_000, tagged, func(c *phase) { c.SyncEvery = every }))
			end()
			result := write(b, "result.json", "")
			if err := s.result.Write(result); err != nil {
				b.Fatal(err)
			}
			program := programs.Path(b, "gpuspin")
			var theirs, ours stopwatch
			var peakKiB int64
			for b.Loop() {
				theirs.time(func() { readWithStandardLibrary(b, path) })
				self.ForgetPeakMemory()
				cmd, began := exec.CommandContext(b.Context(), program, "verify", result, path, "--require", "durations,marks,calls,syncs,timeline"), time.Now()
				if output, err := cmd.CombinedOutput(); err != nil {
					b.Fatalf("%v\n%s", err, output)
				}
				ours.wall = append(ours.wall, float64(time.Since(began)))
				ours.cpu = append(ours.cpu, float64(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()))
				peakKiB = max(peakKiB, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
			}
			b.ReportMetric(float64(peakKiB)/1024, "peak-MiB")
			b.ReportMetric(median(ours.wall)/median(theirs.wall), "x-encoding/csv")
			b.ReportMetric(median(ours.cpu)/median(theirs.cpu), "x-encoding/csv-cpu")
			b.ReportMetric(median(ours.cpu)/1e9, "cpu-s/verdict")
			b.ReportMetric(0, "ns/op")
		})
	}
}
