package meeting

import (
	"bytes"
	"context"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
)

const timeout = 10 * time.Second

// A network is ranks in one process. It drops what a frozen rank sends.
type network struct {
	mu     sync.Mutex
	queues [][]func(deliver func(int, []byte))
	frozen map[int]bool
	rooms  []*Room
}

type port struct {
	*network
	rank int
}

func (p port) Send(to int, message []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.frozen[p.rank] {
		p.queues[to] = append(p.queues[to], func(deliver func(int, []byte)) { deliver(p.rank, message) })
	}
	return nil
}

func (p port) Receive(deliver func(int, []byte)) error {
	p.mu.Lock()
	queue := p.queues[p.rank]
	p.queues[p.rank] = nil
	p.mu.Unlock()
	for _, message := range queue {
		message(deliver)
	}
	return nil
}

// job runs each rank of four, on a clock that only moves when all are asleep.
func job(t *testing.T, run func(t *testing.T, n *network, rank int, room *Room)) {
	synctest.Test(t, func(t *testing.T) {
		n := &network{queues: make([][]func(func(int, []byte)), 4), frozen: map[int]bool{}}
		for rank := range 4 {
			room := Open(port{n, rank}, rank, 4, "node"+strconv.Itoa(rank), timeout)
			room.spin = 0
			n.rooms = append(n.rooms, room)
		}
		var ranks sync.WaitGroup
		for rank, room := range n.rooms {
			ranks.Go(func() { run(t, n, rank, room) })
		}
		ranks.Wait()
		for _, room := range n.rooms {
			ranks.Go(func() {
				room.Close()
				room.Drain()
			})
		}
		ranks.Wait()
		for rank, queue := range n.queues {
			if len(queue) > 0 && len(n.frozen) == 0 {
				t.Errorf("rank %d left %d messages on the wire", rank, len(queue))
			}
		}
	})
}

func (n *network) freeze(rank int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.frozen[rank] = true
}

func join(payloads [][]byte) []byte { return bytes.Join(payloads, []byte(",")) }

func expect(t *testing.T, room *Room, topic Topic, reply string, absent int) {
	t.Helper()
	got, err := room.Meet(context.Background(), topic, []byte(strconv.Itoa(room.rank)), join)
	if err != nil || string(got.Reply) != reply || got.Absent != absent {
		t.Errorf("rank %d, topic %d: reply %q, absent %d, %v; want %q, %d", room.rank, topic, got.Reply, got.Absent, err, reply, absent)
	}
}

func TestASlowRankIsWaitedFor(t *testing.T) {
	job(t, func(t *testing.T, _ *network, rank int, room *Room) {
		for _, slow := range []int{2, 0} {
			if rank == slow {
				time.Sleep(3 * timeout)
			}
			expect(t, room, 1, "0,1,2,3", -1)
		}
		if err := context.Cause(room.Stopped()); err != nil {
			t.Error(err)
		}
	})
}

func TestASilentRankIsNamedWithinTheTimeout(t *testing.T) {
	for _, silent := range []int{0, 2} {
		job(t, func(t *testing.T, n *network, rank int, room *Room) {
			if time.Sleep(time.Second); rank == silent {
				n.freeze(rank)
				return
			}
			start := time.Now()
			<-room.Stopped().Done() // No rank has to be in a meeting.
			err, want := context.Cause(room.Stopped()), "rank "+strconv.Itoa(silent)+" on node"+strconv.Itoa(silent)
			if exit.Of(err) != exit.Stall || !strings.Contains(err.Error(), want) || time.Since(start) > timeout+time.Second {
				t.Errorf("rank %d after %v: %v", rank, time.Since(start), err)
			}
			if silent != 0 {
				expect(t, room, 1, "0,1,,3", 2)
			} else if _, err := room.Meet(context.Background(), 1, nil, join); exit.Of(err) != exit.Stall {
				t.Errorf("rank %d met a silent rank 0: %v", rank, err)
			}
		})
	}
}

func TestARankThatSkipsAheadIsAbsent(t *testing.T) {
	for ahead, reply := range map[int]string{0: "", 1: "0,,2,3"} {
		job(t, func(t *testing.T, _ *network, rank int, room *Room) {
			if rank != ahead {
				expect(t, room, 1, reply, ahead)
			}
			expect(t, room, 2, "0,1,2,3", -1)
		})
	}
}

func TestStopReachesAllWithItsCode(t *testing.T) {
	job(t, func(t *testing.T, _ *network, rank int, room *Room) {
		if rank == 3 {
			room.Stop(exit.Check.Errorf("bad data"))
		}
		<-room.Stopped().Done()
		if err := context.Cause(room.Stopped()); exit.Of(err) != exit.Check || err.Error() != "bad data" {
			t.Errorf("rank %d: %v", rank, err)
		}
	})
}

func TestACancelledRank0GoesOnWithoutTheLate(t *testing.T) {
	job(t, func(t *testing.T, _ *network, rank int, room *Room) {
		switch rank {
		case 0:
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			if got, _ := room.Meet(ctx, 1, []byte("0"), join); got.Absent != 3 {
				t.Errorf("%+v", got)
			}
		case 3:
			time.Sleep(2 * time.Second)
			expect(t, room, 1, "", 0)
		default:
			expect(t, room, 1, "0,1,2,", 3)
		}
		expect(t, room, 2, "0,1,2,3", -1)
	})
}

func FuzzDecode(f *testing.F) {
	f.Add((&message{release, 2, -1, []byte("reply")}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, ok := decode(data); ok && !bytes.Equal(m.encode(), data) {
			t.Errorf("%x reads as %+v", data, m)
		}
	})
}
