package generate

import (
	"cmp"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/stress/program"
	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/results"
)

const featuresField, withoutField = setting.Field("Features"), setting.Field("Without")

// OptionsOf reads a config. It refuses a feature that is asked for by name and
// is among those that the backend lacks.
func OptionsOf(c results.StressConfig, backendName string, lacking program.Features) (Options, error) {
	o := Options{Features: program.AllFeatures, Lacking: lacking, Threads: c.Threads, Operations: c.Operations}
	o.PinReplays = backend.Named(backendName).ReplaysMayOverlap
	if err := cmp.Or(setting.Within("Threads", c.Threads, 1, MaxThreads), setting.Within("Operations", c.Operations, 1, MaxOperations)); err != nil {
		return o, err
	}
	if c.Features != "" {
		asked, err := program.ParseFeatures(strings.Split(c.Features, ",")...)
		if err != nil {
			return o, setting.Errorf("%s: %w", featuresField, err)
		}
		if missing := asked & lacking; missing != 0 {
			return o, setting.Errorf("%s: the %s backend lacks %s", featuresField, backendName, missing)
		}
		o.Features = asked
	}
	if c.Without == "" {
		return o, nil
	}
	for entry := range strings.SplitSeq(c.Without, ",") {
		features, err := program.ParseFeatures(strings.Split(entry, "+")...)
		switch {
		case err != nil:
			return o, setting.Errorf("%s: %w", withoutField, err)
		case features.Count() == 1:
			o.Features &^= features
		default:
			o.Avoid = append(o.Avoid, Combination{Features: features})
		}
	}
	return o, nil
}
