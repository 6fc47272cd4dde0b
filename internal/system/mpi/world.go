// Package mpi loads Open MPI or MPICH at run time. It gives the ranks of a job
// messages that never block, and the CPU device its collectives.
package mpi

/*
#cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
#cgo LDFLAGS: -ldl
#include <stdlib.h>
#include "shim.h"
*/
import "C"

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/system/launcher"
	"github.com/gpuspin/gpuspin/internal/system/process"
)

const (
	threadSerialized = 2
	threadMultiple   = 3
)

// World is the process's connection to its job. A process can have only one.
type World struct {
	Rank, Size int
	// Version is such as "Open MPI v5.0.8".
	Version string

	timeout     time.Duration
	threadLevel int
	// mainThread runs functions on the thread that must both start and end MPI.
	mainThread chan func()
	// calls counts the collectives in progress.
	calls            atomic.Int32
	sending, arrived []*transfer
}

// Start loads the library that suits the launcher and waits for the other ranks.
func Start(ctx context.Context, place launcher.Place, env launcher.Env, timeout time.Duration) (*World, error) {
	w := &World{timeout: timeout, mainThread: make(chan func())}
	go func() {
		runtime.LockOSThread()
		for f := range w.mainThread {
			f()
		}
	}()
	err := w.onMainThread(ctx, "MPI_Init", func() (err error) {
		defer process.RepairSignalHandlers()
		w.Version, err = load(place, env)
		if err != nil {
			return err
		}
		var rank, size, level C.int
		err = check(C.gs_mpi_init(&rank, &size, &level))
		w.Rank, w.Size, w.threadLevel = int(rank), int(size), int(level)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case w.threadLevel < threadSerialized:
		return nil, setting.Errorf("%s was built without thread support: use another build, or %s off", w.Version, mpiField)
	}
	return w, nil
}

// Library returns the version of the library that Start would load, and starts nothing.
func Library(env launcher.Env) (string, error) {
	place, _ := launcher.Detect(env)
	return load(place, env)
}

// Busy reports whether a collective is still in progress, which rules out Finalize.
func (w *World) Busy() bool { return w.calls.Load() > 0 }

// Finalize ends MPI. Every rank must call it, or none.
func (w *World) Finalize() error {
	return w.onMainThread(context.Background(), "MPI_Finalize", func() error {
		for len(w.sending) > 0 {
			if err := w.reapSent(); err != nil {
				return err
			}
		}
		return check(C.gs_mpi_finalize())
	})
}

// Abandon stands in for Finalize when a rank is lost or stuck. MPICH's launcher
// would kill the rest at the first exit, and report that signal. So rank 0 hands
// it the exit code through MPI_Abort, and the others hold back until then.
func (w *World) Abandon() {
	if w.Rank == 0 {
		C.gs_mpi_abort_at_exit(100)
	} else {
		C.gs_mpi_abort_at_exit(1500)
	}
}

func (w *World) onMainThread(ctx context.Context, call string, f func() error) error {
	done := make(chan error, 1)
	w.mainThread <- func() { done <- process.Catch(f) }
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		process.DistrustDriver()
		return context.Cause(ctx)
	case <-time.After(w.timeout):
		process.DistrustDriver()
		return exit.Stall.Errorf("%s did not return within %s: another rank is dead, hung or not running gpuspin with MPI", call, w.timeout)
	}
}

// shortVersion keeps the name and number from the head of a library's banner.
func shortVersion(banner string) string {
	line, _, _ := strings.Cut(banner, "\n")
	line, _, _ = strings.Cut(line, ",")
	return strings.Join(strings.Fields(strings.Replace(line, "Version:", "", 1)), " ")
}

func check(status C.gs_mpi_status) error {
	if status.code == 0 {
		return nil
	}
	return explain(status)
}

func explain(status C.gs_mpi_status) error {
	var text [C.GS_MPI_TEXT]C.char
	C.gs_mpi_explain(status.code, &text[0])
	return fmt.Errorf("%s: %s", C.GoString(status.call), strings.Join(strings.Fields(C.GoString(&text[0])), " "))
}
