package harness

import "github.com/gpuspin/gpuspin/results"

func (h *Harness) sampleHealth()                  {}
func (h *Harness) healthSoFar() []results.Health  { return nil }
func (h *Harness) finishHealth() []results.Health { return nil }
