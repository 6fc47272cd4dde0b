package launcher

import (
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
)

func envOf(assignments string) Env {
	values := map[string]string{}
	for _, assignment := range strings.Fields(assignments) {
		name, value, _ := strings.Cut(assignment, "=")
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

const (
	mpirun   = " OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_RANK=1 OMPI_COMM_WORLD_LOCAL_SIZE=4 "
	hydra    = " PMI_RANK=3 PMI_SIZE=6 MPI_LOCALRANKID=0 MPI_LOCALNRANKS=3 "
	torchrun = " TORCHELASTIC_RUN_ID=none RANK=9 WORLD_SIZE=16 LOCAL_RANK=1 LOCAL_WORLD_SIZE=8 "
	srun     = " SLURM_JOB_ID=77 SLURM_STEP_ID=0 SLURM_PROCID=2 SLURM_NTASKS=6 SLURM_LOCALID=1 SLURM_NODEID=1 SLURM_TASKS_PER_NODE=1,2,1(x3) "
	pals     = " PALS_RANKID=5 PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=4 PALS_NODEID=1 "
	flux     = " FLUX_TASK_RANK=5 FLUX_JOB_SIZE=8 FLUX_TASK_LOCAL_ID=1 FLUX_JOB_NNODES=2 PMI_RANK=5 PMI_SIZE=8 "
	sbatch   = " SLURM_JOB_ID=77 SLURM_PROCID=0 SLURM_NTASKS=6 SLURM_LOCALID=0 SLURM_NODEID=0 SLURM_TASKS_PER_NODE=3(x2) "
)

func TestDetect(t *testing.T) {
	alone := Place{Size: 1, LocalSize: 1}
	for _, c := range []struct {
		name, env string
		want      Place
		mpi       bool
	}{
		{"no launcher", "RANK=captain", alone, false},
		{"mpirun", mpirun, Place{OpenMPI, 5, 8, 1, 4, false}, true},
		{"hydra", hydra, Place{MPICH, 3, 6, 0, 3, false}, true},
		{"torchrun", torchrun, Place{Torchrun, 9, 16, 1, 8, false}, false},
		{"srun", srun, Place{Slurm, 2, 6, 1, 2, false}, false},
		{"srun with PMI", srun + "PMI_RANK=2 PMI_SIZE=6 PMI_FD=9", Place{Slurm, 2, 6, 1, 2, false}, true},
		{"srun with PMIx", srun + "PMIX_RANK=2", Place{Slurm, 2, 6, 1, 2, false}, true},
		{"a smaller step", srun + "SLURM_STEP_NUM_TASKS=4 SLURM_STEP_TASKS_PER_NODE=1,3", Place{Slurm, 2, 4, 1, 3, false}, false},
		{"no node id", "SLURM_PROCID=4 SLURM_NTASKS=5 SLURM_LOCALID=2 SLURM_TASKS_PER_NODE=2,3", Place{Slurm, 4, 5, 2, 3, false}, false},
		{"a batch script", sbatch, alone, false},
		{"an salloc shell", sbatch + "SLURM_STEP_ID=4294967290", alone, false},
		{"mpirun in a batch script", sbatch + mpirun, Place{OpenMPI, 5, 8, 1, 4, false}, true},
		{"hydra over srun", srun + hydra, Place{MPICH, 3, 6, 0, 3, false}, true},
		{"torchrun under srun", srun + "PMIX_RANK=2" + torchrun, Place{Torchrun, 9, 16, 1, 8, false}, false},
		{"torchrun under mpirun", mpirun + torchrun, Place{Torchrun, 9, 16, 1, 8, false}, false},
		{"mpirun in a PyTorch pod", mpirun + "RANK=0 WORLD_SIZE=2", Place{OpenMPI, 5, 8, 1, 4, false}, true},
		{"PALS", pals, Place{PALS, 5, 6, 1, 4, true}, true},
		{"PALS with PMI", pals + "PMI_RANK=5 PMI_SIZE=8", Place{PALS, 5, 8, 1, 4, false}, true},
		{"RANK set from PALS", pals + "RANK=5 WORLD_SIZE=8", Place{PALS, 5, 8, 1, 4, false}, true},
		{"Flux inside Slurm", srun + flux, Place{Flux, 5, 8, 1, 4, false}, true},
		{"Flux with a short last node", flux + "FLUX_JOB_SIZE=7", Place{Flux, 5, 7, 1, 4, false}, true},
		{"RANK set from Slurm", srun + "RANK=2 WORLD_SIZE=6 LOCAL_RANK=1", Place{Slurm, 2, 6, 1, 2, false}, false},
		{"another launcher under srun", srun + "RANK=2 WORLD_SIZE=4", Place{Torchrun, 2, 4, 2, 4, false}, false},
		{"no local variables", "RANK=3 WORLD_SIZE=4", Place{Torchrun, 3, 4, 3, 4, false}, false},
	} {
		got, err := Detect(envOf(c.env))
		if mpi := OffersMPI(envOf(c.env)); err != nil || got != c.want || mpi != c.mpi {
			t.Errorf("%s: %+v, MPI %t, %v; want %+v, MPI %t", c.name, got, mpi, err, c.want, c.mpi)
		}
	}
}

func TestDetectNamesABadVariable(t *testing.T) {
	for _, c := range []struct{ env, bad string }{
		{torchrun, "RANK=16"}, {torchrun, "WORLD_SIZE=0"}, {torchrun, "LOCAL_RANK=-1"}, {hydra, "MPI_LOCALNRANKS=7"},
		{mpirun, "OMPI_COMM_WORLD_SIZE=many"}, {srun, "SLURM_TASKS_PER_NODE=2(x"}, {srun, "SLURM_TASKS_PER_NODE=6"}, {srun, "SLURM_LOCALID=2"},
		{pals, "PALS_LOCAL_RANKID=4"}, {pals, "PALS_RANKID=x"}, {flux, "FLUX_JOB_NNODES=0"},
	} {
		name, _, _ := strings.Cut(c.bad, "=")
		if _, err := Detect(envOf(c.env + c.bad)); exit.Of(err) != exit.Usage || !strings.Contains(err.Error(), " "+name+" ") {
			t.Errorf("%s: %v", c.bad, err)
		}
	}
}

func TestJobID(t *testing.T) {
	id := func(assignments string) string {
		place, err := Detect(envOf(assignments))
		if err != nil {
			t.Fatal(err)
		}
		return place.JobID(envOf(assignments))
	}
	const oneNode = "TORCHELASTIC_RUN_ID=none WORLD_SIZE=2 LOCAL_WORLD_SIZE=2 TORCHELASTIC_ERROR_FILE=/tmp/agent"
	for _, c := range []struct{ rank, sibling, otherJob string }{
		{srun, srun + "SLURM_PROCID=1 SLURM_LOCALID=0", srun + "SLURM_STEP_ID=1"},
		{oneNode + "1/attempt_0/0/error.json RANK=0", oneNode + "1/attempt_0/1/error.json RANK=1", oneNode + "2/attempt_0/0/error.json RANK=0"},
		{torchrun + "TORCHELASTIC_RUN_ID=a", torchrun + "TORCHELASTIC_RUN_ID=a RANK=1", torchrun + "TORCHELASTIC_RUN_ID=b"},
	} {
		if own := id(c.rank); own == "" || own != id(c.sibling) || own == id(c.otherJob) {
			t.Errorf("%q: sibling %q, other job %q", own, id(c.sibling), id(c.otherJob))
		}
	}
	if got := id(torchrun + "TORCHELASTIC_ERROR_FILE=/tmp/agent/attempt_0/1/error.json"); got != "" {
		t.Errorf("one node's folder names a job of two: %q", got)
	}
}

func FuzzDetect(f *testing.F) {
	for _, seed := range []string{mpirun, hydra, torchrun, srun, sbatch, pals, flux} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, assignments string) {
		p, _ := Detect(envOf(assignments))
		if p.Rank < 0 || p.Rank >= p.Size || p.LocalRank < 0 || p.LocalRank >= p.LocalSize || p.LocalSize > p.Size || p.Size > MaxRanks {
			t.Errorf("impossible place %+v", p)
		}
	})
}
