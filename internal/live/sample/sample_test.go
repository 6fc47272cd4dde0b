package sample

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpuspin/gpuspin/results"
	_ "github.com/gpuspin/gpuspin/test/seeded"
)

type key struct{ worker, index int }

const batchSpans = 100

// run offers rounds of one batch from each worker, and returns those chosen.
func run(budget uint64, workers, rounds int, shape func(key) (took int64, faulty bool)) (chosen []key, omitted uint64) {
	s, now := New[key](budget), make([]int64, workers)
	for index := range rounds {
		for worker := range workers {
			took, faulty := shape(key{worker, index})
			// The time lies between the batches, where a frozen host leaves it.
			now[worker] += took
			summary := Summary{Worker: worker, Spans: batchSpans, Items: batchSpans - 1, Start: now[worker] - 1, End: now[worker], Faulty: faulty}
			chosen = append(chosen, s.Offer(summary, key{worker, index}, float64(index)/float64(rounds))...)
		}
	}
	last, left := s.Finish()
	for _, counts := range left {
		omitted += counts.Spans
	}
	return append(chosen, last...), omitted
}

func TestEveryWorkerIsSampledInEveryTenthOfTheRun(t *testing.T) {
	const workers, rounds = 8, 100_000
	chosen, _ := run(100_000, workers, rounds, func(key) (int64, bool) { return 1000, false })
	var counts [workers][10]int
	for _, k := range chosen {
		counts[k.worker][k.index*10/rounds]++
	}
	for worker, tenths := range counts {
		if slices.Min(tenths[:]) < 7 {
			t.Errorf("worker %d has these batches in each tenth: %v", worker, tenths)
		}
	}
}

func TestTheSlowestAndThoseBeforeAFaultAreKept(t *testing.T) {
	const rounds = 100_000
	slow, fault := map[key]int64{{0, 500}: 4e9, {1, 60_001}: 3e9, {1, 99_001}: 1e6, {0, 99_501}: 9e9}, key{1, 70_003}
	chosen, _ := run(100_000, 2, rounds, func(k key) (int64, bool) {
		// The run also slows down throughout, so that each batch is the slowest yet.
		return max(slow[k], 1000+int64(k.index)), k == fault
	})
	wanted := []key{fault, {1, fault.index - 1}, {0, rounds - 1}, {1, rounds - 1}, {0, rounds - 2}}
	for k := range slow {
		wanted = append(wanted, k)
	}
	for _, k := range wanted {
		if !slices.Contains(chosen, k) {
			t.Errorf("batch %+v was left out", k)
		}
	}
}

func TestTheBudgetHoldsAndNothingGoesUncounted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		budget, workers, rounds := rapid.Uint64Range(0, 20_000).Draw(t, "budget"), rapid.IntRange(1, 5).Draw(t, "workers"), rapid.IntRange(1, 60).Draw(t, "rounds")
		chosen, omitted := run(budget, workers, rounds, func(key) (int64, bool) {
			return rapid.Int64Range(1, 1e9).Draw(t, "took"), rapid.IntRange(0, 9).Draw(t, "fault") == 0
		})
		next := make([]int, workers)
		for _, k := range chosen {
			if k.index < next[k.worker] {
				t.Fatalf("%+v is repeated or out of order in %v", k, chosen)
			}
			next[k.worker] = k.index + 1
		}
		if spans := uint64(len(chosen)) * batchSpans; spans > budget || spans+omitted != uint64(workers*rounds*batchSpans) {
			t.Fatalf("%d spans were chosen and %d omitted", spans, omitted)
		}
	})
}

func TestFits(t *testing.T) {
	for _, c := range []struct {
		config results.Config
		want   bool
	}{
		{results.DispatchConfig{Iterations: 250, SyncEvery: 1}, true},
		{results.DispatchConfig{Iterations: 251, SyncEvery: 1}, false},
		{results.DispatchConfig{Iterations: 499}, true},
		{results.DispatchConfig{Iterations: 1, DurationNs: 1}, false},
		{results.CopyConfig{Iterations: 249, Streams: 2}, true},
		{results.CopyConfig{Iterations: 250, Streams: 2}, false},
	} {
		if got := Fits(c.config, 2, 1000); got != c.want {
			t.Errorf("%+v: got %v", c.config, got)
		}
	}
}
