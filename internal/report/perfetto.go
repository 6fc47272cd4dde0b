package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/results"
)

// A timeline writes records in the Trace Event format, which Perfetto opens.
// Each rank is a process. Each worker has a track for its calls, followed by
// one for each of its streams.
type timeline struct {
	w io.Writer
	// origin is subtracted from times, which readers hold as floating point.
	origin    int64
	separator string
	runs      map[string]timelineRun
	tracks    map[track]int
	// busyUntil has the end of the last slice in each lane of a track.
	busyUntil map[track][]int64
	flows     uint64
}

type timelineRun struct {
	process int
	// kernel is quoted for JSON.
	kernel string
}

// A track's slices must not overlap, so overlapping kernels take further lanes.
type track struct{ process, worker, stream, lane int }

const (
	hostStream = -1
	runsWorker = -1
	mostLanes  = 256
)

func quoted(text string) string {
	out, _ := json.Marshal(text) // A string always encodes.
	return string(out)
}

// writePerfetto streams, so memory does not grow with the records. If they are
// cut short it writes a whole timeline, and returns an error that says so.
func writePerfetto(w io.Writer, all []*results.Result) error {
	t := &timeline{w: w, origin: all[0].StartUnixNs, runs: map[string]timelineRun{}, tracks: map[track]int{}, busyUntil: map[track][]int64{}}
	for _, result := range all {
		if result.Records == nil && !slices.ContainsFunc(result.Runs, func(run results.Run) bool { return run.Records != nil }) {
			return exit.Usage.Errorf("a timeline needs records, and this result has none: run again with --records FILE")
		}
		t.origin = min(t.origin, result.StartUnixNs)
	}
	fmt.Fprint(w, `{"displayTimeUnit":"ns","traceEvents":[`)
	var cutShort error
	processes := 0
	for _, result := range all {
		processes = t.addRuns(result, processes)
		for batch, err := range result.Batches() {
			switch {
			case errors.Is(err, results.ErrCutShort):
				cutShort = errors.Join(cutShort, err)
			case err != nil:
				return exit.Usage.Wrap(err)
			case batch.Program != nil:
				if err := t.addProgram(batch); err != nil {
					return exit.Usage.Wrap(err)
				}
			default:
				t.addBatch(batch)
			}
		}
	}
	fmt.Fprint(w, "\n]}\n")
	return cutShort
}

func (t *timeline) event(format string, args ...any) {
	fmt.Fprint(t.w, t.separator, "\n")
	fmt.Fprintf(t.w, format, args...)
	t.separator = ","
}

// addRuns numbers the result's ranks on from processes, and returns the last.
func (t *timeline) addRuns(result *results.Result, processes int) int {
	processOf := map[int]int{}
	for i := range result.Runs {
		run := &result.Runs[i]
		if processOf[run.Rank] == 0 {
			processes++
			processOf[run.Rank] = processes
			t.event(`{"ph":"M","name":"process_name","pid":%d,"args":{"name":%s}}`, processes,
				quoted(fmt.Sprintf("rank %d on %s, %s (%s)", run.Rank, run.Host.Name, quantity.OrUnknown(result.Backend), runModels(run))))
		}
		t.runs[run.ID] = timelineRun{processOf[run.Rank], quoted(*cmp.Or(run.Kernel, new("kernel")))}
		t.slice(track{process: processOf[run.Rank], worker: runsWorker}, quoted(string(run.Workload)), run.BeginUnixNs, run.EndUnixNs-run.BeginUnixNs,
			fmt.Sprintf(`,"args":{"settings":%s,"repeat":%d,"status":%s}`, quoted(metric.Join(metric.Notable(run.Config))), run.Repeat, quoted(string(run.Status))))
	}
	return processes
}

func (t *timeline) addBatch(batch *results.Batch) {
	run := t.runs[batch.Run]
	on := func(stream int) track { return track{process: run.process, worker: batch.Worker, stream: stream} }
	// An arrow leads from each launch to its first kernel.
	type dispatch struct {
		stream   int
		sequence uint64
	}
	arrows := make(map[dispatch]uint64, len(batch.Launches))
	for _, launch := range batch.Launches {
		t.flows++
		arrows[dispatch{launch.Stream, launch.Sequence}] = t.flows
		t.slice(on(hostStream), `"launch"`, launch.BeginUnixNs, launch.CallNs,
			fmt.Sprintf(`,"bind_id":"%#x","flow_out":true,"args":{"stream":%d,"sequence":%d,"dispatches":%d}`, t.flows, launch.Stream, launch.Sequence, launch.Dispatches))
	}
	if n := len(batch.Launches); n > 0 && batch.SyncedUnixNs != 0 {
		returned := batch.Launches[n-1].BeginUnixNs + batch.Launches[n-1].CallNs
		t.slice(on(hostStream), `"sync"`, returned, batch.SyncedUnixNs-returned, "")
	}
	for _, kernel := range batch.Kernels {
		arrow := ""
		if flow, first := arrows[dispatch{kernel.Stream, kernel.Sequence}]; first {
			arrow = fmt.Sprintf(`,"bind_id":"%#x","flow_in":true`, flow)
		}
		t.slice(on(kernel.Stream), run.kernel, kernel.StartUnixNs, kernel.DurationNs, fmt.Sprintf(`%s,"args":{"sequence":%d}`, arrow, kernel.Sequence))
	}
	for _, copied := range batch.Copies {
		t.slice(on(copied.Stream), quoted("copy "+copied.Direction), copied.StartUnixNs, copied.DurationNs,
			fmt.Sprintf(`,"args":{"sequence":%d,"bytes":%d}`, copied.Sequence, copied.Bytes))
	}
}

// addProgram shows a stress program. A range inside another takes the next lane.
func (t *timeline) addProgram(batch *results.Batch) error {
	all, err := model.Timeline(batch.Program)
	slices.SortStableFunc(all, func(a, b model.Slice) int { return cmp.Compare(a.StartUnixNs, b.StartUnixNs) })
	for _, s := range all {
		on := track{process: t.runs[batch.Run].process, worker: batch.Worker, stream: hostStream}
		if s.Kind == model.KernelSlice {
			on.stream = s.Stream
		}
		t.slice(on, quoted(s.Name), s.StartUnixNs, s.EndUnixNs-s.StartUnixNs, fmt.Sprintf(`,"args":{"program":%d,"thread":%d,"line":%d}`, batch.Index, s.Thread, s.Line))
	}
	return err
}

// slice writes a slice in the first free lane of a track. name is quoted, and
// more holds further JSON members.
func (t *timeline) slice(on track, name string, start, length int64, more string) {
	length = max(length, 0)
	lanes := t.busyUntil[on]
	lane := slices.IndexFunc(lanes, func(end int64) bool { return end <= start })
	if lane < 0 {
		lane = min(len(lanes), mostLanes-1)
		lanes = append(lanes[:lane], 0)
	}
	lanes[lane], t.busyUntil[on] = start+length, lanes
	on.lane = lane
	thread := t.thread(on)
	t.event(`{"ph":"X","cat":"gpuspin","name":%s,"pid":%d,"tid":%d,"ts":%.3f,"dur":%.3f%s}`,
		name, on.process, thread, float64(start-t.origin)/1e3, float64(length)/1e3, more)
}

// thread returns a track's number, and names the track on its first use.
func (t *timeline) thread(on track) int {
	if thread, known := t.tracks[on]; known {
		return thread
	}
	// Readers take a thread that has its process's number for the main one.
	const firstThread = 1 << 20
	thread := firstThread + len(t.tracks)
	t.tracks[on] = thread
	name := fmt.Sprint("worker ", on.worker)
	switch {
	case on.worker == runsWorker:
		name = "runs"
	case on.stream != hostStream:
		name += fmt.Sprint(" stream ", on.stream)
	}
	if on.lane > 0 {
		name += fmt.Sprint(" overlap ", on.lane)
	}
	t.event(`{"ph":"M","name":"thread_name","pid":%d,"tid":%d,"args":{"name":%q}}`, on.process, thread, name)
	return thread
}
