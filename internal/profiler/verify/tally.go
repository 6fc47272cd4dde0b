package verify

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
)

// A tally gathers one check's evidence from all the runs. The check passes only
// if something held, nothing was skipped and no fault was found.
type tally struct {
	name string
	// held counts what was checked, in noun. claim says what is true of it.
	held        uint64
	noun, claim string
	// skipped is why some part could not be checked.
	skipped string
	// excused is why no trace at all would let some part be checked.
	excused  string
	faults   int
	findings []phrase
	// headline, if set, stands for the faults in the check's detail.
	headline string
	// hint is the likely cause of the faults.
	hint string

	// echoes are faults that a failure of one of the checks in follows would explain.
	echoes  []phrase
	echoed  int
	follows []*tally
	// sameAs, if set, is the check that explains all of this one's faults.
	sameAs *tally
	// needs is what a format must not lack for this check to be made.
	needs profile.Lacks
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

func (t *tally) excuse(why string) { t.excused = cmp.Or(t.excused, why) }

func (t *tally) fault(format string, args ...any) {
	t.faults++
	if len(t.findings) < mostFindings {
		t.findings = append(t.findings, phrasef(format, args...))
	}
}

// echo is fault for something that another check's fault may have caused, as a
// lost kernel spoils the count of its thread. It is shown only if nothing explains it.
func (t *tally) echo(format string, args ...any) {
	t.echoed++
	if len(t.echoes) < mostFindings {
		t.echoes = append(t.echoes, phrasef(format, args...))
	}
}

func (t *tally) failed() bool { return t.faults > 0 || t.echoed > 0 || t.headline != "" }

// cause is the check at the root of this one's failure, which may be itself.
func (t *tally) cause() *tally {
	if t.sameAs != nil {
		return t.sameAs.cause()
	}
	if at := slices.IndexFunc(t.follows, (*tally).failed); at >= 0 && t.faults == 0 && t.headline == "" {
		return t.follows[at].cause()
	}
	return t
}

func (t *tally) conclude(whyIdle string) Check {
	gap := cmp.Or(t.skipped, t.excused)
	check := Check{Name: t.name, Status: NotCheckable, Detail: cmp.Or(gap, whyIdle)}
	switch {
	case t.failed():
		findings, total := t.findings, t.faults
		if t.faults == 0 {
			findings, total = t.echoes, t.echoed
		}
		check.Status, check.Detail = Fail, t.headline
		for _, finding := range findings {
			check.Findings = append(check.Findings, finding.text)
			check.Runs, check.Lines = union(check.Runs, finding.runs), union(check.Lines, finding.lines)
		}
		if t.headline == "" {
			check.Detail, check.Findings = findings[0].text, check.Findings[1:]
		}
		if more := total - len(findings); more > 0 {
			check.Findings = append(check.Findings, fmt.Sprintf("and %s more", count(more)))
		}
		if t.hint != "" {
			check.Findings = append(check.Findings, t.hint)
		}
		if cause := t.cause(); cause != t {
			check.SameAs, check.Findings, check.Runs, check.Lines = cause.name, nil, nil, nil
		}
	case gap == "" && t.held > 0:
		check.Status, check.Detail = Pass, quantity.Plural(t.held, t.noun)+t.claim
	case t.held > 0:
		check.Partial, check.Detail = true, "only in part: "+gap
	}
	return check
}

func count[N int | int64 | uint64](n N) string { return quantity.Count(uint64(n)) }

func nanoseconds(ns int64) string { return quantity.Nanoseconds(float64(ns)) }
