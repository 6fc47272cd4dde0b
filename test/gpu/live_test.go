package gpu_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
	"github.com/gpuspin/gpuspin/test/receiver"
)

func TestHealthIsSampled(t *testing.T) {
	result, outcome := onGPU(t, "run --duration 2200ms --interval 1s --expect health.temperature>10 --expect health.events==0")
	health := result.Runs[0].Health[0]
	text, _ := json.Marshal(health)
	t.Logf("%s\n%s", outcome.Stderr, text)
	if len(health.Samples) < 2 || health.MaxPowerW == nil || health.ThrottledNs == nil || result.Devices[0].UUID == nil {
		t.Error("the samples, the power, the time throttled or the UUID are missing")
	}
}

// watching is all that a soak can turn on.
func watching(r *receiver.Receiver) string {
	return fmt.Sprintf(" --interval 1s --otlp %s --otlp-metrics %s", r.URL, r.URL)
}

func wantWatched(b *testing.B, result *results.Result, arrived uint64) {
	b.Helper()
	if sent := result.Trace; !sent.Live || sent.Spans != arrived || len(result.Runs[0].Health) == 0 {
		b.Fatalf("%d spans arrived, against %+v, with the health %+v", arrived, sent, result.Runs[0].Health)
	}
}

// BenchmarkWatchingCost compares a run that is watched in every way with one
// that does not even sample its health. A short run is the harder case, since
// it sends the whole budget of spans in little time.
func BenchmarkWatchingCost(b *testing.B) {
	const rounds, length = 5, " --duration 3500ms"
	for _, route := range [][2]string{{"threads", "-t 8 --spin 0 --sync-every 1000"}, {"record", record}} {
		b.Run(route[0], func(b *testing.B) {
			r := receiver.Start(b, "http/protobuf", receiver.Options{CountOnly: true, Skim: true})
			run := func(flags string) *results.Result {
				result, _ := onGPU(b, "run "+route[1]+length+flags)
				b.Logf("%.15s: %.0f dispatches a second", flags, rates(result)[0])
				return result
			}
			medians := alternate(rounds, func() float64 { return rates(run(" --health off"))[0] }, func() float64 {
				before := r.Count()
				result := run(watching(r))
				wantWatched(b, result, r.Count()-before)
				return rates(result)[0]
			})
			b.ReportMetric(medians[0], "bare/s")
			b.ReportMetric(medians[1], "watched/s")
			b.ReportMetric(medians[1]/medians[0], "ratio")
		})
	}
}

// BenchmarkSoakFootprint watches the fastest route for 5 minutes. Its memory is
// flat if the last minute's peak is that of the second.
func BenchmarkSoakFootprint(b *testing.B) {
	r, spool := receiver.Start(b, "http/protobuf", receiver.Options{CountOnly: true, Skim: true}), b.TempDir()
	line := "run --duration 5m -o result.json --backend " + needGPU(b) + " " + record + watching(r)
	soak := programs.LongCommand(b, 7*time.Minute, []string{"TMPDIR=" + spool}, append([]string{programs.Path(b, "gpuspin")}, strings.Fields(line)...)...)
	if err := soak.Start(); err != nil {
		b.Fatal(err)
	}
	var residentMiB, diskMB []float64
	for range 300 {
		time.Sleep(time.Second)
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", soak.Process.Pid))
		_, rest, _ := strings.Cut(string(status), "VmRSS:")
		var kib float64
		if _, err := fmt.Sscan(rest, &kib); err != nil {
			break
		}
		residentMiB, diskMB = append(residentMiB, kib/1024), append(diskMB, float64(bytesUnder(spool)+bytesUnder(soak.Dir))/1e6)
	}
	if err := soak.Wait(); err != nil || len(residentMiB) < 290 {
		b.Fatalf("the soak ended after %d s: %v", len(residentMiB), err)
	}
	result := programs.Outcome{Dir: soak.Dir}.Result(b, "result.json")
	wantWatched(b, result, r.Count())
	b.Logf("%+v\n%+v\n%q", result.Trace, result.Runs[0].Pace, result.Warnings)
	b.ReportMetric(rates(result)[0], "dispatches/s")
	b.ReportMetric(slices.Max(residentMiB[60:120]), "minute2-MiB")
	b.ReportMetric(slices.Max(residentMiB[240:]), "minute5-MiB")
	b.ReportMetric(slices.Max(diskMB), "disk-MB")
}

func bytesUnder(dir string) (total int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += info.Size()
		}
		return nil
	})
	return total
}
