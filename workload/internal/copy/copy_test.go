package copy

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpuspin/gpuspin/results"
)

// The check must pass a target that got every round, however it is cut in
// pieces, and fail one whose last round is missing or has one bad byte.
func TestCheckOfAnyLayout(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := results.CopyConfig{SizeBytes: rapid.Uint64Range(8, 3000).Draw(t, "size"), Streams: rapid.IntRange(1, 4096).Draw(t, "streams")}
		rounds := rapid.Uint64Range(1, 1500).Draw(t, "rounds")
		if rapid.Bool().Draw(t, "counted") {
			config.Iterations, config.CheckAll = rounds, rapid.Bool().Draw(t, "check all")
		}
		shape, l := newLayout(config), &copyStream{pattern: pattern(rapid.Uint64().Draw(t, "seed"))}
		piece := 8 * rapid.IntRange(100, 10_000).Draw(t, "words in a piece")
		check := func(target []byte) (v checkResult) {
			for offset := 0; offset < len(target); offset += piece {
				v.compare(l, shape, rounds, target[offset:min(offset+piece, len(target))], uint64(offset))
			}
			return v
		}
		targetOffset := func(round uint64) uint64 {
			return min(max(round, shape.KeptFrom)-shape.KeptFrom, shape.Slots-1) * shape.SlotBytes
		}
		source, target := make([]byte, shape.SourceBytes()), make([]byte, shape.TargetBytes())
		l.pattern.fill(source, 0)
		copy(target, source[sourceStarts*sourceStep:][:shape.Size])
		var stale []byte
		for round := range rounds {
			if round == rounds-1 {
				stale = bytes.Clone(target)
			}
			copy(target[targetOffset(round):], source[round%sourceStarts*sourceStep:][:shape.Size])
		}
		if v := check(target); v.wrong != 0 || v.checked != min(rounds, shape.Slots)*shape.Size {
			t.Fatalf("%+v: a good target gave %+v", shape, v)
		}
		if v := check(stale); v.wrong == 0 {
			t.Fatalf("%+v: a stale target passed", shape)
		}
		target[targetOffset(rounds-1)+rapid.Uint64Range(0, shape.Size-1).Draw(t, "bad byte")]++
		if v := check(target); v.wrong != 1 {
			t.Fatalf("%+v: one bad byte gave %+v", shape, v)
		}
	})
}
