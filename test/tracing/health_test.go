package tracing_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/test/mock"
	"github.com/gpuspin/gpuspin/test/programs"
	"github.com/gpuspin/gpuspin/test/receiver"
)

func TestAFailingGPUShowsEverywhere(t *testing.T) {
	t.Parallel()
	r := listen(t)
	nvml := programs.Library(t, "libnvidia-ml.so.1", "-DFAILING", "internal/system/smi/testdata/nvml.c")
	env := append(mock.GPUs(t), "LD_LIBRARY_PATH="+filepath.Dir(nvml))
	outcome := gpuspin(t, 1, env, "run --backend cuda --devices 0 -t 1 --rate 200 --duration 1800ms --interval 800ms -o r.json --otlp "+r.URL+" --otlp-metrics "+r.URL+
		" --expect health.temperature<=61 --expect health.uncorrected_ecc==0 --expect interval.slowest>0 --expect interval.decay<100x")
	programs.WantText(t, outcome.Stderr, "61 C", "new uncorrected ECC error", "reported: Xid 79", "was throttled: ")
	result := outcome.Result(t, "r.json")
	for _, gate := range result.Gates {
		if text, _ := json.Marshal(gate); gate.Passed == strings.Contains(string(text), "ecc") {
			t.Errorf("the gate is %s", text)
		}
	}
	run := receiver.Check(t, r.Spans(), "").ByName["run"][0]
	if run.Attributes["gpuspin.health.max_power_w"] != 350.5 || run.Resource["gpuspin.uuid"] != "GPU-1" || len(run.Events) != 2 {
		t.Errorf("the run span is %+v", run)
	}
	last := r.Metrics()[len(r.Metrics())-1]
	if errors := last["hw.errors"]; last["hw.temperature"][0].Value != 61 || len(errors) != 5 || errors[1].Value != float64(*result.Runs[0].Health[0].UncorrectedECC) {
		t.Errorf("the metrics are %+v", last)
	}
	programs.WantText(t, gpuspin(t, 0, nil, "report --format html "+filepath.Join(outcome.Dir, "r.json")).Stdout, "Temperature over time", "Power over time")

	// What was not read passes no gate.
	gpuspin(t, 1, env, "run --backend cuda -n 1 --health off --expect health.pcie_replays>=0")
}
