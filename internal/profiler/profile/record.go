// Package profile reads the traces that GPU profilers write.
//
// Each format has one reader, chosen by the file's content. Readers stream, and
// all give the same [Record]. A record says which of its fields the trace held,
// so that a caller never takes an absent value for a zero.
package profile

// Kind is what a record describes.
type Kind uint8

// The kinds of record.
const (
	Kernel Kind = iota
	Mark
	Range
	Copy
	// Call is a call to the GPU runtime or driver. Its [Role] says what it does.
	Call
)

// Fields is a set of the optional fields of a [Record].
type Fields uint16

// The optional fields.
const (
	// HasDuration means that EndNs - StartNs is the record's duration.
	HasDuration Fields = 1 << iota
	// HasStart means that StartNs is also a point on the trace's clock.
	HasStart
	HasProcess
	HasThread
	HasStream
	HasDevice
	HasGrid
	HasBlock
	HasDispatch
	HasCorrelation
	HasBytes
	// HasAxes means that GridAxes and BlockAxes are known too.
	HasAxes
	HasNode

	HasTimes = HasStart | HasDuration
)

// Has reports whether the set holds all of want.
func (f Fields) Has(want Fields) bool { return f&want == want }

// Record is one kernel, marker, copy or call. Its ids are the profiler's own.
type Record struct {
	Source *Source
	Kind   Kind
	Role   Role
	Fields Fields
	// Failed is true for a call that the trace shows to have returned an error.
	Failed bool
	// Unclosed is true for a range that the trace shows as never ended.
	Unclosed bool
	// Name is a kernel's name as the trace spells it, a marker's text, a call's
	// function, or a copy's direction: h2d, d2h, d2d, peer, h2h, or empty if unknown.
	Name           string
	StartNs, EndNs int64
	// Thread is the host thread that launched or marked. Without HasProcess,
	// Process may still tell the processes of one file apart.
	Process, Thread, Stream, Device int64
	// Grid is in blocks and Block in threads, each over all three dimensions.
	Grid, Block         int64
	GridAxes, BlockAxes Axes
	// Dispatch is a number that the profiler gives to one kernel of a process.
	Dispatch int64
	// Correlation links a kernel or a copy to the call that made it. A graph's
	// kernels share one. See [Source.LooseCorrelation].
	Correlation int64
	// Node is the id of the graph node that a kernel ran as.
	Node int64
	// BytesError is how far rounding in the trace may have moved Bytes.
	Bytes, BytesError int64
}

// Axes are the x, y and z of a grid or a block.
type Axes [3]int64

func (r *Record) set(field Fields, to *int64, n number) {
	if n.known {
		r.Fields |= field
		*to = n.value
	}
}

func (r *Record) setTimes(start, end number) {
	r.set(HasStart, &r.StartNs, start)
	if start.known {
		r.set(HasDuration, &r.EndNs, end)
	}
}

// setThread takes 0 for unknown, which is how AMD's tools write it.
func (r *Record) setThread(thread number) {
	if thread.value != 0 {
		r.set(HasThread, &r.Thread, thread)
	}
}

// setCorrelation takes 0 for unknown.
func (r *Record) setCorrelation(id number) {
	if id.value != 0 {
		r.set(HasCorrelation, &r.Correlation, id)
	}
}

// setWorkItems takes a geometry whose grid counts threads, as AMD's does.
func (r *Record) setWorkItems(grid, block [3]number) {
	if block[0].known {
		r.setGeometry(inBlocks(grid, block), block)
	}
}

func inBlocks(threads, block [3]number) [3]number {
	for axis := range threads {
		if size := block[axis].value; size > 0 {
			threads[axis].value = (threads[axis].value + size - 1) / size
		}
	}
	return threads
}

// setGeometry takes a grid in blocks. Where only x is known, it is the product of all three.
func (r *Record) setGeometry(grid, block [3]number) {
	r.set(HasGrid, &r.Grid, product(grid[:]))
	r.set(HasBlock, &r.Block, product(block[:]))
	if grid[0].known && grid[1].known && block[0].known && block[1].known {
		r.Fields |= HasAxes
		r.GridAxes = Axes{grid[0].value, grid[1].value, grid[2].or(known(1)).value}
		r.BlockAxes = Axes{block[0].value, block[1].value, block[2].or(known(1)).value}
	}
}

// markerKind tells a mark from a range by its times.
func (r *Record) markerKind() Kind {
	if r.StartNs == r.EndNs {
		return Mark
	}
	return Range
}

// Source describes one file of a trace.
type Source struct {
	Path   string `json:"path"`
	Format string `json:"format"`
	// Dropped is how many records the profiler says it lost, or nil if it does not say.
	Dropped *uint64 `json:"dropped"`
	// Notes are what the reader saw that may explain missing records.
	Notes []string `json:"notes,omitempty"`
	// Group is the same for files that one profiling session wrote side by side.
	Group int `json:"-"`
	// OneProcess is true where records without a process id are never of two
	// processes, or differ in Record.Process if they are.
	OneProcess bool `json:"-"`
	// ZeroStream is true where stream 0 may mean that the profiler did not know.
	ZeroStream bool `json:"-"`
	// Markers, Copies and Calls are true where the file shows that the profiler was
	// collecting them, even if it holds none.
	Markers bool `json:"-"`
	Copies  bool `json:"-"`
	Calls   bool `json:"-"`
	// AllCalls is true where a profiler that traces calls leaves out no launch,
	// sync or copy call.
	AllCalls bool `json:"-"`
	// LooseCorrelation is true where a kernel has the id of the innermost thing
	// that was traced on its thread. That is its launch call only if calls were
	// traced and the HSA calls inside them were not. Otherwise ids may repeat.
	LooseCorrelation bool `json:"-"`
	// Lacks is what the format cannot hold, however the profiler is run.
	Lacks Lacks `json:"-"`
	// Replayed is true where the profiler runs each kernel alone, and maybe many
	// times, so that its durations are not those of the run.
	Replayed bool `json:"-"`
	// ResolutionNs is the step to which times were rounded, or 0.
	ResolutionNs int64 `json:"-"`
}

// Lacks is a set of things that a format has no place for.
type Lacks uint16

// What a format may lack.
const (
	NoProcess Lacks = 1 << iota
	NoThread
	NoStream
	NoTimes
	NoCorrelation
	NoGeometry
	// NoMarks and NoRanges are about NVTX and roctx marks and start/stop ranges.
	NoMarks
	NoRanges
	NoLaunchCalls
	NoSyncCalls
	NoCopies
	NoCopySizes
	NoDropCount

	// noHost is for a format that lists only the device's work.
	noHost = NoMarks | NoRanges | NoLaunchCalls | NoSyncCalls | NoDropCount
)
