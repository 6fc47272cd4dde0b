package harness

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/workload/internal/ranks"
)

// Options are those of package workload, which documents them.
type Options struct {
	Backend      string
	Devices      []int
	Repeat       int
	StallTimeout time.Duration
	Records      string
	Labels       map[string]string
	Notice       func(message string)
	Progress     func(done float64)
	Bind, MPI    string
	Live         live.Options
}

// Limits that every workload shares.
const (
	// MaxCount is for one worker's dispatches or copies, so that totals stay exact.
	MaxCount    = 1 << 52
	MaxDuration = 366 * 24 * time.Hour
)

const (
	maxRuns = 20_000
	// resultBudget keeps a result well inside what results.Read takes.
	resultBudget = 200 << 20
)

// checked fills in the defaults.
func (o Options) checked(points int) (Options, error) {
	o.Backend, o.Repeat, o.StallTimeout = cmp.Or(o.Backend, backend.Auto), cmp.Or(o.Repeat, 1), cmp.Or(o.StallTimeout, time.Minute)
	switch {
	case points == 0:
		return o, errors.New("there is nothing to run")
	case o.Repeat < 0 || o.Repeat > maxRuns/points:
		return o, setting.Errorf("%s: points times repeats must be from 1 to %d", setting.Field("Repeat"), maxRuns)
	case o.StallTimeout < 0:
		return o, setting.Errorf("%s is negative", setting.Field("StallTimeout"))
	}
	for i, device := range o.Devices {
		if slices.Contains(o.Devices[:i], device) {
			return o, setting.Errorf("%s names device %d twice", setting.Field("Devices"), device)
		}
	}
	return o, setting.OneOf("Backend", o.Backend, backend.Choices()...)
}

func (o Options) forRanks() ranks.Options {
	return ranks.Options{Bind: o.Bind, MPI: o.MPI, DevicesChosen: o.Devices != nil, Timeout: o.StallTimeout}
}
