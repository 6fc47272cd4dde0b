package smi

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspin/gpuspin/results"
)

const second = int64(time.Second)

// watchFor takes a first reading, and then one a second for that long.
func watchFor(t *testing.T, seconds int64, mock func(*testing.T, ...string) (library, error), flags string) results.Health {
	t.Helper()
	lib, err := mock(t, strings.Fields(flags)...)
	if err != nil {
		t.Fatal(err)
	}
	device := new(Device)
	device.gpu, err = lib.find(0x100)
	if err != nil {
		t.Fatal(err)
	}
	w := device.Watch()
	for at := range seconds + 1 {
		w.Read(func() int64 { return at * second }, true)
	}
	return w.Health()
}

// failing is what two seconds of either mock's faults add up to.
func failing(celsius, watts float64, events [2]string, throttling ...string) results.Health {
	return results.Health{
		MaxTemperatureC: &celsius, MaxPowerW: &watts, ThrottledNs: new(second / 2), Throttling: throttling,
		CorrectedECC: new(uint64(10)), UncorrectedECC: new(uint64(2)), RetiredRows: new(uint64(4)), PCIeReplays: new(uint64(14)),
		EventCount: new(uint64(2)), Events: []results.HealthEvent{{UnixNs: second, Name: events[0]}, {UnixNs: second, Name: events[1]}},
	}
}

func failingNVIDIA() results.Health {
	return failing(61, 350.5, [2]string{"Xid 79", "GPU lost"}, "hardware_thermal", "power_brake", "power_cap", "software_thermal")
}

func failingAMD() results.Health {
	return failing(71, 550, [2]string{"VM fault", "GPU reset"}, "memory_thermal", "power_cap", "thermal")
}

func wantHealth(t *testing.T, want results.Health, mock func(*testing.T, ...string) (library, error), flags string) {
	t.Helper()
	got := watchFor(t, 2, mock, flags)
	if len(got.Samples) != 2 || !cmp.Equal(got.Samples[1].TemperatureC, want.MaxTemperatureC) {
		t.Errorf("%s: the samples are %+v", flags, got.Samples)
	}
	got.Samples = nil
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s:\n%s", flags, diff)
	}
}

func TestHealth(t *testing.T) {
	t.Parallel()
	wantHealth(t, failingNVIDIA(), mockNVML, "-DFAILING")
	volta := failingNVIDIA()
	volta.RetiredRows = new(uint64(8))
	wantHealth(t, volta, mockNVML, "-DFAILING -DVOLTA")
	wantHealth(t, results.Health{MaxTemperatureC: new(61.0), MaxPowerW: new(350.5), ThrottledNs: new(int64(0)), Throttling: []string{}}, mockNVML, "-DOLD")

	wantHealth(t, failingAMD(), mockAMDSMI, "-DROCM=7")
	wantHealth(t, failingAMD(), mockAMDSMI, "-DROCM=8")
	uncounted := failingAMD()
	uncounted.ThrottledNs, uncounted.Throttling = new(2*second), []string{"power_cap", "thermal"}
	wantHealth(t, uncounted, mockAMDSMI, "-DROCM=6")
	wantHealth(t, results.Health{}, mockAMDSMI, "-DROCM=7 -DUNSUPPORTED")
}

func TestSamplesAreThinnedEvenly(t *testing.T) {
	t.Parallel()
	const seconds = 1234
	var gaps []int64
	samples := watchFor(t, seconds, mockNVML, "").Samples
	for i := range samples[:len(samples)-2] {
		gaps = append(gaps, samples[i+1].UnixNs-samples[i].UnixNs)
	}
	if n := len(samples); n < 100 || n > mostSamples || samples[0].UnixNs != second || samples[n-1].UnixNs != seconds*second || len(slices.Compact(gaps)) != 1 {
		t.Errorf("%d samples end at %d, with the gaps %v", n, samples[n-1].UnixNs, gaps)
	}
}
