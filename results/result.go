// Package results defines what a run leaves behind: the JSON result file and
// the binary records file.
//
// A [Result] holds one [Run] per sweep point, repeat and rank. It is small
// whatever the run's length, and is all that tables, gates and comparisons
// need. The records file holds every launch and kernel as a stream of [Batch]
// values, for traces and per-dispatch checks.
//
// A value that was not observed is a nil pointer and JSON null, never zero.
// Field names carry their unit. Readers ignore fields they do not know, so
// every release opens the files of every earlier one. The package has no cgo.
package results

// Version is the result format that this release writes.
const Version = 1

// Status says how a run, or a whole command, ended.
type Status string

// The statuses, from best to worst.
const (
	OK          Status = "ok"
	Failed      Status = "failed"
	Stalled     Status = "stalled"
	Interrupted Status = "interrupted"
	// Running marks a checkpoint: the command had not ended when it was written.
	Running Status = "running"
)

// Worse returns the more serious of two statuses.
func (s Status) Worse(other Status) Status {
	for _, status := range []Status{Running, Interrupted, Stalled, Failed} {
		if s == status || other == status {
			return status
		}
	}
	return OK
}

// Workload names a kind of run.
type Workload string

// The workloads.
const (
	Dispatch   Workload = "dispatch"
	Copy       Workload = "copy"
	Collective Workload = "collective"
	Stress     Workload = "stress"
)

// configDecoders has a row for each workload.
var configDecoders = map[Workload]configDecoder{
	Dispatch:   overlay(DefaultDispatch),
	Copy:       overlay(DefaultCopy),
	Collective: overlay(DefaultCollective),
	Stress:     overlay(DefaultStress),
}

// Result is the content of a result file. Host and Devices are the writer's.
type Result struct {
	Version int     `json:"version"`
	Status  Status  `json:"status"`
	Error   *string `json:"error"`
	// Backend is hip, cuda or cpu, and nil when none could be opened.
	Backend *string `json:"backend"`
	// Gpuspin is the version of the program that wrote the result.
	Gpuspin string `json:"gpuspin"`
	// Command is the subcommand, such as run or sweep.
	Command     string    `json:"command"`
	StartUnixNs int64     `json:"start_unix_ns"`
	EndUnixNs   int64     `json:"end_unix_ns"`
	Host        Host      `json:"host"`
	Devices     []Device  `json:"devices"`
	Warnings    []string  `json:"warnings"`
	Summaries   []Summary `json:"summaries"`
	Runs        []Run     `json:"runs"`
	// Records is the path of the records file. In memory it can be opened as
	// it stands; in the file it is relative to the result's folder.
	Records *string `json:"records"`
	Job     *Job    `json:"job"`
	Trace   *Trace  `json:"trace"`
	Gates   []Gate  `json:"gates,omitempty"`
	Peak    *Peak   `json:"peak,omitempty"`
	// Faults are those that a stress run found. Other results have no such field.
	Faults []Fault `json:"faults,omitzero"`
	// Labels are the user's own, such as the commit under test.
	Labels map[string]string `json:"labels,omitempty"`
}

// Peak is the search behind a result whose runs confirm its winner.
type Peak struct {
	// Tried counts the settings that ran.
	Tried int `json:"tried"`
	// Command is the line that runs the winner again.
	Command string `json:"command"`
}

// Run is one point of a sweep, one repeat and one rank.
type Run struct {
	// ID is random, and ties the run to its batches in a records file.
	ID       string   `json:"id"`
	Workload Workload `json:"workload"`
	Status   Status   `json:"status"`
	Error    *string  `json:"error"`
	// Point is the position of Config among the command's configs.
	Point   int      `json:"point"`
	Repeat  int      `json:"repeat"`
	Rank    int      `json:"rank"`
	Host    Host     `json:"host"`
	Devices []Device `json:"devices"`
	Config  Config   `json:"config"`
	// Kernel is the launched symbol as a profiler sees it, or nil if the run
	// launches no kernel of its own.
	Kernel *string `json:"kernel"`
	// BeginUnixNs is before set-up and EndUnixNs after teardown. StartUnixNs
	// is the workers' common start, and nil if the run never got there.
	BeginUnixNs int64    `json:"begin_unix_ns"`
	StartUnixNs *int64   `json:"start_unix_ns"`
	EndUnixNs   int64    `json:"end_unix_ns"`
	Totals      Totals   `json:"totals"`
	Workers     []Worker `json:"workers"`
	Series      *Series  `json:"series"`
	// Clocks has an entry for each device whose clock was mapped.
	Clocks     []ClockMapping `json:"clock_mappings"`
	Limit      *Limit         `json:"limit"`
	Conditions *Conditions    `json:"conditions"`
	// Health has an entry for each device that a management library reported on.
	Health []Health `json:"health,omitempty"`
	// Pace is absent for a run of under two intervals, and for a collective.
	Pace *Pace `json:"pace,omitempty"`
	// Records overrides Result.Records for a run that another process made.
	Records    *string           `json:"records,omitempty"`
	Copy       *CopyDetail       `json:"copy,omitempty"`
	Collective *CollectiveDetail `json:"collective,omitempty"`
	Stress     *StressDetail     `json:"stress,omitempty"`
}

// Totals are a run's figures over all its workers.
type Totals struct {
	Figures
	// Transfer is nil for a dispatch run.
	*Transfer
}

// Transfer holds the totals of a copy or collective run.
type Transfer struct {
	Bytes              uint64   `json:"bytes"`
	GigabytesPerSecond *float64 `json:"gigabytes_per_second"`
	// Wrong counts bytes of a copy or elements of a collective. It is nil
	// when the data was not checked.
	Wrong *uint64 `json:"wrong"`
}

// Rate is the run's headline figure, where more is better: dispatches a second
// for a dispatch run, gigabytes a second for the others.
func (r *Run) Rate() *float64 {
	if r.Totals.Transfer != nil {
		return r.Totals.GigabytesPerSecond
	}
	return r.Totals.DispatchesPerSecond
}

// Worker is one launching thread.
type Worker struct {
	Index      int `json:"index"`
	OSThreadID int `json:"os_thread_id"`
	// Device is the Index of an entry in Run.Devices.
	Device int `json:"device"`
	// EndUnixNs is the worker's final sync, or the moment it was stopped.
	EndUnixNs *int64 `json:"end_unix_ns"`
	Figures
	Streams []Stream `json:"streams"`
	Binding *Binding `json:"binding"`
}

// Stream is one of a worker's streams, with its share of the ledger.
type Stream struct {
	// Index is unique in the run.
	Index int `json:"index"`
	// Partition is nil unless the device was partitioned.
	Partition *int `json:"partition"`
	Counts
	// RingRecords is the size of the stream's ledger ring.
	RingRecords int `json:"ring_records"`
	// PeakBacklog is the most of the ring that was spoken for: dispatches
	// launched, whose records were still to come or to be read.
	PeakBacklog uint64 `json:"peak_backlog"`
}
