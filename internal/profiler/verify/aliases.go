package verify

import (
	"maps"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
)

// A stranger is a kernel with a name that the result does not list.
type stranger struct {
	span
	where  strangerPlace
	serial uint32
	name   string
}

type strangerPlace struct {
	source                  *profile.Source
	process, device, stream int64
}

// The runtime's own kernels may share a launch with one of the result's.
const runtimeKernels = "__amd_rocclr_"

func (o *observation) addStranger(r *profile.Record) {
	const most = 1 << 20
	if len(o.strangers) == most || len(o.expected.processes) == 0 {
		return
	}
	s := stranger{span: span{duration: -1}, where: strangerPlace{r.Source, r.Process, r.Device, r.Stream}, name: o.lastClass.display}
	if r.Fields.Has(profile.HasTimes) && r.Timed() {
		s.span = span{r.StartNs, r.EndNs - r.StartNs}
	}
	switch {
	case strings.HasPrefix(s.name, runtimeKernels):
	case r.Fields.Has(profile.HasDispatch):
		s.serial = uint32(r.Dispatch)
	case !r.Source.LooseCorrelation:
		s.serial = uint32(r.Correlation)
	}
	o.strangers = append(o.strangers, s)
}

// checkAliases finds the result's kernels that the trace lists again under
// another name: with any two of the same times, the same stream and the same id.
func (q *verification) checkAliases() {
	if len(q.strangers) == 0 {
		return
	}
	type identity struct {
		where  strangerPlace
		serial uint32
		times  span
	}
	identities := func(where strangerPlace, serial uint32, times span) [2]identity {
		return [2]identity{{where, serial, span{}}, {strangerPlace{source: where.source, process: where.process}, serial, times}}
	}
	sets, byID := map[strangerPlace][]*kernelSet{}, map[identity]bool{}
	for _, s := range q.strangers {
		if s.serial != 0 {
			for _, who := range identities(s.where, s.serial, s.span) {
				byID[who] = false
			}
		}
	}
	for _, l := range q.sets {
		where := strangerPlace{l.source, l.process, l.device, l.stream}
		sets[where] = append(sets[where], l)
		for i := 0; i < len(l.kernels) && len(byID) > 0; i++ {
			for _, who := range identities(where, l.kernels[i].serial, l.kernels[i].span) {
				if _, ok := byID[who]; ok {
					byID[who] = true
				}
			}
		}
	}
	aliases := map[string]uint64{}
	for _, s := range q.strangers {
		sameTimes := func(l *kernelSet) bool {
			at := l.from(s.start)
			return s.timed() && at < len(l.kernels) && l.kernels[at].span == s.span
		}
		if who := identities(s.where, s.serial, s.span); byID[who[0]] || byID[who[1]] || slices.ContainsFunc(sets[s.where], sameTimes) {
			aliases[s.name]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(aliases)) {
		q.check.duplicates.fault("the trace lists %s again, under the name %.80q", quantity.Plural(aliases[name], "kernel"), name)
	}
	q.strangers = nil
}
