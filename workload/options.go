package workload

import (
	"time"

	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
)

// Options apply to every workload. The zero value runs once on all the devices
// of the backend that the machine has.
type Options struct {
	// Backend is auto (the default), gpu, hip, cuda or cpu.
	Backend string
	// Devices are the ordinals to use. Nil means all.
	Devices []int
	// Repeat is the number of runs of each config. Repeats are interleaved.
	Repeat int
	// StallTimeout is the longest that any driver call or busy stream may go
	// without progress. Zero means a minute.
	StallTimeout time.Duration
	// Records is a file to write every launch and kernel to.
	Records string
	// Labels go into the result, and from there onto its spans.
	Labels map[string]string
	// Notice, if set, gets each of the result's warnings as it arises.
	Notice func(message string)
	// Progress, if set, is called several times a second with the share of the
	// work that is done, from 0 to 1.
	Progress func(done float64)
	Placement
	// Live is for the gpuspin program, and its type may change in any release.
	Live live.Options
}

// Placement says where a process's workers sit, on its machine and in its job.
type Placement struct {
	// Bind is none (the default), or auto to pin each worker and its memory
	// near its device.
	Bind string
	// MPI is auto (the default), on or off. A program that may load MPI must
	// call [Leave] last.
	MPI string
}

func (o Options) forHarness() harness.Options {
	return harness.Options{
		Backend: o.Backend, Devices: o.Devices, Repeat: o.Repeat, StallTimeout: o.StallTimeout, Records: o.Records,
		Notice: o.Notice, Progress: o.Progress, Labels: o.Labels, Bind: o.Bind, MPI: o.MPI, Live: o.Live,
	}
}
