package mpi

// #include "shim.h"
import "C"

import (
	"fmt"
	"math"

	"github.com/gpuspin/gpuspin/internal/system/collective"
)

// MaxCount is the most elements that one call takes.
const MaxCount = math.MaxInt32

// Comm is a communicator of all the ranks. It lasts until Finalize.
type Comm struct {
	world  *World
	handle C.gs_mpi_handle
}

// Duplicate makes a communicator. Every rank must call it.
func (w *World) Duplicate() (*Comm, error) {
	if w.threadLevel < threadMultiple {
		return nil, fmt.Errorf("collectives on the CPU need MPI_THREAD_MULTIPLE, which %s does not give", w.Version)
	}
	w.calls.Add(1)
	defer w.calls.Add(-1)
	var handle C.gs_mpi_handle
	err := check(C.gs_mpi_duplicate(&handle))
	return &Comm{w, handle}, err
}

// Do returns when this rank's part of the request is done.
func (c *Comm) Do(r *collective.Request) error {
	in, out, count, kind := C.uintptr_t(r.In), C.uintptr_t(r.Out), C.int(r.OutCount), typeOf(r.Type)
	op := C.gs_mpi_op(r.Reduction.Number())
	if r.Operation == collective.Reduce && c.world.Rank != 0 {
		out = 0 // Only the root has an output, and only it may work in place.
	} else if r.InPlace && r.Operation != collective.SendRecv {
		in = 0
	}
	c.world.calls.Add(1)
	defer c.world.calls.Add(-1)
	switch r.Operation {
	case collective.AllReduce:
		return check(C.gs_mpi_all_reduce(c.handle, in, out, count, kind, op))
	case collective.Reduce:
		return check(C.gs_mpi_reduce(c.handle, in, out, count, kind, op))
	case collective.AllGather:
		return check(C.gs_mpi_all_gather(c.handle, in, out, count, kind))
	case collective.ReduceScatter:
		return check(C.gs_mpi_reduce_scatter(c.handle, in, out, count, kind, op))
	case collective.AllToAll:
		return check(C.gs_mpi_all_to_all(c.handle, in, out, count, kind))
	case collective.Broadcast:
		return check(C.gs_mpi_broadcast(c.handle, out, count, kind))
	}
	return check(C.gs_mpi_exchange(c.handle, in, C.int(r.InCount), C.int(r.To), out, count, C.int(r.From), kind))
}

func typeOf(t collective.Type) C.gs_mpi_type {
	switch t {
	case collective.Int32:
		return C.GS_MPI_INT32
	case collective.Int64:
		return C.GS_MPI_INT64
	case collective.Float32:
		return C.GS_MPI_FLOAT32
	case collective.Float64:
		return C.GS_MPI_FLOAT64
	}
	panic("MPI has no " + t)
}
