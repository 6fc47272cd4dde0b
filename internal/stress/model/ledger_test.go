package model_test

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpuspin/gpuspin/internal/stress/generate"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
	_ "github.com/gpuspin/gpuspin/test/seeded"
)

// sign returns the ledger of a device that does the work one piece at a time, in that order.
func sign(plan *model.Plan, order []int) *model.Ledger {
	ledger := &model.Ledger{Host: make([]byte, plan.HostBytes)}
	for _, i := range order {
		w, ticket := &plan.Work[i], len(ledger.Kernels)
		switch w.Kind {
		case model.HostRun:
			ledger.HostRuns = append(ledger.HostRuns, model.HostRecord{Tag: plan.Step(w.Step).Tag, Checksum: w.Read.Checksum(), Whole: ticket, Newest: ticket})
		case model.KernelRun:
			step := plan.Step(w.Step)
			code := plan.Kernels[step.Kernel]
			record := model.KernelRecord{ID: code.ID(), Shape: step.Shape, Read: w.Read.Ends(), Ticket: ticket, Started: ticket + 1}
			if code.ArgBytes > 0 {
				record.Tag, record.Checksum = step.Tag, model.Pattern(step.Tag, code.ArgBytes-program.HeaderBytes).Checksum()
			}
			ledger.Kernels = append(ledger.Kernels, record)
		}
	}
	for _, b := range plan.Buffers {
		for i := 0; b.OnHost && i < b.Content.Words; i++ {
			binary.LittleEndian.PutUint32(ledger.Host[b.Offset+4*i:], b.Content.Word(i))
		}
	}
	return ledger
}

// A trial is a generated program's work in a random order that is legal, and the ledger of that.
type trial struct {
	*rapid.T
	plan   *model.Plan
	order  []int
	ledger *model.Ledger
}

// pick returns the place in the order of some work that suits, and draws another program if there is none.
func (t *trial) pick(suits func(*model.Work) bool) int {
	var places []int
	for place, i := range t.order {
		if suits(&t.plan.Work[i]) {
			places = append(places, place)
		}
	}
	if len(places) == 0 {
		t.Skip("the program has no such work")
	}
	return rapid.SampledFrom(places).Draw(t.T, "place")
}

func isKernel(w *model.Work) bool      { return w.Kind == model.KernelRun }
func signs(w *model.Work) bool         { return w.Signed != nil }
func isUnique(w *model.Work) bool      { return signs(w) && len(w.Signed.Work) == 1 }
func isKnownKernel(w *model.Work) bool { return isKernel(w) && w.Signed.Ordered }

func (t *trial) kernel(suits func(*model.Work) bool) *model.KernelRecord {
	earlier := sign(t.plan, t.order[:t.pick(suits)])
	return &t.ledger.Kernels[len(earlier.Kernels)]
}

// overtake runs some work just before other work that it must follow.
func (t *trial) overtake() {
	earlier := func(w *model.Work) int {
		return slices.IndexFunc(w.After, func(i int) bool { return isUnique(&t.plan.Work[i]) })
	}
	place := t.pick(func(w *model.Work) bool { return isUnique(w) && earlier(w) >= 0 })
	moved := t.order[place]
	w := &t.plan.Work[moved]
	order := slices.Delete(t.order, place, place+1)
	t.ledger = sign(t.plan, slices.Insert(order, slices.Index(order, w.After[earlier(w)]), moved))
}

var damages = []struct {
	name, check string
	apply       func(*trial)
}{
	{"none", "", func(*trial) {}},
	{"lost", model.CountCheck, func(t *trial) {
		place := t.pick(signs)
		t.ledger = sign(t.plan, slices.Delete(t.order, place, place+1))
	}},
	{"doubled", model.CountCheck, func(t *trial) { t.ledger = sign(t.plan, append(t.order, t.order[t.pick(signs)])) }},
	{"other code", model.FunctionCheck, func(t *trial) { t.kernel(isKernel).ID ^= 1 << 30 }},
	{"damaged arguments", model.ArgumentsCheck, func(t *trial) { t.kernel(isKernel).Checksum++ }},
	{"other geometry", model.ArgumentsCheck, func(t *trial) {
		t.kernel(func(w *model.Work) bool {
			return isKernel(w) && t.plan.Kernels[t.plan.Step(w.Step).Kernel].ArgBytes > 0
		}).Shape.SharedBytes++
	}},
	{"stale arguments", model.ArgumentsCheck, func(t *trial) {
		t.kernel(func(w *model.Work) bool { return isKernel(w) && w.Updated }).Tag = 1
	}},
	{"overtaken", model.OrderCheck, (*trial).overtake},
	{"overlapped", model.OrderCheck, func(t *trial) {
		awaited := map[*model.Work]bool{}
		for i := range t.plan.Work {
			for _, earlier := range t.plan.Work[i].After {
				awaited[&t.plan.Work[earlier]] = awaited[&t.plan.Work[earlier]] || isKnownKernel(&t.plan.Work[i])
			}
		}
		t.kernel(func(w *model.Work) bool { return isKnownKernel(w) && awaited[w] }).Started = len(t.ledger.Kernels)
	}},
	{"wrong read", model.DataCheck, func(t *trial) { t.kernel(isKnownKernel).Read++ }},
	{"wrong read on the host", model.DataCheck, func(t *trial) {
		place := t.pick(func(w *model.Work) bool { return w.Kind == model.HostRun && w.Signed.Ordered })
		t.ledger.HostRuns[len(sign(t.plan, t.order[:place]).HostRuns)].Checksum++
	}},
	{"wrong copy", model.DataCheck, func(t *trial) {
		target := func(w *model.Work) *model.Buffer { return t.plan.Buffers[t.plan.Step(w.Step).Objects[0]] }
		to := target(&t.plan.Work[t.order[t.pick(func(w *model.Work) bool { return w.Kind == model.CopyRun && target(w).OnHost })]])
		t.ledger.Host[to.Offset+rapid.IntRange(0, to.Bytes-1).Draw(t.T, "byte")] ^= 1
	}},
}

func TestEachDamageFailsItsCheck(t *testing.T) {
	// Generating is the slow part, so the damages share some programs.
	var plans []*model.Plan
	for seed := uint64(0); len(plans) < 40; seed++ {
		_, plan := generate.Program(seed, generate.Options{Features: program.AllFeatures, Threads: 3, Operations: 40})
		if len(plan.Work) < 1000 && plan.HostBytes < 1<<16 {
			plans = append(plans, plan)
		}
	}
	for _, damage := range damages {
		t.Run(damage.name, rapid.MakeCheck(func(t *rapid.T) {
			plan := plans[rapid.IntRange(0, len(plans)-1).Draw(t, "program")]
			order := legalOrder(plan, rapid.Uint64().Draw(t, "order"))
			damaged := &trial{t, plan, order, sign(plan, order)}
			damage.apply(damaged)
			outcome, check := plan.Check(damaged.ledger), ""
			if len(outcome.Failures) > 0 {
				check = outcome.Failures[0].Check
			}
			if check != damage.check || len(outcome.Failures) > 1 {
				t.Fatalf("got %+v, want %q", outcome.Failures, damage.check)
			}
			if surplus := len(damaged.ledger.Kernels) - plan.Count(model.KernelRun); outcome.Doubled-outcome.Lost != surplus {
				t.Fatalf("%d lost and %d doubled, with a surplus of %d", outcome.Lost, outcome.Doubled, surplus)
			}
		}))
	}
}

// legalOrder ends each piece of work a random time after all that it follows.
func legalOrder(plan *model.Plan, seed uint64) []int {
	random := rand.New(rand.NewPCG(seed, 0))
	order, ends := make([]int, len(plan.Work)), make([]int, len(plan.Work))
	for i := range plan.Work {
		for _, earlier := range plan.Work[i].After {
			ends[i] = max(ends[i], ends[earlier])
		}
		order[i], ends[i] = i, ends[i]+1+random.IntN(100)
	}
	slices.SortStableFunc(order, func(a, b int) int { return ends[a] - ends[b] })
	return order
}

// Each program runs two kernels. The property test takes the order from the model, so this table holds the model to the vendors' rules.
func TestWhichKernelsMayOvertake(t *testing.T) {
	const objects = "load k kernel; stream a; stream b; stream blocks blocking; event e; graph g; "
	for text, may := range map[string]bool{
		"launch k a; launch k a":                                   false,
		"launch k a; launch k b":                                   true,
		"launch k a; sync a; launch k b":                           false,
		"launch k a; record e a; wait b e; launch k b":             false,
		"record e a; launch k a; wait b e; launch k b":             true,
		"launch k a; record e a; sync e; launch k b":               false,
		"launch k a; record e a; record e b; wait b e; launch k b": true,
		"launch k a; destroy a; launch k b":                        true,
		"launch k default; launch k a":                             true,
		"launch k default; launch k blocks":                        false,
		"launch k per-thread; launch k default":                    false,
		"launch k per-thread; launch k blocks":                     true,

		"thread t; launch k a; end; join t; launch k b":                                                true,
		"thread t; launch k a; sync a; end; join t; launch k b":                                        false,
		"launch k per-thread; thread t; launch k per-thread; end":                                      true,
		"node m g k; node n g k; instantiate x g; replay x a":                                          true,
		"node m g k; empty o g after=m; node n g k after=o; instantiate x g; replay x a":               false,
		"node m g k; instantiate x g; replay x a; launch k a":                                          false,
		"node m g k; instantiate x g; replay x a; set-node x m k; replay x b":                          false,
		"node m g k; node o g k after=m; node n g k after=o; instantiate x g; disable x o; replay x a": false,
	} {
		_, plan, err := model.Parse(strings.ReplaceAll(objects+text, "; ", "\n"))
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		order := legalOrder(plan, 0)
		slices.SortFunc(order, func(a, b int) int { return b - a })
		failures := plan.Check(sign(plan, order)).Failures
		if may != (len(failures) == 0) || !may && failures[0].Check != model.OrderCheck {
			t.Errorf("%s: %+v", text, failures)
		}
	}
}
