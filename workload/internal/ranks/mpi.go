package ranks

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/system/launcher"
	"github.com/gpuspin/gpuspin/internal/system/mpi"
	"github.com/gpuspin/gpuspin/internal/system/process"
	"github.com/gpuspin/gpuspin/workload/internal/ranks/meeting"
)

// The meetings of a job, in the order that they come.
const (
	topicSettings meeting.Topic = iota
	topicHosts
	topicSetUp
	topicStart
	topicOutcome
	topicResults
	topicRecords
	topicLeave
)

const (
	// failureGrace is how long the ranks get to finish a run that one has failed.
	failureGrace = time.Second
	// Once a job is ending, rank 0 waits this long for the others to report.
	// After a signal mpirun follows up with SIGKILL in a second.
	waitAfterStop   = 2 * time.Second
	waitAfterSignal = 500 * time.Millisecond
)

// A link is the process's MPI, which can be started only once and so outlasts a job.
type link struct {
	world *mpi.World
	room  *meeting.Room
	// caller is that of the latest job.
	caller context.Context
}

var processLink struct {
	sync.Mutex
	link *link
	err  error
}

func (j *Job) startMPI() (*link, error) {
	processLink.Lock()
	defer processLink.Unlock()
	if processLink.link == nil && processLink.err == nil {
		processLink.link, processLink.err = j.newLink()
	}
	return processLink.link, processLink.err
}

func (j *Job) newLink() (*link, error) {
	world, err := mpi.Started(j.caller, j.Place, os.Getenv, j.options.Timeout)
	if err != nil {
		return nil, err
	}
	if world.Size != j.Size || world.Rank != j.Rank {
		if world.Size == 1 {
			_ = world.Finalize() // The mismatch is what the user needs to hear.
		}
		return nil, setting.Errorf("%s makes this rank %d of %d, but the launcher's variables make it rank %d of %d: use the mpirun that came with the library, or %s off",
			world.Version, world.Rank, world.Size, j.Rank, j.Size, setting.Field("MPI"))
	}
	host, _ := os.Hostname()
	return &link{world: world, room: meeting.Open(world, j.Rank, j.Size, host, j.options.Timeout)}, nil
}

// connect starts MPI and checks that the ranks can run together.
func (j *Job) connect() (err error) {
	j.link, err = j.startMPI()
	if err != nil {
		return err
	}
	j.link.caller = j.caller
	ctx, cancel := context.WithCancelCause(j.caller)
	stopped := j.link.room.Stopped()
	forget := context.AfterFunc(stopped, func() { cancel(context.Cause(stopped)) })
	j.ctx, j.release = ctx, func() { forget(); cancel(nil) }

	type reply struct{ ID, Refusal, Warning string }
	answer, absent, err := meet(j.ctx, j.link.room, topicSettings, j.settings, func(all []*Settings) (v reply) {
		if slices.Contains(all, nil) {
			return v
		}
		v.ID = digest(rand.Text())
		v.Refusal, v.Warning = CompareSettings(all)
		return v
	})
	err = cmp.Or(err, j.missed(absent))
	if err != nil {
		return err
	}
	j.id = answer.ID
	if answer.Refusal != "" {
		return exit.Usage.Errorf("%s", answer.Refusal)
	}
	if answer.Warning != "" && j.Rank == 0 {
		j.warn(answer.Warning)
	}
	if j.Launcher == launcher.MPI {
		return j.findLocalRank()
	}
	return nil
}

// findLocalRank counts the ranks on this host, where no launcher's variables do.
func (j *Job) findLocalRank() error {
	own, _ := os.Hostname()
	hosts, absent, err := meet(j.ctx, j.link.room, topicHosts, own, func(all []*string) []*string { return all })
	err = cmp.Or(err, j.missed(absent))
	if err != nil {
		return err
	}
	j.LocalSize = 0
	for rank, host := range hosts {
		if rank == j.Rank {
			j.LocalRank = j.LocalSize
		}
		if host != nil && *host == own {
			j.LocalSize++
		}
	}
	return nil
}

// Barrier returns when all ranks are ready to start a run.
func (j *Job) Barrier() error {
	if j.link == nil {
		return nil
	}
	// Meet twice: the first wait may sleep, which skews the start.
	for range 2 {
		outcome, err := j.link.room.Meet(j.ctx, topicStart, nil, func([][]byte) []byte { return nil })
		err = cmp.Or(err, j.missed(outcome.Absent))
		if err != nil {
			return err
		}
	}
	j.together = true
	return nil
}

// Broadcast overwrites data with rank 0's, before the first run.
func (j *Job) Broadcast(data []byte) error {
	outcome, err := j.link.room.Meet(j.ctx, topicSetUp, nil, func([][]byte) []byte { return data })
	copy(data, outcome.Reply)
	return cmp.Or(err, j.missed(outcome.Absent))
}

// Agree follows each run, and reports whether any rank must stop.
func (j *Job) Agree(failed bool) (bool, error) {
	if j.link == nil || j.ctx.Err() != nil {
		return failed || j.ctx.Err() != nil, nil
	}
	if failed {
		defer j.stopOthersSoon(exit.Runtime.Errorf("rank %d failed", j.Rank))()
	}
	stop, absent, err := meet(j.ctx, j.link.room, topicOutcome, failed, func(all []*bool) bool {
		return slices.ContainsFunc(all, func(failed *bool) bool { return failed == nil || *failed })
	})
	if absent >= 0 && j.ctx.Err() != nil {
		err = context.Cause(j.ctx)
	}
	return stop || absent >= 0 || err != nil, err
}

// stopOthersSoon ends the job unless it is called off in time. The others may
// be in a long run, or in a collective that this rank will never join.
func (j *Job) stopOthersSoon(cause error) (callOff func() bool) {
	return time.AfterFunc(failureGrace, func() { j.link.room.Stop(cause) }).Stop
}

func (j *Job) missed(absent int) error {
	switch {
	case absent < 0:
		return nil
	case j.ctx.Err() != nil:
		return context.Cause(j.ctx)
	case j.link.room.Stopped().Err() != nil:
		return context.Cause(j.link.room.Stopped())
	}
	return fmt.Errorf("rank %d has given up", absent)
}

// meet is Room.Meet with typed payloads. absent is -1 if all ranks were there,
// and the reply is the zero value if rank 0 was not.
func meet[P, R any](ctx context.Context, room *meeting.Room, topic meeting.Topic, payload P, decide func([]*P) R) (reply R, absent int, err error) {
	data, err := json.Marshal(payload)
	if err != nil {
		return reply, -1, err
	}
	outcome, err := room.Meet(ctx, topic, data, func(payloads [][]byte) []byte {
		all := make([]*P, len(payloads))
		for rank, data := range payloads {
			if json.Unmarshal(data, &all[rank]) != nil {
				all[rank] = nil
			}
		}
		data, _ := json.Marshal(decide(all)) // Replies hold only text and whole numbers.
		return data
	})
	if err != nil {
		return reply, -1, err
	}
	if outcome.Reply != nil {
		err = json.Unmarshal(outcome.Reply, &reply)
	}
	return reply, outcome.Absent, err
}

// lastMeetingsContext returns a context for the last meetings, which must outlast whatever
// ended the job. The other ranks wait for rank 0 for as long as it lives, unless
// they were signalled.
func (l *link) lastMeetingsContext() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(l.caller))
	after := func(ending context.Context, wait time.Duration) func() bool {
		return context.AfterFunc(ending, func() { time.AfterFunc(wait, func() { cancel(context.Cause(ending)) }) })
	}
	if l.world.Rank != 0 {
		forget := after(l.caller, waitAfterStop)
		return ctx, func() { forget() }
	}
	forgetSignal, forgetStop := after(l.caller, waitAfterSignal), after(l.room.Stopped(), waitAfterStop)
	return ctx, func() { forgetSignal(); forgetStop() }
}

// Leave waits for the job's other ranks and shuts MPI down, if it was loaded.
// It belongs after all output: mpirun kills every rank once one has failed.
func Leave() {
	processLink.Lock()
	defer processLink.Unlock()
	l := processLink.link
	if l == nil {
		return
	}
	processLink.link, processLink.err = nil, errors.New("MPI was shut down, and cannot start again in one process")
	ctx, done := l.lastMeetingsContext()
	defer done()
	clean, _, err := meet(ctx, l.room, topicLeave, l.world.Busy(), func(all []*bool) bool {
		return !slices.ContainsFunc(all, func(busy *bool) bool { return busy == nil || *busy })
	})
	l.room.Close()
	if err == nil && clean {
		l.room.Drain()
		err = l.world.Finalize()
	}
	if err != nil || !clean {
		l.world.Abandon()
		process.DistrustDriver()
	}
}
