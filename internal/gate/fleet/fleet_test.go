package fleet

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/sample"
)

var simulations = flag.Int("fleets", 500, "simulated fleets or histories for each figure")

func groups(all ...*results.Result) []*Group {
	var files []resultset.File
	for _, result := range all {
		files = append(files, resultset.File{Result: result})
	}
	return Grouping{}.Groups(files)
}

func TestGroupsAreByModelAndSettings(t *testing.T) {
	other, short := sample.Host(2, 0, 1e5, 1e5), sample.Host(3, 0, 1e5)
	other.Runs[0].Devices[0].Name, other.Runs[0].Devices[1].Name = "Other GPU", "Other GPU"
	pair := sample.Result(sample.Collective(0, 2, 1024, 1), sample.Collective(1, 2, 1024, 1))
	pair.Runs[1].Host.Name = "node1"
	job := sample.Result(sample.Rank(0, 2, 1e5).Runs[0], sample.Rank(1, 2, 1e5).Runs[0])
	var got []string
	for _, g := range groups(sample.Host(1, 1, 1e5, 1e5), other, short, pair, job) {
		text := g.Key.Name()
		for _, s := range g.Samples {
			text += " " + s.Host
		}
		got = append(got, text)
	}
	if want := []string{"Sample GPU node03 node01", "Other GPU node02", "Sample GPU node0+node1", "Sample GPU node0 node1"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestOutliersByHostAndGPU(t *testing.T) {
	var all []*results.Result
	for host := range 16 {
		all = append(all, sample.Host(host, 1, slices.Repeat([]float64{1e5 + 300*float64(host)}, 8)...))
	}
	all[3], all[5] = sample.Host(3, 1, 1e5, 1e5, 85e3, 1e5, 1e5, 1e5, 1e5, 1e5), sample.Host(5, 1, slices.Repeat([]float64{1e5}, 7)...)
	// This was mended before the later check.
	g := groups(append(all, sample.Host(9, 0, slices.Repeat([]float64{1}, 8)...))...)[0]
	ranking := g.Rank()
	var got []string
	for _, s := range slices.Concat(ranking.Hosts, ranking.GPUs) {
		if s.Outlier {
			got = append(got, s.Host+" "+s.GPU)
		}
	}
	if !slices.Equal(got, []string{"node05 ", "node03 GPU 2 (0000:12:00.0)"}) {
		t.Errorf("outliers %q", got)
	}
	if odd := g.Oddities(); len(odd) != 1 || !slices.Equal(odd["node05"], []Difference{{"devices at work", "8", "7"}}) {
		t.Errorf("oddities %v", odd)
	}
}

func TestSimulatedOutliers(t *testing.T) {
	random, alarms, named := rand.New(rand.NewPCG(1, 2)), 0, 0
	flagged := func(factor float64) Standing {
		standings := make([]Standing, 64)
		for i := range standings {
			standings[i] = Standing{Host: fmt.Sprint(i), Rate: 1 + 0.02*random.NormFloat64()}
		}
		standings[41].Rate *= factor
		rank(standings)
		return standings[0]
	}
	for range *simulations {
		if flagged(1).Outlier {
			alarms++
		}
		if s := flagged(0.85); s.Outlier && s.Host == "41" {
			named++
		}
	}
	t.Logf("of %d, %d healthy fleets had an outlier and %d slow hosts were named", *simulations, alarms, named)
	if 100*alarms >= *simulations || 100*named < 99**simulations {
		t.Fail()
	}
}

func nights(random *rand.Rand, n int, level func(night int) float64) []float64 {
	rates := make([]float64, n)
	for night := range rates {
		rates[night] = level(night) * (1 + 0.01*random.NormFloat64())
	}
	return rates
}

func TestSimulatedSteps(t *testing.T) {
	random, alarms, placed := rand.New(rand.NewPCG(1, 2)), 0, 0
	for range *simulations {
		if findSteps(nights(random, 60, func(int) float64 { return 1 })) != nil {
			alarms++
		}
		at := 3 + random.IntN(55)
		steps := findSteps(nights(random, 60, func(night int) float64 { return map[bool]float64{true: 1, false: 0.95}[night < at] }))
		if len(steps) == 1 && steps[0] >= at-1 && steps[0] <= at+1 {
			placed++
		}
	}
	t.Logf("of %d, %d steady histories had a step and %d steps were found alone and within a night", *simulations, alarms, placed)
	if 100*alarms >= *simulations || 100*placed < 99**simulations {
		t.Fail()
	}
}

func TestSteps(t *testing.T) {
	for name, c := range map[string]struct {
		levels map[int]float64
		want   []int
	}{
		"down and back":        {map[int]float64{20: 0.88, 40: 1}, []int{20, 40}},
		"one bad night":        {map[int]float64{20: 0.5, 21: 1}, nil},
		"a bad night and more": {map[int]float64{10: 0.5, 11: 1, 30: 0.9}, []int{30}},
		"last night":           {map[int]float64{59: 0.88}, []int{59}},
		"to nothing":           {map[int]float64{30: 0}, []int{30}},
	} {
		level := 1.0
		rates := nights(rand.New(rand.NewPCG(1, 2)), 60, func(night int) float64 {
			if next, moves := c.levels[night]; moves {
				level = next
			}
			return level
		})
		if got := findSteps(rates); !slices.Equal(got, c.want) {
			t.Errorf("%s: steps at %v", name, got)
		}
	}
}

func TestATrendSaysWhatChanged(t *testing.T) {
	for name, c := range map[string]struct {
		host   func(night int) int
		apart  time.Duration
		driver int
	}{
		"one host":            {func(int) int { return 0 }, 24 * time.Hour, 20},
		"a new name each day": {func(night int) int { return night }, 24 * time.Hour, 20},
		"all in a minute":     {func(int) int { return 0 }, time.Second, 20},
		"a night before":      {func(int) int { return 0 }, 24 * time.Hour, 19},
	} {
		var all []*results.Result
		for night, rate := range nights(rand.New(rand.NewPCG(1, 2)), 30, func(night int) float64 { return 1e5 - 12e3*float64(night/20) }) {
			result := sample.Host(c.host(night), 0, rate)
			result.StartUnixNs += int64(night) * int64(c.apart)
			if night >= c.driver {
				result.Runs[0].Devices[0].DriverVersion, result.Labels = new("2.0"), map[string]string{"bios": "b"}
			}
			all = append(all, result)
		}
		slices.Reverse(all)
		trend, want := groups(all...)[0].Trend(), []Difference{{"driver", "1.0", "2.0"}, {"label bios", "none", "b"}}
		if len(trend.Steps) != 1 || trend.Steps[0].At != 20 || !slices.Equal(trend.Steps[0].Changes, want) ||
			trend.Steps[0].Nearby != (c.driver != 20) || math.Abs(trend.Loss()-0.12) > 0.01 {
			t.Errorf("%s: %+v", name, trend.Steps)
		}
	}
}

func TestNoiseIsTheDeviationOfNormalValues(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{4, 5, 8, 9, 10, 64} {
		sum := 0.0
		for range 1000 {
			sum += metric.Noise(nights(random, n, func(int) float64 { return 100 }))
		}
		if math.Abs(sum/1000-1) > 0.05 {
			t.Errorf("%d values: %g", n, sum/1000)
		}
	}
}
