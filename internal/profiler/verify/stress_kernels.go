package verify

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// A look is what tells a trace's kernels apart, other than their times and ids.
type look struct {
	name        string
	grid, block profile.Axes
}

func (l look) geometry() string {
	text := func(a profile.Axes) string { return program.AxesText([3]int{int(a[0]), int(a[1]), int(a[2])}) }
	return fmt.Sprintf("grid=%s block=%s", text(l.grid), text(l.block))
}

// A workRef is one piece of work of one program.
type workRef struct {
	*stressProgram
	index int
}

func (w workRef) work() *model.Work { return &w.plan.Work[w.index] }

// A lookalikes is the kernels that look the same, as they should be and as the trace has them.
type lookalikes struct {
	look
	expected []workRef
	presence presence
	traced   []*profile.Record
	// missing and extra are what no other fault has explained.
	missing, extra uint64
}

var parameters = regexp.MustCompile(`\([^()]*\)$`)

// spelled is the same for a symbol and for any demangler's text of it. Those
// differ in spaces, in their word for an unnamed namespace, and in how they write a template's parameters.
func spelled(name string) string {
	name = strings.ReplaceAll(profile.DisplayName(strings.TrimSpace(name)), " ", "")
	return parameters.ReplaceAllString(strings.ReplaceAll(name, "(anonymousnamespace)", "<unnamed>"), "")
}

// shape keeps as much of a geometry as the trace has for every kernel.
func (q *stressVerification) shape(axes profile.Axes, volume int64) profile.Axes {
	switch {
	case q.kernelFields.Has(profile.HasAxes):
		return axes
	case q.kernelFields.Has(profile.HasGrid | profile.HasBlock):
		return profile.Axes{volume, 1, 1}
	}
	return profile.Axes{}
}

func (q *stressVerification) groupKernels() (groups []*lookalikes, symbols map[string]string) {
	for _, r := range q.kernels {
		q.kernelFields &= r.Fields
	}
	byLook, spelling := map[look]*lookalikes{}, map[string]string{}
	groupOf := func(name string, grid, block profile.Axes) *lookalikes {
		if _, known := spelling[name]; !known {
			spelling[name] = spelled(name)
		}
		l := look{spelling[name], grid, block}
		if byLook[l] == nil {
			byLook[l] = &lookalikes{look: l}
			groups = append(groups, byLook[l])
		}
		return byLook[l]
	}
	shapeOf := func(a [3]int) profile.Axes {
		return q.shape(profile.Axes{int64(a[0]), int64(a[1]), int64(a[2])}, int64(program.Volume(a)))
	}
	symbols = map[string]string{}
	for _, p := range q.programs {
		for _, k := range p.plan.Kernels {
			symbols[spelled(k.Symbol)] = k.Symbol
		}
		for i := range p.plan.Work {
			if w := &p.plan.Work[i]; w.Kind == model.KernelRun {
				step := p.plan.Step(w.Step)
				g := groupOf(p.plan.Kernels[step.Kernel].Symbol, shapeOf(step.Shape.Grid), shapeOf(step.Shape.Block))
				g.expected = append(g.expected, workRef{p, i})
				g.presence.add(w.Traced)
			}
		}
	}
	for _, r := range q.kernels {
		g := groupOf(r.Name, q.shape(r.GridAxes, r.Grid), q.shape(r.BlockAxes, r.Block))
		g.traced = append(g.traced, r)
	}
	return groups, symbols
}

// matchKernels counts the kernels of each look, and pairs them one to one where it can.
func (q *stressVerification) matchKernels() (expected presence) {
	groups, symbols := q.groupKernels()
	var short, long []*lookalikes
	for _, g := range groups {
		expected = presence{expected.required + g.presence.required, expected.optional + g.presence.optional, expected.forbidden + g.presence.forbidden}
		found, should := uint64(len(g.traced)), g.presence.bounds()
		g.missing, g.extra = should.least-min(found, should.least), found-min(found, should.most)
		switch {
		case g.missing > 0:
			short = append(short, g)
		case g.extra > 0:
			long = append(long, g)
		default:
			q.pairKernels(g)
		}
		if g.missing+g.extra > 0 {
			q.leaveUnpaired(g.expected, g.traced, gapFailed)
			q.omit(&q.check.threads, should.least, "kernel", gapFailed)
			q.omit(&q.check.duplicates, should.least, "kernel", gapFailed)
		}
		if symbols[g.name] != "" {
			q.ours += found
		}
	}
	q.explainMissing(short, long, symbols)
	for _, g := range long {
		q.explainExtra(g, symbols[g.name] != "")
	}
	c := &q.check
	if q.ours > 0 {
		q.names.hold(q.ours, "kernel", " with the name that was loaded")
		c.duplicates.hold(q.ours, "kernel", ", none of which repeats another")
		claim := " with the grid and block that were launched"
		if !q.kernelFields.Has(profile.HasAxes) {
			claim = " with as many blocks and threads as were launched; the trace gives no axes"
		}
		c.geometry.hold(q.ours, "kernel", claim)
	}
	if !q.kernelFields.Has(profile.HasGrid | profile.HasBlock) {
		c.geometry.skip("the trace gives no grid and block")
	}
	if expected.required == 0 {
		c.count.excuse(noKernelRequired)
	}
	c.count.hold(expected.required, "kernel", " had to be in the trace, and each is")
	return expected
}

// explainMissing looks for the missing kernels under another name, and then under another geometry.
func (q *stressVerification) explainMissing(short, long []*lookalikes, symbols map[string]string) {
	explain := func(alike func(s, l look) bool, report func(s, l *lookalikes, share string)) {
		for _, s := range short {
			for _, l := range long {
				if n := min(s.missing, l.extra); n > 0 && alike(s.look, l.look) {
					report(s, l, count(n)+" of its "+quantity.Plural(len(s.expected), "run"))
					s.missing, l.extra = s.missing-n, l.extra-n
				}
			}
		}
	}
	explain(func(s, l look) bool {
		return l.grid == s.grid && l.block == s.block && !strings.HasPrefix(l.name, runtimeKernels)
	},
		func(s, l *lookalikes, share string) {
			q.names.fault("%s ran %.80s, and the trace calls %s %.80s", s.describe(), profile.DisplayName(symbols[s.name]), share, l.traced[0].Name)
		})
	// A wrong name may fall on a kernel that the trace need not have, so what is left may still be its doing.
	explain(func(s, l look) bool { return l.name == s.name },
		func(s, l *lookalikes, share string) {
			q.check.geometry.echo("%s has %s in the trace, in %s", s.describe(), l.geometry(), share)
		})
	for _, s := range short {
		if s.missing > 0 {
			q.check.count.echo("the trace lacks %s of the %s of %s", count(s.missing), quantity.Plural(s.presence.required, "run"), s.describe())
		}
	}
}

func (g *lookalikes) describe() phrase {
	if len(g.expected) == 0 {
		return phrasef("%.80s with %s", g.traced[0].Name, g.geometry())
	}
	return g.expected[0].describe(g.expected[0].index)
}

// explainExtra takes an unknown kernel for the runtime's own, unless it has the times of one of the program's.
func (q *stressVerification) explainExtra(g *lookalikes, ours bool) {
	if g.extra == 0 {
		return
	}
	twins := uint64(0)
	for _, r := range g.traced {
		at, _ := slices.BinarySearchFunc(q.kernels, r.StartNs, func(k *profile.Record, start int64) int { return cmp.Compare(k.StartNs, start) })
		for ; timed(r) && at < len(q.kernels) && q.kernels[at].StartNs == r.StartNs; at++ {
			if k := q.kernels[at]; k != r && k.EndNs == r.EndNs && k.Stream == r.Stream && k.Grid == r.Grid && (ours || k.Name != r.Name) {
				twins++
				break
			}
		}
	}
	who := g.describe()
	switch {
	case twins >= g.extra:
		q.check.duplicates.fault("%s of %s the times and stream of another", have(g.extra, "record"), who)
	case !ours:
		q.otherKernels[profile.DisplayName(g.traced[0].Name)] += g.extra
	case g.presence.forbidden > 0:
		q.check.count.echo("the trace has %s of %s, which ran while the profiler was paused", quantity.Plural(g.extra, "run"), who)
	default:
		q.check.count.echo("the trace has %s of %s, and should have %v", quantity.Plural(len(g.traced), "run"), who, g.presence.bounds())
	}
}
