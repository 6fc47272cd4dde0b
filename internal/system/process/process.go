// Package process runs a program's main function so that profilers survive it.
//
// Profilers write their traces from C exit handlers. Go skips those when main
// returns, on os.Exit, on a panic and on a fatal signal, and the trace is then
// empty with no error. So every way out goes through [Main].
package process

/*
#cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
#include "process.h"
*/
import "C"

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/plain"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
)

// exitGrace is how long exit handlers get once the driver is suspect.
const exitGrace = 3 * time.Second

// duplicateSignalWithin is how soon a repeated signal still counts as the same request.
const duplicateSignalWithin = 10 * time.Millisecond

var suspect atomic.Bool

// DistrustDriver notes a stall or a runtime error. Exit handlers may then hang
// in the driver, so Main gives them a deadline. Otherwise they have none, since
// a profiler may need minutes to write.
func DistrustDriver() { suspect.Store(true) }

// RepairSignalHandlers must follow the loading of any C library that may
// install signal handlers: one without SA_ONSTACK kills a Go program.
func RepairSignalHandlers() { C.gs_process_repair_handlers() }

// Main calls run, prints its error, and leaves through libc's exit with the
// error's code. SIGINT, SIGTERM and SIGHUP cancel the context; a second one
// exits at once.
//
// Each of last runs once the error is printed. That is the place to let other
// ranks go, since their exit makes a launcher kill this one.
func Main(name string, run func(context.Context) error, last ...func()) {
	C.gs_process_exit(C.int(Run(name, run, last...)))
}

// Run is [Main] for a library: it returns the code that its host must exit with.
func Run(name string, run func(context.Context) error, last ...func()) exit.Code {
	ctx, cancel := context.WithCancelCause(context.Background())
	catchCrashes(name)
	applyMemoryLimit()
	watchSignals(cancel)
	err := Catch(func() error { return run(ctx) })
	if cause := context.Cause(ctx); cause != nil && !errors.Is(err, cause) {
		err = errors.Join(err, cause)
	}
	code := exit.Of(err)
	if err != nil {
		for line := range strings.Lines(setting.ForCommandLine(err)) {
			fmt.Fprintf(os.Stderr, "%s: %s\n", name, plain.Line(strings.TrimSpace(line)))
		}
	}
	for _, f := range last {
		if err := Catch(func() error { f(); return nil }); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
			code = max(code, exit.Runtime)
		}
	}
	if suspect.Load() {
		time.AfterFunc(exitGrace, func() { unix.Exit(int(code)) })
	}
	return code
}

// Catch turns a panic in f into an error. Goroutines that may run under a
// profiler call their work through it.
func Catch(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = exit.Runtime.Errorf("internal error: %v\n%s", value, debug.Stack())
		}
	}()
	return f()
}

func watchSignals(cancel context.CancelCauseFunc) {
	RepairSignalHandlers()
	// With SIGPIPE caught, a closed standard output is an ordinary write error.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		first, _ := (<-signals).(syscall.Signal)
		cancel(exit.Signal(first).Errorf("interrupted by %s", unix.SignalName(first)))
		at := time.Now()
		for next := range signals {
			// timeout(1) signals the process and then its group, which is one request.
			if second, _ := next.(syscall.Signal); second != first || time.Since(at) > duplicateSignalWithin {
				unix.Exit(int(exit.Signal(second)))
			}
		}
	}()
}
