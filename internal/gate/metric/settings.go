package metric

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/results"
)

// Setting is a field of a config as a user would type it: spin=20us, size=64M.
type Setting struct {
	Name, Text string
	// Notable settings differ from the default, or define the workload.
	Notable bool
	// implied is true of a value that follows from the other settings.
	implied bool
}

func (s Setting) String() string { return s.Name + "=" + s.Text }

// Settings lists a config's settings. All configs of a workload give the same
// names in the same order.
func Settings(config results.Config) []Setting {
	traits, autoWait := traitsOfConfig(config), "stream"
	if traits.autoWait != nil {
		autoWait = traits.autoWait(config)
	}
	settings, usual := spell(config), spell(traits.Defaults)
	timed := slices.ContainsFunc(settings, func(s Setting) bool { return s.Name == "duration" && s.Text != "0" })
	for i, s := range settings {
		settings[i].implied = timed && s.Name == "iterations" || s.Name == "wait" && s.Text == autoWait
		settings[i].Notable = !settings[i].implied && s.Text != "" && (s.Text != usual[i].Text || slices.Contains(traits.defining, s.Name))
	}
	return settings
}

func spell(config results.Config) []Setting {
	var settings []Setting
	for _, field := range results.Settings(config) {
		s := Setting{Name: field.Name, Text: field.Value}
		number, _ := strconv.ParseUint(field.Value, 10, 64)
		if name, ok := strings.CutSuffix(s.Name, "_bytes"); ok {
			s.Name, s.Text = name, quantity.Size(number)
		} else if name, ok := strings.CutSuffix(s.Name, "_ns"); ok {
			s.Name = name
			if number != 0 {
				s.Text = strings.Replace(time.Duration(number).String(), "µ", "u", 1)
			}
		}
		// One flag sets the spin, in cycles or as a time.
		s.Name = strings.TrimSuffix(s.Name, "_cycles")
		if last := len(settings) - 1; last < 0 || settings[last].Name != s.Name {
			settings = append(settings, s)
		} else if number != 0 {
			settings[last] = s
		}
	}
	return settings
}

// Notable returns the settings that tell a config from any other.
func Notable(config results.Config) []Setting {
	return slices.DeleteFunc(Settings(config), func(s Setting) bool { return !s.Notable })
}

// Join prints settings as name=value, with spaces between.
func Join(settings []Setting) string {
	words := make([]string, len(settings))
	for i, s := range settings {
		words[i] = s.String()
	}
	return strings.Join(words, " ")
}

// Contrast splits the settings of configs of one workload into the notable
// ones that all share, and for each config those that vary.
func Contrast(configs []results.Config) (shared []Setting, varying [][]Setting) {
	all := make([][]Setting, len(configs))
	for i, config := range configs {
		all[i] = Settings(config)
	}
	varying = make([][]Setting, len(configs))
	for field, first := range all[0] {
		if !slices.ContainsFunc(all, func(other []Setting) bool { return !other[field].implied }) {
			continue
		}
		if slices.ContainsFunc(all, func(other []Setting) bool { return other[field].Text != first.Text }) {
			for i := range all {
				varying[i] = append(varying[i], all[i][field])
			}
		} else if first.Notable {
			shared = append(shared, first)
		}
	}
	return shared, varying
}

// FewSettings is the most that fit a label, or a column each.
const FewSettings = 4

// Distinct shortens a list of varying settings: of many it keeps the notable.
func Distinct(varying []Setting) []Setting {
	return slices.DeleteFunc(slices.Clone(varying), func(s Setting) bool {
		return s.Text == "" || len(varying) > FewSettings && !s.Notable
	})
}

// ByWorkload splits points by workload, and keeps their order.
func ByWorkload(points []Point) [][]Point {
	var groups [][]Point
	for _, point := range points {
		i := slices.IndexFunc(groups, func(group []Point) bool { return group[0].Workload == point.Workload })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], point)
	}
	return groups
}

// Configs returns each point's config.
func Configs(points []Point) []results.Config {
	configs := make([]results.Config, len(points))
	for i, point := range points {
		configs[i] = point.Config
	}
	return configs
}

// Labels names each point by what sets it apart from the others.
func Labels(points []Point) []string {
	groups := ByWorkload(points)
	labelOf := map[results.Config]string{}
	for _, group := range groups {
		shared, varying := Contrast(Configs(group))
		for i, point := range group {
			settings := Distinct(varying[i])
			if len(settings) == 0 {
				settings = shared
			}
			labelOf[point.Config] = Join(settings)
			if len(groups) > 1 {
				labelOf[point.Config] = string(point.Workload) + " " + Join(settings)
			}
		}
	}
	labels := make([]string, len(points))
	for i, point := range points {
		labels[i] = labelOf[point.Config]
	}
	return labels
}
