package gpu_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpuspin/gpuspin/internal/system/collective"
	"github.com/gpuspin/gpuspin/internal/system/process"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/loopback"
	"github.com/gpuspin/gpuspin/test/programs"
	"github.com/gpuspin/gpuspin/workload"
)

// NCCL refuses two ranks of one host on one GPU, so each poses as a host. They
// then take turns on the GPU, which proves the data and says nothing of speed.
const asOwnHost = `export NCCL_HOSTID=rank${RANK:-$OMPI_COMM_WORLD_RANK}; `

// launch runs a shell script on each rank, in which $0 is gpuspin.
func launch(t *testing.T, launcher string, ranks int, script string) *exec.Cmd {
	size := strconv.Itoa(ranks)
	argv := []string{needTool(t, launcher), "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--mca", "pml", "ob1", "--mca", "btl", "^openib,tcp", "-n", size}
	if launcher == "torchrun" {
		argv = append(argv[:1], "--master-addr", "127.0.0.1", "--master-port", "29500", "--nproc-per-node", size, "--no-python")
	}
	env := []string{
		"GPUSPIN_BACKEND=" + needGPU(t), "GPUSPIN_STALL_TIMEOUT=40s",
		"NCCL_SOCKET_IFNAME=lo", "NCCL_IB_DISABLE=1", "NCCL_RAS_ENABLE=0", "NCCL_DEBUG=WARN", "NCCL_DEBUG_FILE=/dev/stderr", "NCCL_MAX_NCHANNELS=2",
	}
	return loopback.Only(programs.Command(t, env, append(argv, "sh", "-c", asOwnHost+script, programs.Path(t, "gpuspin"))...))
}

// checkCollective returns how many runs the ranks' files hold, all free of wrong elements.
func checkCollective(t *testing.T, out programs.Outcome, pattern string, ranks int) (runs int) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(out.Dir, pattern))
	for _, file := range files {
		result := out.Result(t, filepath.Base(file))
		for _, run := range result.Runs {
			c := run.Collective
			if run.Status != results.OK || c.Ranks != ranks || *c.OutOfPlace.Wrong != 0 || c.InPlace != nil && *c.InPlace.Wrong != 0 || ranks > 1 && !result.Job.StartedTogether {
				t.Errorf("%s: %s, %+v", file, run.Status, c)
			}
			runs++
		}
	}
	return runs
}

// everyCollective is each operation in each type on the library, and on the ring
// each operation in one type. reduce-scatter has each reduction of each type, on
// both. Every other case is in a graph.
func everyCollective() (configs []results.CollectiveConfig) {
	for i, operation := range collective.Operations {
		for j, kind := range collective.Types {
			for k, reduction := range collective.Reductions {
				if operation != collective.ReduceScatter && k != (i+j)%len(collective.Reductions) {
					continue
				}
				config := results.DefaultCollective()
				config.Operation, config.Type, config.Reduction, config.SizeBytes = string(operation), string(kind), string(reduction), 300_008
				config.Iterations, config.Warmup, config.GraphLaunches = 1, 0, (i+j)%2
				configs = append(configs, config)
				if operation == collective.ReduceScatter || j == i%len(collective.Types) {
					config.Algorithm = "ring"
					configs = append(configs, config)
				}
			}
		}
	}
	return configs
}

// Connecting takes seconds, and the command runs one operation. So the test
// binary, given this argument, is itself a rank that runs them all.
const rankArgument = "every-collective"

func init() {
	if len(os.Args) != 2 || os.Args[1] != rankArgument {
		return
	}
	process.Main(rankArgument, func(ctx context.Context) error {
		result, err := workload.Collective(ctx, workload.Options{Backend: "gpu", StallTimeout: 30 * time.Second}, everyCollective()...)
		if result == nil || result.Job.Gathered && result.Job.Rank > 0 {
			return err
		}
		return errors.Join(err, result.Write(fmt.Sprintf("r%d.json", result.Job.Rank)))
	}, workload.Leave)
}

func TestCollectives(t *testing.T) {
	needGPU(t)
	t.Parallel()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for _, ranks := range []int{4, 2} {
		for _, launcher := range []string{"torchrun", "mpirun"} {
			t.Run(fmt.Sprint(launcher, ranks), func(t *testing.T) {
				t.Parallel()
				out := programs.Run(t, 0, launch(t, launcher, ranks, fmt.Sprintf("exec %q %s", self, rankArgument)))
				if runs := checkCollective(t, out, "r*.json", ranks); runs != ranks*len(everyCollective()) {
					t.Errorf("%d runs", runs)
				}
				first := out.Result(t, "r0.json").Runs[0]
				t.Logf("%d cases with no wrong element on %d ranks, %s, %s", len(everyCollective()), ranks, *first.Collective.Library, first.Devices[0].Name)
			})
		}
	}
}

func TestCollectiveDynamic(t *testing.T) {
	needGPU(t)
	t.Parallel()
	for launcher, flags := range map[string]string{"mpirun": "--stream compute", "torchrun": "--stream comm"} {
		t.Run(launcher, func(t *testing.T) {
			t.Parallel()
			out := programs.Run(t, 0, launch(t, launcher, 3, `exec "$0" collective send-recv --dynamic --peer 2 --rings 2 --shape 3,4 -d half -b 240 -e 1M -f 1000 -n 4 -w 1 -o r%r.json `+flags))
			last := slices.MaxFunc(out.Result(t, "r0.json").Runs, func(a, b results.Run) int { return a.Point - b.Point })
			if runs := checkCollective(t, out, "r*.json", 3); runs != 6 || *last.Collective.Rows != 10_000 {
				t.Errorf("%d runs, %d rows", runs, *last.Collective.Rows)
			}
			t.Log(out.Stdout)
		})
	}
}

func TestCollectiveOnOneRankWithDefaults(t *testing.T) {
	needGPU(t)
	t.Parallel()
	out := programs.Run(t, 0, loopback.Only(programs.Command(t, []string{"NCCL_SOCKET_IFNAME=lo"},
		programs.Path(t, "gpuspin"), "collective", "all-reduce", "-b", "0", "-f", "64", "--backend", "gpu", "--bind", "auto", "-o", "r.json")))
	if runs := checkCollective(t, out, "r.json", 1); runs != 5 || out.Result(t, "r.json").Runs[4].Config.(results.CollectiveConfig).GraphLaunches != 15 {
		t.Errorf("%d runs, or no graph", runs)
	}
	t.Log(out.Stdout, out.Stderr)
}

func TestCollectiveUnderTorchrunWithDifferentFlags(t *testing.T) {
	needGPU(t)
	t.Parallel()
	out := programs.Try(t, launch(t, "torchrun", 2, `exec "$0" collective all-reduce -b 1K -e 1K -n 2$RANK`))
	if out.Code == 0 || !strings.Contains(out.Stderr, "iterations is 20 on rank 0 and 21 on rank 1") {
		t.Errorf("exit %d\n%s", out.Code, out.Stderr)
	}
}

func TestRanksRunTogetherUnderBind(t *testing.T) {
	needGPU(t)
	t.Parallel()
	out := programs.Run(t, 0, launch(t, "mpirun", 2, `"$0" bind >&2; exec "$0" bind -- "$0" run -o r.json`))
	result := out.Result(t, "r.json")
	if len(result.Runs) != 2 || !result.Job.StartedTogether || result.Runs[1].Totals.Executed != 2000 {
		t.Errorf("%d runs, %+v", len(result.Runs), result.Job)
	}
	t.Log(*result.Job.MPI, "\n", out.Stdout, out.Stderr)
}
