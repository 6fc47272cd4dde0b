package validate

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuspin/gpuspin/internal/system/process"
)

const (
	// lingerGrace is for helpers that still write after the command has returned.
	lingerGrace = 2 * time.Second
	// termGrace is the time between SIGTERM and SIGKILL.
	termGrace = 500 * time.Millisecond
	// killGrace is the wait after SIGKILL, which a process inside a driver may ignore.
	killGrace = 5 * time.Second
	// abortGrace is how long a command may go on after a fatal line in its log.
	abortGrace = 2 * time.Second
	tick       = 20 * time.Millisecond
)

// A command runs in a process group of its own, under watch.
type command struct {
	argv, env []string
	// dir is where it writes, and log takes its output.
	dir, log string
	// It has hung after timeout in all, or after quiet in which it neither
	// worked nor wrote. A zero is no limit.
	timeout, quiet time.Duration
}

// An ending is how a command ended.
type ending struct {
	status syscall.WaitStatus
	// hung says why the command was ended, if it was.
	hung string
	// fatal is what a process printed as it aborted, if one did.
	fatal []string
	wall  time.Duration
	// peakBytes is the peak resident memory of its largest process.
	peakBytes int64
}

func (e ending) describe() string {
	if e.status.Signaled() {
		return "was killed by " + unix.SignalName(e.status.Signal())
	}
	return fmt.Sprintf("exited with status %d", e.status.ExitStatus())
}

// run returns when the command and all that it started are gone. Only one command may
// run at a time, since it reaps every child of this process.
func (c command) run(ctx context.Context) (end ending, err error) {
	// Profilers start daemons in sessions of their own. As their reaper, this
	// process can still find them.
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	defer signal.Stop(exits)
	// The parent-death signal follows the thread that started the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	tree := newProcessTree()
	process.ForgetPeakMemory()
	began := time.Now()
	tree.leader, err = c.start()
	if err != nil {
		return ending{}, err
	}
	log := logWatch{path: c.log}
	defer func() {
		// What the processes print as they are ended is no cause of anything.
		end.fatal = log.fatal()
		tree.end()
		end.peakBytes = tree.peakBytes
	}()

	watch := time.NewTicker(250 * time.Millisecond)
	defer watch.Stop()
	life := activity{at: began}
	var aborted <-chan time.Time
	for tree.reap(); tree.status == nil; tree.reap() {
		select {
		case <-ctx.Done():
			return ending{}, context.Cause(ctx)
		case <-exits:
		case <-aborted:
			return ending{hung: "it did not exit after an abort"}, nil
		case now := <-watch.C:
			// The bare run has no limits, and reports its own crash.
			if aborted == nil && c.timeout > 0 && log.fatal() != nil {
				aborted = time.After(abortGrace)
			}
			if c.timeout > 0 && now.Sub(began) > c.timeout {
				return ending{hung: fmt.Sprintf("it was still running after %s (--timeout)", c.timeout.Round(time.Millisecond))}, nil
			}
			if c.quiet > 0 && life.silence(now, c.quiet, tree, c.dir) > c.quiet {
				return ending{hung: fmt.Sprintf("it did no work and wrote nothing for %s (--stall-timeout)", c.quiet.Round(100*time.Millisecond))}, nil
			}
		}
	}
	end = ending{status: *tree.status, wall: time.Since(began)}
	tree.await(lingerGrace, func() bool { return ctx.Err() != nil || unix.Kill(-tree.leader, 0) != nil })
	return end, context.Cause(ctx)
}

func (c command) start() (int, error) {
	log, err := os.Create(c.log)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	null, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	defer null.Close()
	pid, err := syscall.ForkExec(c.argv[0], c.argv, &syscall.ProcAttr{
		Env:   c.env,
		Files: []uintptr{null.Fd(), log.Fd(), log.Fd()},
		Sys:   &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL},
	})
	if err != nil {
		return 0, fmt.Errorf("cannot start %s: %w", c.argv[0], err)
	}
	return pid, nil
}

// activity remembers when a command last worked or wrote. A profiler may take
// minutes over a trace, so time alone cannot tell that it has hung.
type activity struct {
	at, looked time.Time
	cpu        time.Duration
	bytes      int64
}

func (s *activity) silence(now time.Time, limit time.Duration, tree *processTree, dir string) time.Duration {
	// Looking costs time that a measurement should not pay often.
	if now.Sub(s.looked) < limit/8 {
		return 0
	}
	s.looked = now
	var cpu time.Duration
	for _, member := range tree.members() {
		cpu += member.cpu
	}
	// A blocked program's timers still use a little.
	if bytes := folderBytes(dir); bytes != s.bytes || (cpu-s.cpu).Abs() > limit/20 {
		s.at, s.cpu, s.bytes = now, cpu, bytes
	}
	return now.Sub(s.at)
}

func folderBytes(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil // Files come and go while a profiler runs.
	})
	return bytes
}
