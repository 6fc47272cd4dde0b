//go:build integration && rocprofv3

package hip_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gpuspin/gpuspin/test/programs"
)

// validateRocprofv3 judges the real profiler, so a failure may well be its own.
// The files of one stay in build/rocprofv3.
func validateRocprofv3(t *testing.T, args ...string) {
	t.Helper()
	dir := filepath.Join(programs.Root, "build", "rocprofv3")
	if err := os.MkdirAll(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	// Where streams share a hardware queue, rocprofv3 gives some kernels to the wrong thread.
	m := machine{chip: gfx942, env: []string{"GPU_MAX_HW_QUEUES=64"}}
	prepared := m.command(t, "gpuspin", append([]string{"validate", "--profiler", "rocprofv3",
		"--profiler-path", os.Getenv("GPUSPIN_TEST_ROCPROFV3"), "--dir", dir, "-o", filepath.Join(dir, t.Name()+".json")}, args...)...)
	// This takes longer than other commands may, and validate has limits of its own.
	cmd := exec.CommandContext(t.Context(), prepared.Path, prepared.Args[1:]...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = prepared.Env, prepared.Dir, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		t.Error(err)
	}
}

func TestRocprofv3Suite(t *testing.T) { validateRocprofv3(t, "--suite") }
