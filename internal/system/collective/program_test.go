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
						at(step.Out)[i] = at(step.In)[i] + at(step.Other)[i]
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

// definition is each operation as a textbook gives it.
func definition(m Message, rank int) (output []int64) {
	inputs := make([][]int64, m.Ranks)
	sum := make([]int64, m.Elements())
	for source := range inputs {
		data := make([]byte, m.Bytes())
		m.Generate(data, source, 0)
		inputs[source] = view[int64](data)
		for i, value := range inputs[source] {
			sum[i] += value
		}
		switch m.Operation {
		case AllGather:
			output = append(output, inputs[source][:m.Count]...)
		case AllToAll:
			output = append(output, inputs[source][rank*m.Count:][:m.Count]...)
		}
	}
	switch m.Operation {
	case AllReduce:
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
			inPlace := rapid.Bool().Draw(t, "in place")
			var programs []Program
			for rank := range m.Ranks {
				programs = append(programs, m.Program(rank, Ring, inPlace))
			}
			for rank, output := range simulate(m, programs) {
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
		case Float32:
			values = append(values, float64(view[float32](data)[i]))
		case Float64:
			values = append(values, view[float64](data)[i])
		}
	}
	return values
}

func TestSumsAreExactInEveryType(t *testing.T) {
	for kind, most := range map[Type]float64{Int32: math.MaxInt32, Float16: 2048, Float32: 1 << 24, Float64: 1 << 53} {
		for _, ranks := range []int{1, 2, 3, 8, 100, Float16.MaxRanks()} {
			m := Message{AllReduce, kind, ranks, 300}
			data, sum := make([]byte, m.Bytes()), make([]float64, m.Count)
			for rank := range ranks {
				m.Generate(data, rank, 5)
				for i, value := range numbers(kind, data) {
					sum[i] += value
					if value < 1 || value != math.Trunc(value) || sum[i] > most {
						t.Fatalf("%s, rank %d of %d: element %v, sum %v", kind, rank, ranks, value, sum[i])
					}
				}
			}
			if m.Generate(data, Sum, 5); !slices.Equal(numbers(kind, data), sum) {
				t.Errorf("%s, %d ranks: the expected sum is not the sum", kind, ranks)
			}
		}
	}
}

func TestMisplacedDataDiffers(t *testing.T) {
	for _, kind := range Types {
		m := Message{ReduceScatter, kind, 4, 1024}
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
			"another rank's": {generate(2, 0), 1024, 1024}, "shifted": {generate(1, 1), 1000, 1024}, "another part": {generate(1, 1024), 1000, 1024},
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
		{AllToAll, 60, 960, 0.75}, {Broadcast, 250, 1000, 1}, {SendRecv, 250, 1000, 1},
	} {
		if m := NewMessage(c.operation, Float32, 4, 1003); m.Count != c.count || m.Bytes() != c.bytes || c.operation.BusFactor(4) != c.factor {
			t.Errorf("%s: count %d, %d bytes, factor %v", c.operation, m.Count, m.Bytes(), c.operation.BusFactor(4))
		}
	}
}
