package scenario

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/internal/system/process"
	"github.com/gpuspin/gpuspin/results"
)

// Group is several processes that each run the same `gpuspin run` command.
type Group struct {
	Argv, Env []string
	Size      int
	// Records is the file for the records of them all, or empty.
	Records string
	Notice  func(message string)
}

// Run starts the processes together, and joins their results with a rank for
// each. The result is nil if none left one.
func (g Group) Run(ctx context.Context) (*results.Result, error) {
	dir, err := os.MkdirTemp("", "gpuspin-processes-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // nothing more can be done for a temporary folder

	parts, errs := make([]*results.Result, g.Size), make([]error, g.Size)
	var running sync.WaitGroup
	for rank := range g.Size {
		running.Go(func() {
			errs[rank] = process.Catch(func() (err error) {
				parts[rank], err = g.runOne(ctx, filepath.Join(dir, fmt.Sprint(rank)))
				return err
			})
		})
	}
	running.Wait()

	err = context.Cause(ctx)
	if err == nil {
		err = joinFailures(errs)
	}
	result := g.join(parts)
	if result != nil && g.Records != "" {
		err = errors.Join(err, g.joinRecords(result, parts))
	}
	if result != nil && err != nil {
		result.Status, result.Error = result.Status.Worse(results.Failed), new(err.Error())
	}
	return result, err
}

func (g Group) runOne(ctx context.Context, stem string) (*results.Result, error) {
	argv := slices.Concat(g.Argv, []string{"--output", stem + ".json"})
	if g.Records != "" {
		argv = append(argv, "--records", stem+".bin")
	}
	state, err := runChild(ctx, argv, g.Env, stem+".log")
	if err != nil {
		return nil, err
	}
	result, err := results.Read(stem + ".json")
	if state.Success() {
		return result, err
	}
	code := exit.Code(state.ExitCode())
	if code < exit.Check || code > exit.Stall {
		code = exit.Runtime
	}
	if result != nil && result.Error != nil {
		return result, code.Errorf("%s", *result.Error)
	}
	log, _ := os.ReadFile(stem + ".log")
	return result, code.Errorf("%s: %.2000s", state, bytes.TrimSpace(log))
}

// joinFailures names each process that failed, unless all failed alike.
func joinFailures(errs []error) error {
	if !slices.ContainsFunc(errs, func(err error) bool { return fmt.Sprint(err) != fmt.Sprint(errs[0]) }) {
		return errs[0]
	}
	var named []error
	for rank, err := range errs {
		if err != nil {
			named = append(named, fmt.Errorf("process %d: %w", rank, err))
		}
	}
	return errors.Join(named...)
}

// join gives each process a rank, and merges their results as this process's own.
func (g Group) join(parts []*results.Result) *results.Result {
	for rank, part := range parts {
		if part == nil {
			continue
		}
		for i := range part.Runs {
			part.Runs[i].Rank = rank
		}
	}
	whole := resultset.Merge(parts).Result
	if whole == nil {
		return nil
	}
	whole.Host.PID, whole.Records = os.Getpid(), nil
	if g.Notice != nil {
		for _, warning := range whole.Warnings {
			g.Notice(warning)
		}
	}
	return whole
}

func (g Group) joinRecords(whole *results.Result, parts []*results.Result) error {
	var unread []error
	err := atomicfile.Write(g.Records, func(w io.Writer) error {
		out := results.NewRecordsWriter(w)
		for _, part := range parts {
			if part == nil {
				continue
			}
			for batch, err := range part.Batches() {
				if err != nil {
					unread = append(unread, err)
				} else if err := out.Write(batch); err != nil {
					return err
				}
			}
		}
		return out.Close()
	})
	if err == nil {
		whole.Records = &g.Records
	}
	return errors.Join(append(unread, err)...)
}
