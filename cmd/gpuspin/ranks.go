package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/files/paths"
	"github.com/gpuspin/gpuspin/internal/system/launcher"
	"github.com/gpuspin/gpuspin/internal/system/mpi"
	"github.com/gpuspin/gpuspin/workload"
)

// rankFlags place a process on its machine and in its job.
type rankFlags struct {
	Bind string `help:"Pin each worker and its memory near its GPU: none or auto." enum:"none,auto" default:"none"`
	MPI  string `name:"mpi" help:"Start the ranks together and gather one result: auto (under mpirun or PMI), on or off." enum:"auto,on,off" default:"auto"`

	// output is -o as it was given.
	output string
}

func (f *rankFlags) before(ctx context.Context, m *measurement) error {
	if m.ranksAlone && f.MPI != "on" {
		f.MPI = "off"
	}
	place, err := mpi.Locate(ctx, f.MPI, os.Getenv, m.options.StallTimeout)
	if err != nil {
		return err
	}
	m.place = place
	m.options.Placement = workload.Placement{Bind: f.Bind, MPI: f.MPI}
	if m.ranksAlone {
		if f.MPI == "on" && place.Size > 1 {
			return exit.Usage.Errorf("--mpi on: each rank of %s searches alone; use sweep to run ranks together", m.command)
		}
		m.options.MPI = "off"
	}
	// Records are written while the ranks run, so even with MPI each has a file.
	m.options.Records = m.ownPath(m.options.Records)
	f.output, m.output = m.output, m.rankPath("--output", m.output)
	m.silent = m.gathers() && place.Rank > 0
	if m.silent {
		// Rank 0 passes the warnings on, and its folder need not exist on this host.
		m.output, m.term.stderr = "", io.Discard
	}
	if place.Rank > 0 && m.jobFigures {
		m.term.stdout = io.Discard
	}
	if err := m.term.files.Output("--output", m.output); err != nil {
		return err
	}
	if paths.Redirected(m.options.Records) {
		return exit.Usage.Errorf("--records names the file that standard output or error goes to, so printing would damage it")
	}
	return m.term.files.Output("--records", m.options.Records)
}

func (f *rankFlags) after(_ context.Context, m *measurement) error {
	if m.silent && m.result != nil && m.result.Job != nil && !m.result.Job.Gathered {
		// Rank 0 does not have this rank's runs, so they are kept here.
		m.silent, m.output, m.term.stdout = false, m.ownPath(f.output), io.Discard
	}
	return nil
}

// gathers reports whether rank 0 writes for the whole job.
func (m *measurement) gathers() bool {
	return launcher.UsesMPI(m.options.MPI, os.Getenv)
}

// ownPath returns the file that this rank writes for a flag's path.
func (m *measurement) ownPath(path string) string {
	return paths.ForRank(path, m.place.Rank, m.place.Size, m.place.Rank > 0 || !m.gathers())
}

// rankPath is ownPath, and tells the user if that changed the name.
func (m *measurement) rankPath(flag, path string) string {
	own := m.ownPath(path)
	if own != path && !strings.Contains(path, "%r") && m.place.Rank == 0 {
		m.term.notice(fmt.Sprintf("%s: without MPI each rank writes its own file, so this one is %s; put %%r in the name to choose", flag, own))
	}
	return own
}
