// Package launcher reads a process's place in its job from the variables that
// mpirun, torchrun, srun, Cray PALS and Flux set.
package launcher

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
)

// The launchers' names. MPICH stands for every launcher that sets PMI_RANK.
const (
	OpenMPI  = "openmpi"
	MPICH    = "mpich"
	Torchrun = "torchrun"
	Slurm    = "slurm"
	PALS     = "pals"
	Flux     = "flux"
	// MPI stands for a launcher that only MPI itself knows of.
	MPI = "mpi"
)

// MaxRanks limits the size of a job.
const MaxRanks = 1 << 20

// Env looks a variable up, as os.Getenv does.
type Env func(name string) string

// Place is where a process stands in its job.
type Place struct {
	// Launcher is empty for a process that no launcher started.
	Launcher             string
	Rank, Size           int
	LocalRank, LocalSize int
	// SizeUnknown means that only MPI has the size, and Size is the least that it can be.
	SizeUnknown bool
}

// A row is one launcher's variables. Rows are never mixed, because a process
// inherits those of every launcher above its own.
type row struct {
	launcher, rank, size, localRank, localSize string
}

var (
	openMPIRow = row{OpenMPI, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"}
	hydraRow   = row{MPICH, "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"}
	pmiRow     = row{MPICH, "PMI_RANK", "PMI_SIZE", "PMI_LOCAL_RANK", "PMI_LOCAL_SIZE"}
	torchRow   = row{Torchrun, "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"}
	fluxRow    = row{Flux, "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID", ""}
)

const palsRank = "PALS_RANKID"

// Detect returns the place that the innermost launcher gave the process. With
// no launcher, or with an error, it is rank 0 of 1.
func Detect(env Env) (Place, error) {
	var place Place
	var err error
	switch {
	case underTorchrun(env):
		place, err = torchRow.read(env)
	case openMPIRow.present(env):
		place, err = openMPIRow.read(env)
	case hydraRow.present(env) && env(hydraRow.localRank) != "":
		place, err = hydraRow.read(env)
	default:
		place, err = readScheduler(env)
		// A script that sets RANK from the scheduler's variables seldom sets the local size.
		if torchRow.present(env) && (env(torchRow.localSize) != "" || !place.isCopiedToRank(env)) {
			place, err = torchRow.read(env)
		}
	}
	if err != nil || place.Launcher == "" {
		return Place{Size: 1, LocalSize: 1}, exit.Usage.Wrap(err)
	}
	return place, nil
}

// readScheduler tries Slurm after the others, which inherit its variables.
func readScheduler(env Env) (Place, error) {
	switch {
	case fluxRow.present(env):
		return readFlux(env)
	case env(palsRank) != "":
		return readPALS(env)
	case underSrun(env):
		return readSlurm(env)
	case pmiRow.present(env): // All of those set these too, mostly with no local rank.
		return pmiRow.read(env)
	}
	return Place{}, nil
}

func (p Place) isCopiedToRank(env Env) bool {
	return p.Launcher != "" && p.Launcher != MPICH && env(torchRow.rank) == strconv.Itoa(p.Rank) && env(torchRow.size) == strconv.Itoa(p.Size)
}

// readFlux takes the ranks to be spread evenly, since Flux gives no local size.
func readFlux(env Env) (Place, error) {
	p, err := fluxRow.read(env)
	if err != nil {
		return p, err
	}
	nodes, err := number(env, "FLUX_JOB_NNODES", 1, 1, MaxRanks)
	if err != nil {
		return p, err
	}
	p.LocalSize = max((p.Size+nodes-1)/nodes, p.LocalRank+1)
	return p, nil
}

// readPALS takes the size from another variable if it can, since PALS has none.
func readPALS(env Env) (Place, error) {
	r := row{PALS, palsRank, either(env, pmiRow.size, torchRow.size), "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"}
	if env(r.size) != "" {
		return r.read(env)
	}
	rank, rankErr := number(env, r.rank, 0, 0, MaxRanks-1)
	localSize, sizeErr := number(env, r.localSize, 1, 1, MaxRanks)
	if err := cmp.Or(rankErr, sizeErr); err != nil {
		return Place{}, err
	}
	localRank, err := number(env, r.localRank, rank%localSize, 0, localSize-1)
	return Place{PALS, rank, max(rank+1, localSize), localRank, localSize, true}, err
}

// OffersMPI reports whether MPI_Init would find a process manager to talk to.
// The workers of torchrun inherit PMI variables that were meant for torchrun.
func OffersMPI(env Env) bool {
	return !underTorchrun(env) && env(openMPIRow.rank)+env("PMI_RANK")+env("PMI_FD")+env("PMI_PORT")+env("PMIX_RANK")+env(palsRank) != ""
}

// JobID returns a text that the job's ranks share and that other jobs lack, or
// nothing if the variables hold none.
func (p Place) JobID(env Env) string {
	var parts []string
	if run := env("TORCHELASTIC_RUN_ID"); run != "" && run != "none" {
		parts = append(parts, run, env("TORCHELASTIC_RESTART_COUNT"))
	}
	if file := env("TORCHELASTIC_ERROR_FILE"); file != "" && p.LocalSize == p.Size {
		// Each rank's folder is inside a random one of the node's agent.
		parts = append(parts, filepath.Dir(filepath.Dir(file)))
	}
	if p.Launcher == OpenMPI && env("PMIX_NAMESPACE") != "" {
		parts = append(parts, env("PMIX_NAMESPACE"))
	}
	if id := env(map[string]string{PALS: "PALS_APID", Flux: "FLUX_JOB_ID"}[p.Launcher]); id != "" {
		parts = append(parts, id)
	}
	if underSrun(env) && env("SLURM_JOB_ID") != "" && (p.Launcher == Slurm || p.Launcher == Torchrun) {
		parts = append(parts, env("SLURM_CLUSTER_NAME"), env("SLURM_JOB_ID"), env("SLURM_STEP_ID"))
	}
	return strings.Join(parts, "/")
}

func underTorchrun(env Env) bool { return env("TORCHELASTIC_RUN_ID") != "" && torchRow.present(env) }

func (r row) present(env Env) bool { return env(r.rank) != "" && env(r.size) != "" }

// read takes a launcher that gives no local figures to have filled one node.
func (r row) read(env Env) (Place, error) {
	p := Place{Launcher: r.launcher}
	var err error
	p.Size, err = number(env, r.size, 0, 1, MaxRanks)
	if err != nil {
		return p, err
	}
	p.Rank, err = number(env, r.rank, 0, 0, p.Size-1)
	if err != nil {
		return p, err
	}
	p.LocalSize, err = number(env, r.localSize, p.Size, 1, p.Size)
	if err != nil {
		return p, err
	}
	p.LocalRank, err = number(env, r.localRank, p.Rank%p.LocalSize, 0, p.LocalSize-1)
	return p, err
}

func number(env Env, name string, absent, low, high int) (int, error) {
	text := env(name)
	if text == "" {
		return absent, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < low || n > high {
		return 0, fmt.Errorf("the launcher's %s is %.40q, and must be from %d to %d", name, text, low, high)
	}
	return n, nil
}

// UsesMPI reports whether the ranks meet over MPI, so that rank 0 gathers one
// result for all. mode is the value of --mpi, where empty means auto.
func UsesMPI(mode string, getenv func(string) string) bool {
	return mode == "on" || mode != "off" && OffersMPI(getenv)
}
