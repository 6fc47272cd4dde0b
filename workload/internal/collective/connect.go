package collective

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"os"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/system/cgroup"
	"github.com/gpuspin/gpuspin/internal/system/collective"
	"github.com/gpuspin/gpuspin/internal/system/nccl"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/ranks"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// noteBytes is the most that one rank tells the others at a time.
const noteBytes = 2048

// connect makes the streams and that many communicators.
func (e *endpoint) connect(communicators int) error {
	if err := e.makeStreams(); err != nil {
		return err
	}
	next := e.nextMPI
	switch world := e.job.World(); {
	case !e.onCPU:
		library, err := nccl.Load(string(e.h.Runtime().Backend()), e.h.Runtime().Library())
		if err != nil {
			return err
		}
		e.nccl, e.library, e.algorithm, next = library, new(library.String()), collective.NCCL, e.nextNCCL
	case world != nil:
		e.library, e.algorithm = &world.Version, collective.MPI
	case e.ranks > 1:
		return fmt.Errorf("collectives on the CPU device need MPI, and these %d ranks have none: start them with mpirun", e.ranks)
	default:
		e.h.Warn("this is one rank with no MPI, so the operation is at most a copy: start several ranks with mpirun")
		e.algorithm = collective.Ring
		return nil
	}
	for len(e.comms) < communicators {
		comm, err := next()
		if err != nil {
			return err
		}
		e.comms = append(e.comms, comm)
		e.task.Tick()
		if len(e.comms) == 1 && e.job.World() == nil {
			if err := e.compareSettings(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *endpoint) makeStreams() (err error) {
	for _, stream := range []**hip.Stream{&e.stream, &e.spinStream} {
		*stream, err = e.device.NewStream()
		if err != nil {
			return err
		}
		e.owned = append(e.owned, (*stream).Close)
	}
	for i := range e.events {
		e.events[i], err = e.device.NewEvent()
		if err != nil {
			return err
		}
		e.owned = append(e.owned, e.events[i].Close)
	}
	if !e.onCPU {
		if err := e.alloc(&e.staging, hip.PinnedMemory, chunkBytes); err != nil {
			return err
		}
	}
	return e.alloc(&e.notes, hip.DeviceMemory, uint64(e.ranks)*noteBytes)
}

func (e *endpoint) alloc(buffer *hip.Buffer, kind hip.Memory, size uint64) (err error) {
	e.owned = append(e.owned, func() error { return buffer.Free() })
	*buffer, err = e.device.Alloc(kind, size)
	return err
}

func (e *endpoint) nextMPI() (communicator, error) {
	comm, err := e.job.World().Duplicate()
	if err != nil {
		return nil, err
	}
	return comm.Do, nil
}

func (e *endpoint) nextNCCL() (communicator, error) {
	var comm *nccl.Comm
	var err error
	if len(e.comms) == 0 && e.ranks > 1 && e.job.World() == nil {
		comm, err = e.nccl.ConnectByAddress(e.rank, e.ranks)
	} else {
		var id nccl.ID
		id, err = e.commonID()
		if err == nil {
			comm, err = e.nccl.Connect(id, e.rank, e.ranks)
		}
	}
	if err != nil {
		return nil, err
	}
	e.owned, e.watched = append(e.owned, comm.Close), append(e.watched, comm)
	if comm.Ranks != e.ranks {
		return nil, fmt.Errorf("%s has %d ranks, and the launcher's variables say %d", e.nccl, comm.Ranks, e.ranks)
	}
	return func(r *collective.Request) error { return comm.Enqueue(r, uintptr(e.stream.Handle())) }, nil
}

// commonID passes an ID from rank 0, through the first communicator once there is one.
func (e *endpoint) commonID() (id nccl.ID, err error) {
	if e.rank == 0 {
		id, err = e.nccl.NewID()
		if err != nil {
			return id, err
		}
	}
	if len(e.comms) > 0 || e.ranks == 1 {
		ids, err := share(e, id)
		if err != nil {
			return id, err
		}
		return ids[0], nil
	}
	err = e.task.Rest(func() error { return e.job.Broadcast(id[:]) })
	return id, err
}

// compareSettings does through the communicator what a job does over MPI.
func (e *endpoint) compareSettings() error {
	text, err := json.Marshal(e.job.Settings())
	if err != nil {
		return err
	}
	var note [noteBytes]byte
	copy(note[:], text)
	notes, err := share(e, note)
	if err != nil {
		return err
	}
	settings := make([]*ranks.Settings, len(notes))
	for rank := range notes {
		settings[rank] = new(ranks.Settings)
		if json.Unmarshal(bytes.TrimRight(notes[rank][:], "\x00"), settings[rank]) != nil {
			return fmt.Errorf("the settings of rank %d came garbled through %s", rank, *e.library)
		}
	}
	if refusal, _ := ranks.CompareSettings(settings); refusal != "" {
		return exit.Usage.Wrap(errors.New(refusal))
	}
	return nil
}

// largestBuffer learns which ranks share a host or a device, and returns the
// largest buffer that all can afford.
func (e *endpoint) largestBuffer() (uint64, error) {
	free, err := e.device.FreeMemory()
	if err != nil {
		return 0, err
	}
	buffers := uint64(collective.Buffers)
	if e.onCPU {
		buffers++ // MPI makes a temporary as large as the message.
		if available := cgroup.AvailableBytes(); available != nil {
			free = min(free, *available)
		}
	}
	hash := func(text string) uint64 {
		h := fnv.New64a()
		_, _ = h.Write([]byte(text))
		return h.Sum64()
	}
	type place struct{ Host, Device, Free uint64 }
	host, _ := os.Hostname()
	places, err := share(e, place{hash(host), hash(host + "/" + e.device.Info().PCIBusID), free})
	if err != nil {
		return 0, err
	}
	sharers := map[uint64]uint64{}
	for _, s := range places {
		sharers[s.Device]++
		if s.Host == places[0].Host {
			e.ranksPerNode++
		}
	}
	limit := uint64(math.MaxUint64)
	for _, s := range places {
		// The library allocates more as it connects to each peer.
		spare := s.Free - min(s.Free/4, sharers[s.Device]<<30)
		limit = min(limit, spare/sharers[s.Device]/buffers)
	}
	if limit >= 1<<20 {
		limit &^= 1<<20 - 1
	}
	return limit, nil
}

// allocate makes the buffers for the largest config. The peer of a dynamic
// transfer waits to be told the size.
func (e *endpoint) allocate(configs []results.CollectiveConfig) error {
	var sizes [collective.Buffers]uint64
	for _, config := range configs {
		size := e.message(config).Bytes()
		e.largest = max(e.largest, size)
		for buffer := range sizes {
			if !config.Dynamic || e.rank == 0 && collective.Buffer(buffer) == collective.Source {
				sizes[buffer] = max(sizes[buffer], size)
			}
		}
	}
	for buffer, size := range sizes {
		if err := e.alloc(&e.buffers[buffer], hip.DeviceMemory, size); err != nil {
			return err
		}
	}
	return nil
}

// watchHealth is the one method that another task may call, once connect is
// over. It is a task of its own because its call can hang like any other.
func (e *endpoint) watchHealth(ctx context.Context, t *watchdog.Task) error {
	t.AlsoCalls(func() string { return "ncclCommGetAsyncError" })
	for ; len(e.watched) > 0; t.Tick() {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchdog.Interval):
		}
		for _, comm := range e.watched {
			if err := comm.Health(); err != nil {
				return err
			}
		}
	}
	return nil
}
