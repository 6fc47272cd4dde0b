// Command reproducible-dispatch-count is a drop-in for the program of that name
// in ROCm's profiler tests. Its arguments and output are the original's.
package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/internal/system/process"
	"github.com/gpuspin/gpuspin/workload"
)

const (
	name  = "reproducible-dispatch-count"
	usage = "usage: " + name + " [ITERATIONS (1000)] [THREADS (2)] [SPIN_CYCLES (40000)] [ITERATIONS_PER_SYNC (1)]"
)

func main() {
	process.Main(name, func(ctx context.Context) error { return run(ctx, os.Stdout, os.Stderr, os.Args[1:]) })
}

func run(ctx context.Context, stdout, stderr io.Writer, args []string) error {
	if slices.ContainsFunc(args, func(arg string) bool { return arg == "?" || arg == "-h" || arg == "--help" }) {
		fmt.Fprintln(stderr, usage)
		return nil
	}
	config, err := parse(args)
	if err != nil {
		return exit.Usage.Wrap(err)
	}
	var (
		mu       sync.Mutex
		writeErr error
	)
	say := func(line string) {
		mu.Lock()
		defer mu.Unlock()
		_, err := fmt.Fprintln(stdout, line)
		writeErr = cmp.Or(writeErr, err)
	}
	config.Found = func(devices int) {
		say(fmt.Sprintf("[%s] Kernel dispatches per thread: %d", name, config.Iterations))
		say(fmt.Sprintf("[%s] Spin time per kernel: %d cycles", name, config.SpinCycles))
		say(fmt.Sprintf("[%s] Number of threads: %d", name, config.Threads))
		say(fmt.Sprintf("[%s] Iterations per sync: %d", name, config.SyncEvery))
		say(fmt.Sprintf("[%s] Number of devices found: %d", name, devices))
	}
	config.Finished = func(thread int, dispatched uint64, took time.Duration) {
		say(fmt.Sprintf("[%d][%d] Runtime of %s is %.2f ms (%.3f sec). Kernels dispatched: %d",
			os.Getpid(), thread, name, took.Seconds()*1000, took.Seconds(), dispatched))
	}
	err = workload.DispatchBare(ctx, config)
	mu.Lock()
	defer mu.Unlock()
	return cmp.Or(err, writeErr)
}

func parse(args []string) (workload.BareConfig, error) {
	numbers := []struct {
		name        string
		value, most uint64
	}{
		{"iterations", 1000, math.MaxInt64},
		{"threads", 2, 1024},
		{"spin cycles", 40000, math.MaxUint32},
		{"iterations per sync", 1, math.MaxInt64},
	}
	if len(args) > len(numbers) {
		return workload.BareConfig{}, fmt.Errorf("too many arguments\n%s", usage)
	}
	for i, arg := range args {
		n := &numbers[i]
		var err error
		n.value, err = quantity.ParseCount(arg)
		if err != nil {
			return workload.BareConfig{}, fmt.Errorf("%s: %w", n.name, err)
		}
		if n.value > n.most {
			return workload.BareConfig{}, fmt.Errorf("%s: %d is past the limit of %d", n.name, n.value, n.most)
		}
	}
	choice := cmp.Or(os.Getenv("GPUSPIN_BACKEND"), backend.Auto)
	if !slices.Contains(backend.Choices(), choice) {
		return workload.BareConfig{}, fmt.Errorf("GPUSPIN_BACKEND: %q is not one of %s", choice, strings.Join(backend.Choices(), ", "))
	}
	// A test that passed without a GPU would be worse than one that failed.
	if choice == backend.Auto {
		choice = backend.AnyGPU
	}
	return workload.BareConfig{
		Backend: choice, Iterations: numbers[0].value, Threads: int(numbers[1].value),
		SpinCycles: uint32(numbers[2].value), SyncEvery: numbers[3].value,
	}, nil
}
