package tracing

import (
	"encoding/json"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/receiver"
)

// Each interval here is too large for one trace, and the overview has room for
// the links of only some. The receiver is down for the second and third.
func TestLiveSpansAreThoseOfALaterExport(t *testing.T) {
	const intervals, batchesEach = 30, 8
	s, bounds := shape{workers: 2, dispatches: intervals * batchesEach / 2 * 10, cadence: 10}, limits{50, 1000, 1e6}
	result := synthetic(t, s)
	file, err := os.Create(filepath.Join(t.TempDir(), "records"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	run := &result.Runs[0]
	run.Records, result.Status = new(file.Name()), results.Running
	var down atomic.Bool
	r := receiver.Start(t, "http/protobuf", receiver.Options{Reply: func(receiver.Request) receiver.Reply {
		if down.Load() {
			return receiver.Reply{Status: 400}
		}
		return receiver.Reply{}
	}})
	options, records, written := Options{Endpoint: r.URL, Live: &live.Cursor{Path: file.Name()}}, results.NewRecordsWriter(file), 0
	for batch := range syntheticBatches(s, result.Runs) {
		if err := records.Write(batch); err != nil {
			t.Fatal(err)
		}
		written++
		if written%batchesEach != 0 {
			continue
		}
		number := written/batchesEach - 1
		if number == intervals-1 {
			run.EndUnixNs = batch.SyncedUnixNs
		}
		note, _ := json.Marshal(live.Note{Interval: &live.Interval{
			Run: run.ID, Number: number, StartUnixNs: batch.SyncedUnixNs - 1000, EndUnixNs: batch.SyncedUnixNs, Executed: 80,
			Health: []results.Health{{Device: 3, Samples: []results.HealthSample{{TemperatureC: new(61.0)}}, Events: []results.HealthEvent{{UnixNs: batch.SyncedUnixNs, Name: "Xid 79"}}}},
		}})
		if err := records.Note(note); err != nil {
			t.Fatal(err)
		}
		if number == intervals-1 {
			break
		}
		down.Store(number == 1 || number == 2)
		result.Trace, err = export(t.Context(), result, options, bounds)
		if (err != nil) != down.Load() || err == nil && options.Live.Number != number+1 {
			t.Fatalf("interval %d left the cursor at %+v: %v", number, options.Live, err)
		}
	}
	result.Status = results.OK
	sent, err := export(t.Context(), result, options, bounds)
	if err != nil || sent.Spans != r.Count() || sent.Delivered != sent.Spans {
		t.Fatalf("%d spans arrived, against %+v: %v", r.Count(), sent, err)
	}
	got := exported{Tree: receiver.Check(t, r.Spans(), "")}
	wantCounts(t, got, counts{
		"gpuspin run": 1, "run": 2, "interval": intervals, "interval link": 25, "part": intervals, "part link": intervals,
		"worker": 4 * intervals, "batch": intervals * batchesEach, "kernel": 2400,
	})
	last := got.ByName["interval"][intervals-1]
	wantAttributes(t, last.Attributes, receiver.Attributes{"gpuspin.interval": int64(intervals - 1), "gpuspin.executed": int64(80), "gpuspin.health.3.temperature_c": 61.0})
	if len(last.Events) != 1 || last.Events[0].Name != "Xid 79" {
		t.Errorf("the events are %+v", last.Events)
	}
	result.Trace = sent
	if diff := cmp.Diff(got.ByRef, send(t.Context(), t, result, "", bounds).ByRef); diff != "" {
		t.Error(diff)
	}
}
