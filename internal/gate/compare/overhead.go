package compare

import (
	"slices"

	"github.com/gpuspin/gpuspin/internal/gate/fleet"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

// Validations is one side of a comparison of a profiler's overhead.
type Validations struct {
	Path  string
	Files []Validation
	// Rows pool the attempts of all the files, since each is a process of its own.
	Rows     []metric.Row
	Warnings []string
}

// Validation is what a comparison needs of one report, beside its rows.
type Validation struct {
	Path string
	// Profiler has the version too.
	Profiler string
	Backend  *string
	Devices  []results.Device
	Host     *results.Host
	// Failure is empty if it passed.
	Failure string
}

func (v Validations) traits() fleet.Traits {
	t := fleet.Traits{}
	for _, file := range v.Files {
		t.AddMachine(file.Backend, file.Host, file.Devices)
		t.Note("profiler", file.Profiler)
	}
	return t
}

func (v Validations) troubles(side string) []string {
	troubles := []string{}
	for _, file := range v.Files {
		if file.Failure != "" {
			troubles = append(troubles, side+" "+file.Path+" did not pass: "+file.Failure)
		}
	}
	return troubles
}

func (v Validations) row(settings string) *metric.Row {
	if i := slices.IndexFunc(v.Rows, func(row metric.Row) bool { return row.Settings == settings }); i >= 0 {
		return &v.Rows[i]
	}
	return nil
}

// Overheads is Compare for validations, whose rows pair up by their settings.
func Overheads(base, next Validations, options Options) (*Comparison, error) {
	baseTraits, nextTraits := base.traits(), next.traits()
	if err := options.refuseTraits(baseTraits, nextTraits, ""); err != nil {
		return nil, err
	}
	c := begin(describe(base.Path, len(base.Files), baseTraits), describe(next.Path, len(next.Files), nextTraits), baseTraits, nextTraits, options)
	c.Reasons, c.Warnings, c.repeatFlag = next.troubles("NEW"), base.troubles("BASE"), "--attempts"
	c.Warnings = append(c.Warnings, slices.Concat(base.Warnings, next.Warnings)...)
	var pairs []pairedPoint
	added := slices.DeleteFunc(slices.Clone(next.Rows), func(row metric.Row) bool { return base.row(row.Settings) != nil })
	for _, row := range slices.Concat(base.Rows, added) {
		p := pairedPoint{point: Change{Workload: results.Dispatch, Settings: row.Settings, Label: row.Label}}
		if before := base.row(row.Settings); before != nil {
			p.base = before.Values
		}
		if after := next.row(row.Settings); after != nil {
			p.next = after.Values
		}
		pairs = append(pairs, p)
	}
	_, common := c.addChanges(pairs, options.Metrics)
	c.conclude(common, nil, options.Strict)
	return c, nil
}
