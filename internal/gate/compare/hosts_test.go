package compare

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/sample"
)

// A site has hosts that differ for good by a share, and 2% noise on each run.
type site struct {
	hosts, runs int
	differ      float64
}

// sides makes BASE and NEW. The first hosts of NEW have their rates multiplied by factors.
func (s site) sides(random *rand.Rand, factors ...float64) (base, next []*results.Result) {
	for host := range s.hosts {
		level, factor := 1e5*(1+s.differ*random.NormFloat64()), 1.0
		if host < len(factors) {
			factor = factors[host]
		}
		for range s.runs {
			base = append(base, sample.Host(host, 0, level*(1+0.02*random.NormFloat64())))
			next = append(next, sample.Host(host, 1, factor*level*(1+0.02*random.NormFloat64())))
		}
	}
	return base, next
}

func compared(t *testing.T, base, next []*results.Result) *Comparison {
	t.Helper()
	c, err := Compare(input(base...), input(next...), defaults)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func hostsWith(outcome Outcome, c *Comparison) (names []string) {
	for _, change := range With(outcome, c.Hosts) {
		names = append(names, change.Host)
	}
	return names
}

func TestAnUpgradeIsJudgedHostByHost(t *testing.T) {
	for _, slow := range []int{8, 32, 64} {
		base, next := site{64, 1, 0.1}.sides(rand.New(rand.NewPCG(1, 2)), slices.Repeat([]float64{0.5}, slow)...)
		halved, gone := compared(t, base, next), compared(t, base, append(next[slow:], next[0]))
		if names := hostsWith(Regressed, halved); exit.Of(halved.Err()) != exit.Check || len(names) != slow || !strings.Contains(halved.Err().Error(), "node07: rate regressed") {
			t.Errorf("%d hosts at half speed: %s, with %v", slow, halved.Verdict, names)
		}
		if names := hostsWith(Missing, gone); exit.Of(gone.Err()) != exit.Check || len(names) != slow-1 || !strings.Contains(gone.Err().Error(), "node07 is missing from NEW") {
			t.Errorf("%d hosts gone: %s, with %v", slow-1, gone.Verdict, names)
		}
	}
}

func TestPairsShowALossThatTheHostsDifferencesHide(t *testing.T) {
	base, next := site{64, 1, 0.25}.sides(rand.New(rand.NewPCG(1, 2)), slices.Repeat([]float64{0.93}, 64)...)
	if got := compared(t, base, next); got.Changes[0].Outcome != Regressed {
		t.Errorf("got %+v", got.Changes[0])
	}
}

func TestAHostThatLostAGPURegressed(t *testing.T) {
	var base, next []*results.Result
	for host := range 8 {
		rates := slices.Repeat([]float64{1e5 + 100*float64(host)}, 4)
		base, next = append(base, sample.Host(host, 0, rates...)), append(next, sample.Host(host, 1, rates[:min(host+3, 4)]...))
	}
	if got := compared(t, base, next); !slices.Equal(hostsWith(Regressed, got), []string{"node00"}) {
		t.Errorf("got %q", got.Reasons)
	}
}

func TestRunnersFromAPoolAreNotPaired(t *testing.T) {
	base, next := site{15, 1, 0}.sides(rand.New(rand.NewPCG(1, 2)))
	if got := compared(t, base[:10], next[5:]); got.Hosts != nil || got.Verdict != Pass {
		t.Errorf("got %s, %q", got.Verdict, got.Reasons)
	}
}

func TestTheHostsOfOneJobArePaired(t *testing.T) {
	job := func(rates ...float64) []*results.Result {
		var runs []results.Run
		for rank, rate := range rates {
			runs = append(runs, sample.Rank(rank, len(rates), rate).Runs[0])
		}
		return []*results.Result{sample.Result(runs...)}
	}
	before := job(100, 101, 102, 103, 104, 105, 106, 107)
	if got := compared(t, before, job(101, 101, 103, 102, 104, 50, 107, 106)); !slices.Equal(hostsWith(Regressed, got), []string{"node5"}) {
		t.Errorf("got %s, %q", got.Verdict, got.Reasons)
	}
	if got := compared(t, before, job(101, 101, 103, 102, 104, 105, 107, 106)); got.Verdict != Pass {
		t.Errorf("got %s, %q", got.Verdict, got.Reasons)
	}
}

func TestMixedFoldersAreComparedGroupByGroup(t *testing.T) {
	amd := func(result *results.Result) *results.Result {
		result.Backend = new("hip")
		return changed(result, func(run *results.Run) {
			run.Devices[0].Name, run.Host.CPUModel, run.Host.Name = "Other GPU", new("Other CPU"), "amd"
		})
	}
	base := []*results.Result{around(100, 10), amd(around(300, 10))}
	got := compared(t, base, []*results.Result{around(100, 10), amd(around(200, 10))})
	if len(got.Changes) != 2 || got.Changes[0].Outcome != Same || got.Changes[1].Outcome != Regressed || !strings.HasSuffix(got.Changes[1].Label, "on Other GPU") {
		t.Errorf("got %+v", got.Changes)
	}
	if got := compared(t, base, []*results.Result{around(100, 10), amd(around(300, 10))}); got.Verdict != Pass {
		t.Errorf("got %s, %q", got.Verdict, got.Reasons)
	}
	if got := compared(t, base, base[:1]); got.Verdict != Fail {
		t.Errorf("with a vendor gone: %s", got.Verdict)
	}
}

var fleets = flag.Int("fleets", 0, "simulated upgrades of each kind of fleet; without it, 100 of the first kind")

func TestSimulatedFleets(t *testing.T) {
	// Each has the least share of hosts 15% slow that must be named.
	sites := map[site]float64{{64, 1, 0}: 0.99}
	if *fleets > 0 {
		maps.Copy(sites, map[site]float64{{64, 1, 0.1}: 0.85, {64, 3, 0.1}: 0.99, {8, 3, 0.1}: 0.9, {4, 1, 0.1}: 0})
	}
	for s, power := range sites {
		t.Run(fmt.Sprintf("%+v", s), func(t *testing.T) {
			t.Parallel()
			random, n := rand.New(rand.NewPCG(1, 2)), cmp.Or(*fleets, 100)
			failed, named := 0, 0
			for range n {
				if base, next := s.sides(random); compared(t, base, next).Verdict == Fail {
					failed++
				}
				if base, next := s.sides(random, 0.85); slices.Contains(hostsWith(Regressed, compared(t, base, next)), "node00") {
					named++
				}
			}
			t.Logf("of %d, %d healthy fleets failed and %d slow hosts were named", n, failed, named)
			if 100*failed > n || float64(named) < power*float64(n) {
				t.Fail()
			}
		})
	}
}
