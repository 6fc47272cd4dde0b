package validate

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/results"
)

// A baseline is what the latest bare run says about the profiled ones.
type baseline struct {
	// wall is the whole process, and timed its timed regions.
	wall, timed time.Duration
	// records counts the kernels and copies that a profiler has to write.
	records     uint64
	concurrency int
	phases      []Phase
}

// withBare runs a workload with no profiler. Its files last until use returns.
func (s *Session) withBare(ctx context.Context, w Workload, use func(dir string, end ending) error) error {
	dir := filepath.Join(s.root, "bare")
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // the report names a folder that stays
	target, err := s.target(w, dir)
	if err != nil {
		return err
	}
	// The workload's own watchdog is enough here.
	bare := command{argv: target, env: withLibraries(s.options.Env, s.options.Profiler.libraries), dir: dir, log: filepath.Join(dir, logFile)}
	end, err := bare.run(ctx)
	if err != nil {
		return err
	}
	return use(dir, end)
}

func (s *Session) runBare(ctx context.Context, w Workload) (speed *Speed, err error) {
	err = s.withBare(ctx, w, func(dir string, end ending) (err error) {
		speed, err = s.readBare(w, dir, end)
		return err
	})
	return speed, err
}

// readBare makes a bare run the baseline, unless it failed.
func (s *Session) readBare(w Workload, dir string, end ending) (*Speed, error) {
	result, err := results.Read(filepath.Join(dir, resultFile))
	if !w.exitedWell(end.status) {
		code := exit.Code(end.status.ExitStatus())
		if code < exit.Check || code > exit.Stall {
			code = exit.Runtime
		}
		message := strings.Join(complaints(filepath.Join(dir, logFile)), "\n")
		if w.Input != nil {
			// The run read a copy, which is gone by the time the user reads this.
			message = strings.ReplaceAll(message, filepath.Join(dir, w.Input.Name), cmp.Or(w.Input.Origin, w.Input.Name))
		}
		return nil, code.Wrap(&BareFailure{
			ExitCode: int(code), Ending: end.describe(), Message: message, Killed: end.status.Signaled(), Program: ProgramFailure(result),
		})
	}
	if err != nil {
		return nil, err
	}
	for _, warning := range result.Warnings {
		s.warn(warning)
	}
	s.report.Backend, s.report.Devices, s.report.Host = result.Backend, result.Devices, &result.Host
	s.bare = baseline{wall: end.wall, timed: timedPart(result), phases: phasesOf(result, s.options.Describe)}
	_, s.bare.records = deviceWork(result)
	if w.Concurrent {
		s.bare.concurrency, err = concurrencyOf(result)
	}
	return speedOf(result, end), err
}

func (s *Session) warn(warning string) {
	if !slices.Contains(s.report.Warnings, warning) {
		s.report.Warnings = append(s.report.Warnings, warning)
		s.options.Notice(warning)
	}
}

// withLibraries adds a folder to the end of the loader's path.
func withLibraries(env []string, folder string) []string {
	const prefix = "LD_LIBRARY_PATH="
	if folder == "" {
		return env
	}
	env = slices.Clone(env)
	for i, entry := range env {
		// An empty element would stand for the current folder.
		if path, ok := strings.CutPrefix(entry, prefix); ok {
			env[i] = prefix + strings.TrimPrefix(path+":"+folder, ":")
			return env
		}
	}
	return append(env, prefix+folder)
}

// compareRuntimes warns if the profiler gave the workload another HIP or CUDA
// than the bare run had, as one that brings its own libraries can.
func (s *Session) compareRuntimes(profiled []results.Device) {
	if len(profiled) == 0 || len(s.report.Devices) == 0 {
		return
	}
	describe := func(d results.Device) string {
		library := quantity.OrUnknown(d.Library)
		if target, err := filepath.EvalSymlinks(library); err == nil {
			library = target
		}
		return fmt.Sprintf("%s %s from %s", d.Backend, quantity.OrUnknown(d.RuntimeVersion), library)
	}
	if was, is := describe(s.report.Devices[0]), describe(profiled[0]); was != is {
		s.warn(fmt.Sprintf("the bare run used %s, and the profiled run %s: a fault or an overhead may be the runtime's, and not the profiler's", was, is))
	}
}
