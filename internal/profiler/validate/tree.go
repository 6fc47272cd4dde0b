package validate

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A processTree is a command's first process and all that came from it, whichever group
// or session they moved to.
type processTree struct {
	leader int
	// status is the leader's, once it has ended.
	status *syscall.WaitStatus
	// peakBytes is the most that any process held, of those that have been waited for.
	peakBytes int64
	// unrelated are the children that were there before the command, such as the
	// tee that a shell starts for `2> >(tee log)`. They are left alone.
	unrelated []int
}

type member struct {
	pid, parent int
	// cpu includes the children that the process has waited for.
	cpu time.Duration
}

func newProcessTree() *processTree {
	t := new(processTree)
	for _, child := range t.members() {
		t.unrelated = append(t.unrelated, child.pid)
	}
	return t
}

func (t *processTree) members() []member {
	children := map[int][]member{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if m, ok := readMember(entry.Name()); ok && !slices.Contains(t.unrelated, m.pid) {
			children[m.parent] = append(children[m.parent], m)
		}
	}
	found := []member{{pid: os.Getpid()}}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
		delete(children, found[i].pid)
	}
	return found[1:]
}

func readMember(name string) (member, bool) {
	pid, err := strconv.Atoi(name)
	if err != nil {
		return member{}, false
	}
	stat, _ := os.ReadFile("/proc/" + name + "/stat")
	return parseMember(pid, stat)
}

// parseMember reads /proc/PID/stat, whose times are in hundredths of a second.
func parseMember(pid int, stat []byte) (m member, ok bool) {
	m.pid = pid
	// The program's name comes first, and may hold spaces and brackets.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 15 {
		return m, false
	}
	m.parent, _ = strconv.Atoi(string(fields[1]))
	for _, field := range fields[11:15] {
		ticks, _ := strconv.ParseInt(string(field), 10, 64)
		m.cpu += time.Duration(ticks) * 10 * time.Millisecond
	}
	return m, true
}

// reap collects every child that has ended. A profiler may be waiting for one
// of its orphans to vanish.
func (t *processTree) reap() {
	for {
		var (
			status syscall.WaitStatus
			usage  syscall.Rusage
		)
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, &usage)
		if err != nil || pid == 0 {
			return
		}
		t.peakBytes = max(t.peakBytes, usage.Maxrss<<10)
		if pid == t.leader {
			t.status = &status
		}
	}
}

// await reaps until done is true, and reports whether that came in time.
func (t *processTree) await(limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); time.Sleep(tick) {
		t.reap()
		if done() {
			return true
		}
	}
	return false
}

// signal reports whether anyone was left to get it. Signal 0 only asks.
func (t *processTree) signal(sig syscall.Signal) bool {
	members := t.members()
	for _, m := range members {
		_ = unix.Kill(m.pid, sig) // It may have just ended.
	}
	// The group covers a machine without /proc. Its id is safe from reuse only
	// until the leader is reaped.
	return t.status == nil && unix.Kill(-t.leader, sig) == nil || len(members) > 0
}

// end sends SIGTERM to every process, and then SIGKILL to those that stay.
func (t *processTree) end() {
	if t.signal(syscall.SIGTERM) && !t.await(termGrace, func() bool { return !t.signal(0) }) {
		t.await(killGrace, func() bool { return !t.signal(syscall.SIGKILL) })
	}
}
