package collective

// Buffer names one of a rank's buffers. Each holds a whole message.
type Buffer int

// The buffers. An operation in place does not touch Source.
const (
	Source Buffer = iota
	Target
	Scratch
	Buffers = iota
)

// Region is Count elements of a buffer.
type Region struct {
	Buffer        Buffer
	Offset, Count int
}

// piece cuts a region into n pieces, as equal as they can be, and returns the
// one at index modulo n.
func (r Region) piece(index, n int) Region {
	index = (index%n + n) % n
	start := func(i int) int { return r.Count/n*i + min(i, r.Count%n) }
	return Region{r.Buffer, r.Offset + start(index), start(index+1) - start(index)}
}

// Action is what a step does.
type Action int

// The actions.
const (
	Call     Action = iota // the library's own operation, from In to Out
	Exchange               // send In to To while receiving Out from From
	Copy                   // Out = In
	Add                    // Out = the reduction of In and Other
)

// Nobody as To or From leaves that half of an exchange out.
const Nobody = -1

// Step is one call on a rank.
type Step struct {
	Action         Action
	In, Out, Other Region
	To, From       int
}

// Request is a Call or an Exchange as a library takes it.
type Request struct {
	// Operation is SendRecv for an exchange.
	Operation Operation
	Type      Type
	Reduction Reduction
	// In and Out are addresses. For the other operations than SendRecv, both
	// counts are the message's Count.
	In, Out           uintptr
	InCount, OutCount int
	To, From          int
	InPlace           bool
}

// Algorithm says who does the operation.
type Algorithm int

// The algorithms. The two libraries differ in what they can do in place.
const (
	NCCL Algorithm = iota
	MPI
	Ring
)

// Program is one operation on one rank.
type Program struct {
	Input, Output Region
	Steps         []Step
}

// Program returns a rank's steps. Where an operation has no form in place, it
// receives into Scratch and copies that over its input.
func (m Message) Program(rank int, algorithm Algorithm, inPlace bool) Program {
	b := builder{rank: rank, ranks: m.Ranks}
	b.Input, b.Output = m.regions(rank, algorithm, inPlace)
	out := b.Output
	if inPlace && (m.Operation == SendRecv || m.Operation == AllToAll && algorithm != MPI) {
		out.Buffer = Scratch
	}
	switch {
	case algorithm == Ring && m.Ranks == 1:
		b.copy(b.Input, out)
	case m.Operation == SendRecv:
		b.step(Step{Action: Exchange, In: b.Input, To: b.peer(1), Out: out, From: b.peer(-1)})
	case algorithm == Ring:
		b.ring(m.Operation, b.Input, out)
	default:
		b.step(Step{Action: Call, In: b.Input, Out: out})
		if m.Operation == Broadcast && algorithm == MPI && rank == 0 {
			b.Steps[0].Out = b.Input // MPI_Bcast has one buffer.
			b.copy(b.Input, out)
		}
	}
	b.copy(out, b.Output)
	return b.Program
}

func (m Message) regions(rank int, algorithm Algorithm, inPlace bool) (in, out Region) {
	in, out = Region{Source, 0, m.Elements()}, Region{Target, 0, m.Elements()}
	own := 0
	if inPlace {
		in.Buffer, own = Target, rank*m.Count
	}
	switch {
	case m.Operation == AllGather:
		in.Offset, in.Count = own, m.Count
	case m.Operation == ReduceScatter && algorithm == MPI:
		out.Count = m.Count
	case m.Operation == ReduceScatter:
		out.Offset, out.Count = own, m.Count
	}
	return in, out
}

type builder struct {
	Program
	rank, ranks int
}

func (b *builder) step(s Step) { b.Steps = append(b.Steps, s) }

func (b *builder) peer(distance int) int { return (b.rank + distance + b.ranks) % b.ranks }

func (b *builder) copy(in, out Region) {
	if in != out && out.Count > 0 {
		b.step(Step{Action: Copy, In: in, Out: out})
	}
}
