package compare

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/sample"
)

var defaults = Options{Metrics: []metric.Metric{metric.Rate}, ThresholdPercent: 5}

func input(all ...*results.Result) Input {
	var in Input
	for i, result := range all {
		in.Files = append(in.Files, resultset.File{Path: fmt.Sprint(i, ".json"), Result: result})
	}
	return in
}

// around is one process with n rates, in steps of 0.1% from rate.
func around(rate float64, n int) *results.Result {
	rates := make([]float64, n)
	for i := range rates {
		rates[i] = rate * (1 + float64(i)/1000)
	}
	return sample.Repeats(rates...)
}

func sweep(points, repeats int) *results.Result {
	var runs []results.Run
	for i := range points * repeats {
		runs = append(runs, sample.Dispatch(1+i%points, 1e5+float64(i)))
	}
	return sample.Result(runs...)
}

func changed(result *results.Result, change func(*results.Run)) *results.Result {
	for i := range result.Runs {
		change(&result.Runs[i])
	}
	return result
}

func TestVerdicts(t *testing.T) {
	stalled := around(100, 10)
	stalled.Status = results.Stalled
	noDevice := &results.Result{Status: results.Failed, Error: new("no device")}
	constant := func(rate float64, n int) Input { return input(sample.Repeats(slices.Repeat([]float64{rate}, n)...)) }
	for _, c := range []struct {
		name       string
		base, next Input
		code       exit.Code
		outcome    Outcome
		reason     string
	}{
		{"a loss", input(around(100, 10)), input(around(90, 10)), exit.Check, Regressed, "-10.0%"},
		{"a gain", input(around(100, 10)), input(around(150, 10)), exit.OK, Improved, ""},
		{"a sure loss within the threshold", input(around(100, 10)), input(around(96, 10)), exit.OK, Same, ""},
		{"a loss within the noise", input(sample.Repeats(60, 80, 100, 120, 140)), input(sample.Repeats(50, 70, 90, 110, 130)), exit.OK, Unsettled, "more runs on each side would decide"},
		{"a gain within the noise", input(sample.Repeats(97, 98, 100, 102, 110)), input(sample.Repeats(101, 105, 107, 108, 109)), exit.OK, Noisy, ""},
		{"equal medians that could hide a loss", input(sample.Repeats(60, 80, 100, 120, 140)), input(sample.Repeats(61, 81, 100, 121, 141)), exit.OK, Unsettled, "cannot be ruled out"},
		{"the fewest that can tell", input(around(100, 4)), input(around(50, 4)), exit.Check, Regressed, ""},
		{"too few", input(around(100, 3)), input(around(50, 3)), exit.Usage, TooFew, "at least 4"},
		{"too few for so many points", input(sweep(20, 5)), input(sweep(20, 5)), exit.Usage, TooFew, "at least 6"},
		{"one against many", input(around(100, 1)), input(around(50, 200)), exit.Usage, TooFew, "--repeat 10"},
		{"many repeats in few files", input(around(100, 30), around(100, 30)), input(around(50, 30), around(50, 30)), exit.Usage, TooFew, ""},
		{"all alike", constant(100, 10), constant(100, 10), exit.OK, Same, ""},
		{"a loss among ties", constant(100, 10), constant(90, 10), exit.Check, Regressed, ""},
		{"a loss among uneven ties", constant(100, 5), constant(90, 12), exit.Check, Regressed, ""},
		{"a loss among other uneven ties", constant(100, 12), constant(90, 5), exit.Check, Regressed, ""},
		{"a missing point", input(sweep(3, 10)), input(sweep(2, 10)), exit.Check, Missing, "missing from NEW at threads=3"},
		{"a missing point and too few", input(sweep(3, 1)), input(sweep(2, 1)), exit.Check, Missing, "missing"},
		{"an added point", input(sweep(2, 10)), input(sweep(3, 10)), exit.OK, Added, ""},
		{"no point in common", input(sweep(1, 10)), input(around(100, 10)), exit.Usage, Added, "no point in common"},
		{"NEW stalled", input(around(100, 10)), input(stalled), exit.Check, Same, "status stalled"},
		{"NEW found no device", input(around(100, 10)), input(noDevice), exit.Check, Missing, "no device"},
		{"BASE found no device", input(noDevice), input(around(100, 10)), exit.Usage, Added, "no point in common"},
	} {
		got, err := Compare(c.base, c.next, defaults)
		if err != nil {
			t.Fatal(c.name, err)
		}
		last := got.Changes[len(got.Changes)-1]
		if exit.Of(got.Err()) != c.code || last.Outcome != c.outcome || !strings.Contains(strings.Join(got.Reasons, "\n"), c.reason) {
			t.Errorf("%s: exit %d, %s, %q; want %d, %s, %q", c.name, exit.Of(got.Err()), last.Outcome, got.Reasons, c.code, c.outcome, c.reason)
		}
	}
}

func TestALongerTimeIsWorse(t *testing.T) {
	roundTrip, _ := metric.Find("round_trip.p99")
	slow := changed(around(100, 10), func(run *results.Run) { run.Totals.Timings.RoundTrip.P99Ns *= 2 })
	options := Options{Metrics: []metric.Metric{metric.Rate, roundTrip}, ThresholdPercent: 5}
	worse, _ := Compare(input(around(100, 10)), input(slow), options)
	better, _ := Compare(input(slow), input(around(100, 10)), options)
	if worse.Tests != 2 || worse.Changes[0].Outcome != Same || worse.Changes[1].Outcome != Regressed || better.Changes[1].Outcome != Improved {
		t.Errorf("got %+v and %+v", worse.Changes, better.Changes)
	}
}

func TestAMetricThatNobodyMeasuredIsNoPass(t *testing.T) {
	gap, _ := metric.Find("gap.p50")
	if got, _ := Compare(input(around(100, 10)), input(around(100, 10)), Options{Metrics: []metric.Metric{gap}}); got.Verdict != Undecided {
		t.Errorf("got %s", got.Verdict)
	}
}

func TestEachFileOfAFolderIsOneSample(t *testing.T) {
	dir := t.TempDir()
	for i := range 4 {
		sample.Save(t, dir, fmt.Sprint(i, ".json"), sample.Repeats(1, float64(100+i), 999))
	}
	copied, _ := results.Read(dir + "/0.json")
	sample.Save(t, dir, "copy.json", copied)
	folder, err := Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	got, _ := Compare(folder, input(around(100, 10)), defaults)
	if values := got.Changes[0].Base.Values; !slices.Equal(values, []float64{100, 101, 102, 103}) {
		t.Errorf("samples %v", values)
	}
	for _, want := range []string{"copy.json holds the same runs", "NEW is one process"} {
		if !strings.Contains(strings.Join(got.Warnings, "\n"), want) {
			t.Errorf("no %q in %q", want, got.Warnings)
		}
	}
}

func TestTheFilesOfAJobAreOneSample(t *testing.T) {
	dir := t.TempDir()
	var last string
	for i := range 8 {
		result := sample.Rank(i%2, 2, float64(100+i/2))
		result.Job.ID = new(fmt.Sprint("job ", i/2))
		last = sample.Save(t, dir, fmt.Sprint(i, ".json"), result)
	}
	jobs, jobsErr := Read(dir)
	rank, rankErr := Read(last)
	if jobsErr != nil || rankErr != nil {
		t.Fatal(jobsErr, rankErr)
	}
	got, _ := Compare(jobs, jobs, defaults)
	if values := got.Changes[0].New.Values; got.Verdict != Pass || !slices.Equal(values, []float64{200, 202, 204, 206}) {
		t.Errorf("%s with samples %v", got.Verdict, values)
	}
	if got, _ := Compare(jobs, rank, defaults); got.Verdict != Fail || got.Reasons[0] != "node0 is missing from NEW" {
		t.Errorf("a job against one rank: %s, %q", got.Verdict, got.Reasons)
	}
}

func TestUnlikeMachinesNeedTheFlag(t *testing.T) {
	hip := around(100, 10)
	hip.Backend = new("hip")
	for word, next := range map[string]*results.Result{
		"backend": hip,
		"gpu":     changed(around(100, 10), func(run *results.Run) { run.Devices[0].Name = "Other GPU" }),
		"cpu":     changed(around(100, 10), func(run *results.Run) { run.Host.CPUModel = new("Other CPU") }),
		"quota":   changed(around(100, 10), func(run *results.Run) { run.Host.CPUQuota = new(2.0) }),
	} {
		bases := []Input{input(around(100, 10))}
		// GPUs make groups of their own. A side that mixes CPUs is no better than sides that differ.
		if word == "cpu" || word == "quota" {
			bases = append(bases, input(around(100, 10), next))
		}
		for _, base := range bases {
			_, err := Compare(base, input(next), defaults)
			if exit.Of(err) != exit.Usage || !strings.HasSuffix(err.Error(), "--allow-different="+word) {
				t.Errorf("%s: got %v", word, err)
			}
		}
		options := defaults
		options.AllowDifferent = []string{word}
		if got, err := Compare(input(around(100, 10)), input(next), options); err != nil || got.Verdict != Pass || len(got.Differences) != 1 {
			t.Errorf("%s allowed: got %+v, %v", word, got, err)
		}
	}
}

func TestOtherDifferencesAreListed(t *testing.T) {
	next := changed(around(100, 10), func(run *results.Run) {
		run.Host.Name, run.Host.Environment, run.Devices[0].DriverVersion = "node9", []string{"CUDA_LAUNCH_BLOCKING=1"}, new("2.0")
		run.Conditions = &results.Conditions{Devices: []results.DeviceConditions{{After: &results.Clocks{CoreMHz: new(900)}}}}
	})
	got, err := Compare(input(around(100, 10)), input(next), defaults)
	want := []Difference{
		{What: "$CUDA_LAUNCH_BLOCKING", Base: "none", New: "1"}, {What: "core clock (MHz)", Base: "none", New: "900"},
		{What: "driver", Base: "1.0", New: "2.0"}, {What: "host", Base: "node0", New: "node9"},
	}
	if err != nil || got.Verdict != Pass || !slices.Equal(got.Differences, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestUndecidedIsNoPass(t *testing.T) {
	noisy := []float64{60, 75, 90, 100, 110, 125, 140}
	scaled := func(factor float64, times int) Input {
		var rates []float64
		for i, rate := range slices.Repeat(noisy, times) {
			rates = append(rates, factor*rate+float64(i)/1000)
		}
		return input(sample.Repeats(rates...))
	}
	strict := defaults
	strict.Strict = true
	lenient, _ := Compare(scaled(1, 1), scaled(0.75, 1), defaults)
	got, _ := Compare(scaled(1, 1), scaled(0.75, 1), strict)
	if lenient.Verdict != Undecided || lenient.Err() != nil || got.Verdict != Undecided || exit.Of(got.Err()) != exit.Check {
		t.Fatalf("got %s with %v, and under Strict %s with %v", lenient.Verdict, lenient.Err(), got.Verdict, got.Err())
	}
	more := got.Changes[0].MoreRuns
	times := 1 + (more+len(noisy)-1)/len(noisy)
	if decided, _ := Compare(scaled(1, times), scaled(0.75, times), defaults); more < 5 || more > 30 || decided.Verdict != Fail {
		t.Errorf("%d more runs gave %s", more, decided.Verdict)
	}
	if few, _ := Compare(input(around(100, 2)), input(around(100, 2)), strict); exit.Of(few.Err()) != exit.Usage {
		t.Errorf("too few samples: %v", few.Err())
	}
}
