package results

// StressConfig is the settings of a stress run. Start from [DefaultStress].
type StressConfig struct {
	// Seed is that of the first program. Each later one has the next.
	Seed uint64 `json:"seed"`
	// Programs is how many to run. DurationNs, if set, replaces it.
	Programs   uint64 `json:"programs"`
	DurationNs int64  `json:"duration_ns"`
	// Features lists those that programs may use, with commas. Empty means all
	// that the backend has.
	Features string `json:"features"`
	// Without lists features to leave out. An entry such as events+copies leaves
	// out only programs that have both.
	Without string `json:"without"`
	// Threads is the most that a program runs side by side, and Operations about
	// the most lines that it has.
	Threads    int `json:"threads"`
	Operations int `json:"operations"`
	// HangNs, if set, is how long a program may go without progress before it has
	// hung. A pause or a resume still gets the whole stall timeout.
	HangNs int64 `json:"hang_ns"`
	// Program is a file to run in place of generated programs.
	Program string `json:"program"`
}

// DefaultStress returns the settings of `gpuspin stress`.
func DefaultStress() StressConfig {
	return StressConfig{Seed: 1, Programs: 100, Threads: 8, Operations: 80}
}

func (StressConfig) workload() Workload { return Stress }

// StressDetail is what a stress run did besides kernels. A run ends with the
// first program that fails.
type StressDetail struct {
	// Programs counts those that ran to a verdict.
	Programs uint64 `json:"programs"`
	// Operations counts each repeat and each copy of a thread.
	Operations    uint64 `json:"operations"`
	Copies        uint64 `json:"copies"`
	HostFunctions uint64 `json:"host_functions"`
	Memsets       uint64 `json:"memsets"`
	// Ordered counts the kernels whose order was checked. The rest sign the
	// ledger exactly as another that may run at the same time, and are only counted.
	Ordered uint64 `json:"ordered"`
	// Features were used, and Lacking were left out because the backend does not have them.
	Features []string       `json:"features"`
	Lacking  []string       `json:"lacking"`
	Failure  *StressFailure `json:"failure"`
}

// StressFailure is a program that failed.
type StressFailure struct {
	// Check is count, function, arguments, order, data, error, hang or crash.
	Check  string `json:"check"`
	Detail string `json:"detail"`
	// Lines are those of Text that Detail names.
	Lines []int `json:"lines,omitempty"`
	// Seed is nil for a program from a file.
	Seed   *uint64 `json:"seed"`
	Device int     `json:"device"`
	// Text is the whole program.
	Text string `json:"text"`
}

// The values of Fault.Blame.
const (
	BlameRuntime  = "runtime"
	BlameProfiler = "profiler"
)

// Fault is a failing stress program, cut down as far as time allowed.
type Fault struct {
	// Blame is runtime if the program fails with no profiler, and otherwise profiler.
	Blame  string `json:"blame"`
	Check  string `json:"check"`
	Detail string `json:"detail"`
	// Features, Threads and Operations describe the cut-down program.
	Features   []string `json:"features"`
	Threads    int      `json:"threads"`
	Operations int      `json:"operations"`
	// Seed is that of the program that first showed it, or nil for one from a file.
	Seed *uint64 `json:"seed"`
	// The cut-down program failed again in Reproduced of Tries runs.
	Reproduced int `json:"reproduced"`
	Tries      int `json:"tries"`
	// Minimal means that shrinking ended because nothing more could be taken out.
	Minimal bool `json:"minimal"`
	// Program and Source are the paths of its text and of the same in C++.
	Program string `json:"program"`
	Source  string `json:"source"`
}

// ProgramRun is one stress program in a records file. Its steps and work are
// numbered as gpuspin unrolls its text.
type ProgramRun struct {
	Text string
	// StartUnixNs is before the first step, and EndUnixNs after all work has ended.
	StartUnixNs, EndUnixNs int64
	Threads                []ProgramThread
	// Kernels have the number of their work as Sequence.
	Kernels []Kernel
}

// ProgramThread is one thread of a stress program.
type ProgramThread struct {
	OSThreadID int
	// BoundsUnixNs has the beginning of each step, and then the end of the last.
	BoundsUnixNs []int64
}

func (p *ProgramRun) encode(e *batchEncoder) {
	e.text(p.Text)
	e.time(p.StartUnixNs)
	e.time(p.EndUnixNs)
	e.number(uint64(len(p.Threads)))
	for _, thread := range p.Threads {
		e.number(uint64(thread.OSThreadID))
		e.number(uint64(len(thread.BoundsUnixNs)))
		for _, bound := range thread.BoundsUnixNs {
			e.time(bound)
		}
	}
	e.number(uint64(len(p.Kernels)))
	for _, k := range p.Kernels {
		e.span(k.Stream, k.Sequence, k.StartUnixNs, k.DurationNs)
	}
}

func decodeProgram(d *batchDecoder) *ProgramRun {
	p := &ProgramRun{Text: d.text(""), StartUnixNs: d.time(), EndUnixNs: d.time()}
	for range d.upTo(len(d.data)) {
		thread := ProgramThread{OSThreadID: d.upTo(maxIndex)}
		for range d.upTo(len(d.data)) {
			thread.BoundsUnixNs = append(thread.BoundsUnixNs, d.time())
		}
		p.Threads = append(p.Threads, thread)
	}
	for range d.upTo(len(d.data)) {
		p.Kernels = append(p.Kernels, d.span())
	}
	return p
}
