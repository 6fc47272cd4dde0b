package flagvalue

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
)

func FuzzFlagValues(f *testing.F) {
	for _, seed := range []string{"1k,20us..1ms:x2", "on, OFF", "2.5%", "event,poll", "4K..1G:x4", "1..9999,1..9999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var (
			lengths Spins
			names   Words
			share   Percentage
			sizes   Sizes
		)
		if lengths.UnmarshalText([]byte(text)) == nil {
			bad := slices.ContainsFunc(lengths, func(s Spin) bool { return s.Time < 0 || s.Time != 0 && s.Cycles != 0 })
			if bad || len(lengths) == 0 || len(lengths) > quantity.MaxPoints {
				t.Errorf("spins: %v", lengths)
			}
		}
		if names.UnmarshalText([]byte(text)) == nil && (len(names) == 0 || slices.Contains(names, "")) {
			t.Errorf("words: %q", names)
		}
		if share.UnmarshalText([]byte(text)) == nil && !(share >= 0 && share <= math.MaxFloat64) {
			t.Errorf("percentage: %v", share)
		}
		if sizes.UnmarshalText([]byte(text)) == nil && (len(sizes) == 0 || len(sizes) > quantity.MaxPoints) {
			t.Errorf("%d sizes", len(sizes))
		}
		if values, err := parseSwitches(text); err == nil && len(values) != 1+strings.Count(text, ",") {
			t.Errorf("switches: %v", values)
		}
	})
}
