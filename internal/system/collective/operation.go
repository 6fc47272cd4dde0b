// Package collective says what a collective does, apart from any library or
// device: the steps that a rank takes, and the data that it must end up with.
package collective

import "slices"

// Operation is a collective, by its name on the command line.
type Operation string

// The operations. The root of Broadcast and Reduce is rank 0, and in SendRecv
// every rank sends to the next.
const (
	AllReduce     Operation = "all-reduce"
	AllGather     Operation = "all-gather"
	ReduceScatter Operation = "reduce-scatter"
	Broadcast     Operation = "broadcast"
	Reduce        Operation = "reduce"
	AllToAll      Operation = "all-to-all"
	SendRecv      Operation = "send-recv"
)

// Operations lists them all.
var Operations = []Operation{AllReduce, AllGather, ReduceScatter, Broadcast, Reduce, AllToAll, SendRecv}

// Reduces reports whether the operation combines the ranks' elements.
func (o Operation) Reduces() bool { return o == AllReduce || o == ReduceScatter || o == Reduce }

// Reduction is how elements are combined, by its name on the command line.
type Reduction string

// The reductions.
const (
	Sum  Reduction = "sum"
	Prod Reduction = "prod"
	Max  Reduction = "max"
	Min  Reduction = "min"
)

// Reductions lists them all, in the order of ncclRedOp_t. The C code numbers them alike.
var Reductions = []Reduction{Sum, Prod, Max, Min}

// Number is the reduction's position in Reductions. The zero value is a sum.
func (r Reduction) Number() int { return max(slices.Index(Reductions, r), 0) }

// splits reports whether the message has a part for each rank.
func (o Operation) splits() bool {
	return slices.Contains([]Operation{AllGather, ReduceScatter, AllToAll}, o)
}

// BusFactor turns algorithm bandwidth into bus bandwidth, which can be compared
// with a link's speed whatever the number of ranks.
func (o Operation) BusFactor(ranks int) float64 {
	others := float64(ranks-1) / float64(ranks)
	switch {
	case o == AllReduce:
		return 2 * others
	case o.splits():
		return others
	}
	return 1
}

// Message is one size of an operation.
type Message struct {
	Operation Operation
	Type      Type
	Ranks     int
	// Count is the elements of the whole, or of one rank's part if it has parts.
	Count int
	// Reduction applies where the operation reduces.
	Reduction Reduction
}

// NewMessage returns the largest message that fits a size. Parts of 16 bytes or
// more are whole multiples of that, as libraries are slower on unaligned ones.
func NewMessage(o Operation, t Type, ranks int, bytes uint64) Message {
	if o.splits() {
		bytes /= uint64(ranks)
		if bytes >= 16 {
			bytes &^= 15
		}
	}
	return Message{o, t, ranks, int(bytes) / t.Size(), Sum}
}

// Elements is the size of the larger of a rank's input and output.
func (m Message) Elements() int {
	if m.Operation.splits() {
		return m.Count * m.Ranks
	}
	return m.Count
}

// Bytes is Elements in bytes.
func (m Message) Bytes() uint64 { return uint64(m.Elements() * m.Type.Size()) }
