package report

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

func TestEachWorkloadIsInEveryTable(t *testing.T) {
	if len(views) != len(metric.Workloads) {
		t.Errorf("report has %d workloads, and metric has %d", len(views), len(metric.Workloads))
	}
	for _, traits := range metric.Workloads {
		if v := views[traits.Workload]; v.addSections == nil || v.check == nil || v.addFigures == nil {
			t.Errorf("%s has no whole row in views", traits.Workload)
		}
		var run results.Run
		err := json.Unmarshal(fmt.Appendf(nil, `{"workload": %q}`, traits.Workload), &run)
		if err != nil || run.Config != traits.Defaults {
			t.Errorf("results reads %s as %+v: %v", traits.Workload, run.Config, err)
		}
	}
}
