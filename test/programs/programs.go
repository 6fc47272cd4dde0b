// Package programs builds and runs the project's programs for end-to-end tests.
package programs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuspin/gpuspin/results"
)

// Root is the checkout that holds the test's starting folder.
var Root = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "cmd", "gpuspin")); err == nil {
			break
		}
	}
	return dir
}()

// Under nohup, or in a shell's background job, children would inherit an ignored
// signal. One that is caught here has its default action in them.
func init() {
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
}

// The programs are built without -race, whose runtime would call C's exit
// handlers on its own. A machine with no Go names a folder of built ones.
var binaries = sync.OnceValues(func() (string, error) {
	if dir := os.Getenv("GPUSPIN_TEST_BIN"); dir != "" {
		return filepath.Abs(dir)
	}
	dir := filepath.Join(Root, "build", "test-bin")
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return "", err
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-o", dir, "./cmd/...")
	build.Dir = Root
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return dir, nil
})

// Path returns the built program of that name.
func Path(t testing.TB, name string) string {
	t.Helper()
	dir, err := binaries()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, name)
}

// Command prepares argv to run in a fresh folder, with env added to an
// environment that is free of gpuspin, tracing and launcher settings.
func Command(t testing.TB, env []string, argv ...string) *exec.Cmd {
	t.Helper()
	return LongCommand(t, 4*time.Minute, env, argv...)
}

// LongCommand is [Command] for a program that may run up to the limit.
func LongCommand(t testing.TB, limit time.Duration, env []string, argv ...string) *exec.Cmd {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = t.TempDir()
	cmd.WaitDelay = 5 * time.Second
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return slices.ContainsFunc([]string{"GPUSPIN_", "OTEL_", "TRACEPARENT=", "SLURM_", "OMPI_COMM_", "PMI_", "RANK=", "WORLD_SIZE="},
			func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	}), env...)
	return cmd
}

// Outcome is what a finished program left.
type Outcome struct {
	Code           int
	Stdout, Stderr string
	// Dir is the folder it ran in.
	Dir string
	// PeakBytes is its peak resident memory, or the test's own if that is higher.
	PeakBytes int64
}

// Run runs cmd and fails the test unless it exits with code.
func Run(t testing.TB, code int, cmd *exec.Cmd) Outcome {
	t.Helper()
	outcome := Try(t, cmd)
	if outcome.Code != code {
		t.Fatalf("%s: exit %d, want %d\n%.4000s\n%.4000s", cmd, outcome.Code, code, outcome.Stdout, outcome.Stderr)
	}
	return outcome
}

// Try runs cmd, whatever its exit code.
func Try(t testing.TB, cmd *exec.Cmd) Outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatalf("%s: %v", cmd, err)
	}
	outcome := Outcome{Code: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String(), Dir: cmd.Dir}
	if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
		outcome.PeakBytes = usage.Maxrss << 10
	}
	return outcome
}

// Gpuspin runs gpuspin with args, and fails the test unless it exits with code.
func Gpuspin(t testing.TB, code int, env []string, args ...string) Outcome {
	t.Helper()
	return Run(t, code, Command(t, env, append([]string{Path(t, "gpuspin")}, args...)...))
}

// Result opens a result file that the program wrote in its folder.
func (o Outcome) Result(t testing.TB, name string) *results.Result {
	t.Helper()
	result, err := results.Read(filepath.Join(o.Dir, name))
	if err != nil {
		t.Fatalf("%v\n%s", err, o.Stderr)
	}
	return result
}

// Library compiles C sources into a shared library. Paths among the compiler's
// arguments are relative to the checkout.
func Library(t testing.TB, name string, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	flags := []string{"-shared", "-fPIC", "-O1", "-g", "-Wall", "-Wextra", "-Werror", "-pthread", "-o", path}
	compile := exec.Command("cc", slices.Concat(flags, args, []string{"-ldl"})...)
	compile.Dir = Root
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", compile, err, output)
	}
	return path
}
