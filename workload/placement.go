package workload

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/system/launcher"
	"github.com/gpuspin/gpuspin/internal/system/topology"
	"github.com/gpuspin/gpuspin/results"
)

// Placement says where a process's workers sit, on its machine and in its job.
type Placement struct {
	// Bind is none (the default), or auto to pin each worker and its memory
	// near its device.
	Bind string
	// MPI is auto (the default), on or off. A program that may load MPI must
	// call [Leave] last.
	MPI string
}

// A job is this process's part in what a launcher started, for one workload.
type job struct {
	launcher.Place
	options Options
	intent  intent
	warn    func(string)
	// caller is done on a signal, and ctx also when another rank ends the job.
	caller, ctx context.Context
	release     func()
	id          string
	// link is nil without MPI.
	link     *link
	together bool

	// machine is nil unless workers are to be pinned.
	machine *topology.Machine
	visible []results.Device
	warned  sync.Map
}

// join finds the process's rank and meets the other ranks. The job is usable
// even after an error, and then stands alone.
func (o Options) join(ctx context.Context, configs []results.Config, warn func(string)) (*job, error) {
	j := &job{options: o, intent: newIntent(configs, o.Repeat), warn: warn, caller: ctx, ctx: ctx, release: func() {}}
	var err error
	if j.Place, err = launcher.Detect(os.Getenv); err != nil {
		return j, err
	}
	if text := j.JobID(os.Getenv); text != "" {
		j.id = digest(text)
	}
	switch {
	case !slices.Contains([]string{"", "none", "auto"}, o.Bind):
		return j, exit.Usage.Errorf("--bind: %q is neither none nor auto", o.Bind)
	case !slices.Contains([]string{"", "auto", "on", "off"}, o.MPI):
		return j, exit.Usage.Errorf("--mpi: %q is not auto, on or off", o.MPI)
	case o.Bind == "auto":
		// Before any worker is pinned, since the cpuset is read from a thread.
		if j.machine, err = topology.Read(os.DirFS("/")); err != nil {
			return j, fmt.Errorf("--bind auto: %w", err)
		}
	}
	if o.MPI == "on" || o.MPI != "off" && launcher.OffersMPI(os.Getenv) {
		return j, j.connect()
	}
	if j.Size > 1 && j.intent.Workload != results.Collective {
		warn(fmt.Sprintf("this is rank %d of %d, and without MPI the ranks did not start together", j.Rank, j.Size))
	}
	return j, nil
}

// context is cancelled, with a cause that has an exit code, when another rank
// fails or falls silent.
func (j *job) context() context.Context { return j.ctx }

func (j *job) rank() int { return j.Rank }

func (j *job) describe() *results.Job {
	if j.Launcher == "" {
		return nil
	}
	described := &results.Job{Launcher: j.Launcher, Rank: j.Rank, Size: j.Size, LocalRank: j.LocalRank, LocalSize: j.LocalSize, StartedTogether: j.together}
	if j.id != "" {
		described.ID = &j.id
	}
	if j.link != nil {
		described.MPI = &j.link.world.Version
	}
	return described
}

// devices returns the ordinals that the rank uses by default, or nil for all.
func (j *job) devices(visible []results.Device) []int {
	if j.visible = visible; j.Launcher == "" || len(visible) == 0 {
		return nil
	}
	return []int{visible[j.LocalRank%len(visible)].Index}
}

// pin binds the calling thread to the rank's share of the cores near a device.
// All the device's workers get that whole share, and so do the threads that
// the runtime starts for them.
func (j *job) pin(_ int, device results.Device) (*results.Binding, error) {
	if j.machine == nil {
		return nil, nil
	}
	devices := j.visible
	if j.options.Devices != nil || j.Launcher == "" || len(devices) == 0 {
		devices = []results.Device{device}
	}
	share := j.machine.Near(devices, j.LocalRank, j.LocalSize)
	if err := topology.BindCPUs(share.CPUs); err != nil {
		return nil, fmt.Errorf("--bind auto: %w", err)
	}
	binding := &results.Binding{CPUs: share.CPUs.String()}
	if len(share.Memory) > 0 {
		if err := topology.BindMemory(share.Memory); err != nil {
			share.Warnings = append(share.Warnings, err.Error())
		} else if len(share.Memory) == 1 {
			binding.MemoryNode = &share.Memory[0]
		}
	}
	for _, warning := range share.Warnings {
		if _, repeated := j.warned.LoadOrStore(warning, true); !repeated {
			j.warn("--bind auto: " + warning)
		}
	}
	return binding, nil
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
