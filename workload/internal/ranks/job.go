// Package ranks places a process on its machine and in its job, and lets the
// job's ranks start together and gather one result over MPI.
package ranks

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/system/launcher"
	"github.com/gpuspin/gpuspin/internal/system/mpi"
	"github.com/gpuspin/gpuspin/internal/system/topology"
	"github.com/gpuspin/gpuspin/results"
)

// Options are what a job needs of a measurement's options.
type Options struct {
	Bind, MPI string
	// DevicesChosen means that the user named the devices, so the rank does not pick one.
	DevicesChosen bool
	// Timeout is the longest that another rank may be silent.
	Timeout time.Duration
}

// A Job is this process's part in what a launcher started, for one measurement.
type Job struct {
	launcher.Place
	options  Options
	settings Settings
	warn     func(string)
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
}

const bindField = setting.Field("Bind")

// Join finds the process's rank and meets the other ranks. The job is usable
// even after an error, and then stands alone. warn must drop repeats, and be
// safe from any goroutine.
func Join(ctx context.Context, o Options, settings Settings, warn func(string)) (*Job, error) {
	j := &Job{options: o, settings: settings, warn: warn, caller: ctx, ctx: ctx, release: func() {}}
	var err error
	j.Place, err = mpi.Locate(ctx, o.MPI, os.Getenv, o.Timeout)
	if err != nil {
		return j, err
	}
	if text := j.JobID(os.Getenv); text != "" {
		j.id = digest(text)
	}
	switch {
	case !slices.Contains([]string{"", "none", "auto"}, o.Bind):
		return j, exit.Usage.Wrap(setting.Errorf("%s: %q is neither none nor auto", bindField, o.Bind))
	case !slices.Contains([]string{"", "auto", "on", "off"}, o.MPI):
		return j, exit.Usage.Wrap(setting.Errorf("%s: %q is not auto, on or off", setting.Field("MPI"), o.MPI))
	case o.Bind == "auto":
		// Before any worker is pinned, since the cpuset is read from a thread.
		j.machine, err = topology.Read(os.DirFS("/"))
		if err != nil {
			return j, setting.Errorf("%s auto: %w", bindField, err)
		}
	}
	if launcher.UsesMPI(o.MPI, os.Getenv) {
		return j, j.connect()
	}
	if j.Size > 1 && j.settings.Workload != results.Collective {
		warn(fmt.Sprintf("this is rank %d of %d, and without MPI the ranks did not start together", j.Rank, j.Size))
	}
	return j, nil
}

// Context is cancelled, with a cause that has an exit code, when another rank
// fails or falls silent.
func (j *Job) Context() context.Context { return j.ctx }

// Settings are what this rank is about to run.
func (j *Job) Settings() Settings { return j.settings }

// World is the job's MPI, or nil without it.
func (j *Job) World() *mpi.World {
	if j.link == nil {
		return nil
	}
	return j.link.world
}

// NoteStartedTogether is for an engine that lines the ranks up by its own means.
func (j *Job) NoteStartedTogether() { j.together = true }

// Describe is nil for a process that no launcher started.
func (j *Job) Describe() *results.Job {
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

// Devices returns the ordinals that the rank uses by default, or nil for all.
func (j *Job) Devices(visible []results.Device) []int {
	j.visible = visible
	if j.Launcher == "" || len(visible) == 0 {
		return nil
	}
	return []int{visible[j.LocalRank%len(visible)].Index}
}

// Pin binds the calling thread to the rank's share of the cores near a device.
// All the device's workers get that whole share, and so do the threads that
// the runtime starts for them.
func (j *Job) Pin(device results.Device) (*results.Binding, error) {
	if j.machine == nil {
		return nil, nil
	}
	devices := j.visible
	if j.options.DevicesChosen || j.Launcher == "" || len(devices) == 0 {
		devices = []results.Device{device}
	}
	share := j.machine.Near(devices, j.LocalRank, j.LocalSize)
	if err := topology.BindCPUs(share.CPUs); err != nil {
		return nil, setting.Errorf("%s auto: %w", bindField, err)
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
		j.warn("--bind auto: " + warning)
	}
	return binding, nil
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
