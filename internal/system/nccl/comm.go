package nccl

// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"unsafe"

	"github.com/gpuspin/gpuspin/internal/system/collective"
)

// ID is what the ranks of one communicator have in common.
type ID [C.sizeof_gs_nccl_id]byte

// addressVariable makes the library derive an ID from rank 0's address.
const addressVariable = "NCCL_COMM_ID"

// NewID is called on rank 0, which passes the ID to the others.
func (l *Library) NewID() (ID, error) {
	var id ID
	err := l.check(C.gs_nccl_new_id(l.c, (*C.gs_nccl_id)(unsafe.Pointer(&id))))
	return id, err
}

// ConnectByAddress is Connect for ranks that have no way to pass an ID. They
// meet at NCCL_COMM_ID, or else beside torchrun's store.
func (l *Library) ConnectByAddress(rank, ranks int) (*Comm, error) {
	address, err := meetingAddress(os.Getenv)
	if err != nil {
		return nil, err
	}
	if err := os.Setenv(addressVariable, address); err != nil {
		return nil, err
	}
	id, err := l.NewID()
	if err != nil {
		return nil, err
	}
	comm, err := l.Connect(id, rank, ranks)
	if err != nil {
		return nil, fmt.Errorf("%w (the ranks meet at %s; %s=host:port changes that)", err, address, addressVariable)
	}
	return comm, nil
}

func meetingAddress(env func(string) string) (string, error) {
	if address := env(addressVariable); address != "" {
		return address, nil
	}
	port, err := strconv.ParseUint(env("MASTER_PORT"), 10, 16)
	if err != nil || env("MASTER_ADDR") == "" {
		return "", errors.New("without MPI the ranks need an address to meet at: set " + addressVariable + " to rank 0's host and a free port, such as node1:29501")
	}
	// The store holds MASTER_PORT itself.
	if port++; port > 65535 {
		port -= 2
	}
	return net.JoinHostPort(env("MASTER_ADDR"), strconv.FormatUint(port, 10)), nil
}

// Comm is a communicator, for one thread at a time.
type Comm struct {
	library *Library
	handle  C.uintptr_t
	// Ranks is the library's own count.
	Ranks int
}

// Connect waits for all the ranks to call it.
func (l *Library) Connect(id ID, rank, ranks int) (*Comm, error) {
	var handle C.uintptr_t
	if err := l.check(C.gs_nccl_connect(l.c, (*C.gs_nccl_id)(unsafe.Pointer(&id)), C.int(rank), C.int(ranks), &handle)); err != nil {
		return nil, err
	}
	// Further communicators would all listen on that one port.
	if err := os.Unsetenv(addressVariable); err != nil {
		return nil, err
	}
	var count C.int
	err := l.check(C.gs_nccl_count(l.c, handle, &count))
	return &Comm{l, handle, int(count)}, err
}

// Enqueue puts a request on a stream.
func (c *Comm) Enqueue(r *collective.Request, stream uintptr) error {
	request := C.gs_nccl_request{
		library: c.library.c, comm: c.handle, stream: C.uintptr_t(stream), _type: typeOf(r.Type), reduction: C.int(r.Reduction.Number()),
		send: C.uintptr_t(r.In), send_count: C.size_t(r.InCount), recv: C.uintptr_t(r.Out), recv_count: C.size_t(r.OutCount),
	}
	switch r.Operation {
	case collective.AllReduce:
		return c.library.check(C.gs_nccl_all_reduce(request))
	case collective.AllGather:
		return c.library.check(C.gs_nccl_all_gather(request))
	case collective.ReduceScatter:
		return c.library.check(C.gs_nccl_reduce_scatter(request))
	case collective.Reduce:
		return c.library.check(C.gs_nccl_reduce(request))
	case collective.Broadcast:
		return c.library.check(C.gs_nccl_broadcast(request))
	case collective.AllToAll:
		return c.library.check(C.gs_nccl_all_to_all(request, C.int(c.Ranks), C.size_t(r.InCount*r.Type.Size())))
	}
	return c.library.check(C.gs_nccl_exchange(request, C.int(r.To), C.int(r.From)))
}

// Health returns an error that arose after a request was enqueued, such as a
// lost connection. The stream would never finish then. Any thread may call it.
func (c *Comm) Health() error { return c.library.check(C.gs_nccl_health(c.library.c, c.handle)) }

// Close frees an idle communicator, once the graphs that captured it are gone.
func (c *Comm) Close() error { return c.library.check(C.gs_nccl_destroy(c.library.c, c.handle)) }

func typeOf(t collective.Type) C.gs_nccl_type {
	switch t {
	case collective.Int64:
		return C.GS_NCCL_INT64
	case collective.Float16:
		return C.GS_NCCL_FLOAT16
	case collective.BFloat16:
		return C.GS_NCCL_BFLOAT16
	case collective.Float32:
		return C.GS_NCCL_FLOAT32
	case collective.Float64:
		return C.GS_NCCL_FLOAT64
	}
	return C.GS_NCCL_INT32
}
