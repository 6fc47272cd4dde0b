package main

import (
	"context"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/gate/expect"
	"github.com/gpuspin/gpuspin/results"
)

// expectFlags is the stage that holds a result to limits.
type expectFlags struct {
	Expect []string `placeholder:"GATE" help:"Exit 1 unless this holds at every point, such as 'rate>=200k' or 'round_trip.p99<50us'. May be repeated."`

	gates []expect.Gate
}

// AfterApply is kong's hook once all flags have their values. An unset variable
// in a script leaves --expect empty, and the job would pass unchecked.
func (*cli) AfterApply(parsed *kong.Context, term *console) error {
	for _, flag := range parsed.Flags() {
		if flag.Name == "expect" && flag.Target.Len() == 0 && given(parsed, flag.Name) {
			term.notice("warning: --expect is empty, so no gate is checked")
		}
	}
	return nil
}

func (f *expectFlags) before(_ context.Context, m *measurement) (err error) {
	f.gates, err = parseGates(f.Expect, m.workload)
	return err
}

func parseGates(texts []string, workload results.Workload) ([]expect.Gate, error) {
	var gates []expect.Gate
	for _, text := range texts {
		gate, err := expect.Parse(text, workload)
		if err != nil {
			return nil, exit.Usage.Errorf("--expect %w", err)
		}
		gates = append(gates, gate)
	}
	return gates, nil
}

func (f *expectFlags) after(_ context.Context, m *measurement) error {
	// Rank 0 judges the whole job, of which a silent rank has only its part.
	if m.result == nil || m.silent || f.gates == nil {
		return nil
	}
	return expect.Apply(m.result, f.gates)
}
