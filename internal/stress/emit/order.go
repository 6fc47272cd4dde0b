package emit

import (
	"slices"

	"github.com/gpuspin/gpuspin/internal/stress/model"
)

// These limits keep the table of waits readable, and its making quick.
const (
	mostWaitRows = 2000
	mostAwaited  = 64
)

// A runRange is every stride-th run of a step, from a first one. Runs count from 0, as they start.
type runRange struct{ step, first, stride int }

// A waitRow says that each of some runs starts after the end of the matching earlier one.
type waitRow struct {
	later, earlier runRange
	times          int
}

// extend adds a pair of runs if it carries on the row's strides.
func (r *waitRow) extend(later, earlier int) bool {
	if r.times == 1 {
		r.later.stride, r.earlier.stride = later-r.later.first, earlier-r.earlier.first
	}
	fits := later == r.later.first+r.times*r.later.stride && earlier == r.earlier.first+r.times*r.earlier.stride
	if fits {
		r.times++
	}
	return fits
}

// identified reports whether the source can tell which record is a piece of work's.
// It knows a run only by its step, and by how many of that step started before it.
func identified(plan *model.Plan, work *model.Work) bool {
	return work.OfLine != nil && work.OfLine.Ordered && stepOf(plan, work) != 0
}

// waitsOf lists what each identified run must wait for, and says whether all of
// that fitted the limits. Order that passes through other work, such as a copy, is kept.
func waitsOf(plan *model.Plan) (rows []*waitRow, whole bool) {
	whole = true
	// latest has, for each piece of work, the last identified runs among it and all before it.
	latest, lastRow := make([][]int, len(plan.Work)), map[[2]int]*waitRow{}
	runOf := func(index int) runRange {
		work := &plan.Work[index]
		run, _ := slices.BinarySearch(work.OfLine.Work, index)
		return runRange{step: stepOf(plan, work), first: run}
	}
	for i := range plan.Work {
		work := &plan.Work[i]
		awaited := lastOfEachStep(plan, work.After, latest)
		if len(awaited) > mostAwaited {
			awaited, whole = slices.Clone(awaited[:mostAwaited]), false
		}
		if !identified(plan, work) {
			latest[i] = awaited
			continue
		}
		latest[i] = []int{i}
		for _, index := range awaited {
			later, earlier := runOf(i), runOf(index)
			steps := [2]int{later.step, earlier.step}
			switch row := lastRow[steps]; {
			case row != nil && row.extend(later.first, earlier.first):
			case len(rows) == mostWaitRows:
				whole = false
			default:
				lastRow[steps] = &waitRow{later, earlier, 1}
				rows = append(rows, lastRow[steps])
			}
		}
	}
	return rows, whole
}

// lastOfEachStep merges the latest runs of some work, newest first. A step's last run stands for those before it.
func lastOfEachStep(plan *model.Plan, after []int, latest [][]int) (merged []int) {
	if len(after) == 1 {
		return latest[after[0]]
	}
	for _, earlier := range after {
		merged = append(merged, latest[earlier]...)
	}
	slices.Sort(merged)
	slices.Reverse(merged)
	seen := map[*model.Series]bool{}
	return slices.DeleteFunc(merged, func(index int) bool {
		series := plan.Work[index].OfLine
		repeated := seen[series]
		seen[series] = true
		return repeated
	})
}

func (w *writer) waits(rows []*waitRow, whole bool) {
	w.line("")
	w.line("// What streams, events, syncs and graph edges make each step wait for. A step's runs count from 0, and a row")
	w.line("// holds that many times, a stride further on each time. Steps whose own runs may overlap are left out.")
	if !whole {
		w.line("// The program has more waits than are listed here.")
	}
	w.line("static const struct Wait {")
	w.line("  struct { int step, run, stride; } later, earlier;")
	w.line("  int times;")
	w.line("} waits[] = {")
	for _, r := range rows {
		w.line("    {{%d, %d, %d}, {%d, %d, %d}, %d},", r.later.step, r.later.first, r.later.stride, r.earlier.step, r.earlier.first, r.earlier.stride, r.times)
	}
	w.line("};")
}
