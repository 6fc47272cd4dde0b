package generate

import (
	"testing"

	"github.com/gpuspin/gpuspin/internal/stress/program"
	"github.com/gpuspin/gpuspin/results"
)

func TestOnlyHIPKeepsAGraphToOneStream(t *testing.T) {
	for backend, want := range map[string]bool{"hip": false, "cuda": true} {
		options, err := OptionsOf(results.StressConfig{Features: "graph-shapes,streams", Threads: 4, Operations: 200}, backend, 0)
		if err != nil {
			t.Fatal(err)
		}
		replays, moved := 0, false
		for seed := range uint64(10) {
			p, _ := Program(seed, options)
			streams := map[string]string{}
			for op := range p.All() {
				if op.Code == program.Replay {
					earlier, seen := streams[op.Names[0]]
					replays, moved = replays+1, moved || seen && earlier != op.Names[1]
					streams[op.Names[0]] = op.Names[1]
				}
			}
		}
		if replays == 0 || moved != want {
			t.Errorf("%s: %d replays, and a graph changed streams: %t", backend, replays, moved)
		}
	}
}
