package faults_test

import (
	"testing"

	"github.com/gpuspin/gpuspin/test/mock"
)

func TestWorkersShareOnePauseOnEachDevice(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]int{"MOCK_DEVICES=1": 1, "MOCK_DEVICES=2": 2} {
		outcome, _ := onMock(t, 0, settings, "run --scenario pause -n 5 -t 4 --spin 0")
		if got := mock.ReadJournal(t, outcome).Calls["cuProfilerStop"]; got != want {
			t.Errorf("%s: %d pauses, want %d", settings, got, want)
		}
	}
}
