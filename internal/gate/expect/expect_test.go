package expect

import (
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/sample"
)

func apply(t *testing.T, result *results.Result, text string) (results.Gate, error) {
	t.Helper()
	gate, err := Parse(text, result.Runs[0].Workload)
	if err != nil {
		t.Fatal(err)
	}
	err = Apply(result, []Gate{gate})
	return result.Gates[0], err
}

// twoDevices has 300k/s in all, of which device 1 gives 50k/s.
func twoDevices() *results.Result {
	run := sample.Dispatch(2, 300e3)
	run.Devices = []results.Device{sample.Device(0), sample.Device(1), sample.Device(2)}
	run.Devices[1].PCIe.Width = new(8)
	run.Workers[0].WallNs = new(int64(4e6))
	run.Workers[1].WallNs, run.Workers[1].Device = new(int64(20e6)), 1
	return sample.Result(run)
}

func job() *results.Result {
	return sample.Result(sample.Rank(0, 2, 200e3).Runs[0], sample.Rank(1, 2, 80e3).Runs[0])
}

func sharedDevice() *results.Result {
	result := job()
	result.Runs[1].Host = result.Runs[0].Host
	return result
}

func TestGates(t *testing.T) {
	sweep := func() *results.Result { return sample.Result(sample.Dispatch(1, 100e3), sample.Dispatch(8, 500e3)) }
	for _, c := range []struct {
		gate   string
		result *results.Result
		pass   bool
		detail string
	}{
		{"rate>=200k", sample.Repeats(200e3), true, "200k/s"},
		{"rate > 200k/s", sample.Repeats(200e3), false, "200k/s"},
		{"rate>=200k", sample.Repeats(199_990), false, "199990 dispatches/s"},
		{"rate>=200k", sample.Repeats(210e3, 20e3, 205e3), true, "205k/s (median of 3)"},
		{"rate>=200k", sample.Repeats(190e3, 900e3, 195e3), false, "195k/s"},
		{"rate>=200k", sweep(), false, "100k/s at threads=1"},
		{"rate>=50k", sweep(), true, "100k/s at threads=1, the closest of 2"},
		{"devices==1", sweep(), true, "1 throughout"},
		{"round_trip.p99<50us", sample.Repeats(1e5), true, "20.0 us"},
		{"round_trip.p99.9<=39us", sample.Repeats(1e5), false, "40.0 us"},
		{"gap.p50<1s", sample.Repeats(1e5), false, "no value"},
		{"gap.p50!=1s", sample.Repeats(1e5), false, "no value"},
		{"devices==3", twoDevices(), false, "2"},
		{"devices==2", twoDevices(), true, "2"},
		{"device.rate>=100k", twoDevices(), false, "50.0k/s on device 1"},
		{"pcie.width==16", twoDevices(), false, "8 on device 1"},
		{"rate>=280k", job(), true, "280k/s"},
		{"devices==2", job(), true, "2"},
		{"devices==2", sharedDevice(), false, "1"},
		{"device.rate>=100k", job(), false, "80.0k/s on device 0 of rank 1 on node1"},
		{"rate>=40GB/s", sample.Result(sample.Copy("h2d", results.Pair{}, 1<<20, 39)), false, "39.0 GB/s"},
		{"busbw>=15", sample.Result(sample.Collective(0, 2, 1<<20, 10), sample.Collective(1, 2, 1<<20, 10)), true, "15.0 GB/s"},
		{"rate>=15", sample.Result(sample.Collective(0, 2, 1<<20, 10), sample.Collective(1, 2, 1<<20, 10)), false, "10.0 GB/s"},
	} {
		gate, err := apply(t, c.result, c.gate)
		code, status := exit.Check, results.Failed
		if c.pass {
			code, status = exit.OK, results.OK
		}
		if gate.Passed != c.pass || !strings.HasPrefix(gate.Detail, c.detail) || exit.Of(err) != code || c.result.Status != status {
			t.Errorf("%s: got %+v, %v and status %s; want passed %v with %q", c.gate, gate, err, c.result.Status, c.pass, c.detail)
		}
	}
}

func TestARunThatWentWrongKeepsItsOwnExitCode(t *testing.T) {
	result := sample.Repeats(900e3)
	result.Status, result.Runs[0].Status = results.Stalled, results.Stalled
	if gate, err := apply(t, result, "rate>=1"); gate.Passed || err != nil || result.Status != results.Stalled {
		t.Errorf("got %+v, %v and status %s", gate, err, result.Status)
	}
}

func TestBadExpressionsSayWhy(t *testing.T) {
	for _, c := range []struct {
		text     string
		workload results.Workload
		want     string
	}{
		{"rtae>=1", results.Dispatch, "the nearest is rate"},
		{"roundtrip.p99<1us", results.Dispatch, "the nearest is round_trip.p99"},
		{"rate", results.Dispatch, "in quotes"},
		{"rate=>1", results.Dispatch, "one of <"},
		{"rate>=-1", results.Dispatch, "negative"},
		{"rate>=NaN", results.Dispatch, "not a number"},
		{"rate>=5us", results.Dispatch, "not a number"},
		{"launch.p50<50", results.Dispatch, "not a duration"},
		{"devices==1.5", results.Dispatch, "not a whole number"},
		{"busbw>1", results.Dispatch, "a dispatch run has no metric busbw"},
		{"rate>=40G", results.Copy, "in GB/s"},
		{"rate>=" + strings.Repeat("1", 300), results.Dispatch, "limit"},
	} {
		if _, err := Parse(c.text, c.workload); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40s: got %v, want %q", c.text, err, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"rate>=200k", "round_trip.p99 < 50us", "devices==8", "worker.rate!=1e3/s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if gate, err := Parse(text, results.Dispatch); err == nil {
			result := sample.Repeats(1e5)
			if err := Apply(result, []Gate{gate}); result.Gates[0].Passed != (err == nil) {
				t.Errorf("%q: %+v, but %v", text, result.Gates[0], err)
			}
		}
	})
}
