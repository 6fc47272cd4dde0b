package tracing

import (
	"testing"

	"github.com/gpuspin/gpuspin/test/receiver"
	"github.com/gpuspin/gpuspin/test/sample"
)

func TestLabelsAreResourceAttributes(t *testing.T) {
	result := sample.Repeats(1e5)
	result.Labels = map[string]string{"commit": "1a2b3c", "rack": "b7"}
	got := send(t.Context(), t, result, Run, roomy)
	for _, name := range []string{"gpuspin run", "run"} {
		wantAttributes(t, got.ByName[name][0].Resource, receiver.Attributes{"gpuspin.label.commit": "1a2b3c", "gpuspin.label.rack": "b7"})
	}
}
