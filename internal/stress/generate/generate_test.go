package generate

import (
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
)

func generated(seed uint64, options Options) program.Program {
	p, _ := Program(seed, options)
	return p
}

var everything = Options{Features: program.AllFeatures, Threads: 8, Operations: 80}

func TestProgramsAreLegalAndReadBack(t *testing.T) {
	seen, codes := map[program.Features]int{}, map[program.Code]bool{}
	const programs = 120
	for seed := range uint64(programs) {
		p := generated(seed, everything)
		again, _, err := model.Parse(p.String())
		if err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, p)
		}
		if diff := cmp.Diff(p, again); diff != "" {
			t.Fatalf("seed %d reads back differently:\n%s", seed, diff)
		}
		if seed < 5 && generated(seed, everything).String() != p.String() {
			t.Errorf("seed %d gave two programs", seed)
		}
		for feature := range p.Features().Each() {
			seen[feature]++
		}
		for op := range p.All() {
			codes[op.Code] = true
		}
	}
	for feature := range program.AllFeatures.Each() {
		if n := seen[feature]; n < programs/10 || n > programs*3/4 {
			t.Errorf("%d of %d programs use %s", n, programs, feature)
		}
	}
	for _, code := range program.Codes() {
		if !codes[code] {
			t.Errorf("no program has %s", code)
		}
	}
}

// Pruning is a safety net. If it deleted much, some feature would go untested without a word.
func TestPruningDeletesLittle(t *testing.T) {
	var written, kept int
	for seed := range uint64(60) {
		p := newGenerator(rand.New(rand.NewPCG(seed, 0)), everything).main().Renumbered()
		pruned, _, err := model.Prune(p)
		if err == nil {
			written, kept = written+p.Operations(), kept+pruned.Operations()
		}
	}
	if kept < written*98/100 || written == 0 {
		t.Errorf("%d of %d operations were kept", kept, written)
	}
}

func TestEachFeatureCanBeAskedForOrLeftOut(t *testing.T) {
	for feature := range program.AllFeatures.Each() {
		var used program.Features
		for seed := range uint64(4) {
			used |= generated(seed, Options{Features: feature, Threads: 4, Operations: 40}).Features()
			p := generated(seed, everything)
			if without, _, err := model.Prune(p.Without(feature)); err != nil || feature != program.GraphShapes && without.Features().Has(feature) {
				t.Errorf("seed %d keeps %s: %v", seed, feature, err)
			}
		}
		if used != feature {
			t.Errorf("programs for %s use %q", feature, used)
		}
	}
}

func TestAvoidedCombinationsNeverAppear(t *testing.T) {
	options := everything
	options.Avoid = []Combination{{Features: program.Events | program.Copies}, {Features: program.GraphConditional, Concurrent: true}}
	var used program.Features
	for seed := range uint64(60) {
		p := generated(seed, options)
		used |= p.Features()
		if p.Features().Has(program.Events|program.Copies) || p.Has(program.IfNode, program.WhileNode) && p.Has(program.NewThread) {
			t.Errorf("seed %d uses %s", seed, p.Features())
		}
	}
	if used != program.AllFeatures {
		t.Errorf("only %s are still used", used)
	}
}
