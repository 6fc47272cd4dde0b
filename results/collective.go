package results

// CollectiveConfig is the settings of one size of a collective. Start from
// [DefaultCollective].
type CollectiveConfig struct {
	// Operation is all-reduce, all-gather, reduce-scatter, broadcast, reduce,
	// all-to-all or send-recv.
	Operation string `json:"operation"`
	// Type is int32, int64, float16, bfloat16, float32 or float64.
	Type string `json:"type"`
	// SizeBytes is the size asked for. CollectiveDetail has the size that ran.
	SizeBytes  uint64 `json:"size_bytes"`
	Iterations uint64 `json:"iterations"`
	Warmup     uint64 `json:"warmup"`
	Check      bool   `json:"check"`
	// GraphLaunches is how often a graph of all the iterations is launched.
	// It is 0 in the result of a run that used no graph.
	GraphLaunches int `json:"graph_launches"`
	// Average picks the job's time from the ranks': rank0, mean, min or max.
	Average string `json:"average"`
	// Algorithm is library or ring.
	Algorithm string `json:"algorithm"`

	// Dynamic makes send-recv a transfer from rank 0 to Peer, which learns the
	// size from a count that is sent first. The settings down to SpinCycles apply only to it.
	Dynamic bool `json:"dynamic"`
	Peer    int  `json:"peer"`
	// Shape is the trailing dimensions, such as 3,224,224. It may be empty.
	Shape string `json:"shape"`
	// Rings is the number of communicators that take turns.
	Rings int `json:"rings"`
	// Stream is compute, to queue each transfer behind a kernel of SpinCycles,
	// or comm, to give the transfers a stream of their own.
	Stream     string `json:"stream"`
	SpinCycles uint64 `json:"spin_cycles"`

	// Reduction is sum, prod, max or min. Empty means sum.
	Reduction string `json:"reduction"`
}

// DefaultCollective returns the settings of `gpuspin collective all-reduce`.
func DefaultCollective() CollectiveConfig {
	return CollectiveConfig{
		Operation: "all-reduce", Type: "int32", SizeBytes: 32 << 20, Iterations: 20, Warmup: 10,
		Check: true, GraphLaunches: 15, Average: "mean", Algorithm: "library",
		Peer: 1, Rings: 1, Stream: "comm", SpinCycles: 40000, Reduction: "sum",
	}
}

func (CollectiveConfig) workload() Workload { return Collective }

// CollectiveDetail holds one size's figures. They are the whole job's, and so
// alike in the run of every rank, but for those named Rank. The run's Totals
// are the rank's own: its algorithm bandwidth out of place, and the wrong
// elements that it received.
type CollectiveDetail struct {
	// Library is such as "NCCL 2.28.9", and nil for a lone rank on the CPU.
	Library      *string `json:"library"`
	Ranks        int     `json:"ranks"`
	RanksPerNode int     `json:"ranks_per_node"`
	// SizeBytes is the larger of a rank's input and output, in whole elements.
	SizeBytes uint64 `json:"size_bytes"`
	// Count is the elements of the whole message, or of one rank's part where
	// the operation splits it.
	Count uint64 `json:"count"`
	// Rows is what the peer of a dynamic transfer made of the count.
	Rows       *uint64           `json:"rows,omitempty"`
	OutOfPlace *CollectiveTiming `json:"out_of_place"`
	// InPlace is nil for a dynamic transfer.
	InPlace *CollectiveTiming `json:"in_place"`
	// RankWork is what this rank issued for the run, timed or not. The first
	// run includes the work of setting the job up.
	RankWork CollectiveWork `json:"rank_work"`
}

// CollectiveTiming is the cost of one operation.
type CollectiveTiming struct {
	TimeNs                      float64 `json:"time_ns"`
	AlgorithmGigabytesPerSecond float64 `json:"algorithm_gigabytes_per_second"`
	BusGigabytesPerSecond       float64 `json:"bus_gigabytes_per_second"`
	// Wrong counts elements over all ranks, and is nil if they were not checked.
	Wrong *uint64 `json:"wrong"`
	// RankTimeNs is nil on a rank that took no part.
	RankTimeNs *float64 `json:"rank_time_ns"`
}

// CollectiveWork counts what a profiler may see of a run. How many kernels and
// copies a library call makes is up to the library.
type CollectiveWork struct {
	// Calls are collectives and groups of sends and receives. They include
	// those that line the ranks up and exchange their figures.
	Calls   uint64 `json:"calls"`
	Copies  uint64 `json:"copies"`
	Kernels uint64 `json:"kernels"`
}
