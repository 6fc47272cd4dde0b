package verify

import (
	"cmp"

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
	// A kernel's start may stray from the ledger's by strayNs and one part in
	// strayShare of the time gone by, which is far more than clocks drift.
	strayNs, strayShare = 10_000_000, 1000
)

// An allowance is how far a duration may differ from the ledger's.
type allowance struct {
	shorter, longer int64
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
	var longest int64
	waves := int64(1)
	for _, s := range r.streams {
		for _, k := range s.ledger {
			longest = max(longest, k.duration)
		}
		waves = max(waves, s.waves())
		// An overlapping kernel waits for the one ahead.
		a.unbounded = a.unbounded || s.config.Overlap || s.config.EarlyRelease
	}
	if q.sharesGPU() {
		a.stallShare = 1
	} else if q.result.Backend != nil && !q.backend().IsCPU() {
		a.stallShare = rareStalls
	}
	if q.options.Tolerance == 0 {
		a.longer += (waves - 1) * (longest + a.longer)
	}
	return a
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
