package main

import (
	"context"
	"fmt"
	"time"

	"github.com/gpuspin/gpuspin/internal/measure/bind"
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

	Backend      string        `default:"auto" enum:"${backends}" help:"Whose GPUs to sit near: ${gpu_backends}, or ${cpu_backend} for none."`
	StallTimeout time.Duration `default:"60s" help:"The longest that the driver may take to list its GPUs."`

	Command []string `arg:"" optional:"" passthrough:"partial" help:"A command to run under the binding, after --."`
}

func (c *bindCmd) Run(ctx context.Context, term *console) error {
	request := bind.Request{
		Nodes: c.Nodes, NodeRank: c.NodeRank, LocalRank: c.LocalRank, LocalRanks: c.LocalRanks,
		Sockets: c.Sockets, CoresPerSocket: c.CoresPerSocket, NoHyperthreads: c.NoHyperthreads, NoMembind: c.NoMembind,
		Backend: c.Backend, StallTimeout: c.StallTimeout,
	}
	share, err := request.Share(ctx)
	if err != nil {
		return err
	}
	for _, warning := range share.Warnings {
		term.notice(warning)
	}
	if len(c.Command) > 0 {
		return bind.Exec(share, c.Command, term.notice)
	}
	_, err = fmt.Fprintln(term.stdout, request.Numactl(share))
	return err
}
