package workload_test

import (
	"testing"

	"github.com/gpuspin/gpuspin/workload"
)

func TestBareRunNeedsNoCallbacks(t *testing.T) {
	config := workload.BareConfig{Backend: "cpu", Iterations: 3, Threads: 1}
	if err := workload.DispatchBare(t.Context(), config); err != nil {
		t.Error(err)
	}
}
