package verify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
)

// An id is the trace's name for a process, thread, stream or device. Its
// number is unique within its scope.
type id struct{ scope, number int64 }

func (a id) compare(b id) int {
	return cmp.Or(cmp.Compare(a.scope, b.scope), cmp.Compare(a.number, b.number))
}

// An entity is a process, worker, stream or device of the result.
type entity struct {
	name    phrase
	records bounds
	// id is what the trace calls it, if it is paired.
	id     id
	paired bool
	// guessed is true where another entity would have fitted the id as well.
	guessed bool
}

func (p *entity) certain() bool { return p.paired && !p.guessed }

// A pairing pairs the ids in a trace with the entities of a result, one to one,
// and then compares their counts.
type pairing struct {
	entities []*entity
	counts   map[id]uint64
	// evidence weighs the claim of an entity, by its position, to an id.
	evidence map[claim]uint64
	places   map[*entity]int
	owners   map[id]int
}

type claim struct {
	id     id
	entity int
}

func newPairing[T any](items []T, entityOf func(T) *entity) *pairing {
	c := &pairing{counts: map[id]uint64{}, evidence: map[claim]uint64{}, places: map[*entity]int{}, owners: map[id]int{}}
	for i, item := range items {
		c.entities = append(c.entities, entityOf(item))
		c.places[entityOf(item)] = i
	}
	return c
}

func (c *pairing) suggest(p *entity, who id, weight uint64) {
	c.evidence[claim{who, c.places[p]}] += weight
}

// owner is the position of the entity that has the id.
func (c *pairing) owner(who id) (int, bool) {
	at, ok := c.owners[who]
	return at, ok
}

func (c *pairing) join(at int, who id, guessed bool) {
	if _, taken := c.owners[who]; !taken && !c.entities[at].paired {
		p := c.entities[at]
		p.id, p.paired, p.guessed = who, true, guessed
		c.owners[who] = at
	}
}

// pairByEvidence grants the strongest claims first.
func (c *pairing) pairByEvidence(guessed bool) {
	for _, best := range slices.SortedFunc(maps.Keys(c.evidence), func(a, b claim) int {
		return cmp.Or(cmp.Compare(c.evidence[b], c.evidence[a]), cmp.Compare(a.entity, b.entity), a.id.compare(b.id))
	}) {
		c.join(best.entity, best.id, guessed)
	}
	clear(c.evidence)
}

func (c *pairing) freeIDs() []id {
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(c.counts), id.compare), func(who id) bool {
		_, taken := c.owners[who]
		return taken
	})
}

// pairByCount pairs what is left of the entities and the given ids: equal counts
// first, then the largest with the largest.
func (c *pairing) pairByCount(entities []*entity, ids []id) {
	entities = slices.DeleteFunc(slices.Clone(entities), func(p *entity) bool { return p.paired })
	ids = slices.DeleteFunc(slices.Clone(ids), func(who id) bool {
		_, taken := c.owners[who]
		return taken
	})
	guessed := len(entities) > 1 || len(ids) > 1
	byCount := map[uint64][]id{}
	for _, who := range ids {
		byCount[c.counts[who]] = append(byCount[c.counts[who]], who)
	}
	for _, p := range entities {
		if equal := byCount[p.records.most]; len(equal) > 0 {
			c.join(c.places[p], equal[0], guessed)
			byCount[p.records.most] = equal[1:]
		}
	}
	slices.SortStableFunc(entities, func(a, b *entity) int { return cmp.Compare(b.records.most, a.records.most) })
	slices.SortStableFunc(ids, func(a, b id) int { return cmp.Compare(c.counts[b], c.counts[a]) })
	for _, p := range entities {
		for ; len(ids) > 0 && !p.paired; ids = ids[1:] {
			c.join(c.places[p], ids[0], guessed)
		}
	}
}

// compare reports each count that is off. noun is what an id stands for, and
// unit is what was counted.
func (c *pairing) compare(t *tally, prefix phrase, noun, unit string) {
	label := func(who id) string {
		if who.scope < 0 {
			return "a " + noun + " with no id"
		}
		return fmt.Sprintf("%s %d", noun, who.number)
	}
	ambiguous := slices.ContainsFunc(c.entities, func(p *entity) bool { return p.guessed })
	for _, p := range c.entities {
		var found uint64
		if p.paired {
			found = c.counts[p.id]
		}
		switch {
		case p.records.miss(found) == 0:
		case p.guessed:
			t.echo("%sthe trace's %s has %s, and should have %v", prefix, label(p.id), quantity.Plural(found, unit), p.records)
		case p.paired:
			t.echo("%s has %s in the trace (as %s), and should have %v", p.name, quantity.Plural(found, unit), label(p.id), p.records)
		case ambiguous:
			t.echo("%sa %s with %v %ss is not in the trace; which one is ambiguous", prefix, noun, p.records, unit)
		default:
			t.echo("%s has no %s in the trace, and should have %v", p.name, unit, p.records)
		}
	}
	for _, who := range c.freeIDs() {
		if c.counts[who] > 0 {
			t.echo("%sthe trace's %s has %s, and matches no %s of the result", prefix, label(who), quantity.Plural(c.counts[who], unit), noun)
		}
	}
}

// exactEntities counts those whose count had to be exact.
func (c *pairing) exactEntities() (n uint64) {
	for _, p := range c.entities {
		if p.records.exact() {
			n++
		}
	}
	return n
}
