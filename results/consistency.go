package results

import "fmt"

// checkCounts refuses a result that says ok and shows lost work or wrong data.
// gpuspin writes no such file, and every reader trusts the status. The reverse
// is no contradiction, since a run can fail with its counts right.
func (r *Result) checkCounts() error {
	for i := range r.Runs {
		run := &r.Runs[i]
		if fault := run.fault(); fault != "" && (run.Status == OK || r.Status == OK) {
			return fmt.Errorf("its status is ok, but point %d, repeat %d, rank %d has %s", run.Point, run.Repeat, run.Rank, fault)
		}
	}
	return nil
}

func (r *Run) fault() string {
	fault := r.Totals.fault()
	for i := 0; i < len(r.Workers) && fault == ""; i++ {
		fault = r.Workers[i].fault()
	}
	wrong := []*uint64{}
	if r.Totals.Transfer != nil {
		wrong = append(wrong, r.Totals.Wrong)
	}
	if r.Collective != nil {
		for _, timing := range []*CollectiveTiming{r.Collective.OutOfPlace, r.Collective.InPlace} {
			if timing != nil {
				wrong = append(wrong, timing.Wrong)
			}
		}
	}
	for _, n := range wrong {
		if n != nil && *n > 0 {
			return fmt.Sprint(*n, " wrong in its data")
		}
	}
	return fault
}

func (c Counts) fault() string {
	switch {
	case c.Lost > 0 || c.Doubled > 0 || c.Executed != c.Dispatched:
		return fmt.Sprintf("%d executed of %d dispatched, %d lost and %d doubled", c.Executed, c.Dispatched, c.Lost, c.Doubled)
	case c.WarmupExecuted != c.WarmupDispatched:
		return fmt.Sprintf("%d executed of %d dispatched in warm-up", c.WarmupExecuted, c.WarmupDispatched)
	}
	return ""
}
