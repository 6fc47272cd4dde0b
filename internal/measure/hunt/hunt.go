// Package hunt looks for faults with stress programs, and cuts each down to a
// reproducer. Every try is a process of its own, because a fault may leave the
// runtime unusable.
package hunt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/stress/emit"
	"github.com/gpuspin/gpuspin/internal/stress/generate"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
	"github.com/gpuspin/gpuspin/internal/stress/shrink"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload"
)

// Options apply to a whole hunt.
type Options struct {
	// Self is the gpuspin program, and Env its environment.
	Self string
	Env  []string
	// Workload gives the backend, the devices, the binding and the stall timeout.
	Workload workload.Options
	// ProfilerArgs are the flags of `gpuspin validate`. Without them no profiler is used.
	ProfilerArgs []string
	// Jobs is how many processes run at a time. Zero means three for every four CPUs, from 2 to 12.
	Jobs int
	// Dir is where the hunt makes a folder for its faults. Empty is the temporary folder.
	Dir    string
	Notice func(string)
}

// A Hunt is the faults found so far.
type Hunt struct {
	Options
	slots chan struct{}
	// folder is made for the first fault.
	folder func() (string, error)

	// shrinkers counts the faults that are being worked on.
	shrinkers atomic.Int64

	mu       sync.Mutex
	findings []*finding
	// broken is why a try came to no verdict, such as a full disk.
	broken error
}

// A finding is a fault on its way to being cut down.
type finding struct {
	results.Fault
	shrinker *shrink.Shrinker
	// failures has the model.Failure of each program that has failed, by its text. first is that of the one that showed the fault.
	failures sync.Map
	first    model.Failure
	// narrowed means that its features are known, so the search avoids them.
	narrowed bool
	avoid    generate.Combination
}

// CheckDir makes the folder of Options.Dir, so that a bad one is refused before it can cost a search.
func CheckDir(dir string) error {
	if dir == "" {
		return nil
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return unix.Access(dir, unix.W_OK)
}

// New returns a hunt with no faults.
func New(options Options) *Hunt {
	if options.Jobs == 0 {
		options.Jobs = min(max(runtime.NumCPU()*3/4, 2), 12)
	}
	return &Hunt{Options: options, slots: make(chan struct{}, options.Jobs), folder: sync.OnceValues(func() (string, error) {
		dir, err := os.MkdirTemp(options.Dir, "gpuspin-faults-")
		if err != nil {
			return "", err
		}
		return filepath.Abs(dir)
	})}
}

// width shares the jobs among the faults. Tries side by side are partly wasted, so each takes no more than its share.
func (h *Hunt) width() int { return (h.Jobs-1)/max(int(h.shrinkers.Load()), 1) + 1 }

func (h *Hunt) newFinding(p program.Program, seed *uint64, blame string, failure model.Failure) *finding {
	f := &finding{Fault: results.Fault{Blame: blame, Check: failure.Check, Seed: seed}, first: failure}
	judge := h.bare
	if blame == results.BlameProfiler {
		judge = h.profiled
	}
	f.shrinker = shrink.New(p, h.width, func(ctx context.Context, p program.Program) bool {
		v := h.try(ctx, judge, p)
		i := slices.IndexFunc(v.failures, func(other model.Failure) bool { return other.Check == f.Check })
		if i < 0 || v.blame != blame {
			return false
		}
		f.failures.Store(p.String(), v.failures[i])
		return true
	})
	return f
}

// failure is what went wrong in the smallest program so far.
func (f *finding) failure() model.Failure {
	stored, _ := f.failures.Load(f.shrinker.Program().String())
	if failure, known := stored.(model.Failure); known {
		return failure
	}
	return f.first
}

// hidesAll is true for a fault that leaves no trace to check.
func (f *finding) hidesAll() bool {
	return f.Blame == results.BlameRuntime || slices.Contains(slices.Collect(maps.Values(failureChecks)), f.Check)
}

// narrow finds the features that a fault needs. One that does not come again is reported as it was.
func (h *Hunt) narrow(ctx context.Context, f *finding) {
	h.shrinkers.Add(1)
	defer h.shrinkers.Add(-1)
	f.Reproduced, f.Tries = f.shrinker.Confirm(ctx)
	before := f.shrinker.Program().String()
	if f.Reproduced > 0 {
		f.shrinker.Narrow(ctx)
	}
	p := f.shrinker.Program()
	if p.String() != before || f.Reproduced == 0 && ctx.Err() != nil {
		f.Reproduced, f.Tries = 0, 0
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if ctx.Err() != nil {
		h.Notice(fmt.Sprintf("there was no time to find which features the %s fault needs", f.Check))
		return
	}
	f.narrowed, f.avoid = true, generate.Combination{Features: p.Features(), Concurrent: p.Has(program.NewThread)}
	h.Notice(fmt.Sprintf("the %s fault needs %s", f.Check, describeNeeds(f.avoid)))
}

func describeNeeds(c generate.Combination) string {
	needs := c.Features.List()
	if c.Concurrent {
		needs = append(needs, "more than one thread")
	}
	if len(needs) == 0 {
		return "nothing but launches"
	}
	return strings.Join(needs, ", ")
}

// cutDown reduces a narrowed fault until shrinking is done, and then counts how often it comes until ctx is.
func (h *Hunt) cutDown(ctx, shrinking context.Context, f *finding) {
	const runs = 5
	if f.Reproduced == 0 && f.Tries > 0 {
		return
	}
	before := f.shrinker.Program().String()
	h.shrinkers.Add(1)
	f.Minimal = f.shrinker.Reduce(shrinking, f.failure().Lines)
	h.shrinkers.Add(-1)
	if f.shrinker.Program().String() != before {
		f.Reproduced, f.Tries = 0, 0
	}
	if failed := f.shrinker.Count(ctx, runs); ctx.Err() == nil {
		f.Reproduced, f.Tries = f.Reproduced+failed, f.Tries+runs
	}
	h.Notice(fmt.Sprintf("the %s fault is down to %s", f.Check, quantity.Plural(f.shrinker.Program().Operations(), "operation")))
}

// Faults writes the files of each distinct fault, and lists them. The list is never nil.
func (h *Hunt) Faults() ([]results.Fault, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	faults, errs := []results.Fault{}, []error{h.broken}
	findings := slices.SortedStableFunc(slices.Values(h.findings), func(a, b *finding) int {
		p, q := a.shrinker.Program(), b.shrinker.Program()
		return cmp.Or(p.Features().Count()-q.Features().Count(), p.Operations()-q.Operations())
	})
	var listed []*finding
	for _, f := range findings {
		p := f.shrinker.Program()
		// A fault that needs all that a smaller one does is taken for the same.
		if slices.ContainsFunc(listed, func(l *finding) bool {
			return l.Blame == f.Blame && l.Check == f.Check && p.Features().Has(l.shrinker.Program().Features())
		}) {
			continue
		}
		fault, err := h.write(f, p, len(faults)+1)
		listed, faults, errs = append(listed, f), append(faults, fault), append(errs, err)
	}
	return faults, errors.Join(errs...)
}

func (h *Hunt) write(f *finding, p program.Program, number int) (results.Fault, error) {
	f.Detail = f.failure().Detail
	plan, err := model.Build(p)
	if err != nil {
		return f.Fault, err
	}
	fault := f.Fault
	fault.Features, fault.Operations, fault.Threads = p.Features().List(), p.Operations(), len(plan.Threads)
	dialect := emit.DialectOf(h.Workload.Backend)
	source, err := dialect.Source(p, plan, fmt.Sprintf("A fault of the %s: %s", fault.Blame, fault.Detail))
	if err != nil {
		return fault, err
	}
	dir, err := h.folder()
	if err != nil {
		return fault, fmt.Errorf("cannot keep the faults: %w", err)
	}
	stem := filepath.Join(dir, fmt.Sprintf("%d-%s", number, fault.Check))
	fault.Program, fault.Source = stem+".txt", stem+dialect.Extension
	return fault, errors.Join(writeText(fault.Program, p.String()), writeText(fault.Source, source))
}

func writeText(path, text string) error {
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}
