package main

import (
	"io"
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
			lengths spins
			names   words
			share   percentage
			sizes   copySizes
		)
		if lengths.UnmarshalText([]byte(text)) == nil {
			bad := slices.ContainsFunc(lengths, func(s spin) bool { return s.time < 0 || s.time != 0 && s.cycles != 0 })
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

func FuzzCompletion(f *testing.F) {
	for _, seed := range []string{"run --wait ", "report --format=", "sweep --expect rate>1,dev", "-", "collective all -", "run -t"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		args := append([]string{"__complete", "--"}, strings.Split(line, " ")...)
		if err := execute(t.Context(), &console{stdout: io.Discard, stderr: io.Discard}, args); err != nil {
			t.Error(err)
		}
	})
}
