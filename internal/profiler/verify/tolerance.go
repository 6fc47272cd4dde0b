package verify

import (
	"cmp"
	"slices"

	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/results"
)

// The ledger times one thread of a kernel, and a profiler the whole of it.
const (
	// longerNs is what a profiler may add. nsys adds about 2 us, and up to 23 on a shared GPU.
	longerNs = 30_000
	// shorterNs is two steps of the coarsest GPU clock.
	shorterNs = 2_000
	// rateShare allows for clocks that run at slightly different rates: one part in this many.
	rateShare = 50
	// rareStalls is the stallShare of a GPU that the result does not show as shared.
	rareStalls = 50
	// The median of a stream's errors is held closer, once it has medianKernels.
	// nsys and Kineto add 1.3 to 2.3 us, and never take any away.
	medianLongerNs, medianShorterNs, medianKernels = 6_000, 250, 20
	// A GPU takes a profiler's time stamps one at a time, so a kernel's may wait for
	// those of other streams. With 7 other busy streams CUPTI has added 9.7 us.
	// CUDA has 8 hardware queues by default, so more streams add no more.
	otherStreamNs, mostOtherStreams = 1_300, 7
	// unmeasuredMedianNs takes the place of both on AMD GPUs, where what a profiler adds has not been measured.
	unmeasuredMedianNs = 15_000
)

// These bound how far two things in a trace may seem to be in the wrong order.
const (
	// overlapToleranceNs is for a kernel's start and the end of the last on its
	// stream. Healthy traces show up to 568 ns on AMD and 1,056 on NVIDIA, but see [verification.endsLate].
	overlapToleranceNs = 2000
	// hostNs is for two events on one thread, which are timed by one clock.
	// Healthy traces show none out of order, and 314 ns between the closest.
	hostNs = 200
	// deviceNs is for an event on the host and one on the device, whose clock the
	// profiler has converted. In healthy traces a kernel starts at least 6.5 us
	// after its call does, and ends at least 2.3 us before its sync returns.
	deviceNs = 10_000
)

// These bound how far a trace may stray from the records, at any one offset between their clocks.
const (
	// recordNs is for a call, a sync or a mark. In healthy traces each lies inside
	// the time that the records give it, with 200 ns to spare.
	recordNs = 5_000
	// startNs is for a kernel, on top of twice the error of the ledger's clock.
	// Healthy traces stay within that error itself.
	startNs = 20_000
	// driftShare lets the offset move by one part in this many of the time gone by. Clocks drift by 4 to 14 ppm, and NTP steers by up to 500.
	driftShare = 1000
	// runNs is for a range, against the beginning and end of its run.
	runNs = 5_000_000
	// edgeNs is how close to the edge of a window a record may be missing. nsys
	// begins to trace markers and kernels within 1 ms of each other.
	edgeNs = 5_000_000
)

// endsLate reports whether a right trace may end a graph's kernel up to longerNs late.
// An NVIDIA GPU starts the next node without waiting for the time stamp, and CUPTI has got it 12 us late.
func (q *verification) endsLate() bool { return q.backend().Vendor == backend.NVIDIA }

// An allowance is how far a duration may differ from the ledger's.
type allowance struct {
	shorter, longer int64
	// median is how much longer the median may be.
	median int64
	// unbounded is true where a healthy kernel may take any time longer.
	unbounded bool
	// One kernel in stallShare may be longer still, if the ledger shows a stall
	// around it, as when another process takes a turn on the GPU. 0 allows none.
	stallShare int
}

func (a allowance) mostStalls(kernels int) uint64 {
	if a.stallShare == 0 {
		return 0
	}
	return uint64(1 + kernels/a.stallShare)
}

// room is the time between the neighbours of a stream's kernel in the ledger.
func (s *stream) room(at int) int64 {
	from, to := s.ledger[at].start, s.ledger[at].end()
	if at > 0 {
		from = s.ledger[at-1].end()
	} else if start := s.source.StartUnixNs; start != nil {
		from = *start
	}
	if at+1 < len(s.ledger) {
		to = s.ledger[at+1].start
	} else if end := s.worker.endNs; end != nil {
		to = *end
	}
	return to - from + s.clockErrorNs()
}

func (a allowance) tooShort(traced, ledger int64) bool {
	return traced < ledger-a.shorter-ledger/rateShare
}

func (a allowance) tooLong(traced, ledger int64) bool {
	return !a.unbounded && traced > ledger+a.longer+ledger/rateShare
}

func (q *verification) allowance(r *run) allowance {
	a := allowance{shorter: shorterNs + r.resolution(), longer: cmp.Or(int64(q.options.Tolerance), longerNs) + r.resolution()}
	// longest is a healthy kernel's length, which one stall must not stretch.
	var longest int64
	waves := int64(1)
	for _, s := range r.streams {
		typical := middle(sample(len(s.ledger), func(i int) int64 { return s.ledger[i].duration }))
		longest = max(longest, typical*int64(min(max(s.config.SpinSteps, 1), 2)))
		waves = max(waves, s.waves())
		// An overlapping kernel waits for the one ahead.
		a.unbounded = a.unbounded || s.config.Overlap || s.config.EarlyRelease
	}
	a.median = medianLongerNs + otherStreamNs*int64(min(max(len(r.streams)-1, 0), mostOtherStreams))
	if q.backend().Vendor == backend.AMD {
		a.median = unmeasuredMedianNs
	}
	a.median = cmp.Or(int64(q.options.Tolerance), a.median) + r.resolution()
	if q.sharesGPU() {
		a.stallShare, a.median = 1, a.longer
	} else if q.result.Backend != nil && !q.backend().IsCPU() {
		a.stallShare = rareStalls
	}
	if q.options.Tolerance == 0 {
		later := (waves - 1) * (longest + a.longer)
		a.longer, a.median = a.longer+later, a.median+later
	}
	return a
}

// sample takes up to a few thousand of n values, evenly spread.
func sample(n int, value func(i int) int64) []int64 {
	// A prime does not fall in step with a graph or a cycle of lengths.
	const most = 4093
	values := make([]int64, min(n, most))
	for i := range values {
		values[i] = value(i * n / len(values))
	}
	return values
}

// middle gives the median, or 0. It sorts the values.
func middle(values []int64) int64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

// waves bounds how many rounds it takes a GPU to run the blocks of one kernel
// from each stream. The ledger times only a block of the first.
func (s *stream) waves() int64 {
	const threadsPerUnit, blocksPerUnit, warp = 1024, 16, 64
	run := s.source
	grid, block := int64(s.config.Grid), int64(s.config.Block)
	if s.config.Tag {
		grid, block = int64(tagPeriod), int64(len(run.Workers)*s.config.Streams)
	}
	waves := int64(1)
	for _, device := range run.Devices {
		if backend.Named(device.Backend).IsCPU() || device.Multiprocessors == 0 {
			continue
		}
		resident := int64(device.Multiprocessors) * min(blocksPerUnit, max(1, threadsPerUnit/max(warp, block)))
		blocks := grid * int64(max(len(run.Workers)*s.config.Streams, s.config.Partitions, 1))
		waves = max(waves, (blocks+resident-1)/resident)
	}
	return waves
}

// sharesGPU reports whether two of the result's processes used one GPU.
func (q *verification) sharesGPU() bool {
	if q.shared == nil {
		q.shared = new(sharedGPU(q.result.Runs))
	}
	return *q.shared
}

func sharedGPU(runs []results.Run) bool {
	users := map[[2]string]int{}
	for i := range runs {
		host := &runs[i].Host
		for _, device := range runs[i].Devices {
			if device.PCIBusID == nil {
				continue
			}
			gpu := [2]string{host.Name, *device.PCIBusID}
			if pid, ok := users[gpu]; ok && pid != host.PID {
				return true
			}
			users[gpu] = host.PID
		}
	}
	return false
}
