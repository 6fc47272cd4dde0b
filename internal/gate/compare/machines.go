package compare

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/gate/fleet"
)

// allowances pair the traits that make two machines incomparable with the word that lets them differ.
var allowances = [][2]string{{fleet.BackendName, "backend"}, {fleet.GPUModel, "gpu"}, {fleet.CPUModel, "cpu"}, {fleet.CPUQuota, "quota"}}

func (o Options) allows(word string) bool {
	return slices.Contains(o.AllowDifferent, word) || slices.Contains(o.AllowDifferent, "all")
}

// refuseUnlike is an error if results that would be set against each other come
// from machines too unlike to compare. Those are the results of each host if
// hosts are paired, or else those of each kind of GPU that both sides have.
func (o Options) refuseUnlike(base, next *side, paired bool) error {
	baseParts, nextParts := base.parts(paired), next.parts(paired)
	compared := false
	for _, name := range slices.Sorted(maps.Keys(baseParts)) {
		if nextParts[name] == nil {
			continue
		}
		compared = true
		where := ""
		if len(baseParts) > 1 {
			where = " on " + name
		}
		if err := o.refuseTraits(fleet.TraitsOf(baseParts[name]), fleet.TraitsOf(nextParts[name]), where); err != nil {
			return err
		}
	}
	if compared {
		return nil
	}
	return o.refuseTraits(base.traits, next.traits, "")
}

func (s *side) parts(byHost bool) map[string][]fleet.Sample {
	parts := map[string][]fleet.Sample{}
	for _, g := range s.hosts {
		for _, sample := range g.Samples {
			name := strings.TrimSpace(g.Key.Backend + " " + g.Key.GPU)
			if byHost {
				name = sample.Host
			}
			parts[name] = append(parts[name], sample)
		}
	}
	return parts
}

func (o Options) refuseTraits(base, next fleet.Traits, where string) error {
	var found, words []string
	for _, allowance := range allowances {
		trait, word := allowance[0], allowance[1]
		values := map[string]bool{}
		maps.Copy(values, base[trait])
		maps.Copy(values, next[trait])
		if len(values) > 1 && !o.allows(word) {
			found = append(found, fmt.Sprintf("the %s%s is %s in BASE and %s in NEW", trait, where, base.Text(trait), next.Text(trait)))
			words = append(words, word)
		}
	}
	if found == nil {
		return nil
	}
	return exit.Usage.Errorf("the results come from unlike machines: %s. Run both sides on one machine, or pass --allow-different=%s",
		strings.Join(found, "; "), strings.Join(words, ","))
}
