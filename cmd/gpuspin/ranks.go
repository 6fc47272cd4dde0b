package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/system/launcher"
	"github.com/gpuspin/gpuspin/workload"
)

// rankFlags place a process on its machine and in its job.
type rankFlags struct {
	Bind string `help:"Pin each worker and its memory near its GPU: none or auto." enum:"none,auto" default:"none"`
	MPI  string `name:"mpi" help:"Start the ranks together and gather one result: auto (under mpirun or PMI), on or off." enum:"auto,on,off" default:"auto"`

	// output is -o as it was given.
	output string
}

func (f *rankFlags) before(_ context.Context, m *measurement) error {
	place, err := launcher.Detect(os.Getenv)
	if err != nil {
		return err
	}
	m.options.Placement = workload.Placement{Bind: f.Bind, MPI: f.MPI}
	if m.command == "peak" {
		// Each rank's search takes its own path, so there is no run to start together.
		if f.MPI == "on" && place.Size > 1 {
			return exit.Usage.Errorf("--mpi on: each rank of peak searches alone; use sweep to run ranks together")
		}
		m.options.MPI = "off"
	}
	// Records are written while the ranks run, so even with MPI each has a file.
	m.options.Records = ownPath(m.options.Records, place, place.Rank > 0 || !m.gathers())
	f.output, m.output = m.output, m.rankPath("--output", m.output)
	if m.silent = m.gathers() && place.Rank > 0; m.silent {
		// Rank 0 passes the warnings on, and its folder need not exist on this host.
		m.output, m.term.stderr = "", io.Discard
	}
	if place.Rank > 0 && m.command == "collective" {
		// The figures of a collective are the whole job's, with or without MPI.
		m.term.stdout = io.Discard
	}
	return nil
}

func (f *rankFlags) after(_ context.Context, m *measurement) error {
	if m.silent && m.result != nil && m.result.Job != nil && !m.result.Job.Gathered {
		// Rank 0 does not have this rank's runs, so they are kept here.
		place, _ := launcher.Detect(os.Getenv)
		m.silent, m.output, m.term.stdout = false, ownPath(f.output, place, true), io.Discard
	}
	return nil
}

// gathers reports whether rank 0 writes for the whole job.
func (m *measurement) gathers() bool {
	return m.options.MPI == "on" || m.options.MPI != "off" && launcher.OffersMPI(os.Getenv)
}

// rankPath returns the file that this rank writes for a flag's path.
func (m *measurement) rankPath(flag, path string) string {
	place, _ := launcher.Detect(os.Getenv)
	own := ownPath(path, place, place.Rank > 0 || !m.gathers())
	if own != path && !strings.Contains(path, "%r") && place.Rank == 0 {
		m.term.notice(fmt.Sprintf("%s: without MPI each rank writes its own file, so this one is %s; put %%r in the name to choose", flag, own))
	}
	return own
}

// ownPath expands %r. If the ranks must be kept apart and the name has no %r,
// the rank goes before its extension.
func ownPath(path string, place launcher.Place, apart bool) string {
	rank := strconv.Itoa(place.Rank)
	if strings.Contains(path, "%r") || path == "" || place.Size == 1 || !apart {
		return strings.ReplaceAll(path, "%r", rank)
	}
	if atomicfile.InPlace(path) {
		return path
	}
	extension := filepath.Ext(path)
	return strings.TrimSuffix(path, extension) + ".rank" + rank + extension
}
