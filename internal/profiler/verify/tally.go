package verify

import (
	"cmp"
	"fmt"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
)

// A tally gathers one check's evidence from all the runs. The check passes only
// if something held, nothing was skipped and no fault was found.
type tally struct {
	name string
	// held counts what was checked, in noun. claim says what is true of it.
	held        uint64
	noun, claim string
	// skipped is why some part could not be checked.
	skipped  string
	faults   int
	findings []string
	// headline, if set, stands for the faults in the check's detail.
	headline string
}

const mostFindings = 12

// hold notes that n more things were checked. The detail of a pass is their
// total, the noun and the claim.
func (t *tally) hold(n uint64, noun, claim string) {
	t.held, t.noun, t.claim = t.held+n, noun, claim
}

func (t *tally) skip(format string, args ...any) {
	if t.skipped == "" {
		t.skipped = fmt.Sprintf(format, args...)
	}
}

func (t *tally) fault(format string, args ...any) {
	t.faults++
	if len(t.findings) < mostFindings {
		t.findings = append(t.findings, fmt.Sprintf(format, args...))
	}
}

func (t *tally) conclude(whyIdle string) Check {
	check := Check{Name: t.name, Status: NotCheckable, Detail: cmp.Or(t.skipped, whyIdle)}
	switch {
	case t.faults > 0 || t.headline != "":
		check.Status, check.Detail, check.Findings = Fail, t.headline, t.findings
		if t.headline == "" {
			check.Detail, check.Findings = t.findings[0], t.findings[1:]
		}
		if more := t.faults - len(t.findings); more > 0 {
			check.Findings = append(check.Findings, fmt.Sprintf("and %s more", count(more)))
		}
	case t.skipped == "" && t.held > 0:
		check.Status, check.Detail = Pass, quantity.Plural(t.held, t.noun)+t.claim
	case t.held > 0:
		check.Detail = "only in part: " + t.skipped
	}
	return check
}

func count[N int | int64 | uint64](n N) string { return quantity.Count(uint64(n)) }

func nanoseconds(ns int64) string { return quantity.Nanoseconds(float64(ns)) }
