package smi

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gpuspin/gpuspin/results"
	_ "github.com/gpuspin/gpuspin/test/seeded"
)

// metered samples a PCIe 5 counter that has these values, a gap apart.
func metered(narrow bool, gap time.Duration, values ...uint64) results.Traffic {
	var (
		now   = time.Unix(1, 0)
		value uint64
	)
	meter := Meter{fastest: 63e9, now: func() time.Time { return now }, read: func() (counters, error) {
		return counters{transmitted: counter{bytes: value, narrow: narrow}}, nil
	}}
	for _, value = range values {
		meter.Sample()
		now = now.Add(gap)
	}
	return meter.Traffic(time.Second)
}

func TestMeterFollowsAnyNumberOfWraps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first := rapid.Uint32().Draw(t, "first")
		values, want := []uint64{uint64(first)}, uint64(0)
		for _, step := range rapid.SliceOf(rapid.Uint32()).Draw(t, "steps") {
			want += uint64(step)
			values = append(values, uint64(first+uint32(want)))
		}
		got := metered(true, SampleInterval, values...)
		if *got.TransmittedBytes != want || *got.TransmittedGigabytesPerSecond != float64(want)/1e9 {
			t.Fatalf("got %d bytes at %v GB/s, want %d", *got.TransmittedBytes, *got.TransmittedGigabytesPerSecond, want)
		}
	})
}

func TestMeterDoesNotGuess(t *testing.T) {
	for why, got := range map[string]results.Traffic{
		"70ms apart": metered(true, 70*time.Millisecond, 1, 2, 3),
		"reset":      metered(false, SampleInterval, 10, 5, 20),
	} {
		if got.TransmittedBytes != nil || got.TransmittedGigabytesPerSecond != nil || !strings.Contains(*got.Unavailable, why) {
			t.Errorf("%s: %+v", why, got)
		}
	}
	if got := metered(true, time.Second, 1<<33, 1<<35); *got.TransmittedBytes != 3<<33 {
		t.Errorf("a counter that turned out wide gave %d", *got.TransmittedBytes)
	}
}
