package ranks

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/gpuspin/gpuspin/results"
)

// Settings sum up what a rank is about to run, small enough to send to the others.
type Settings struct {
	Workload        results.Workload
	Points, Repeats int
	// First is the first point's settings, and Digest stands for all points.
	First  []results.Setting
	Digest string
}

// NewSettings sums up at least one config.
func NewSettings(kind results.Workload, configs []results.Config, repeats int) Settings {
	return Settings{Workload: kind, Points: len(configs), Repeats: repeats, First: results.Settings(configs[0]), Digest: digest(fmt.Sprint(configs))}
}

// CompareSettings describes the first way in which a rank's settings are not rank 0's.
// Ranks may differ in the settings of runs that they only start together, but
// not in the number of runs, nor in anything about a collective.
func CompareSettings(all []*Settings) (refusal, warning string) {
	ours := all[0]
	for rank, theirs := range all {
		differ := func(name, here, there string) string {
			if here == there {
				return ""
			}
			return fmt.Sprintf("the ranks were given different flags: %s is %s on rank 0 and %s on rank %d", name, cmp.Or(here, "empty"), cmp.Or(there, "empty"), rank)
		}
		outline := cmp.Or(
			differ("the workload", string(ours.Workload), string(theirs.Workload)),
			differ("--repeat", strconv.Itoa(ours.Repeats), strconv.Itoa(theirs.Repeats)),
			differ("the number of points", strconv.Itoa(ours.Points), strconv.Itoa(theirs.Points)))
		var detail string
		for i, setting := range ours.First[:min(len(ours.First), len(theirs.First))] {
			detail = cmp.Or(detail, differ(setting.Name, setting.Value, theirs.First[i].Value))
		}
		detail = cmp.Or(detail, differ("the hash of all points", ours.Digest, theirs.Digest))
		if outline != "" || detail != "" && ours.Workload == results.Collective {
			return cmp.Or(outline, detail), ""
		}
		warning = cmp.Or(warning, detail)
	}
	return "", warning
}
