package collective

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/system/collective"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
	"github.com/gpuspin/gpuspin/workload/internal/ranks"
)

// A collectiveRun is one size of a collective on one rank.
type collectiveRun struct {
	*endpoint
	config  results.CollectiveConfig
	message collective.Message
	region  *harness.Region

	// timedOperations counts those issued so far.
	timedOperations atomic.Uint64

	end int64
	// outOfPlace and inPlace are by rank. inPlace is nil for a dynamic transfer.
	outOfPlace, inPlace []reading
}

// A reading is what one rank saw of one placement.
type reading struct {
	// Operations is 0 on a rank that took no part.
	Operations, ElapsedNs, Wrong uint64
	// Rows is what the peer of a dynamic transfer made of the count.
	Rows uint64
}

func (r *collectiveRun) measure() (err error) {
	if r.config.Dynamic {
		err = r.measureDynamic()
	} else {
		r.outOfPlace, err = r.measurePlacement(false)
		if err == nil {
			r.inPlace, err = r.measurePlacement(true)
		}
	}
	r.end = hip.Now()
	if err != nil {
		return err
	}
	return r.region.Leave(r.task)
}

func (r *collectiveRun) measurePlacement(inPlace bool) ([]reading, error) {
	m, algorithm := r.message, r.algorithm
	if r.config.Algorithm == "ring" {
		algorithm = collective.Ring
	}
	program := m.Program(r.rank, algorithm, inPlace)
	operation := r.compile(m, program)
	input, output := r.slice(m.Type, program.Input), r.slice(m.Type, program.Output)

	var own reading
	fill := func() error { return r.fill(m, input) }
	poison := func() error { return r.poison(output) }
	warm := func() error { return r.repeat(r.config.Warmup, r.batch(), operation) }
	once := func() error { return r.repeat(1, 1, operation) }
	iterations, launches := r.config.Iterations, uint64(r.config.GraphLaunches)
	var captured capture
	record := func() (err error) {
		captured, err = r.capture(operation)
		return err
	}
	timed := func() (err error) {
		if launches == 0 {
			counted := func() error {
				r.timedOperations.Add(1)
				return operation()
			}
			own, err = r.timeLoop(iterations, func() error { return r.repeat(iterations, r.batch(), counted) })
			return err
		}
		own, err = r.timeLoop(iterations*launches, func() error { return r.replay(captured, launches, iterations) })
		if err != nil {
			return err
		}
		return captured.graph.Close()
	}
	// Out of place, the check is of what the timed operations left. In place they
	// feed on their own output, so it takes one more on fresh data. On the CPU,
	// pages that were never written would all be one page of zeros.
	check := r.config.Check
	for _, phase := range []struct {
		wanted bool
		do     func() error
	}{
		{r.onCPU || check && !inPlace, fill},
		{true, warm},
		{launches > 0, record},
		{check && !inPlace, poison},
		{!inPlace, r.enter},
		{true, timed},
		{check && inPlace, poison},
		{check && inPlace, fill},
		{check && inPlace, once},
	} {
		if !phase.wanted {
			continue
		}
		if err := phase.do(); err != nil {
			return nil, err
		}
	}
	if r.config.Check {
		var err error
		own.Wrong, err = r.countWrong(m, output, m.Expected(r.rank)...)
		if err != nil {
			return nil, err
		}
	}
	return share(r.endpoint, own)
}

func (r *collectiveRun) enter() error {
	_, err := r.region.Enter(r.task)
	return err
}

// batch is how many operations make up about a gigabyte, within reason.
func (r *collectiveRun) batch() uint64 {
	return min(1+1<<30/(r.message.Bytes()+1), 32)
}

// A capture is a graph of all the iterations, with the work in one launch of it.
type capture struct {
	graph *hip.Graph
	work  results.CollectiveWork
}

// capture launches the graph once, so that what is timed and checked are
// replays, which a faulty runtime may skip.
func (r *collectiveRun) capture(operation func() error) (c capture, err error) {
	earlier := r.work
	r.work = results.CollectiveWork{}
	c.graph, err = r.stream.Capture(func() error {
		for range r.config.Iterations {
			if err := errors.Join(operation(), r.alive()); err != nil {
				return err
			}
		}
		return nil
	})
	c.work, r.work = r.work, earlier
	if err != nil {
		return c, err
	}
	return c, r.replay(c, 1, 0)
}

// replay launches a graph, each time with that many timed operations.
func (r *collectiveRun) replay(c capture, launches, timed uint64) error {
	r.work.Calls += launches * c.work.Calls
	r.work.Copies += launches * c.work.Copies
	r.work.Kernels += launches * c.work.Kernels
	return r.repeat(launches, 1, func() error {
		r.timedOperations.Add(timed)
		return r.stream.Launch(c.graph)
	})
}

// timeLoop lines the ranks up, and times loop on the host's clock.
func (r *collectiveRun) timeLoop(operations uint64, loop func() error) (reading, error) {
	if _, err := share(r.endpoint, uint64(0)); err != nil {
		return reading{}, err
	}
	start := hip.Now()
	err := loop()
	return reading{Operations: operations, ElapsedNs: uint64(max(hip.Now()-start, 1))}, err
}

// report fills in the run, and fails it on every rank if any got a wrong element.
func (r *collectiveRun) report(run *results.Run) error {
	m, own := r.message, r.outOfPlace[r.rank]
	run.Collective = &results.CollectiveDetail{
		Library: r.library, Ranks: r.ranks, RanksPerNode: r.ranksPerNode, SizeBytes: m.Bytes(), Count: uint64(m.Count),
		OutOfPlace: r.timing(r.outOfPlace), InPlace: r.timing(r.inPlace), RankWork: r.work,
	}
	r.work = results.CollectiveWork{}
	if r.config.Dynamic {
		run.Collective.Rows, run.Kernel = &r.outOfPlace[r.config.Peer].Rows, new(hip.BareKernel)
	} else if r.config.Algorithm == "ring" && m.Operation.Reduces() {
		run.Kernel = new(hip.AddKernel)
	}
	run.Workers = []results.Worker{{
		OSThreadID: r.task.ThreadID(), Device: r.device.Info().Ordinal, EndUnixNs: new(harness.UnixNs(r.end)),
		Streams: []results.Stream{}, Binding: r.binding,
	}}
	run.Totals.Transfer = &results.Transfer{Bytes: own.Operations * m.Bytes()}
	if own.Operations > 0 {
		run.Totals.WallNs, run.Totals.GigabytesPerSecond = new(int64(own.ElapsedNs)), new(float64(run.Totals.Bytes)/float64(own.ElapsedNs))
	}
	if !r.config.Check {
		return nil
	}
	var total uint64
	var where []string
	for rank := range r.ranks {
		wrong := r.outOfPlace[rank].Wrong
		if r.inPlace != nil {
			wrong += r.inPlace[rank].Wrong
		}
		if rank == r.rank {
			run.Totals.Wrong = &wrong
		}
		total += wrong
		if wrong > 0 && len(where) < ranks.MaxNamedFailures {
			where = append(where, fmt.Sprintf("%s on rank %d", quantity.Count(wrong), rank))
		}
	}
	if total == 0 {
		return nil
	}
	return exit.Check.Errorf("%s of %s bytes gave wrong elements: %s", m.Operation, quantity.Count(m.Bytes()), strings.Join(where, ", "))
}

// timing turns the ranks' readings into the job's figures.
func (r *collectiveRun) timing(readings []reading) *results.CollectiveTiming {
	if readings == nil {
		return nil
	}
	timing := new(results.CollectiveTiming)
	var times []float64
	var sum float64
	var wrong uint64
	for rank, reading := range readings {
		wrong += reading.Wrong
		if reading.Operations == 0 {
			continue
		}
		each := float64(reading.ElapsedNs) / float64(reading.Operations)
		times, sum = append(times, each), sum+each
		if rank == r.rank {
			timing.RankTimeNs = &each
		}
	}
	timing.TimeNs = map[string]float64{"rank0": times[0], "mean": sum / float64(len(times)), "min": slices.Min(times), "max": slices.Max(times)}[r.config.Average]
	timing.AlgorithmGigabytesPerSecond = float64(r.message.Bytes()) / timing.TimeNs
	timing.BusGigabytesPerSecond = timing.AlgorithmGigabytesPerSecond * r.message.Operation.BusFactor(r.ranks)
	if r.config.Check {
		timing.Wrong = &wrong
	}
	return timing
}
