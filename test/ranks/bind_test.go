// Package ranks_test checks binding, ranks and collectives as far as they go
// without MPI or a GPU.
package ranks_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpuspin/gpuspin/internal/system/topology"
	"github.com/gpuspin/gpuspin/test/programs"
)

func gpuspin(t *testing.T, code int, env, line string) programs.Outcome {
	t.Helper()
	return programs.Gpuspin(t, code, strings.Fields("GPUSPIN_BACKEND=cpu "+env), strings.Fields(line)...)
}

func refused(t *testing.T, code int, env, line, want string) {
	t.Helper()
	if out := gpuspin(t, code, env, line); !strings.Contains(out.Stderr, want) || out.Stdout != "" {
		t.Errorf("%s: no %q in %q, or output %q", line, want, out.Stderr, out.Stdout)
	}
}

func script(rank, ranks, sockets, cores int) string {
	return fmt.Sprintf("bind --local_rank=%d --nproc_per_node %d --nsockets_per_node %d --ncores_per_socket %d", rank, ranks, sockets, cores)
}

func TestBindReplacesTheScript(t *testing.T) {
	const machine = "bind --nsockets_per_node 2 --ncores_per_socket 20"
	for _, c := range []struct{ env, line, want string }{
		{"", script(0, 8, 2, 20), "0-4,40-44 --membind=0"},
		{"", script(5, 8, 2, 20) + " --nnodes 2 --node_rank 1", "25-29,65-69 --membind=1"},
		{"", script(2, 3, 2, 10), "10-14,30-34 --membind=1"},
		{"", script(4, 8, 2, 22), "22-26,66-70 --membind=1"},
		{"", script(3, 4, 2, 2), "3-3,7-7 --membind=1"},
		{"", script(0, 1, 1, 4), "0-3,4-7 --membind=0"},
		{"", script(5, 8, 2, 20) + " --no_hyperthreads --no_membind", "25-29"},
		{"", machine, "0-19,40-59 --membind=0"},
		{"RANK=13 WORLD_SIZE=16 LOCAL_RANK=5 LOCAL_WORLD_SIZE=8", machine, "25-29,65-69 --membind=1"},
		{"RANK=13 WORLD_SIZE=16 LOCAL_RANK=5 LOCAL_WORLD_SIZE=8", machine + " --local_rank 0", "0-4,40-44 --membind=0"},
	} {
		if out := gpuspin(t, 0, c.env, c.line); out.Stdout != "/usr/bin/numactl --physcpubind="+c.want+"\n" || out.Stderr != "" {
			t.Errorf("%s: %q, %q; want %s", c.line, out.Stdout, out.Stderr, c.want)
		}
	}
}

func TestBindRefusals(t *testing.T) {
	for line, want := range map[string]string{
		script(8, 8, 2, 20):              "--local_rank 8 is out of range",
		script(-1, 8, 2, 20):             "--local_rank -1 is out of range",
		script(0, 0, 2, 20):              "--nproc_per_node",
		script(0, 41, 2, 20):             "41 ranks are more than the 40 physical cores",
		script(0, 1, 0, 20):              "--nsockets_per_node",
		script(0, 1, 1<<40, 1<<40):       "at most 32768 cores",
		"bind --node_rank 1":             "--node_rank 1 is out of range",
		"bind --ncores_per_socket 4":     "give both",
		"bind --nproc_per_node 100000":   "physical cores",
		"bind -- no-such-program --help": "no-such-program",
	} {
		refused(t, 2, "", line, want)
	}
}

func allowedCPUs(t *testing.T, status string) string {
	_, rest, found := strings.Cut(status, "Cpus_allowed_list:\t")
	if !found {
		t.Fatalf("no cpuset in %q", status)
	}
	list, _, _ := strings.Cut(rest, "\n")
	return list
}

// lastOfTwo is a launcher's variables for the second rank of two, or for the
// only one on a machine of one core.
func lastOfTwo(t *testing.T) string {
	machine, err := topology.Read(os.DirFS("/"))
	if err != nil {
		t.Fatal(err)
	}
	ranks := min(machine.Cores(), 2)
	return fmt.Sprintf("RANK=%d WORLD_SIZE=%d", ranks-1, ranks)
}

func TestWorkersAreReallyPinned(t *testing.T) {
	env := strings.Fields("GPUSPIN_BACKEND=cpu " + lastOfTwo(t))
	printed := strings.TrimPrefix(strings.Fields(programs.Gpuspin(t, 0, env, "bind").Stdout)[1], "--physcpubind=")
	run := programs.Command(t, env, programs.Path(t, "gpuspin"), "run", "--bind", "auto", "--duration", "1m", "--rate", "100")
	if err := run.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = run.Process.Kill(), run.Wait() }()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", run.Process.Pid))
		for _, thread := range threads {
			if status, err := os.ReadFile(thread); err == nil && allowedCPUs(t, string(status)) == printed {
				return
			}
		}
	}
	t.Errorf("no thread was confined to CPUs %s", printed)
}

func TestCommandsAndWorkersGetThePrintedBinding(t *testing.T) {
	env := lastOfTwo(t)
	printed := strings.TrimPrefix(strings.Fields(gpuspin(t, 0, env, "bind").Stdout)[1], "--physcpubind=")
	if got := allowedCPUs(t, gpuspin(t, 0, env, "bind -- cat -u /proc/self/status").Stdout); got != printed {
		t.Errorf("the command ran on %s, not %s", got, printed)
	}
	result := gpuspin(t, 0, env, "run -n 10 --bind auto -o r%r.json").Result(t, "r"+env[len("RANK="):][:1]+".json")
	for _, worker := range result.Runs[0].Workers {
		if worker.Binding == nil || worker.Binding.CPUs != printed {
			t.Errorf("worker %d: %+v, not %s", worker.Index, worker.Binding, printed)
		}
	}
	if warnings := strings.Join(result.Warnings, "\n"); !strings.Contains(warnings, "has no NUMA node") {
		t.Errorf("warnings: %s", warnings)
	}
	programs.Gpuspin(t, 7, nil, "bind", "--backend", "cpu", "--", "sh", "-c", "exit 7")
}
