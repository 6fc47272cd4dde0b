// Package stress is the engine that runs stress programs, and holds each one's
// ledger to its model.
package stress

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/stress/generate"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// Engine runs stress configs.
type Engine struct {
	// files holds the programs that configs name, by path.
	files   map[string]*subject
	lacking program.Features
}

// A subject is a program that is ready to run.
type subject struct {
	model.File
	features program.Features
	// seed is nil for a program from a file.
	seed *uint64
}

// Check reads a config's program, so that a bad one is refused before any device work.
func (e *Engine) Check(c results.StressConfig) (results.StressConfig, error) {
	var leastPrograms uint64 = 1
	if c.DurationNs != 0 {
		c.Programs, leastPrograms = 0, 0
	}
	_, err := generate.OptionsOf(c, "", 0)
	err = cmp.Or(err,
		setting.Within("Programs", c.Programs, leastPrograms, harness.MaxCount),
		setting.Within("DurationNs", time.Duration(c.DurationNs), 0, harness.MaxDuration),
		setting.Within("HangNs", time.Duration(c.HangNs), 0, harness.MaxDuration))
	if err != nil || c.Program == "" {
		return c, err
	}
	file, err := model.Read(c.Program)
	if err != nil {
		return c, err
	}
	if e.files == nil {
		e.files = map[string]*subject{}
	}
	e.files[c.Program] = &subject{File: *file, features: file.Program.Features()}
	return c, nil
}

// Prepare refuses features that were asked for and that a device lacks.
func (e *Engine) Prepare(h *harness.Harness, configs []results.StressConfig) ([]results.StressConfig, error) {
	var lacking program.Features
	err := h.Guard("set-up", func(*watchdog.Task) error {
		for _, device := range h.Devices() {
			lacking |= program.AllFeatures &^ device.Interpreter().Features()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	e.lacking = lacking
	for _, config := range configs {
		_, err := generate.OptionsOf(config, h.Backend().Name, lacking)
		if file := e.files[config.Program]; file != nil && file.features&lacking != 0 {
			place := config.Program
			if line := file.Program.FirstUse(lacking); line != 0 {
				place += fmt.Sprint(":", line)
			}
			err = fmt.Errorf("%s: the %s backend lacks %s", place, h.Backend().Name, file.features&lacking)
		}
		if err != nil {
			return nil, exit.Usage.Wrap(err)
		}
	}
	return configs, nil
}

// Close has nothing to do, since each program frees what it made.
func (*Engine) Close(*harness.Harness) error { return nil }

// Run runs programs until one fails. The devices take turns.
func (e *Engine) Run(h *harness.Harness, config results.StressConfig, run *results.Run) error {
	options, err := generate.OptionsOf(config, h.Backend().Name, e.lacking)
	if err != nil {
		return err
	}
	devices := h.Devices()
	if config.DurationNs == 0 && config.Programs < uint64(len(devices)) {
		devices = devices[:config.Programs]
		h.Warn(fmt.Sprintf("each program runs on one device, so only the first %d are tested: raise --programs", len(devices)))
	}
	if err := h.Use(run, devices...); err != nil {
		return err
	}
	r := newStressRun(h, config, run, devices)
	r.detail.Lacking = (e.lacking & options.Features).List()
	r.next = func(n uint64) (*subject, error) {
		if config.Program != "" {
			return e.files[config.Program], nil
		}
		p, plan := generate.Program(config.Seed+n, options)
		if p == nil {
			return nil, exit.Usage.Wrap(errors.New("no program can be made from these features"))
		}
		return &subject{model.File{Text: p.String(), Program: p, Plan: plan}, p.Features(), new(config.Seed + n)}, nil
	}
	return r.execute(run)
}
