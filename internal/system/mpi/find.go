package mpi

// #include "shim.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/system/launcher"
	"github.com/gpuspin/gpuspin/internal/system/loader"
)

// libraryVariable names the one library to load.
const libraryVariable = "GPUSPIN_MPI_LIBRARY"

// mpiField is the option that turns MPI off.
const mpiField = setting.Field("MPI")

// An abi is a binary interface, which several MPI libraries share.
type abi struct {
	name    string
	openMPI bool
	files   []string
}

var (
	openMPI = abi{"Open MPI", true, []string{"libmpi.so.40", "libmpi.so.20"}}
	mpich   = abi{"MPICH", false, []string{"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12", "libmpi_amd.so.12", "libmpi_gnu.so.12"}}
)

// abisFor lists the interfaces that could talk to the launcher. Under the other's mpirun, one
// library aborts and the other runs every rank as rank 0 of 1.
func abisFor(place launcher.Place, env launcher.Env) []abi {
	switch {
	case place.Launcher == launcher.OpenMPI:
		return []abi{openMPI}
	case place.Launcher == launcher.MPICH:
		return []abi{mpich}
	case env("PMIX_RANK") == "" && launcher.OffersMPI(env):
		return []abi{mpich, openMPI}
	}
	return []abi{openMPI, mpich}
}

// load opens a library that suits the launcher, and returns its version.
func load(place launcher.Place, env launcher.Env) (version string, err error) {
	var (
		names []string
		first error
		// A library that is there and will not do says more than one that is absent.
		refused error
	)
	for _, a := range abisFor(place, env) {
		search := a.search(env)
		search.Accept = func(found *loader.Library) (err error) {
			version, err = a.bind(found)
			return err
		}
		_, err := search.Open()
		if err == nil {
			return version, nil
		}
		names, first = append(names, a.name), cmp.Or(first, err)
		if !errors.Is(err, loader.ErrAbsent) {
			refused = cmp.Or(refused, err)
		}
	}
	return "", setting.Errorf("cannot load %s: %w; put it on LD_LIBRARY_PATH, name it in %s, or run the ranks apart with %s off",
		strings.Join(names, " or "), cmp.Or(refused, first), libraryVariable, mpiField)
}

// search prefers the library that was installed with the running mpirun, since
// modules and conda environments hold several.
func (a abi) search(env launcher.Env) loader.Search {
	s := loader.Search{Path: env(libraryVariable), Files: a.files, Before: []string{env("OMPI_LIBDIR_LOC")}, Lazy: true}
	if cray := env("CRAY_MPICH_DIR"); cray != "" && !a.openMPI {
		// Cray names the library for the compiler, and for some its version too.
		s.Before, _ = filepath.Glob(filepath.Join(cray, "lib", "libmpi_*.so.12"))
	}
	for _, program := range ancestors() {
		if name := filepath.Base(program); strings.HasPrefix(name, "hydra") || strings.HasPrefix(name, "orte") || strings.HasPrefix(name, "prte") {
			s.Before = append(s.Before, installedWith(program)...)
		}
	}
	if link, err := exec.LookPath("mpirun"); err == nil {
		if program, err := filepath.EvalSymlinks(link); err == nil {
			s.After = installedWith(program)
		}
	}
	return s
}

func installedWith(program string) []string { return loader.Under(filepath.Dir(filepath.Dir(program))) }

// bind returns the library's version. It checks the interface while the
// library is still private, so that the wrong one leaves no symbols behind.
func (a abi) bind(found *loader.Library) (string, error) {
	// Its banner is MPICH's or Open MPI's, and its handles are neither's.
	if file, _ := filepath.EvalSymlinks(found.Path); strings.HasPrefix(filepath.Base(file), "libmpi_abi.") {
		return "", fmt.Errorf("%s has the MPI 5 standard interface, which is not supported: use the libmpi.so that is installed with it", found.Name)
	}
	var banner [C.GS_MPI_TEXT]C.char
	if !C.gs_mpi_has_interface(found.Handle, C.bool(a.openMPI), &banner[0]) {
		return "", fmt.Errorf("%s is not an %s library", found.Name, a.name)
	}
	// Open MPI's plug-ins look for its symbols in the global scope.
	global := loader.Search{Path: found.Name, Global: true, Lazy: true}
	if _, err := global.Open(); err != nil {
		return "", err
	}
	if missing := C.gs_mpi_bind(C.bool(a.openMPI)); missing != nil {
		return "", fmt.Errorf("%s has no %s", found.Name, C.GoString(missing))
	}
	return shortVersion(C.GoString(&banner[0])), keepOffTheGPU(C.GoString(&banner[0]))
}

// keepOffTheGPU turns off Cray MPICH's GPU support, which job scripts turn on as a
// matter of course. MPI_Init would abort, since that needs the GTL library linked
// into the program, and MPI only ever gets host memory here.
func keepOffTheGPU(banner string) error {
	const variable = "MPICH_GPU_SUPPORT_ENABLED"
	if os.Getenv(variable) == "" || !strings.Contains(banner, "CRAY MPICH") {
		return nil
	}
	return os.Setenv(variable, "0")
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
