// Package validate_test drives `gpuspin validate` on the CPU device. The test
// program is also the profiler: it runs the workload, and writes a trace from
// the records, with the fault that it is asked for.
package validate_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpuspin/gpuspin/results"
)

func TestMain(m *testing.M) {
	if fault := os.Getenv("FAULT"); fault != "" {
		if err := profile(fault, os.Args[1], os.Args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, "fake profiler:", err)
			syscall.Exit(9)
		}
		syscall.Exit(0) // Under -race, os.Exit waits a second.
	}
	os.Exit(m.Run())
}

// fake is a --command with a fault. FAULT@TEXT has it only where the workload's
// command line holds TEXT.
func fake(t *testing.T, fault string) string {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("FAULT='%s' '%s' {out} {cmd}", fault, self)
}

func flagValue(argv []string, name string) string {
	for i, arg := range argv {
		if value, ok := strings.CutPrefix(arg, name+"="); ok {
			return value
		} else if arg == name {
			return argv[i+1]
		}
	}
	return ""
}

func profile(fault, out string, argv []string) error {
	fault, only, _ := strings.Cut(fault, "@")
	if !strings.Contains(strings.Join(argv, " "), only) {
		fault = "none"
	}
	workload := exec.Command(argv[0], argv[1:]...)
	workload.Stderr = os.Stderr
	if err := workload.Run(); err != nil && workload.ProcessState.ExitCode() != 128+int(syscall.SIGTERM) {
		return err
	}
	result, err := results.Read(flagValue(argv, "--output"))
	if err != nil {
		return err
	}
	if result.Runs[0].Stress != nil {
		return profileProgram(fault, out, result)
	}
	rows, err := trueRows(result, fault == "first-process")
	if err != nil {
		return err
	}
	rate, _ := strconv.ParseFloat(flagValue(argv, "--rate"), 64)
	switch fault {
	case "lose":
		rows = slices.Delete(rows, 10, 15)
	case "lose-above-300":
		if rate > 300 {
			rows = rows[1:]
		}
	case "double":
		rows = append(rows, rows[0])
	case "lose-last":
		rows = rows[:len(rows)-3]
	case "serialise":
		if err := serialise(result); err != nil {
			return err
		}
		if rows, err = trueRows(result, false); err != nil {
			return err
		}
	case "hungry":
		runtime.KeepAlive(bytes.Repeat([]byte{1}, 200<<20))
	case "silent":
		return nil
	case "crash":
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case "hang":
		time.Sleep(time.Hour)
	}
	trace := append([]byte("name,start_ns,end_ns,pid,tid,stream,device,grid,block\n"), bytes.Join(rows, nil)...)
	if fault == "cut" {
		trace = trace[:len(trace)-30]
	}
	return os.WriteFile(filepath.Join(out, "trace.csv"), trace, 0o666)
}

// trueRows lists every kernel as a faultless profiler would.
func trueRows(result *results.Result, firstProcess bool) (rows [][]byte, err error) {
	row := func(r int, w *results.Worker, stream int, position uint64, start, duration int64) {
		run := &result.Runs[r]
		config := run.Config.(results.DispatchConfig)
		if firstProcess && run.Rank > 0 || config.Profiler == "paused" {
			return
		}
		shape := config.Shape(stream, position)
		rows = append(rows, fmt.Appendf(nil, "%s,%d,%d,%d,%d,%d,%d,%d,%d\n", *run.Kernel, start, start+duration+1,
			run.Host.PID, w.OSThreadID, 10_000*r+stream, w.Device, shape.Grid, shape.Block))
	}
	for batch, err := range result.Batches() {
		if err != nil {
			return nil, err
		}
		r := slices.IndexFunc(result.Runs, func(run results.Run) bool { return run.ID == batch.Run })
		if result.Runs[r].Copy != nil {
			continue
		}
		graph := result.Runs[r].Config.(results.DispatchConfig).Launch == "graph"
		kernels := batch.Kernels
		for _, launch := range batch.Launches {
			for node, kernel := range kernels[:launch.Dispatches] {
				position := kernel.Sequence
				if graph {
					position = uint64(node)
				}
				row(r, &result.Runs[r].Workers[batch.Worker], kernel.Stream, position, kernel.StartUnixNs, kernel.DurationNs)
			}
			kernels = kernels[launch.Dispatches:]
		}
	}
	// Warm-up leaves no records, so its times are made up.
	for r, run := range result.Runs {
		if run.Copy != nil {
			rows = append(rows, copyKernels(&run)...)
			continue
		}
		for _, w := range run.Workers {
			for _, stream := range w.Streams {
				for i := range stream.WarmupExecuted {
					row(r, &w, stream.Index, i, run.BeginUnixNs+int64(i+1)*2000, 1000)
				}
			}
		}
	}
	return rows, nil
}

// copyKernels is all that a profiler of kernels alone sees of a copy run.
func copyKernels(run *results.Run) (rows [][]byte) {
	for _, group := range run.Copy.Copies {
		for range group.Count {
			if group.Engine == "kernel" {
				start := run.BeginUnixNs + int64(len(rows)+1)*20
				rows = append(rows, fmt.Appendf(nil, "%s,%d,%d,%d,,,,,\n", *run.Kernel, start, start+10, run.Host.PID))
			}
		}
	}
	return rows
}

// serialise rewrites the records so that kernels of different streams no longer overlap.
func serialise(result *results.Result) error {
	var file bytes.Buffer
	out := results.NewRecordsWriter(&file)
	for batch, err := range result.Batches() {
		if err != nil {
			return err
		}
		for i := range batch.Kernels {
			kernel := &batch.Kernels[i]
			kernel.StartUnixNs, kernel.DurationNs = kernel.StartUnixNs+kernel.DurationNs/2, 1000
		}
		if err := out.Write(batch); err != nil {
			return err
		}
	}
	if err := out.Close(); err != nil {
		return err
	}
	return os.WriteFile(*result.Records, file.Bytes(), 0o666)
}
