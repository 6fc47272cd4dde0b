package emit

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// checks writes what the model expects as tables, each with the function that
// holds the run to it. It returns their calls. Each check relies on those before it.
func (w *writer) checks() []string {
	calls := []string{"report(seconds)"}
	w.counts()
	w.part("report", true)
	if rows, whole := waitsOf(w.plan); len(rows) > 0 {
		w.waits(rows, whole)
		w.part("order", true)
		calls = append(calls, "rightOrder()")
	}
	if contents := contentsOf(w.plan); len(contents) > 0 {
		w.contents(contents)
		w.part("data", true)
		calls = append(calls, "rightData()")
	}
	return calls
}

// A finding is a value that runs of a step must leave, such as a kernel's id.
type finding struct {
	step  int
	value uint32
}

func sorted(counts map[finding]int) []finding {
	return slices.SortedFunc(maps.Keys(counts), func(a, b finding) int { return cmp.Or(cmp.Compare(a.step, b.step), cmp.Compare(a.value, b.value)) })
}

// stepOf is the number that a piece of work signs with, which is its line. It is 0 for a kernel with no argument.
func stepOf(plan *model.Plan, work *model.Work) int {
	step := plan.Step(work.Step)
	if work.Kind == model.KernelRun && plan.Kernels[step.Kernel].ArgBytes == 0 {
		return 0
	}
	return step.Line
}

func (w *writer) counts() {
	counts, unordered := map[finding]int{}, 0
	for i := range w.plan.Work {
		switch work := &w.plan.Work[i]; work.Kind {
		case model.KernelRun:
			counts[finding{stepOf(w.plan, work), w.plan.Kernels[w.plan.Step(work.Step).Kernel].ID()}]++
			if !identified(w.plan, work) {
				unordered++
			}
		case model.HostRun:
			counts[finding{step: stepOf(w.plan, work)}]++
		}
	}
	w.line("")
	w.line("// How often each kernel should run at each step. One with no argument does not know its step. Id 0 is a host function.")
	w.line("static std::map<std::pair<uint32_t, uint32_t>, int> expected = {")
	for _, k := range sorted(counts) {
		w.line("    {{%du, %d}, %d},", k.value, k.step, counts[k])
	}
	w.line("};")
	w.line("static const int unordered = %d;", unordered)
}

// contentsOf counts the checksums that each step must find in its buffer.
func contentsOf(plan *model.Plan) map[finding]int {
	// The model fills a new host buffer by its step's tag, and the source by its line.
	ownContent := map[model.Content]model.Content{}
	for _, thread := range plan.Threads {
		for _, step := range thread.Steps {
			if step.Code == program.HostBuffer {
				ownContent[model.Pattern(step.Tag, step.Number)] = model.Content{First: uint32(step.Line) << 20, Step: 1, Words: step.Number / 4}
			}
		}
	}
	inSource := func(c model.Content) model.Content { return cmp.Or(ownContent[c], c) }
	sums := map[model.Content]uint32{}
	checksum := func(c model.Content) uint32 {
		if _, known := sums[c]; !known {
			sums[c] = inSource(c).Checksum()
		}
		return sums[c]
	}
	counts := map[finding]int{}
	for i := range plan.Work {
		switch work := &plan.Work[i]; {
		case work.Read.Words == 0:
		case work.Kind == model.KernelRun:
			counts[finding{stepOf(plan, work), inSource(work.Read).Ends()}]++
		case work.Kind == model.HostRun:
			counts[finding{stepOf(plan, work), checksum(work.Read)}]++
		}
	}
	for _, buffer := range plan.Buffers {
		if buffer.OnHost {
			counts[finding{buffer.Line, checksum(buffer.Content)}]++
		}
	}
	return counts
}

func (w *writer) contents(counts map[finding]int) {
	w.line("")
	w.line("// How often each step should find each checksum in its buffer. A kernel sums only the first and last word.")
	w.line("// The buffer of a host-buffer step is read once the program has ended.")
	w.line("static const std::map<std::pair<uint32_t, uint32_t>, int> contents = {")
	for _, k := range sorted(counts) {
		w.line("    {{%d, %#xu}, %d},", k.step, k.value, counts[k])
	}
	w.line("};")
}
