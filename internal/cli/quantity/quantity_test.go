package quantity

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestParseCount(t *testing.T) {
	for text, want := range map[string]uint64{
		"0": 0, "1000": 1000, "1_000": 1000, "10k": 10_000, "1e6": 1e6, "1.5M": 1_500_000, "2G": 2e9, "010": 10,
		"9007199254740993": 9007199254740993, "9223372036854775807": 1<<63 - 1,
	} {
		if got, err := ParseCount(text); got != want || err != nil {
			t.Errorf("%q = %d, %v; want %d", text, got, err, want)
		}
	}
	for text, why := range map[string]string{
		"": "not a number", "-1": "negative", "1.5": "whole", "1e-1": "whole", "0x10": "not a number", "1__0": "not a number",
		"NaN": "not a number", "10m": "ambiguous", "9223372036854775808": "too large", "1e999": "too large", "1e99999": "not a number",
	} {
		if _, err := ParseCount(text); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%q: %v; want an error with %q", text, err, why)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]uint64{"1": 1, "64K": 64 << 10, "64m": 64 << 20, "1GiB": 1 << 30, "1.5KB": 1536} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("%q = %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestParseList(t *testing.T) {
	for text, want := range map[string][]uint64{
		"1,2, 8": {1, 2, 8}, "1..4": {1, 2, 3, 4}, "0..10:5,7": {0, 5, 10, 7}, "1..20:x4": {1, 4, 16}, "3..3": {3}, "1..5:9": {1},
		"4e18..9e18:x2": {4e18, 8e18},
	} {
		if got, err := ParseList(text, ParseCount); !slices.Equal(got, want) || err != nil {
			t.Errorf("%q = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"1,", "4..1", "0..8:x2", "1..8:x1", "1..8:0", "1..1e9", "1..", "1..2..3"} {
		if got, err := ParseList(text, ParseCount); err == nil {
			t.Errorf("%q = %v; want an error", text, got)
		}
	}
	want := []time.Duration{time.Microsecond, 10 * time.Microsecond, 100 * time.Microsecond}
	if got, err := ParseList("1us..100us:x10", ParseDuration); !slices.Equal(got, want) || err != nil {
		t.Errorf("durations = %v, %v", got, err)
	}
}

func TestFormat(t *testing.T) {
	for want, got := range map[string]string{
		"1,234,567": Count(1234567), "999": Count(999), "14.6M": Rate(14.6e6), "1.00M": Rate(999_700), "0": Rate(0),
		"999 ns": Nanoseconds(999), "9.52 us": Nanoseconds(9520), "120 s": Nanoseconds(120e9), "64M": Size(64 << 20), "1025": Size(1025),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzParseList(f *testing.F) {
	for _, seed := range []string{"1,2k", "1..64:x2", "1e3..2e3:1_00", "1us..1ms:x10", "64MiB"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		sizes, _ := ParseList(text, ParseSize)
		numbers, _ := ParseList(text, ParseNumber)
		durations, _ := ParseList(text, ParseDuration)
		if max(len(sizes), len(numbers), len(durations)) > MaxPoints {
			t.Error("past the limit of points")
		}
		for _, size := range sizes {
			if back, err := ParseSize(Size(size)); back != size || err != nil {
				t.Errorf("%d came back as %d, %v", size, back, err)
			}
		}
		if slices.ContainsFunc(durations, func(d time.Duration) bool { return d < 0 }) {
			t.Errorf("a range overflowed: %v", durations)
		}
	})
}
