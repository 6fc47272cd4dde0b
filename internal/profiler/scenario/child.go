package scenario

/*
#cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
#include <stdlib.h>
#include "child.h"
*/
import "C"

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// runChild runs argv to its end, and passes a cancellation on as SIGTERM.
//
// Profilers such as ncu follow children by wrapping libc, which os/exec
// bypasses. The child has its own process group, so that it gets a terminal's
// Ctrl-C only from here: a second signal would cost its result.
func runChild(ctx context.Context, argv, env []string, log string) (*os.ProcessState, error) {
	var texts []*C.char
	defer func() {
		for _, text := range texts {
			C.free(unsafe.Pointer(text))
		}
	}()
	list := func(words ...string) **C.char {
		first := len(texts)
		for _, word := range words {
			texts = append(texts, C.CString(word))
		}
		texts = append(texts, nil)
		return &texts[first]
	}
	// The signal of FollowParent comes when the starting thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var pid C.int
	if errno := C.gs_spawn(&pid, list(argv...), list(env...), *list(log)); errno != 0 {
		return nil, fmt.Errorf("cannot start %s: %w", argv[0], syscall.Errno(errno))
	}
	child, err := os.FindProcess(int(pid))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = child.Signal(syscall.SIGTERM) })()
	return child.Wait()
}

// FollowParent makes a process of a [Group] stop when its parent is killed.
func FollowParent() {
	go func() {
		// The setting lasts as long as the thread that made it.
		runtime.LockOSThread()
		_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL), 0, 0, 0)
		select {}
	}()
}
