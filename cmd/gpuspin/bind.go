package main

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

// bindCmd spells its flags as the binding script of NVIDIA's training recipes does.
type bindCmd struct {
	Nodes          int  `name:"nnodes" default:"1" help:"Nodes in the job."`
	NodeRank       int  `name:"node_rank" default:"0" help:"This node's number, below --nnodes."`
	LocalRank      *int `name:"local_rank" placeholder:"0" help:"This rank's number on its node. The default is the launcher's, or 0."`
	LocalRanks     *int `name:"nproc_per_node" placeholder:"1" help:"Ranks on this node. The default is the launcher's, or 1."`
	Sockets        *int `name:"nsockets_per_node" placeholder:"N" help:"With --ncores_per_socket: take the machine to be this, and read no topology."`
	CoresPerSocket *int `name:"ncores_per_socket" placeholder:"N" help:"Physical cores of a socket."`
	NoHyperthreads bool `name:"no_hyperthreads" help:"Use one thread of each core."`
	NoMembind      bool `name:"no_membind" help:"Leave memory unbound."`

	Backend      string        `default:"auto" enum:"auto,gpu,hip,cuda,cpu" help:"Whose GPUs to sit near: auto, gpu, hip, cuda, or cpu for none."`
	StallTimeout time.Duration `default:"60s" help:"The longest that the driver may take to list its GPUs."`

	Command []string `arg:"" optional:"" passthrough:"partial" help:"A command to run under the binding, after --."`
}

func (c *bindCmd) Run(ctx context.Context, term *console) error {
	share, err := c.share(ctx)
	if err != nil {
		return err
	}
	for _, warning := range share.Warnings {
		term.notice(warning)
	}
	if c.NoHyperthreads {
		share.CPUs = share.Cores
	}
	if c.NoMembind {
		share.Memory = nil
	}
	if len(c.Command) > 0 {
		return become(term, share, c.Command)
	}
	line := "/usr/bin/numactl --physcpubind=" + c.cpuList(share)
	if len(share.Memory) > 0 {
		line += " --membind=" + share.Memory.String()
	}
	_, err = fmt.Fprintln(term.stdout, line)
	return err
}

// cpuList keeps the script's form for a machine that was given: a range of cores,
// and a range of their siblings, even where the two could be written shorter.
func (c *bindCmd) cpuList(share topology.Share) string {
	if c.Sockets == nil {
		return share.CPUs.String()
	}
	list := ""
	for cpus := range slices.Chunk(share.CPUs, len(share.Cores)) {
		list += fmt.Sprintf(",%d-%d", cpus[0], cpus[len(cpus)-1])
	}
	return list[1:]
}

func (c *bindCmd) share(ctx context.Context) (share topology.Share, err error) {
	rank, ranks, err := c.place()
	if err != nil {
		return share, err
	}
	machine, err := c.machine()
	switch {
	case err != nil:
		return share, err
	case ranks > machine.Cores():
		return share, exit.Usage.Errorf("--nproc_per_node: %d ranks are more than the %d physical cores", ranks, machine.Cores())
	case c.Sockets != nil:
		return machine.Share(rank, slices.Repeat([]int{topology.NoNode}, ranks)), nil
	}
	// Only the runtime knows which GPUs are visible, and in what order.
	devices, err := workload.Devices(ctx, workload.Options{Backend: c.Backend, StallTimeout: c.StallTimeout})
	if err != nil {
		return share, err
	}
	return machine.Near(devices, rank, ranks), nil
}

func (c *bindCmd) place() (rank, ranks int, err error) {
	var place launcher.Place
	if c.LocalRank == nil || c.LocalRanks == nil {
		place, err = launcher.Detect(os.Getenv)
	}
	rank, ranks = *cmp.Or(c.LocalRank, &place.LocalRank), *cmp.Or(c.LocalRanks, &place.LocalSize)
	switch {
	case err != nil:
	case c.Nodes < 1:
		err = exit.Usage.Errorf("--nnodes must be at least 1")
	case c.NodeRank < 0 || c.NodeRank >= c.Nodes:
		err = exit.Usage.Errorf("--node_rank %d is out of range: with --nnodes %d it is from 0 to %d", c.NodeRank, c.Nodes, c.Nodes-1)
	case ranks < 1:
		err = exit.Usage.Errorf("--nproc_per_node must be at least 1")
	case rank < 0 || rank >= ranks:
		err = exit.Usage.Errorf("--local_rank %d is out of range: with --nproc_per_node %d it is from 0 to %d", rank, ranks, ranks-1)
	}
	return rank, ranks, err
}

func (c *bindCmd) machine() (*topology.Machine, error) {
	const mostCores = topology.MaxCPUs / 2
	switch {
	case c.Sockets == nil && c.CoresPerSocket == nil:
		return topology.Read(os.DirFS("/"))
	case c.Sockets == nil || c.CoresPerSocket == nil:
		return nil, exit.Usage.Errorf("give both --nsockets_per_node and --ncores_per_socket, or neither to read the machine's own")
	case *c.Sockets < 1 || *c.CoresPerSocket < 1 || *c.Sockets > mostCores / *c.CoresPerSocket:
		return nil, exit.Usage.Errorf("--nsockets_per_node and --ncores_per_socket must be at least 1, and make at most %d cores", mostCores)
	}
	return topology.Uniform(*c.Sockets, *c.CoresPerSocket), nil
}

// become replaces the process with a command, which keeps the thread's binding
// and gets the launcher's signals first hand.
func become(term *console, share topology.Share, command []string) error {
	if command[0] == "--" {
		if command = command[1:]; len(command) == 0 {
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
			term.notice(err.Error() + "; only the CPUs are bound")
		}
	}
	return fmt.Errorf("cannot run %s: %w", path, syscall.Exec(path, command, os.Environ()))
}
