// Package generate writes random, legal stress programs.
//
// Each program uses a random subset of the features. With few features at a
// time, each is used often and in tight loops, which finds faults that an even
// mix of everything would hide (swarm testing: Groce and others, ISSTA 2012).
// The generator only aims at a legal program. The model has the last word, and
// deletes whatever is not.
package generate

import (
	"math/rand/v2"
	"slices"

	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// Options bound the programs.
type Options struct {
	// Features are those that a program may use.
	Features program.Features
	// Lacking are those that the backend does not have. They are taken out of the
	// finished program, so that the rest of it is the same on every backend.
	Lacking program.Features
	Avoid   []Combination
	// PinReplays is for a runtime that orders a graph's replays only within a stream.
	PinReplays bool
	// Threads is the most that work side by side.
	Threads int
	// Operations is about the most lines in a program.
	Operations int
}

// Limits of the options.
const (
	MaxThreads    = program.MaxCopies
	MaxOperations = 2000
)

// A Combination is features that no program may use all together.
type Combination struct {
	Features program.Features
	// Concurrent allows them in a program that has one thread.
	Concurrent bool
}

// In reports whether a program uses the combination.
func (c Combination) In(p program.Program) bool {
	return p.Features().Has(c.Features) && (!c.Concurrent || p.Has(program.NewThread))
}

// Program returns the program of a seed, and its plan. Both are nil if the
// options avoid everything.
func Program(seed uint64, options Options) (program.Program, *model.Plan) {
	if slices.Contains(options.Avoid, Combination{}) {
		return nil, nil
	}
	random := rand.New(rand.NewPCG(seed, 0x67707573_70696e))
	// An attempt is lost if it is too large, or if pruning leaves it a feature that must be avoided.
	for range 100 {
		g := newGenerator(random, options)
		draft := g.main().Renumbered().Without(program.AllFeatures&^g.features | options.Lacking).Renumbered()
		if options.PinReplays {
			draft = pinReplays(draft).Renumbered()
		}
		p, plan, err := model.Prune(draft)
		if err == nil && p.Operations() < draft.Operations() {
			p, plan, err = model.Prune(p.Renumbered())
		}
		avoided := func(c Combination) bool { return c.In(p) }
		if err == nil && plan.Count(model.KernelRun) > 0 && (options.Features &^ options.Lacking).Has(p.Features()) && !slices.ContainsFunc(options.Avoid, avoided) {
			return p, plan
		}
	}
	return nil, nil
}

type generator struct {
	*rand.Rand
	features program.Features
	threads  int
	// left is the lines still to write, and names counts the names of each prefix.
	left    int
	names   map[string]int
	symbols []int
	// weights are this program's liking for each action.
	weights []int
}

func newGenerator(random *rand.Rand, options Options) *generator {
	g := &generator{Rand: random, threads: 1, names: map[string]int{}, symbols: random.Perm(symbolPool)}
	g.left = options.Operations/4 + g.IntN(options.Operations-options.Operations/4+1)
	// A short list of features is what the user wants tested, so most of it is used.
	share := max(pick(g, 0.2, 0.35, 0.5), 2/float64(options.Features.Count()+1))
	for feature := range options.Features.Each() {
		// Some profilers take seconds over each window, so a long list of features has fewer.
		if g.chance(share) && (feature != program.ProfilerWindows || options.Features.Count() < 4 || g.chance(0.4)) {
			g.features |= feature
		}
	}
	if options.Threads > 1 && g.chance(0.7) {
		g.threads = g.between(2, options.Threads)
	}
	for _, c := range options.Avoid {
		switch features := slices.Collect(c.Features.Each()); {
		case !g.features.Has(c.Features):
		case c.Concurrent && (len(features) == 0 || g.chance(0.5)):
			g.threads, g.features = 1, g.features&^program.Threads
		case len(features) > 0:
			g.features &^= pick(g, features...)
		}
	}
	for _, a := range actions {
		g.weights = append(g.weights, a.weight*pick(g, 1, 1, 3))
	}
	return g
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) chance(p float64) bool     { return g.Float64() < p }
func (g *generator) between(low, high int) int { return low + g.IntN(high-low+1) }

// has reports whether the program uses any of the features.
func (g *generator) has(features program.Features) bool { return g.features&features != 0 }

// uses is true with that chance in a program that has the feature.
func (g *generator) uses(feature program.Features, p float64) bool {
	return g.has(feature) && g.chance(p)
}

// main loads the shared kernels, and then runs phases of threads.
func (g *generator) main() program.Program {
	b := &block{generator: g, passes: 1}
	kernels := g.between(1, 3)
	if g.has(program.Names) {
		kernels = g.between(2, max(2, g.left/5))
	}
	for range kernels {
		b.kernels = append(b.kernels, b.load(false))
	}
	if g.has(program.GraphConditional) {
		b.loopKernel = b.load(true)
	}
	b.firstStreams()
	if !g.has(program.ProfilerWindows) {
		b.phase(g.left)
		return b.ops
	}
	for phases := g.between(2, 3); phases > 0; phases-- {
		b.add(program.New(program.Resume))
		b.phase(g.left / phases)
		if g.chance(0.8) {
			b.syncAll()
		}
		if phases > 1 || g.chance(0.5) {
			b.add(program.New(program.Pause))
			b.act(g.IntN(3))
			b.syncAll()
		}
	}
	return b.ops
}

// phase writes about that many lines, shared among threads that run side by side.
func (b *block) phase(lines int) {
	if b.threads == 1 {
		b.fill(lines)
		return
	}
	var started []string
	for left, groups := b.threads, b.between(1, 2); groups > 0 && left > 0; groups-- {
		op := program.New(program.NewThread, b.name("t"))
		op.Copies = left
		if groups > 1 {
			op.Copies = b.between(1, left)
		}
		body := &block{generator: b.generator, kernels: b.kernels, loopKernel: b.loopKernel, passes: op.Copies}
		body.firstStreams()
		share := lines / groups
		body.fill(share)
		body.syncAll()
		op.Body, left, lines = body.ops, left-op.Copies, lines-share
		b.add(op)
		started = append(started, op.Names[0])
	}
	b.act(b.IntN(2))
	for _, name := range started {
		b.add(program.New(program.Join, name))
	}
}
