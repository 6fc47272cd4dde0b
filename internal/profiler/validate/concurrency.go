package validate

import (
	"fmt"
	"slices"

	"github.com/gpuspin/gpuspin/results"
)

// Concurrency is how many kernels ran at once on a device, by the ledger.
type Concurrency struct {
	Bare     int `json:"bare"`
	Profiled int `json:"profiled"`
}

// leastConcurrency is the fewest kernels at once from which a fall to one is beyond doubt.
const leastConcurrency = 3

// judgeConcurrency fails a profiler under which less than half as many kernels run at once.
func (s *Session) judgeConcurrency(a *Attempt, result *results.Result) error {
	profiled, err := concurrencyOf(result)
	if err != nil {
		return err
	}
	a.Concurrency = &Concurrency{s.bare.concurrency, profiled}
	switch bare := s.bare.concurrency; {
	case s.options.Profiler.serialises:
		a.Unchecked = s.options.Profiler.Name + " runs one kernel at a time by design"
	case bare < leastConcurrency:
		a.Unchecked = fmt.Sprintf("with no profiler, the ledger shows only %d at a time", bare)
	case 2*profiled < bare:
		a.fail(Serialised, fmt.Sprintf("the profiler serialised the kernels: %d ran at a time, and %d do with no profiler", profiled, bare))
	}
	return nil
}

// concurrencyOf counts the kernels in flight on a device at the middle of each
// of its kernels, and returns the median. A late thread or a ragged end leaves that unchanged.
func concurrencyOf(result *results.Result) (int, error) {
	type place struct {
		run    string
		device int
	}
	// This many are plenty, and keep the memory small whatever the user's --iterations.
	const most = 1 << 20
	kernels, total := map[place][]results.Kernel{}, 0
	for batch, err := range result.Batches() {
		if err != nil {
			return 0, err
		}
		r := slices.IndexFunc(result.Runs, func(run results.Run) bool { return run.ID == batch.Run })
		if r < 0 || batch.Worker >= len(result.Runs[r].Workers) {
			continue
		}
		at := place{batch.Run, result.Runs[r].Workers[batch.Worker].Device}
		kernels[at], total = append(kernels[at], batch.Kernels...), total+len(batch.Kernels)
		if total >= most {
			break
		}
	}
	var counts []int
	for _, group := range kernels {
		counts = append(counts, inFlight(group)...)
	}
	if counts == nil {
		return 0, nil
	}
	slices.Sort(counts)
	return counts[len(counts)/2], nil
}

// inFlight returns, for each kernel, how many run at its middle, itself included.
func inFlight(kernels []results.Kernel) (counts []int) {
	var starts, ends []int64
	for _, k := range kernels {
		starts, ends = append(starts, k.StartUnixNs), append(ends, k.StartUnixNs+k.DurationNs)
	}
	slices.Sort(starts)
	slices.Sort(ends)
	for _, k := range kernels {
		middle := k.StartUnixNs + k.DurationNs/2
		started, _ := slices.BinarySearch(starts, middle+1)
		ended, _ := slices.BinarySearch(ends, middle)
		counts = append(counts, started-ended)
	}
	return counts
}
