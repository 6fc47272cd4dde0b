// Package meeting lets the ranks of a job wait for each other without the two
// faults of a bare barrier: it cannot say who is missing, and it cannot tell a
// slow rank from a dead one.
//
// Rank 0 leads each meeting. Every rank sends it heartbeats and it sends them back, so a
// wait lasts as long as the others are alive. Meetings have topics in a fixed
// order, and a rank that skips to a later topic is absent from the earlier
// ones, so ranks that fall out of step do not hang.
package meeting

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/system/process"
)

// Wire carries messages between ranks. Neither method may block.
type Wire interface {
	Send(to int, message []byte) error
	Receive(deliver func(from int, message []byte)) error
}

// Topic says what a meeting is for. Lower ones come first.
type Topic uint8

// Outcome is how a meeting ended.
type Outcome struct {
	// Reply is what rank 0 decided. It is nil if rank 0 was absent.
	Reply []byte
	// Absent is the first rank that had gone on or was lost, or -1.
	Absent int
}

// Room is one rank's end of the job's meetings.
type Room struct {
	wire       Wire
	rank, size int
	host       string
	timeout    time.Duration
	interval   time.Duration
	// spin is how long a wait keeps the core before it starts to sleep.
	spin    time.Duration
	stopped context.Context
	cancel  context.CancelCauseFunc
	closed  chan struct{}

	mu sync.Mutex
	// peers are by rank. On other ranks than 0 rank 0 is the only one.
	peers    []peer
	lastPoll time.Time
	released *message
}

type peer struct {
	host       string
	heard      time.Time
	lost, left bool
	waiting    *message
}

// Open starts the heartbeats. A rank that is silent for timeout is lost.
func Open(wire Wire, rank, size int, host string, timeout time.Duration) *Room {
	r := &Room{wire: wire, rank: rank, size: size, host: host, timeout: timeout, spin: 5 * time.Millisecond, closed: make(chan struct{}), peers: make([]peer, 1)}
	// Rank 0's share of the heartbeats must not disturb its measurement.
	r.interval = max(min(timeout/8, max(200*time.Millisecond, time.Duration(size)*2*time.Millisecond)), time.Millisecond)
	r.stopped, r.cancel = context.WithCancelCause(context.Background())
	if rank == 0 {
		r.peers = make([]peer, size)
	}
	r.beat()
	go func() {
		if err := process.Catch(r.keepBeating); err != nil {
			r.cancel(err)
		}
	}()
	return r
}

// Close ends the heartbeats.
func (r *Room) Close() { r.closed <- struct{}{} }

// Drain follows Close on every rank, and takes the last messages off the wire.
// Some libraries complain on standard output of any that are left.
func (r *Room) Drain() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tell(&message{kind: goodbye})
	r.peers[0].left = r.peers[0].left || r.rank == 0
	r.pollUntil(func() bool {
		return !slices.ContainsFunc(r.peers, func(p peer) bool { return !p.left && !p.lost })
	})
}

// Stopped is cancelled when a rank is lost or calls Stop, with the reason.
func (r *Room) Stopped() context.Context { return r.stopped }

// Stop ends the job for all ranks, who get cause's text and exit code.
func (r *Room) Stop(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stop(cause)
}

// Meet waits until every rank has arrived, gone on to a later topic or been
// lost. Rank 0 then calls decide with the ranks' payloads, nil for the
// absent. Once ctx is done rank 0 gives up on the ranks that are not there,
// and the others give up on rank 0.
func (r *Room) Meet(ctx context.Context, topic Topic, payload []byte, decide func(payloads [][]byte) []byte) (Outcome, error) {
	arrival := &message{kind: arrive, topic: topic, body: append([]byte{}, payload...)}
	if r.rank == 0 {
		return r.lead(ctx, arrival, decide), nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.released = nil
	r.send(0, arrival)
	r.pollUntil(func() bool {
		return r.released != nil && r.released.topic == topic || r.peers[0].lost || ctx.Err() != nil
	})
	switch {
	case r.released != nil && r.released.topic == topic:
		return r.released.outcome(), nil
	case r.peers[0].lost:
		return Outcome{}, context.Cause(r.stopped)
	}
	return Outcome{}, context.Cause(ctx)
}

func (r *Room) lead(ctx context.Context, arrival *message, decide func([][]byte) []byte) Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.peers[0].waiting = arrival
	r.pollUntil(func() bool {
		topic, all := r.earliest()
		if all && topic < arrival.topic {
			r.release(topic, nil)
		}
		return all && topic == arrival.topic || ctx.Err() != nil
	})
	payloads := make([][]byte, r.size)
	for rank, p := range r.peers {
		if p.waiting != nil && p.waiting.topic == arrival.topic {
			payloads[rank] = p.waiting.body
		}
	}
	// The heartbeats go on while rank 0 decides.
	reply := func() []byte {
		r.mu.Unlock()
		defer r.mu.Lock()
		return append([]byte{}, decide(payloads)...)
	}()
	for rank := range r.peers {
		if p := &r.peers[rank]; payloads[rank] == nil && p.waiting != nil && p.waiting.topic == arrival.topic {
			p.waiting = nil // It came too late to be counted.
		}
	}
	return r.release(arrival.topic, reply).outcome()
}

// earliest returns the lowest topic, if every living rank is waiting.
func (r *Room) earliest() (topic Topic, all bool) {
	topic = r.peers[0].waiting.topic
	for _, p := range r.peers {
		if p.waiting != nil {
			topic = min(topic, p.waiting.topic)
		} else if !p.lost {
			return 0, false
		}
	}
	return topic, true
}

func (r *Room) release(topic Topic, reply []byte) *message {
	answer := &message{kind: release, topic: topic, number: -1, body: reply}
	var present []int
	for rank := range r.peers {
		if p := &r.peers[rank]; p.waiting != nil && p.waiting.topic == topic {
			present, p.waiting = append(present, rank), nil
		} else if answer.number < 0 {
			answer.number = rank
		}
	}
	for _, rank := range present {
		r.send(rank, answer)
	}
	return answer
}

// pollUntil spins at first, so that ranks which arrive together leave together,
// and then sleeps, so that a long wait leaves the core to a rank that works.
func (r *Room) pollUntil(done func() bool) {
	for start := time.Now(); ; {
		if r.poll(); done() {
			return
		}
		r.mu.Unlock()
		if waited := time.Since(start); waited < r.spin {
			runtime.Gosched()
			_, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		} else {
			time.Sleep(min(max(waited/50, 100*time.Microsecond), 2*time.Millisecond))
		}
		r.mu.Lock()
	}
}

func (r *Room) keepBeating() error {
	ticker := time.NewTicker(r.interval)
	defer ticker.Stop()
	for {
		select {
		case <-r.closed:
			return nil
		case <-ticker.C:
			r.beat()
		}
	}
}

func (r *Room) beat() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.poll()
	r.tell(&message{kind: heartbeat, body: []byte(r.host)})
}

func (r *Room) poll() {
	now := time.Now()
	// After this process was itself suspended, the others' silence proves nothing.
	suspended := now.Sub(r.lastPoll) > r.timeout/2
	r.lastPoll = now
	if err := r.wire.Receive(func(from int, data []byte) { r.handle(from, data, now) }); err != nil {
		r.lose(-1, err)
	}
	for rank := range r.peers {
		switch p := &r.peers[rank]; {
		case suspended || rank == r.rank:
			p.heard = now
		case !p.lost && now.Sub(p.heard) > r.timeout:
			r.lose(rank, exit.Stall.Errorf("%s has been silent for %s: it is dead or hung", r.name(rank), r.timeout))
		}
	}
}

func (r *Room) handle(from int, data []byte, now time.Time) {
	m, ok := decode(data)
	if !ok || from >= len(r.peers) {
		r.lose(-1, fmt.Errorf("rank %d sent a message that is not gpuspin's: run the same gpuspin on every rank", from))
		return
	}
	p := &r.peers[from]
	p.heard = now
	switch m.kind {
	case heartbeat:
		p.host = string(m.body)
	case arrive:
		p.waiting = m
	case release:
		r.released = m
	case goodbye:
		p.left = true
	case stop:
		r.stop(exit.Code(m.number).Errorf("%s", m.body))
	}
}

// lose gives up on one rank, or with -1 on them all.
func (r *Room) lose(rank int, cause error) {
	for i := range r.peers {
		if i == rank || rank < 0 && i != r.rank {
			r.peers[i].lost = true
		}
	}
	r.stop(cause)
}

func (r *Room) stop(cause error) {
	if r.stopped.Err() == nil {
		r.cancel(cause)
		r.tell(&message{kind: stop, number: int(exit.Of(cause)), body: []byte(cause.Error())})
	}
}

// tell sends to every rank that this one hears from.
func (r *Room) tell(m *message) {
	for rank := range r.peers {
		if !r.peers[rank].lost || m.kind == stop {
			r.send(rank, m)
		}
	}
}

func (r *Room) send(rank int, m *message) {
	if rank == r.rank {
		return
	}
	if err := r.wire.Send(rank, m.encode()); err != nil {
		r.lose(rank, fmt.Errorf("cannot reach %s: %w", r.name(rank), err))
	}
}

func (r *Room) name(rank int) string {
	if host := r.peers[rank].host; host != "" {
		return fmt.Sprintf("rank %d on %s", rank, host)
	}
	return fmt.Sprintf("rank %d", rank)
}
