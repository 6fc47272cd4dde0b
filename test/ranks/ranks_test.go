package ranks_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func srun(rank, size int) string {
	return fmt.Sprintf("SLURM_JOB_ID=5 SLURM_STEP_ID=0 SLURM_PROCID=%d SLURM_LOCALID=%d SLURM_NTASKS=%d", rank, rank, size)
}

func TestRanksWithoutMPIKeepTheirFilesApart(t *testing.T) {
	dir := t.TempDir()
	var traces []string
	for _, rank := range []int{0, 2} {
		out := gpuspin(t, 0, srun(rank, 3), fmt.Sprintf("run -n 10 -o %[1]s/r.json --records %[1]s/r.rec --trace-file %[1]s/t%%r.json", dir))
		if !strings.Contains(out.Stderr, "did not start together") {
			t.Errorf("rank %d: %s", rank, out.Stderr)
		}
		trace, _ := os.ReadFile(fmt.Sprintf("%s/t%d.json", dir, rank))
		traces = append(traces, regexp.MustCompile(`"traceId":\s*"\w+"`).FindString(string(trace)))
	}
	files, _ := filepath.Glob(dir + "/*")
	if got := strings.ReplaceAll(strings.Join(files, " "), dir+"/", ""); got != "r.rank0.json r.rank0.rec r.rank2.json r.rank2.rec t0.json t2.json" {
		t.Error(got)
	}
	if traces[0] == "" || len(slices.Compact(traces)) != 1 {
		t.Errorf("the ranks' traces are %q", traces)
	}
	out := gpuspin(t, 1, "", "report "+files[0]+" "+files[2])
	if text := out.Stdout + out.Stderr; !strings.Contains(text, "rank 1") || !strings.Contains(text, "did not start together") {
		t.Error(text)
	}
}

func TestABatchScriptIsOneRank(t *testing.T) {
	result := gpuspin(t, 0, "SLURM_JOB_ID=5 SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NTASKS=8 SLURM_TASKS_PER_NODE=8", "run -n 10 -o r.json").Result(t, "r.json")
	if result.Job != nil {
		t.Errorf("%+v", result.Job)
	}
}

func TestMPIThatCannotBeLoaded(t *testing.T) {
	const env = "GPUSPIN_MPI_LIBRARY=/absent/libmpi.so PMI_RANK=1 PMI_SIZE=2"
	out := gpuspin(t, 3, env, "run -n 10 -o r.json")
	if result := out.Result(t, "r.rank1.json"); !strings.Contains(*result.Error, "cannot load MPICH: /absent/libmpi.so") || result.Job.StartedTogether {
		t.Errorf("%s, %+v", *result.Error, result.Job)
	}
	gpuspin(t, 0, env, "run -n 10 --mpi off")
	refused(t, 3, "GPUSPIN_MPI_LIBRARY=libc.so.6", "run --mpi on", "libc.so.6 is not an Open MPI library")
	refused(t, 2, "RANK=4 WORLD_SIZE=4", "run", `RANK is "4"`)
}

func TestCrayPALSAndAWrapperOfSlurm(t *testing.T) {
	const pals = "PALS_RANKID=5 PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=4 PALS_NODEID=1"
	const wrapper = "SLURM_PROCID=5 SLURM_NTASKS=8 SLURM_STEP_ID=0 SLURM_LOCALID=1 SLURM_NODEID=1 SLURM_STEP_TASKS_PER_NODE=4(x2) WORLD_SIZE=8 RANK=5 LOCAL_RANK=1"
	for _, env := range []string{pals, wrapper} {
		if out := gpuspin(t, 0, env, "bind --nsockets_per_node 2 --ncores_per_socket 32"); !strings.Contains(out.Stdout, "physcpubind=16-31,80-95 --membind=0") {
			t.Errorf("%s: %s", env, out.Stdout)
		}
	}
	refused(t, 2, pals, "run --mpi off", "set WORLD_SIZE")
	if job := gpuspin(t, 0, pals+" WORLD_SIZE=8", "run -n 10 --mpi off -o r.json").Result(t, "r.rank5.json").Job; job.Launcher != "pals" || job.Size != 8 {
		t.Errorf("%+v", job)
	}
}

func TestRecordedVariables(t *testing.T) {
	const kept = "DEBUG_HIP_DYNAMIC_QUEUES=1 HSA_NO_SCRATCH_RECLAIM=1 NCCL_IB_PKEY=3 RCCL_MSCCL_ENABLE=0"
	const secrets = " NCCL_PLUGIN_TOKEN=hidden NCCL_API_KEY=hidden RCCL_DBPASSWORD=hidden NCCL_REPORT_URL=https://me:hidden@localhost/ OTHER=hidden"
	recorded := gpuspin(t, 0, kept+secrets, "run -n 1 -o r.json").Result(t, "r.json").Host.Environment
	if text := strings.Join(recorded, " "); strings.Contains(text, "hidden") || slices.ContainsFunc(strings.Fields(kept), func(v string) bool { return !slices.Contains(recorded, v) }) {
		t.Error(text)
	}
}
