package mpi

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gpuspin/gpuspin/internal/system/launcher"
)

// libraryVariable names the one library to load.
const libraryVariable = "GPUSPIN_MPI_LIBRARY"

// A family is the libraries that share a binary interface.
type family struct {
	name    string
	openMPI bool
	files   []string
}

var (
	openMPI = family{"Open MPI", true, []string{"libmpi.so.40", "libmpi.so.20"}}
	mpich   = family{"MPICH", false, []string{"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"}}
)

// families lists what could talk to the launcher. Under the other's mpirun, one
// library aborts and the other runs every rank as rank 0 of 1.
func families(place launcher.Place, env launcher.Env) []family {
	switch {
	case place.Launcher == launcher.OpenMPI:
		return []family{openMPI}
	case place.Launcher == launcher.MPICH:
		return []family{mpich}
	case env("PMIX_RANK") == "" && launcher.OffersMPI(env):
		return []family{mpich, openMPI}
	}
	return []family{openMPI, mpich}
}

// candidates lists the paths to try. The library that was installed with the
// running mpirun comes first, since modules and conda environments hold several.
func (f family) candidates(env launcher.Env) []string {
	if path := env(libraryVariable); path != "" {
		return []string{path}
	}
	paths := f.within(env("OMPI_LIBDIR_LOC"))
	for _, program := range ancestors() {
		if name := filepath.Base(program); strings.HasPrefix(name, "hydra") || strings.HasPrefix(name, "orte") || strings.HasPrefix(name, "prte") {
			paths = append(paths, f.beside(program)...)
		}
	}
	paths = append(paths, f.files...)
	if program, err := exec.LookPath("mpirun"); err == nil {
		if program, err = filepath.EvalSymlinks(program); err == nil {
			paths = append(paths, f.beside(program)...)
		}
	}
	return paths
}

func (f family) beside(program string) []string {
	prefix := filepath.Dir(filepath.Dir(program))
	return f.within(filepath.Join(prefix, "lib"), filepath.Join(prefix, "lib64"))
}

func (f family) within(dirs ...string) []string {
	var paths []string
	for _, dir := range dirs {
		for _, file := range f.files {
			path := filepath.Join(dir, file)
			if _, err := os.Stat(path); err == nil && filepath.IsAbs(path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// ancestors returns the programs of the parent process, its parent, and so on.
func ancestors() []string {
	var programs []string
	for pid := os.Getppid(); pid > 1; {
		program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
		programs = append(programs, program)
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
		parent, _, _ := strings.Cut(rest, "\n")
		pid, _ = strconv.Atoi(parent)
	}
	return programs
}
