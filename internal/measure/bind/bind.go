// Package bind finds a rank's share of its node's CPUs and memory, for the bind
// command. Its errors name that command's flags.
package bind

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/system/launcher"
	"github.com/gpuspin/gpuspin/internal/system/topology"
	"github.com/gpuspin/gpuspin/workload"
)

// Request describes a rank and its node. A nil field is read from the launcher
// or the machine.
type Request struct {
	Nodes, NodeRank           int
	LocalRank, LocalRanks     *int
	Sockets, CoresPerSocket   *int
	NoHyperthreads, NoMembind bool
	// Backend and StallTimeout are for listing the GPUs.
	Backend      string
	StallTimeout time.Duration
}

// Share returns the CPUs and the memory that the rank should use.
func (r Request) Share(ctx context.Context) (topology.Share, error) {
	share, err := r.share(ctx)
	if r.NoHyperthreads {
		share.CPUs = share.Cores
	}
	if r.NoMembind {
		share.Memory = nil
	}
	return share, err
}

// Numactl is the command that applies a share.
func (r Request) Numactl(share topology.Share) string {
	line := "/usr/bin/numactl --physcpubind=" + r.cpuList(share)
	if len(share.Memory) > 0 {
		line += " --membind=" + share.Memory.String()
	}
	return line
}

// cpuList keeps the form of NVIDIA's binding script for a machine that was given: a range of cores,
// and a range of their siblings, even where the two could be written shorter.
func (r Request) cpuList(share topology.Share) string {
	if r.Sockets == nil {
		return share.CPUs.String()
	}
	list := ""
	for cpus := range slices.Chunk(share.CPUs, len(share.Cores)) {
		list += fmt.Sprintf(",%d-%d", cpus[0], cpus[len(cpus)-1])
	}
	return list[1:]
}

func (r Request) share(ctx context.Context) (share topology.Share, err error) {
	rank, ranks, err := r.place()
	if err != nil {
		return share, err
	}
	machine, err := r.machine()
	switch {
	case err != nil:
		return share, err
	case ranks > machine.Cores():
		return share, exit.Usage.Errorf("--nproc_per_node: %d ranks are more than the %d physical cores", ranks, machine.Cores())
	case r.Sockets != nil:
		return machine.Share(rank, slices.Repeat([]int{topology.NoNode}, ranks)), nil
	}
	// Only the runtime knows which GPUs are visible, and in what order.
	devices, err := workload.Devices(ctx, workload.Options{Backend: r.Backend, StallTimeout: r.StallTimeout})
	if err != nil {
		return share, err
	}
	return machine.Near(devices, rank, ranks), nil
}

func (r Request) place() (rank, ranks int, err error) {
	var place launcher.Place
	if r.LocalRank == nil || r.LocalRanks == nil {
		place, err = launcher.Detect(os.Getenv)
	}
	rank, ranks = *cmp.Or(r.LocalRank, &place.LocalRank), *cmp.Or(r.LocalRanks, &place.LocalSize)
	switch {
	case err != nil:
	case r.Nodes < 1:
		err = exit.Usage.Errorf("--nnodes must be at least 1")
	case r.NodeRank < 0 || r.NodeRank >= r.Nodes:
		err = exit.Usage.Errorf("--node_rank %d is out of range: with --nnodes %d it is from 0 to %d", r.NodeRank, r.Nodes, r.Nodes-1)
	case ranks < 1:
		err = exit.Usage.Errorf("--nproc_per_node must be at least 1")
	case rank < 0 || rank >= ranks:
		err = exit.Usage.Errorf("--local_rank %d is out of range: with --nproc_per_node %d it is from 0 to %d", rank, ranks, ranks-1)
	}
	return rank, ranks, err
}

func (r Request) machine() (*topology.Machine, error) {
	const mostCores = topology.MaxCPUs / 2
	switch {
	case r.Sockets == nil && r.CoresPerSocket == nil:
		return topology.Read(os.DirFS("/"))
	case r.Sockets == nil || r.CoresPerSocket == nil:
		return nil, exit.Usage.Errorf("give both --nsockets_per_node and --ncores_per_socket, or neither to read the machine's own")
	case *r.Sockets < 1 || *r.CoresPerSocket < 1 || *r.Sockets > mostCores / *r.CoresPerSocket:
		return nil, exit.Usage.Errorf("--nsockets_per_node and --ncores_per_socket must be at least 1, and make at most %d cores", mostCores)
	}
	return topology.Uniform(*r.Sockets, *r.CoresPerSocket), nil
}

// Exec replaces the process with a command, which keeps the thread's binding
// and gets the launcher's signals directly.
func Exec(share topology.Share, command []string, notice func(string)) error {
	if command[0] == "--" {
		command = command[1:]
		if len(command) == 0 {
			return exit.Usage.Errorf("no command follows --")
		}
	}
	path, err := exec.LookPath(command[0])
	if err != nil {
		return exit.Usage.Wrap(err)
	}
	runtime.LockOSThread()
	if err := topology.BindCPUs(share.CPUs); err != nil {
		return err
	}
	if len(share.Memory) > 0 {
		if err := topology.BindMemory(share.Memory); err != nil {
			notice(err.Error() + "; only the CPUs are bound")
		}
	}
	return fmt.Errorf("cannot run %s: %w", path, syscall.Exec(path, command, os.Environ()))
}
