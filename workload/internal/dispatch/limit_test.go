package dispatch

import (
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/results"
)

// finishedRun is one worker's 1,000 ns on a GPU.
func finishedRun(pace, rate float64, heldNs int64) *results.Run {
	config := results.DefaultDispatch()
	config.Rate = pace
	figures := results.Figures{WallNs: new(int64(1000)), HeldNs: heldNs, DispatchesPerSecond: &rate}
	figures.Timings.Kernel = new(results.Distribution)
	return &results.Run{Config: config, Devices: []results.Device{{Backend: "cuda"}}, Totals: results.Totals{Figures: figures}, Workers: []results.Worker{{Figures: figures}}}
}

func TestLimitFollowsWhereTheTimeWent(t *testing.T) {
	for _, c := range []struct {
		want                         string
		launch, sync, held, occupied int64
		pace                         float64
	}{
		{want: "launch", launch: 900, sync: 50, occupied: 10},
		{want: "sync", launch: 200, sync: 700, occupied: 100},
		{want: "gpu", launch: 900, occupied: 950},
		{want: "collector", launch: 100, held: 800, occupied: 200},
		{want: "host", launch: 50, sync: 100, occupied: 300},
		{want: "pace", launch: 100, pace: 100},
		{want: "launch", launch: 900, pace: 200},
	} {
		all := measures{occupiedNs: c.occupied}
		all.Launch.Add(c.launch)
		all.Sync.Add(c.sync)
		if got := findLimit(finishedRun(c.pace, 100, c.held), &all); got.By != c.want {
			t.Errorf("%+v: %+v", c, got)
		}
	}
}

func TestARunOverItsRateIsNotSaidToHaveKeptToIt(t *testing.T) {
	for rate, want := range map[float64]string{101: "kept to --rate", 195: "over --rate"} {
		if got := findLimit(finishedRun(100, rate, 0), new(measures)); got.By != "pace" || !strings.Contains(got.Reason, want) {
			t.Errorf("at %v a second: %+v", rate, got)
		}
	}
}
