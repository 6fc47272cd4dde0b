package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/plain"
	"github.com/gpuspin/gpuspin/internal/files/paths"
)

// console is where a command writes: results to stdout, the rest to stderr.
type console struct {
	stdout, stderr io.Writer
	// files has every path that the command reads or writes. Add an output to
	// it before any work, so that it cannot replace another file.
	files paths.Set
}

// notice prints one line for the user on standard error.
func (c *console) notice(message string) {
	fmt.Fprintln(c.stderr, "gpuspin:", plain.Line(message))
}

// checkedWriter keeps its first error, so that output which was not delivered
// fails the command whichever print it came from.
type checkedWriter struct {
	to  io.Writer
	err error
}

func (w *checkedWriter) Write(data []byte) (n int, err error) {
	if w.err == nil {
		n, w.err = w.to.Write(data)
	}
	return n, w.err
}

// check adds the writer's error to a command's.
func (w *checkedWriter) check(err error) error {
	switch reported := errors.Is(err, w.err); {
	case w.err == nil:
		return err
	case reported && exit.Of(err) == exit.Usage:
		// The parser returns a failure to print --help like any bad flag.
		return exit.Runtime.Wrap(err)
	case reported:
		return err
	}
	return errors.Join(err, w.err)
}
