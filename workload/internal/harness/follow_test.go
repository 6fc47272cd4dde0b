package harness

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// hooklessEngine has no region and no live figures. Each run waits for a signal.
type hooklessEngine struct {
	waitingEngine
	release chan struct{}
}

func (e hooklessEngine) Run(h *Harness, _ results.CopyConfig, _ *results.Run) error {
	return h.Guard("waiting", func(*watchdog.Task) error { <-e.release; return nil })
}

func TestAnEngineWithoutTheHookGetsCheckpoints(t *testing.T) {
	engine := hooklessEngine{release: make(chan struct{}, 2)}
	var runsSeen []int
	observe := func(s *live.Snapshot) {
		if runs := s.Result.Runs; s.Due && s.Interval.Number == 1 && s.Result.Status == results.Running && runs[len(runs)-1].Status == results.Running {
			runsSeen = append(runsSeen, len(runs))
			engine.release <- struct{}{}
		}
	}
	options := Options{Backend: "cpu", Live: live.Options{Interval: live.ShortestInterval, Observers: []func(*live.Snapshot){observe}}}
	if _, err := Measure(t.Context(), options, results.Copy, engine, make([]results.CopyConfig, 2)); err != nil || len(runsSeen) != 2 || runsSeen[1] != 2 {
		t.Errorf("the checkpoints had %v runs: %v", runsSeen, err)
	}
}

func TestASampleGoesBesideTheWholeRecords(t *testing.T) {
	const batches, budget = 500, 100_000
	dir := t.TempDir()
	options := Options{Records: filepath.Join(dir, "all"), Live: live.Options{Spool: filepath.Join(dir, "sample"), Budget: budget}}
	result, err := measure(t.Context(), options, batches)
	if err != nil {
		t.Fatal(err)
	}
	count := func(path string) (spans int, last uint64, failure error) {
		result.Records = &path
		for batch, err := range result.Batches() {
			if err != nil {
				return spans, last, err
			}
			spans, last = spans+1+len(batch.Kernels), batch.Index
		}
		return spans, last, nil
	}
	if spans, _, err := count(options.Records); spans != 2*batches*1001 || err != nil {
		t.Errorf("the records hold %d spans: %v", spans, err)
	}
	if spans, last, err := count(options.Live.Spool); spans == 0 || spans > budget || last != batches-1 || err == nil {
		t.Errorf("the sample holds %d spans up to batch %d, and ends with %v", spans, last, err)
	}
}

func TestPace(t *testing.T) {
	second := int64(time.Second)
	follow := func(rateAt func(at int64) uint64) *pace {
		p := &pace{Pace: results.Pace{IntervalNs: second}, perUnit: 1}
		for now := (mark{at: paceStep}); now.at <= 10*second; now.at += paceStep {
			now.count += rateAt(now.at) / 4
			p.add(now)
		}
		return p
	}
	decaying := follow(func(at int64) uint64 { return uint64(1000 - 40*((at-1)/second)) })
	if want := (results.Pace{IntervalNs: second, Intervals: 10, FirstRate: 1000, LastRate: 640, SlowestRate: 640}); *decaying.result() != want || decaying.froze() {
		t.Errorf("a decaying run has %+v", decaying)
	}
	frozen := follow(func(at int64) uint64 {
		if at > 3*second && at <= 7*second {
			return 0
		}
		return 1000
	})
	if !frozen.froze() || frozen.SlowestRate != 0 || frozen.LongestPauseNs != 4*second {
		t.Errorf("a run with a freeze of 4 s has %+v", frozen)
	}
	longKernels := follow(func(at int64) uint64 {
		if at%(2500*int64(time.Millisecond)) == 0 {
			return 4
		}
		return 0
	})
	if longKernels.froze() {
		t.Errorf("long kernels read as a freeze: %+v", longKernels)
	}
}
