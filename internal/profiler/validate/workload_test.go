package validate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpuspin/gpuspin/internal/profiler/scenario"
)

func TestWorkloadCarriesItsCommandAndFile(t *testing.T) {
	dir := t.TempDir()
	s := Session{options: Options{Self: "gpuspin", Args: []string{"--backend=cpu"}, Again: []string{"gpuspin", "validate"}}}
	w := Workload{
		Command: "stress", Args: []string{"--seed=1"}, Again: []string{"--scenario=x"},
		Input: &scenario.Input{Flag: "--program", Name: "p.json", Content: []byte("{}")},
	}
	argv, err := s.target(w, dir)
	want := "gpuspin stress --backend=cpu --seed=1 --program=D/p.json --output D/result.json --records D/records.bin"
	if got := strings.ReplaceAll(strings.Join(argv, " "), dir, "D"); got != want || err != nil {
		t.Errorf("%s: %v", got, err)
	}
	if text, _ := os.ReadFile(filepath.Join(dir, "p.json")); string(text) != "{}" {
		t.Errorf("the input holds %q", text)
	}
	if got := s.reproduce(w); got != "gpuspin validate --scenario=x" {
		t.Error(got)
	}
}

func TestTimeLimitFollowsTheBareRun(t *testing.T) {
	s := Session{
		options: Options{Profiler: &Profiler{cost: cost{5 * time.Second, time.Millisecond}}},
		bare:    baseline{wall: 1100 * time.Millisecond, timed: 100 * time.Millisecond, records: 3000},
	}
	if got := s.timeLimit(Workload{TimeFactor: 20}); got != (2+4+5+3)*time.Second {
		t.Errorf("with a factor: %v", got)
	}
	if got := s.timeLimit(Workload{}); got != 710*time.Second {
		t.Errorf("with none: %v", got)
	}
	s.options.Timeout = time.Hour
	if got := s.timeLimit(Workload{TimeFactor: 20}); got != time.Hour {
		t.Errorf("with --timeout: %v", got)
	}
}
