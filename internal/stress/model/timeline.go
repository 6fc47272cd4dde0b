package model

import "github.com/gpuspin/gpuspin/results"

// SliceKind says what a slice of a timeline is.
type SliceKind uint8

// The kinds of slice.
const (
	ThreadSlice SliceKind = iota
	// MarkerSlice is a range, or a mark.
	MarkerSlice
	KernelSlice
)

// Slice is a stretch of time in a program that has run.
type Slice struct {
	Kind SliceKind
	Name string
	// Parent is an earlier slice, or None for a thread. A kernel may outlast its parent.
	Parent int
	// Thread made the call. Stream is a kernel's, and Line is 0 for a thread.
	Thread, Stream, Line   int
	StartUnixNs, EndUnixNs int64
}

// Timeline returns the threads, markers and kernels of a program in a records
// file. A marker or kernel is below the innermost range that was pushed at its call.
func Timeline(run *results.ProgramRun) ([]Slice, error) {
	plan, err := OfRun(run)
	if err != nil {
		return nil, err
	}
	all := make([]Slice, 0, len(plan.Threads)+len(plan.Markers)+len(run.Kernels))
	for i, thread := range plan.Threads {
		s := Slice{Kind: ThreadSlice, Name: "thread " + thread.Name, Parent: None, Thread: i, StartUnixNs: run.StartUnixNs, EndUnixNs: run.StartUnixNs}
		if steps := len(thread.Steps); steps > 0 {
			s.StartUnixNs, s.EndUnixNs = run.Threads[i].BoundsUnixNs[0], run.Threads[i].BoundsUnixNs[steps]
		}
		all = append(all, s)
	}
	below := func(marker, thread int) int {
		if marker == None {
			return thread
		}
		return len(plan.Threads) + marker
	}
	for _, m := range plan.Markers {
		all = append(all, Slice{
			Kind: MarkerSlice, Name: m.Text, Parent: below(m.Parent, m.Begin.Thread), Thread: m.Begin.Thread, Line: plan.Step(m.Begin).Line,
			StartUnixNs: run.Threads[m.Begin.Thread].BoundsUnixNs[m.Begin.Index], EndUnixNs: run.Threads[m.End.Thread].BoundsUnixNs[m.End.Index+1],
		})
	}
	for _, k := range run.Kernels {
		work := &plan.Work[k.Sequence]
		step := plan.Step(work.Step)
		all = append(all, Slice{
			Kind: KernelSlice, Name: plan.Kernels[step.Kernel].Symbol, Parent: below(work.Range, work.Call.Thread), Thread: work.Call.Thread,
			Stream: k.Stream, Line: step.Line, StartUnixNs: k.StartUnixNs, EndUnixNs: k.StartUnixNs + k.DurationNs,
		})
	}
	return all, nil
}
