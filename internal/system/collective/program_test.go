package collective

import (
	"math"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/gpuspin/gpuspin/test/seeded"
)

// simulate runs every rank's program on int64 data, with exchanges that block
// until the peer is there, as large ones do. It returns the ranks' outputs.
func simulate(m Message, programs []Program) [][]byte {
	wires := make([]chan []int64, m.Ranks*m.Ranks)
	for i := range wires {
		wires[i] = make(chan []int64)
	}
	outputs := make([][]byte, m.Ranks)
	var ranks sync.WaitGroup
	for rank, program := range programs {
		var buffers [Buffers][]byte
		for i := range buffers {
			buffers[i] = make([]byte, m.Bytes())
		}
		raw := func(r Region) []byte { return buffers[r.Buffer][r.Offset*8:][: r.Count*8 : r.Count*8] }
		at := func(r Region) []int64 { return view[int64](raw(r)) }
		m.Generate(raw(program.Input), rank, 0)
		outputs[rank] = raw(program.Output)
		ranks.Go(func() {
			for _, step := range program.Steps {
				switch step.Action {
				case Copy:
					copy(at(step.Out), at(step.In))
				case Add:
					for i := range step.Out.Count {
						at(step.Out)[i] = combine(m.Reduction, at(step.In)[i], at(step.Other)[i])
					}
				case Exchange:
					var sending sync.WaitGroup
					if step.To != Nobody {
						sending.Go(func() { wires[rank*m.Ranks+step.To] <- slices.Clone(at(step.In)) })
					}
					if step.From != Nobody {
						if data := <-wires[step.From*m.Ranks+rank]; len(data) == step.Out.Count {
							copy(at(step.Out), data)
						}
					}
					sending.Wait()
				}
			}
		})
	}
	ranks.Wait()
	return outputs
}

func combine[T int64 | float64](r Reduction, a, b T) T {
	return map[Reduction]T{Sum: a + b, Prod: a * b, Max: max(a, b), Min: min(a, b)}[r]
}

// definition is each operation as a textbook gives it.
func definition(m Message, rank int) (output []int64) {
	inputs := make([][]int64, m.Ranks)
	sum := make([]int64, m.Elements())
	for source := range inputs {
		data := make([]byte, m.Bytes())
		m.Generate(data, source, 0)
		inputs[source] = view[int64](data)
		for i, value := range inputs[source] {
			if source > 0 {
				value = combine(m.Reduction, sum[i], value)
			}
			sum[i] = value
		}
		switch m.Operation {
		case AllGather:
			output = append(output, inputs[source][:m.Count]...)
		case AllToAll:
			output = append(output, inputs[source][rank*m.Count:][:m.Count]...)
		}
	}
	switch m.Operation {
	case AllReduce, Reduce:
		return sum
	case ReduceScatter:
		return sum[rank*m.Count:][:m.Count]
	case Broadcast:
		return inputs[0]
	case SendRecv:
		return inputs[(rank+m.Ranks-1)%m.Ranks]
	}
	return output
}

func TestRingAndExpectationMatchTheDefinition(t *testing.T) {
	for _, operation := range Operations {
		rapid.Check(t, func(t *rapid.T) {
			m := NewMessage(operation, Int64, rapid.IntRange(1, 9).Draw(t, "ranks"), rapid.Uint64Range(0, 2000).Draw(t, "bytes"))
			m.Reduction = rapid.SampledFrom(Reductions).Draw(t, "reduction")
			inPlace := rapid.Bool().Draw(t, "in place")
			var programs []Program
			for rank := range m.Ranks {
				programs = append(programs, m.Program(rank, Ring, inPlace))
			}
			for rank, output := range simulate(m, programs) {
				if operation == Reduce && rank > 0 && m.Expected(rank) == nil {
					continue
				}
				var expected []byte
				for _, part := range m.Expected(rank) {
					data := make([]byte, part.Count*8)
					m.Generate(data, part.Source, part.First)
					expected = append(expected, data...)
				}
				if want := definition(m, rank); !slices.Equal(view[int64](output), want) || !slices.Equal(view[int64](expected), want) {
					t.Fatalf("%s, rank %d:\nring       %v\nexpected   %v\ndefinition %v", operation, rank, view[int64](output), view[int64](expected), want)
				}
			}
		})
	}
}

func numbers(t Type, data []byte) (values []float64) {
	for i := range len(data) / t.Size() {
		switch t {
		case Int32:
			values = append(values, float64(view[int32](data)[i]))
		case Float16:
			half := view[uint16](data)[i]
			values = append(values, math.Ldexp(float64(1024+half&1023), int(half>>10)-25))
		case BFloat16:
			values = append(values, float64(math.Float32frombits(uint32(view[uint16](data)[i])<<16)))
		case Float32:
			values = append(values, float64(view[float32](data)[i]))
		case Float64:
			values = append(values, view[float64](data)[i])
		}
	}
	return values
}

// reduced combines the elements of all ranks but one, which may be Nobody.
func reduced(t *testing.T, m Message, by Reduction, without int) (total []float64) {
	data := make([]byte, m.Bytes())
	for rank := range m.Ranks {
		m.Generate(data, rank, 5)
		values := numbers(m.Type, data)
		if slices.ContainsFunc(values, func(v float64) bool { return v < 1 || v != math.Trunc(v) }) {
			t.Fatalf("%+v, rank %d: %v", m, rank, values)
		}
		if rank == without {
			continue
		}
		for i := range total {
			values[i] = combine(by, total[i], values[i])
		}
		total = values
	}
	return total
}

func TestReductionsAreExactInEveryType(t *testing.T) {
	for kind, most := range map[Type]float64{Int32: math.MaxInt32, Float16: 2048, BFloat16: 256, Float32: 1 << 24, Float64: 1 << 53} {
		for _, reduction := range Reductions {
			for _, ranks := range []int{1, 2, 3, 8, 100, min(kind.MaxRanks(), 1024)} {
				m := Message{AllReduce, kind, ranks, 100, reduction}
				data, want := make([]byte, m.Bytes()), reduced(t, m, reduction, Nobody)
				m.Generate(data, Reduced, 5)
				if !slices.Equal(numbers(kind, data), want) || slices.Max(want) > most {
					t.Errorf("%+v: expected %v, and the inputs give %v", m, numbers(kind, data), want)
				}
			}
		}
	}
}

func TestALostRankOrAnotherReductionDiffers(t *testing.T) {
	for _, reduction := range Reductions {
		m := Message{AllReduce, BFloat16, 5, 20, reduction}
		want := reduced(t, m, reduction, Nobody)
		for rank := range m.Ranks {
			if slices.Equal(reduced(t, m, reduction, rank), want) {
				t.Errorf("%s is the same without rank %d", reduction, rank)
			}
		}
		for _, other := range Reductions {
			if other != reduction && slices.Equal(reduced(t, m, other, Nobody), want) {
				t.Errorf("%s would pass for %s", other, reduction)
			}
		}
	}
}

func TestMisplacedDataDiffers(t *testing.T) {
	for _, kind := range Types {
		m := Message{ReduceScatter, kind, 4, 1024, Sum}
		generate := func(source, first int) []byte {
			data := make([]byte, m.Count*kind.Size())
			m.Generate(data, source, first)
			return data
		}
		want, flipped := generate(1, 0), generate(1, 0)
		flipped[len(flipped)-1] ^= 1
		for name, c := range map[string]struct {
			data        []byte
			least, most uint64
		}{
			"the same": {generate(1, 0), 0, 0}, "a flipped bit": {flipped, 1, 1}, "zeros": {make([]byte, len(want)), 1024, 1024},
			"another rank's": {generate(2, 0), 1024, 1024}, "shifted": {generate(1, 1), 960, 1024}, "another part": {generate(1, 1024), 960, 1024},
		} {
			if got := kind.Differing(c.data, want); got < c.least || got > c.most {
				t.Errorf("%s, %s: %d elements differ", kind, name, got)
			}
		}
	}
}

func TestSizesAndBusFactors(t *testing.T) {
	for _, c := range []struct {
		operation Operation
		count     int
		bytes     uint64
		factor    float64
	}{
		{AllReduce, 250, 1000, 1.5}, {AllGather, 60, 960, 0.75}, {ReduceScatter, 60, 960, 0.75},
		{AllToAll, 60, 960, 0.75}, {Broadcast, 250, 1000, 1}, {SendRecv, 250, 1000, 1}, {Reduce, 250, 1000, 1},
	} {
		if m := NewMessage(c.operation, Float32, 4, 1003); m.Count != c.count || m.Bytes() != c.bytes || c.operation.BusFactor(4) != c.factor {
			t.Errorf("%s: count %d, %d bytes, factor %v", c.operation, m.Count, m.Bytes(), c.operation.BusFactor(4))
		}
	}
}
