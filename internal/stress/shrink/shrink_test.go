package shrink

import (
	"context"
	"hash/fnv"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gpuspin/gpuspin/internal/stress/generate"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// A fault says whether a program fails on its nth run.
type fault func(p program.Program, plan *model.Plan, n int) bool

// newShrinker reads each candidate from its text, as a process would.
func newShrinker(t *testing.T, p program.Program, width int, fails fault) *Shrinker {
	var (
		mu   sync.Mutex
		runs = map[string]int{}
	)
	return New(p, func() int { return width }, func(ctx context.Context, p program.Program) bool {
		text := p.String()
		read, plan, err := model.Parse(text)
		if err != nil {
			t.Errorf("a candidate is not legal: %v\n%s", err, text)
			return false
		}
		mu.Lock()
		defer mu.Unlock()
		runs[text]++
		return ctx.Err() == nil && fails(read, plan, runs[text])
	})
}

func shrunk(t *testing.T, p program.Program, width int, fails fault) program.Program {
	t.Helper()
	s := newShrinker(t, p, width, fails)
	if failed, runs := s.Confirm(t.Context()); failed == 0 {
		t.Fatalf("it passed %d runs", runs)
	}
	s.Narrow(t.Context())
	if !s.Reduce(t.Context(), nil) {
		t.Error("it is not minimal")
	}
	return s.Program()
}

// failing returns the first small generated program with the fault and several features.
func failing(fails fault) program.Program {
	for seed := uint64(0); ; seed++ {
		p, plan := generate.Program(seed, generate.Options{Features: program.AllFeatures, Threads: 3, Operations: 50})
		if p.Operations() > 30 && plan.Steps() < 600 && p.Features().Count() > 3 && fails(p, plan, 1) {
			return p
		}
	}
}

func parse(t *testing.T, text string) program.Program {
	t.Helper()
	p, _, err := model.Parse(strings.ReplaceAll(text, "; ", "\n"))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func has(codes ...program.Code) fault {
	return func(p program.Program, _ *model.Plan, _ int) bool {
		return !slices.ContainsFunc(codes, func(code program.Code) bool { return !p.Has(code) })
	}
}

func TestOnlyWhatTheFaultNeedsIsLeft(t *testing.T) {
	for _, c := range []struct {
		name     string
		fails    fault
		features program.Features
		most     int
	}{
		{"any kernel", has(), 0, 3},
		{"a wait", has(program.Wait), program.Events, 6},
		{"two features", has(program.Callback, program.Unload), program.HostFunctions | program.ModuleReload, 7},
		{"an updated node", func(_ program.Program, plan *model.Plan, _ int) bool {
			return slices.ContainsFunc(plan.Work, func(w model.Work) bool { return w.Updated })
		}, program.GraphUpdate, 9},
		{"threads side by side", func(_ program.Program, plan *model.Plan, _ int) bool { return len(plan.Threads) > 2 }, 0, 5},
	} {
		start := failing(c.fails)
		for _, width := range []int{1, 4} {
			p := shrunk(t, start, width, c.fails)
			plan, _ := model.Build(p)
			if !c.fails(p, plan, 1) || p.Features() != c.features || p.Operations() > c.most {
				t.Errorf("%s, %d at a time: %q is left:\n%s", c.name, width, p.Features(), p)
			}
		}
	}
}

func TestFaultThatComesAndGoes(t *testing.T) {
	waits := has(program.Wait)
	// Each program fails one run in three, and its text decides which.
	everyThird := func(p program.Program, plan *model.Plan, n int) bool {
		hash := fnv.New32a()
		_, _ = hash.Write([]byte(p.String()))
		return waits(p, plan, n) && (int(hash.Sum32())+n)%3 == 0
	}
	if p := shrunk(t, failing(waits), 2, everyThird); p.Features() != program.Events || p.Operations() > 6 {
		t.Errorf("this is left:\n%s", p)
	}
}

func TestRaceKeepsEnoughRepeatsToComeEveryTime(t *testing.T) {
	race := func(_ program.Program, plan *model.Plan, n int) bool {
		return plan.Count(model.KernelRun) >= 10 || n%3 == 0
	}
	p := shrunk(t, parse(t, "load k kernel; stream s; mark x; launch k s; sync s"), 2, race)
	if plan, _ := model.Build(p); !race(p, plan, 1) || p.Operations() > 4 {
		t.Errorf("this is left:\n%s", p)
	}
}

func TestRepeatingStaysWithinTheLimitOfDepth(t *testing.T) {
	text := "load k kernel; " + strings.Repeat("repeat 2; ", program.MaxDepth) + "launch k default" + strings.Repeat("; end", program.MaxDepth)
	shrunk(t, parse(t, text), 2, func(_ program.Program, plan *model.Plan, n int) bool {
		return plan.Count(model.KernelRun) >= 256 && n%2 == 0
	})
}

func TestProgramWithNoKernel(t *testing.T) {
	start := parse(t, "stream s; event e; device-buffer d 4; mark x; memset d 1 s; record e s")
	if p := shrunk(t, start, 2, has(program.Memset)); p.Operations() != 3 {
		t.Errorf("this is left:\n%s", p)
	}
	if p := shrunk(t, start, 2, has()); p.Operations() != 1 {
		t.Errorf("this is left:\n%s", p)
	}
}

func TestFaultThatNeverComesAgain(t *testing.T) {
	s := newShrinker(t, failing(has()), 2, func(program.Program, *model.Plan, int) bool { return false })
	if failed, runs := s.Confirm(t.Context()); failed != 0 || runs != 9 {
		t.Errorf("%d of %d runs failed", failed, runs)
	}
}

func TestOutOfTimeIsNotMinimal(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := newShrinker(t, failing(has(program.Wait)), 1, func(p program.Program, _ *model.Plan, _ int) bool {
		cancel()
		return p.Has(program.Wait)
	})
	if s.Reduce(ctx, nil) || !s.Program().Has(program.Wait) {
		t.Errorf("it is called minimal, or has lost the fault:\n%s", s.Program())
	}
}
