package expect

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/sample"
)

// saved returns the message of a gate on some results, which is empty if it held.
func saved(t *testing.T, text string, all ...*results.Result) string {
	t.Helper()
	gate, err := Parse(text, results.Dispatch)
	if err != nil {
		t.Fatal(err)
	}
	var files []resultset.File
	for i, result := range all {
		files = append(files, resultset.File{Path: fmt.Sprint(i, ".json"), Result: result})
	}
	if err := ApplySaved(files, func(*results.Result) []Gate { return []Gate{gate} }); err != nil {
		return err.Error()
	}
	return ""
}

func with(status results.Status, result *results.Result) *results.Result {
	result.Status = status
	return result
}

func TestSavedResults(t *testing.T) {
	host := sample.Host
	model := func(result *results.Result) *results.Result {
		result.Runs[0].Devices[0].Name = "Other GPU"
		return result
	}
	badRepeat := func(status results.Status) *results.Result {
		result := with(status, sample.Repeats(100, 100, 100))
		result.Runs[1].Status = results.Failed
		return result
	}
	type all = []*results.Result
	for name, c := range map[string]struct {
		gate    string
		results all
		// want has a part of each line of the error, with * between them.
		want string
	}{
		"a slow host":          {"rate>=90%", all{host(0, 0, 100), host(1, 0, 70), host(2, 0, 110)}, "node01 (1.json): expected rate>=90%, saw 70.0/s, 70.0% of the median 100/s"},
		"each model apart":     {"rate >= 90 %", all{host(0, 0, 100), host(1, 0, 101), model(host(2, 0, 10)), model(host(3, 0, 11))}, ""},
		"a host counts once":   {"rate>=90%", all{host(0, 0, 50), host(0, 0, 50), host(0, 0, 50), host(1, 0, 100), host(2, 0, 100)}, "node00 (0.json)*node00 (1.json)*node00 (2.json)"},
		"a host like no other": {"rate>=90%", all{host(0, 0, 100), host(1, 0, 100), model(host(2, 0, 10)), model(host(2, 0, 10))}, "there is no median*there is no median"},
		"one result":           {"rate>=90%", all{host(0, 0, 100)}, "there is no median"},
		"the GPUs of one host": {"device.rate>=90%", all{host(0, 0, 100, 50, 100)}, "on device 1, 50.0% of the median"},
		"a lost GPU":           {"devices>=100%", all{host(0, 0, 9, 9), host(1, 0, 9), host(2, 0, 9, 9)}, "node01"},
		"a time":               {"wall<=110%", all{host(0, 0, 100), host(1, 0, 80), host(2, 0, 100)}, "125.0% of the median"},
		"the hosts of a job":   {"rate>=90%", all{job()}, "saw node1: 80.0k/s, 57.1% of the median 140k/s"},
		"a host gone quiet":    {"rate>=90%", all{host(0, 0, 100), host(1, 1, 100), host(2, 1, 100)}, "but that was on 2023-11-14, and the host missed"},
		"last night":           {"rate>=95%", all{host(0, 0, 100), host(0, 1, 100), host(0, 2, 90)}, "node00 (2.json)"},
		"older bad nights":     {"rate>=95%", all{host(0, 0, 100), host(0, 1, 50), with(results.Stalled, host(0, 2, 100)), host(0, 3, 100)}, ""},
		"a value on old ones":  {"rate>=95", all{host(0, 0, 50), host(0, 1, 100)}, "node00 (0.json)"},
		"a host with no run":   {"rate>=90%", all{host(0, 0, 100), host(1, 0, 100), {Status: results.Failed, Error: new("no device")}}, "status failed (no device)"},
		"interrupted":          {"rate>=1", all{with(results.Interrupted, host(0, 0, 100))}, "status interrupted"},
		"a checkpoint":         {"rate>=1", all{with(results.Running, host(0, 0, 100))}, "status running"},
		"a failed repeat":      {"rate>=1", all{badRepeat(results.Failed)}, "status failed"},
		"hidden under ok":      {"rate>=1", all{badRepeat(results.OK)}, "the status failed"},
	} {
		got, wants := strings.Split(saved(t, c.gate, c.results...), "\n"), strings.Split(c.want, "*")
		for i, want := range wants {
			if len(got) != len(wants) || !strings.Contains(got[i], want) || want == "" && got[i] != "" {
				t.Errorf("%s: got %q, want %q", name, got, wants)
			}
		}
		if last := c.results[len(c.results)-1]; !resultset.Finished(last) && last.Gates[0].Passed {
			t.Errorf("%s: the gate is recorded as passed", name)
		}
	}
}

var fleets = flag.Int("fleets", 100, "simulated fleets for each figure")

func TestSimulatedFleets(t *testing.T) {
	random, failed, named := rand.New(rand.NewPCG(1, 2)), 0, 0
	gated := func(factor float64) string {
		var all []*results.Result
		for host := range 64 {
			all = append(all, sample.Host(host, 0, 1e5*(1+0.02*random.NormFloat64())*map[bool]float64{true: factor, false: 1}[host == 41]))
		}
		return saved(t, "rate>=90%", all...)
	}
	for range *fleets {
		if gated(1) != "" {
			failed++
		}
		if strings.Contains(gated(0.85), "node41") {
			named++
		}
	}
	t.Logf("of %d, %d healthy fleets failed and %d slow hosts were named", *fleets, failed, named)
	if 100*failed >= *fleets || 100*named < 99**fleets {
		t.Fail()
	}
}
