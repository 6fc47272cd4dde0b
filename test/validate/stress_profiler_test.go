package validate_test

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
	"github.com/gpuspin/gpuspin/results"
)

// An event is one row of a stress program's trace.
type event struct {
	kind, name                  string
	start, end                  int64
	thread, stream, correlation int
	shape                       program.Shape
	device, bytes               int
}

// A programTrace is what a faultless profiler sees of a program.
type programTrace struct {
	plan   *model.Plan
	events []*event
	// kernels is by work, and markers by marker.
	kernels, markers map[int]*event
}

func traceOf(run *results.ProgramRun) (*programTrace, error) {
	plan, err := model.OfRun(run)
	if err != nil {
		return nil, err
	}
	trace := &programTrace{plan: plan, kernels: map[int]*event{}, markers: map[int]*event{}}
	add := func(e event) *event {
		trace.events = append(trace.events, &e)
		return &e
	}
	during := func(kind, name string, from, to model.StepID) event {
		return event{
			kind: kind, name: name, thread: run.Threads[from.Thread].OSThreadID,
			start: run.Threads[from.Thread].BoundsUnixNs[from.Index], end: run.Threads[to.Thread].BoundsUnixNs[to.Index+1],
		}
	}
	calls := map[program.Code]string{program.Launch: "cuLaunchKernel", program.Replay: "cuGraphLaunch", program.Sync: "cuStreamSynchronize", program.Copy: "cuMemcpyAsync"}
	for thread := range plan.Threads {
		for index, step := range plan.Threads[thread].Steps {
			if id := (model.StepID{Thread: thread, Index: index}); calls[step.Code] != "" {
				call := during("call", calls[step.Code], id, id)
				call.correlation = int(step.Tag)
				add(call)
			}
		}
	}
	for _, at := range []int64{run.StartUnixNs - 10, run.EndUnixNs} {
		add(event{kind: "call", name: "cuCtxSynchronize", thread: run.Threads[0].OSThreadID, start: at, end: at + 1, correlation: 1 << 30})
	}
	for i, m := range plan.Markers {
		marker := during("range", m.Text, m.Begin, m.End)
		if m.Begin == m.End {
			marker.kind, marker.end = "mark", marker.start
		}
		trace.markers[i] = add(marker)
	}
	signed := map[int]results.Kernel{}
	for _, k := range run.Kernels {
		signed[int(k.Sequence)] = k
	}
	// The ledger has no times for a copy, and only guesses which of several kernels
	// that sign alike was which. Those take a moment, as early as they could have run.
	ends := make([]int64, len(plan.Work))
	for i := range plan.Work {
		work := &plan.Work[i]
		for _, earlier := range work.After {
			ends[i] = max(ends[i], ends[earlier])
		}
		if work.Kind != model.KernelRun && work.Kind != model.CopyRun {
			continue
		}
		step, e := plan.Step(work.Step), during("kernel", "", work.Call, work.Call)
		e.start, e.stream, e.correlation = max(e.start, ends[i]), work.Stream+1, int(plan.Step(work.Call).Tag)
		e.end = e.start + 1
		if work.Stream == model.PerThreadStream {
			e.stream = 1<<20 + work.Call.Thread
		}
		if k := signed[i]; work.Kind == model.KernelRun && work.Signed.Ordered {
			e.start = max(e.start, k.StartUnixNs)
			e.end = e.start + k.DurationNs + 1
		}
		ends[i] = e.end
		switch {
		case work.Traced == model.Forbidden:
		case work.Kind == model.CopyRun:
			e.kind = "copy"
			e.name, e.bytes = plan.Copy(work)
			add(e)
		default:
			e.name, e.shape = plan.Kernels[step.Kernel].Symbol, step.Shape
			trace.kernels[i] = add(e)
		}
	}
	return trace, nil
}

// after reports whether the thread did such a step before the work's call.
func (t *programTrace) after(code program.Code, work int) bool {
	call := t.plan.Work[work].Call
	return slices.ContainsFunc(t.plan.Threads[call.Thread].Steps[:call.Index], func(step model.Step) bool { return step.Code == code })
}

// programFaults each change the trace of every kernel that they apply to.
var programFaults = map[string]func(t *programTrace, work int, kernel *event){
	"stale-name": func(t *programTrace, work int, kernel *event) {
		if t.after(program.Unload, work) {
			kernel.name = t.plan.Kernels[0].Symbol
		}
	},
	// This one is right: a kernel may outlast a pause that its call was made in.
	"paused-call": func(t *programTrace, work int, kernel *event) {
		if t.plan.Work[work].Traced == model.Optional {
			kernel.thread, kernel.correlation = 1, 1<<29
		}
	},
	"other-device": func(t *programTrace, work int, kernel *event) { kernel.device = t.plan.Work[work].Call.Thread },
	// The count stays right.
	"first-for-all": func(t *programTrace, _ int, kernel *event) { *kernel = *t.kernels[t.first()] },
	"toggle-loss": func(t *programTrace, work int, kernel *event) {
		if t.plan.Work[work].InGraph() && t.after(program.Disable, work) {
			kernel.kind = ""
		}
	},
}

// kernelFaults each change one kernel, and markerFaults the innermost range.
var (
	kernelFaults = map[string]func(t *programTrace, kernel *event){
		"lost":         func(_ *programTrace, k *event) { k.kind = "" },
		"doubled":      func(t *programTrace, k *event) { t.events = append(t.events, k) },
		"renamed":      func(_ *programTrace, k *event) { k.name = "first_kernel" },
		"reshaped":     func(_ *programTrace, k *event) { k.shape.Grid[0], k.shape.Grid[1] = k.shape.Grid[1], k.shape.Grid[0] },
		"other-stream": func(_ *programTrace, k *event) { k.stream += 50 },
		"other-thread": func(t *programTrace, k *event) { k.thread = t.markers[len(t.markers)-1].thread },
		"other-call":   func(t *programTrace, k *event) { k.correlation = t.kernels[t.first()].correlation },
		"zero-times":   func(_ *programTrace, k *event) { k.start, k.end = 0, 0 },
		"shortened":    func(_ *programTrace, k *event) { k.end = k.start + 1 },
		"early":        func(t *programTrace, k *event) { k.start = t.kernels[t.first()].start },
	}
	markerFaults = map[string]func(inner, outer *event){
		"range-lost":    func(inner, _ *event) { inner.kind = "" },
		"range-outside": func(inner, outer *event) { inner.end = outer.end + 1_000_000 },
	}
)

func (t *programTrace) first() int {
	return slices.IndexFunc(t.plan.Work, func(w model.Work) bool { return w.Kind == model.KernelRun })
}

func (t *programTrace) damage(faults string) {
	for fault := range strings.SplitSeq(faults, "+") {
		t.events = slices.DeleteFunc(t.events, func(e *event) bool {
			return fault == "no-calls" && e.kind == "call" || fault == "no-replay-calls" && e.name == "cuGraphLaunch"
		})
		for work, kernel := range t.kernels {
			if change := programFaults[fault]; change != nil {
				change(t, work, kernel)
			}
			if change := kernelFaults[fault]; change != nil && kernel.name == "victim" {
				change(t, kernel)
			}
		}
		if change := markerFaults[fault]; change != nil {
			change(t.markers[1], t.markers[0])
		}
	}
}

func profileProgram(faults, out string, result *results.Result) error {
	rows := [][]string{strings.Fields("kind name start_ns end_ns pid tid stream device correlation bytes grid block count")}
	for batch, err := range result.Batches() {
		if err != nil {
			return err
		}
		trace, err := traceOf(batch.Program)
		if err != nil {
			return err
		}
		trace.damage(faults)
		// Each program numbers its steps from 1, and no two calls of a process may share an id.
		firstID := len(rows) << 32
		for _, e := range trace.events {
			row := append([]string{e.kind, e.name}, strings.Fields(fmt.Sprint(e.start, e.end, result.Host.PID, e.thread, e.stream, e.device, firstID+e.correlation, e.bytes))...)
			if strings.Contains(faults, "no-threads") {
				row[5] = ""
			}
			for _, axes := range [][3]int{e.shape.Grid, e.shape.Block} {
				row = append(row, fmt.Sprintf("%dx%dx%d", cmp.Or(axes[0], 1), cmp.Or(axes[1], 1), cmp.Or(axes[2], 1)))
			}
			if e.kind != "" {
				rows = append(rows, append(row, ""))
			}
		}
	}
	rows = append(rows, strings.Split("dropped,,,,,,,,,,,,0", ","))
	file, err := os.Create(filepath.Join(out, "trace.csv"))
	if err != nil {
		return err
	}
	return cmp.Or(csv.NewWriter(file).WriteAll(rows), file.Close())
}
