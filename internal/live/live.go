// Package live holds what passes between a running measurement and those who
// watch it: the progress line, checkpoints, live spans and metrics.
package live

import (
	"crypto/sha256"
	"fmt"
	"math"
	"time"

	"github.com/gpuspin/gpuspin/results"
)

// SpanBudget is the most spans that a default trace has below its run spans.
const SpanBudget = 1_000_000

// BatchSize is the number of dispatches or copies at which a batch of records ends, if no sync ends it first.
const BatchSize = 1024

// NoLimit is the budget of a trace whose detail was chosen.
const NoLimit = math.MaxUint64

// ShortestInterval is a few times the period at which the harness looks at a run.
const ShortestInterval = 100 * time.Millisecond

// Options say how a measurement is watched. The zero value only samples the GPUs' health.
type Options struct {
	// Interval is the time between snapshots.
	Interval time.Duration
	// Checkpoints makes each snapshot end an interval in the records, and
	// bring them to the disk, before any observer sees it.
	Checkpoints bool
	// Observers get each snapshot in turn, on the sinks' thread. They may set
	// the fields of its Result, and must change nothing that those point to.
	Observers []func(*Snapshot)
	// Spool is a records file for a trace. It gets batches worth up to Budget
	// spans, and none if that is 0. It may be the measurement's own records file.
	Spool  string
	Budget uint64
	// NoHealth leaves the management library alone while workers run.
	NoHealth bool
}

// A Snapshot is a measurement as it stood at the end of an interval.
type Snapshot struct {
	// Due is true when the interval's time is up, and false when it is cut
	// short by the end of its run.
	Due bool
	// Result has the status running. It has its runs only if Due is true.
	Result *results.Result
	// Run is the one that the interval belongs to.
	Run      *results.Run
	Interval Interval
	// Histograms hold the interval's durations, for each timing that has any.
	Histograms []Histogram
}

// An Interval is a stretch of one run. Its counts are of that stretch alone.
type Interval struct {
	Run string `json:"run.id"`
	// Number counts the run's intervals from 0.
	Number      int    `json:"interval"`
	StartUnixNs int64  `json:"start_unix_ns"`
	EndUnixNs   int64  `json:"end_unix_ns"`
	Executed    uint64 `json:"executed"`
	Bytes       uint64 `json:"bytes"`
	// Errors counts lost and doubled dispatches, and wrong bytes or elements.
	Errors uint64 `json:"errors"`
	// A rate is nil outside the timed region, and for the other kind of work.
	DispatchesPerSecond *float64        `json:"dispatches_per_second"`
	GigabytesPerSecond  *float64        `json:"gigabytes_per_second"`
	Timings             results.Timings `json:"timings"`
	// Health has each device's latest sample, and its counts since the run began.
	Health []results.Health `json:"health"`
}

// IntervalIDs names the trace of one interval, and that trace's root span.
func IntervalIDs(overviewTraceID, run string, number int) (trace [16]byte, span [8]byte) {
	sum := sha256.Sum256(fmt.Appendf(nil, "gpuspin interval %s %s %d", overviewTraceID, run, number))
	return [16]byte(sum[:16]), [8]byte(sum[16:])
}

// A Histogram is one timing over one interval.
type Histogram struct {
	// Name is that of the timing in a result.
	Name    string
	Summary results.Distribution
	Bars    []Bar
}

// A Bar counts the durations that are within 1% of Ns.
type Bar struct {
	Ns    int64
	Count uint64
}

// A Note is stored among the batches of a records file, as JSON. It has Interval or Omitted.
type Note struct {
	// Interval follows the last batch that was collected in it.
	Interval *Interval `json:"interval,omitempty"`
	// Batches goes with Interval, and counts those of it that are in this file.
	// Their indexes cannot show a loss, since a sample has gaps too.
	Batches uint64   `json:"batches,omitempty"`
	Omitted *Omitted `json:"omitted,omitempty"`
}

// Omitted counts what sampling left out of one worker's batches.
type Omitted struct {
	Run    string `json:"run"`
	Worker int    `json:"worker"`
	Spans  uint64 `json:"spans"`
	// Items are kernels or copies.
	Items uint64 `json:"items"`
}

// Errors counts a run's lost and doubled dispatches, and its wrong bytes or elements.
func Errors(run *results.Run) uint64 {
	count := run.Totals.Lost + run.Totals.Doubled
	if run.Totals.Transfer != nil && run.Totals.Wrong != nil {
		count += *run.Totals.Wrong
	}
	return count
}

// A Cursor is how far live sending has got in a records file.
type Cursor struct {
	Path string
	// Offset is the end of the last interval that the receiver has answered for.
	Offset int64
	Place
	// Delivered counts the spans acknowledged. Rejection is set if any were refused.
	Delivered uint64
	Rejection error
}

// A Place names the next interval of a records file, unless that begins another run.
type Place struct {
	Run    string
	Number int
	// Intervals counts those before it in the file.
	Intervals int
}
