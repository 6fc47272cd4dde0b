package validate

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/profiler/scenario"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/internal/stress/program"
	"github.com/gpuspin/gpuspin/results"
)

// Stress sums up a search for faults with generated programs.
type Stress struct {
	// Seed is the first program's.
	Seed uint64 `json:"seed"`
	// Programs counts those that came to a verdict, and not the tries that cut a fault down.
	Programs  uint64 `json:"programs"`
	Failed    uint64 `json:"failed_programs"`
	ElapsedNs int64  `json:"elapsed_ns"`
	// Features were used, and Lacking were left out because the backend does not have them.
	Features []string `json:"features"`
	Lacking  []string `json:"lacking"`
	// Unchecked lists the checks that no trace held enough for.
	Unchecked []string `json:"unchecked"`
	// Partial lists the checks that some traces held enough for only in part.
	Partial []Partial `json:"partial"`
}

// Partial counts the programs in which a check left some records out.
type Partial struct {
	Check    string `json:"check"`
	Programs uint64 `json:"programs"`
}

// Unmet fails a search in which no program had a check that was required by name.
func (s *Stress) Unmet(checks verify.Options) error {
	if i := slices.IndexFunc(s.Unchecked, checks.Requires); i >= 0 {
		return exit.Check.Errorf("--require: %s could not be checked in any program", s.Unchecked[i])
	}
	return nil
}

// Program is the workload that runs one stress program. path is where the user has it.
func Program(path, text string, pauses bool) Workload {
	command := scenario.StressCommand(text, pauses)
	command.Input.Origin = path
	return Workload{
		Name: "program", Command: command.Name, Args: command.Args, Input: command.Input, Again: []string{"--program=" + path},
		Pauses: pauses, TimeFactor: command.TimeFactor,
	}
}

// ProgramFailure returns how the program of a stress result's first run failed. It is nil for any other result, or none.
func ProgramFailure(result *results.Result) *results.StressFailure {
	if result == nil || len(result.Runs) == 0 || result.Runs[0].Stress == nil {
		return nil
	}
	return result.Runs[0].Stress.Failure
}

// lacking is the reason if a stress program was refused, and has a feature that the backend lacks.
// A refusal leaves no result, so the smallest generated program is run for the list of those.
func (s *Session) lacking(ctx context.Context, w Workload, refusal *BareFailure) (reason string) {
	if refusal == nil || refusal.ExitCode != int(exit.Usage) || w.Command != string(results.Stress) {
		return ""
	}
	p, err := program.Parse(string(w.Input.Content))
	if err != nil {
		return ""
	}
	probe := Workload{Command: w.Command, Args: []string{"--programs=1", "--threads=1", "--operations=1", "--budget=0", "--dir=."}}
	// The list is there even if that program fails. With no list, the refusal stands as the error.
	_ = s.withBare(ctx, probe, func(dir string, _ ending) error {
		result, err := results.Read(filepath.Join(dir, resultFile))
		if err != nil || len(result.Runs) == 0 || result.Runs[0].Stress == nil {
			return err
		}
		lacking, err := program.ParseFeatures(result.Runs[0].Stress.Lacking...)
		if needed := lacking & p.Features(); needed != 0 {
			reason = fmt.Sprintf("the %s backend lacks %s", *result.Backend, needed)
		}
		return err
	})
	return reason
}

// HangLimit is how long a stress program may go without progress, given the time
// that all of it took with no profiler. A hang must be tried many times, so it is short.
func HangLimit(bare time.Duration) time.Duration {
	return (3*time.Second + 2*bare).Round(time.Millisecond)
}

// StressReport is the report of a search. bare is any of its results with no
// profiler, and err is whatever ended it early.
func StressReport(profiler *Profiler, search *Stress, faults []results.Fault, bare *results.Result, err error) *Report {
	r := &Report{
		Version: reportVersion, Profiler: profiler.Name, ProfilerVersion: profiler.version(), Workloads: []*Outcome{}, Stress: search, Faults: faults,
		Backend: bare.Backend, Devices: bare.Devices, Host: &bare.Host, Warnings: bare.Warnings,
	}
	r.conclude(err)
	return r
}

func (r *Report) stressErr() error {
	var found []string
	for _, fault := range r.Faults {
		found = append(found, fmt.Sprintf("%s (the %s's)", fault.Check, fault.Blame))
	}
	if found == nil {
		return nil
	}
	return exit.Check.Errorf("stress programs failed these checks: %s", strings.Join(found, ", "))
}
