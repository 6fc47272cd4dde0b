package main

import (
	"context"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/progress"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/live"
)

// intervalFlags is the stage that shows a run while it lasts, and keeps it safe from SIGKILL.
type intervalFlags struct {
	Interval time.Duration `placeholder:"TIME" help:"At each interval (100ms or more), print a line, send spans and metrics, flush the records and rewrite the result."`
	Health   string        `default:"on" enum:"on,off" help:"Sample each GPU's temperature, power, clocks and errors once a second: on or off."`
}

// watching is what the other stages need to know beforehand.
func (f *intervalFlags) watching() (live.Options, error) {
	if f.Interval != 0 && f.Interval < live.ShortestInterval {
		return live.Options{}, exit.Usage.Errorf("--interval must be at least %v", live.ShortestInterval)
	}
	return live.Options{Interval: f.Interval, Checkpoints: f.Interval != 0, NoHealth: f.Health == "off"}, nil
}

func (f *intervalFlags) before(_ context.Context, m *measurement) error {
	watch := &m.options.Live
	switch {
	case m.silent:
	case f.Interval != 0:
		// The line comes last, so whoever has seen it finds the checkpoint.
		watch.Observers = append(watch.Observers, m.checkpoints(), m.lines(0))
	case !progress.OnTerminal(m.term.stderr):
		// A log has no progress bar, and CI systems end a job that stays silent.
		if watch.Interval == 0 || watch.Interval > time.Minute {
			watch.Interval = time.Minute
		}
		watch.Observers = append(watch.Observers, m.lines(time.Minute-watch.Interval/2))
	}
	return nil
}

func (*intervalFlags) after(context.Context, *measurement) error { return nil }

// lines returns an observer that prints a line, unless the last is more recent than that.
func (m *measurement) lines(apart time.Duration) func(*live.Snapshot) {
	last := time.Now()
	return func(s *live.Snapshot) {
		if s.Due && time.Since(last) >= apart {
			last = time.Now()
			m.notice(s.Line())
		}
	}
}

// checkpoints returns an observer that rewrites the result. A pipe can take only the final one.
func (m *measurement) checkpoints() func(*live.Snapshot) {
	wanted, failed := m.output != "" && !atomicfile.InPlace(m.output), false
	return func(s *live.Snapshot) {
		if !s.Due || !wanted {
			return
		}
		s.Result.Command = m.command
		if err := s.Result.Write(m.output); err != nil && !failed {
			failed = true
			m.notice("a checkpoint failed, and the run goes on: " + err.Error())
		}
	}
}

// notice prints a line clear of the progress bar, once there is one.
func (m *measurement) notice(message string) { m.options.Notice(message) }
