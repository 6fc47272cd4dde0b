package emulator

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"
)

func onEachChip(t *testing.T, test func(*testing.T, *machine)) { withSource(t, "amd", test) }

func withSource(t *testing.T, source string, test func(*testing.T, *machine)) {
	for _, chip := range []string{"gfx90a", "gfx942", "gfx950"} {
		t.Run(chip, func(t *testing.T) { test(t, load(t, codeObjects(t, source)[chip])) })
	}
}

type ring struct {
	data []byte
	args spinArgs
}

func (m *machine) ring(counter, shift uint32) *ring {
	data := make([]byte, recordBytes<<shift)
	return &ring{data, spinArgs{ring: m.place(data), counter: counter, shift: shift}}
}

func (r *ring) at(slot int) record { return decodeRecord(r.data[slot*recordBytes:]) }

func (m *machine) counter(index uint32) []byte {
	return m.memory(m.symbols["gpuspin_counters"]+uint64(index)*counterBytes, 4)
}

func TestEachLaunchSignsOnce(t *testing.T) {
	onEachChip(t, func(t *testing.T, m *machine) {
		r := m.ring(0, 5)
		slot := 0
		for _, shape := range [][2]int{{1, 1}, {1, 64}, {2, 65}, {128, 32}, {3, 1024}} {
			for _, mode := range []spinArgs{{}, {spin: 130}, {spin: 3, flags: onWallClock}, {flags: earlyRelease}} {
				r.args.id, r.args.spin, r.args.flags = uint32(1000+slot), mode.spin, mode.flags
				start := m.now
				m.launch(spinSymbol, shape[0], shape[1], r.args.bytes())
				got := r.at(slot)
				if m.stored != 4+recordBytes || got.id != uint64(r.args.id) || got.start != start || got.startLap != 1 || got.durationLap != 1 {
					t.Errorf("shape %v, %+v at %d: stored %d bytes, record %+v", shape, r.args, start, m.stored, got)
				}
				slot++
			}
		}
		if got := binary.LittleEndian.Uint32(m.counter(0)); int(got) != slot || r.at(slot) != (record{}) {
			t.Errorf("after %d launches: counter %d, next record %+v", slot, got, r.at(slot))
		}
	})
}

func TestStreamsKeepTheirOwnCounters(t *testing.T) {
	onEachChip(t, func(t *testing.T, m *machine) {
		rings := []*ring{m.ring(0, 2), m.ring(1, 2), m.ring(maxStreams-1, 2)}
		for slot := range 3 {
			for i, r := range rings {
				r.args.id = uint32(1 + 10*i + slot)
				m.launch(spinSymbol, 1, 1, r.args.bytes())
				if got, count := r.at(slot), binary.LittleEndian.Uint32(m.counter(r.args.counter)); got.id != uint64(r.args.id) || int(count) != slot+1 {
					t.Errorf("%+v: counter %d, slot %d holds %+v", r.args, count, slot, got)
				}
			}
		}
	})
}

func TestRingWraps(t *testing.T) {
	onEachChip(t, func(t *testing.T, m *machine) {
		// From the start, over the lap's own wrap, and over the counter's.
		for _, first := range []uint32{0, 255*8 - 4, math.MaxUint32 - 10} {
			r := m.ring(7, 3)
			binary.LittleEndian.PutUint32(m.counter(7), first)
			for n := range uint32(30) {
				r.args.id = n
				m.launch(spinSymbol, 1, 32, r.args.bytes())
				lap := uint64(uint8((first+n)/8 + 1))
				if got := r.at(int((first + n) % 8)); got.id != uint64(n) || got.startLap != lap || got.durationLap != lap {
					t.Fatalf("slot %d: %+v, want id %d and lap %d", first+n, got, n, lap)
				}
			}
		}
	})
}

func TestFieldsStayInTheirBits(t *testing.T) {
	onEachChip(t, func(t *testing.T, m *machine) {
		r := m.ring(0, 2)
		for slot, c := range []struct {
			id        uint32
			now, tick uint64
			want      record
		}{
			{math.MaxUint32, 5, 1, record{1, 1, maxID, 5, 1}},
			{0, math.MaxUint64, 2, record{1, 1, 0, maxStart, 2}},
			{0, 0, maxDuration - 1, record{1, 1, 0, 0, maxDuration - 1}},
			{0, 0, 1 << 60, record{1, 1, 0, 0, maxDuration}},
		} {
			r.args.id, m.now, m.tick = c.id, c.now, c.tick
			m.launch(spinSymbol, 1, 1, r.args.bytes())
			if got := r.at(slot); got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		}
	})
}

func TestWallClockSpin(t *testing.T) {
	onEachChip(t, func(t *testing.T, m *machine) {
		for counter, c := range []struct{ spin, tick uint64 }{{1, 1}, {2000, 1}, {2000, 7}, {5 << 32, 1 << 28}} {
			r := m.ring(uint32(counter), 0)
			r.args.spin, r.args.flags = c.spin, onWallClock
			m.now, m.tick = 1<<32-100, c.tick // the clock's low word wraps on the way
			m.launch(spinSymbol, 2, 64, r.args.bytes())
			// The last look at the clock, and the one for the record, each add up to a tick.
			if got := r.at(0).duration; got < c.spin || got > c.spin+2*c.tick {
				t.Errorf("%+v: lasted %d", c, got)
			}
			if passed := m.now - r.at(0).start; passed < 2*c.spin || slices.Max(m.sleeps) != 0 {
				t.Errorf("%+v: two blocks took %d and slept %v", c, passed, m.sleeps)
			}
		}
	})
}

func TestCycleSpinSleepsLikeROCmsProgram(t *testing.T) {
	onEachChip(t, func(t *testing.T, m *machine) {
		r := m.ring(0, 0)
		for cycles, sleeps := range map[uint32]uint64{0: 0, 1: 0, 63: 0, 64: 1, 65: 2, 100: 37, 1000: 55, 40000: 625} {
			want := slices.Repeat([]uint64{sleeps}, 4)
			m.launch(bareSymbol, 2, 128, binary.LittleEndian.AppendUint32(nil, cycles))
			if !slices.Equal(m.sleeps, want) || m.stored != 0 {
				t.Errorf("bare kernel, %d cycles: slept %v and stored %d bytes; want %v and none", cycles, m.sleeps, m.stored, want)
			}
			r.args.spin = uint64(cycles)
			m.launch(spinSymbol, 2, 128, r.args.bytes())
			if got := r.at(0).duration; !slices.Equal(m.sleeps, want) || got != sleeps+1 {
				t.Errorf("spin kernel, %d cycles: slept %v in %d ticks; want %v", cycles, m.sleeps, got, want)
			}
		}
	})
}

func TestCopyMovesEachByteOnce(t *testing.T) {
	onEachChip(t, func(t *testing.T, m *machine) {
		for _, size := range []int{0, 1, 15, 16, 17, 1024, 20_011} {
			for _, shape := range [][2]int{{1, 1}, {1, 7}, {3, 96}, {2, 256}} {
				from, to := make([]byte, size), bytes.Repeat([]byte{garbage}, size)
				for i := range from {
					from[i] = byte(i%251 + i/251)
				}
				m.launch(copySymbol, shape[0], shape[1], copyArgs(m.place(to), m.place(from), uint64(size), shape[0], shape[1]))
				if !bytes.Equal(to, from) || m.stored != size {
					t.Errorf("%d bytes, shape %v: stored %d, equal %t", size, shape, m.stored, bytes.Equal(to, from))
				}
			}
		}
	})
}

// The emulator has no 16-bit arithmetic.
func TestAddReducesEachElement(t *testing.T) {
	onEachChip(t, func(t *testing.T, m *machine) {
		const repeats = 111
		encode := func(pair any) []byte {
			data, err := binary.Append(nil, binary.LittleEndian, pair)
			if err != nil {
				t.Fatal(err)
			}
			return bytes.Repeat(data, repeats)
		}
		// The outputs are in the order sum, product, maximum, minimum.
		for kind, c := range map[uint32]struct {
			a, b any
			out  [4]any
		}{
			int32Type:   {[]int32{-1, math.MaxInt32}, []int32{3, 1}, [4]any{[]int32{2, math.MinInt32}, []int32{-3, math.MaxInt32}, []int32{3, math.MaxInt32}, []int32{-1, 1}}},
			int64Type:   {[]int64{-1, math.MaxUint32}, []int64{3, 1}, [4]any{[]int64{2, 1 << 32}, []int64{-3, math.MaxUint32}, []int64{3, math.MaxUint32}, []int64{-1, 1}}},
			float32Type: {[]float32{1.5, -4}, []float32{2, -5}, [4]any{[]float32{3.5, -9}, []float32{3, 20}, []float32{2, -4}, []float32{1.5, -5}}},
			float64Type: {[]float64{1.5, 1 << 40}, []float64{2, 3}, [4]any{[]float64{3.5, 1<<40 + 3}, []float64{3, 3 << 40}, []float64{2, 1 << 40}, []float64{1.5, 3}}},
		} {
			for reduction, out := range c.out {
				want := encode(out)
				got := bytes.Repeat([]byte{garbage}, len(want))
				m.launch(addSymbol, 2, 48, addArgs(m.place(got), m.place(encode(c.a)), m.place(encode(c.b)), 2*repeats, kind, uint32(reduction), 2, 48))
				if !bytes.Equal(got, want) || m.stored != len(want) {
					t.Errorf("type %d, reduction %d: stored %d bytes, starting % x; want % x", kind, reduction, m.stored, got[:16], want[:16])
				}
			}
		}
	})
}
