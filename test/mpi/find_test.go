//go:build integration

package mpi_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/test/loopback"
	"github.com/gpuspin/gpuspin/test/programs"
)

func runAlone(t *testing.T, code int, env string) programs.Outcome {
	t.Helper()
	argv := gpuspin(t, env+" UCX_TLS=self,sm collective all-reduce -b 1K -e 1K --backend cpu --mpi on")
	return programs.Run(t, code, loopback.Only(programs.Command(t, nil, argv...)))
}

func TestTheStandardABIIsRefused(t *testing.T) {
	refusal := runAlone(t, 3, "GPUSPIN_MPI_LIBRARY="+libraries[1].path("lib", "libmpi_abi.so")).Stderr
	programs.WantText(t, refusal, "libmpi_abi.so has the MPI 5 standard interface")
}

func TestCrayMPICHWithGPUSupportOn(t *testing.T) {
	mpich := libraries[1].path("lib", "libmpi.so.12")
	for file, variable := range map[string]string{"libmpi_amd.so.12": "LD_LIBRARY_PATH", "libmpi_gnu_123.so.12": "CRAY_MPICH_DIR"} {
		built := programs.Library(t, file, "test/mpi/testdata/cray.c", "-Wl,--no-as-needed,-soname,"+file, mpich, "-Wl,-rpath,"+filepath.Dir(mpich))
		prefix := t.TempDir()
		if err := os.Rename(filepath.Dir(built), prefix+"/lib"); err != nil {
			t.Fatal(err)
		}
		if variable == "LD_LIBRARY_PATH" {
			prefix += "/lib"
		}
		got := runAlone(t, 0, "MPICH_GPU_SUPPORT_ENABLED=1 "+variable+"="+prefix).Stdout
		programs.WantText(t, strings.Join(strings.Fields(got), " "), "CRAY MPICH version 9.0.1")
	}
}
