package emulator

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/sarchlab/mgpusim/v4/amd/insts"
)

// This file supplies the instructions that mgpusim lacks, after AMD's CDNA 3
// instruction set reference. A compiler that emits another stops the test by name.

// The decoder reads each of these as a known instruction with the same operands.
var undecoded = []struct {
	name                string
	mask, bits, standIn uint32
}{
	{"global_atomic_add", 0xfdfdc000, 0xdd098000, 0xdc718000}, // returning; as global_store_dword
	{"buffer_wbl2", 0xfdfc0000, 0xe0a00000, 0xdc700000},       // as global_store_dword
	{"v_or3_b32", 0xffffff00, 0xd2020000, 0xd1c80000},         // as v_bfe_u32
	{"v_pk_mov_b32", 0xffffff00, 0xd3b35000, 0xd2810000},      // op_sel:[0,1]; as v_mul_f64
}

func (m *machine) decode(address uint64) (name string, inst *insts.Inst) {
	code := slices.Clone(m.memory(address, 8))
	word := binary.LittleEndian.Uint32(code)
	for _, u := range undecoded {
		if word&u.mask == u.bits {
			name = u.name
			binary.LittleEndian.PutUint32(code, word&^u.mask|u.standIn)
		}
	}
	inst, err := m.decoder.Decode(code)
	if err != nil {
		m.t.Fatalf("% x: %v", code, err)
	}
	if name == "" {
		name = inst.InstName
	}
	// The decoder gives the short form of a 64-bit comparison 32-bit operands.
	if inst.FormatType == insts.VOPC && strings.HasSuffix(name, "64") {
		inst.Src0.RegCount, inst.Src1.RegCount = 2, 2
	}
	return name, inst
}

// supply executes the wave's instruction if mgpusim cannot.
func (m *machine) supply(w *wave, name string) bool {
	inst := w.inst
	switch {
	case name == "s_memrealtime":
		inst.Data.RegCount = 2
		w.WriteOperand(inst.Data, 0, m.now)
		m.now += m.tick
	case name == "buffer_wbl2": // there is no cache to write back
	case name == "s_sleep":
		w.sleeps += uint64(inst.SImm16.IntValue)
		m.now += m.tick
	case name == "s_cmp_eq_u64":
		w.setCondition(w.wide(inst.Src0, 0) == w.wide(inst.Src1, 0))
	case name == "s_cmp_ne_u64":
		w.setCondition(w.wide(inst.Src0, 0) != w.wide(inst.Src1, 0))
	case name == "s_bitcmp0_b32":
		w.setCondition(w.ReadOperand(inst.Src0, 0)>>(w.ReadOperand(inst.Src1, 0)&31)&1 == 0)
	case name == "v_cmp_gt_u64" && inst.FormatType == insts.VOP3a:
		var mask uint64
		for lane := range w.active() {
			if w.wide(inst.Src0, lane) > w.wide(inst.Src1, lane) {
				mask |= 1 << lane
			}
		}
		inst.Dst.RegCount = 2
		w.WriteOperand(inst.Dst, 0, mask)
	case name == "v_cmp_gt_i64":
		w.compare(func(lane int) bool { return int64(w.wide(inst.Src0, lane)) > int64(w.wide(inst.Src1, lane)) })
	case name == "v_cmp_lt_i64":
		w.compare(func(lane int) bool { return int64(w.wide(inst.Src0, lane)) < int64(w.wide(inst.Src1, lane)) })
	case name == "v_cmp_lt_f64":
		w.compare(func(lane int) bool {
			return math.Float64frombits(w.wide(inst.Src0, lane)) < math.Float64frombits(w.wide(inst.Src1, lane))
		})
	case name == "v_mad_u64_u32": // mgpusim writes only the low half
		inst.Dst.RegCount = 2
		for lane := range w.active() {
			w.WriteOperand(inst.Dst, lane, uint64(uint32(w.ReadOperand(inst.Src0, lane)))*uint64(uint32(w.ReadOperand(inst.Src1, lane)))+w.wide(inst.Src2, lane))
		}
	case name == "v_or3_b32":
		for lane := range w.active() {
			w.WriteOperand(inst.Dst, lane, w.ReadOperand(inst.Src0, lane)|w.ReadOperand(inst.Src1, lane)|w.ReadOperand(inst.Src2, lane))
		}
	case name == "v_movrelsd_b32": // an older chip's name for the opcode of v_mov_b64
		inst.Dst.RegCount = 2
		for lane := range w.active() {
			w.WriteOperand(inst.Dst, lane, w.wide(inst.Src0, lane))
		}
	case name == "v_pk_mov_b32":
		const low = 1<<32 - 1
		for lane := range w.active() {
			w.WriteOperand(inst.Dst, lane, w.wide(inst.Src0, lane)&low|w.wide(inst.Src1, lane)&^low)
		}
	case name == "global_atomic_add":
		for lane := range w.active() {
			old := binary.LittleEndian.Uint32(m.memory(w.address(lane), 4))
			m.Write(0, w.address(lane), binary.LittleEndian.AppendUint32(nil, old+uint32(w.ReadOperand(inst.Data, lane))))
			w.WriteOperand(inst.Dst, lane, uint64(old))
		}
	case name == "flat_store_byte":
		for lane := range w.active() {
			m.Write(0, w.address(lane), w.ReadOperandBytes(inst.Data, lane, 1))
		}
	default:
		return false
	}
	return true
}

func (w *wave) active() iter.Seq[int] {
	return func(yield func(int) bool) {
		for lane := range lanes {
			if w.EXEC()>>lane&1 != 0 && !yield(lane) {
				return
			}
		}
	}
}

// compare is the short form of a comparison, which writes VCC.
func (w *wave) compare(holds func(lane int) bool) {
	var mask uint64
	for lane := range w.active() {
		if holds(lane) {
			mask |= 1 << lane
		}
	}
	w.SetVCC(mask)
}

func (w *wave) setCondition(holds bool) {
	w.SetSCC(0)
	if holds {
		w.SetSCC(1)
	}
}

func (w *wave) wide(operand *insts.Operand, lane int) uint64 {
	pair := *operand
	pair.RegCount = 2
	return w.ReadOperand(&pair, lane)
}

func (w *wave) address(lane int) uint64 {
	const noBase = 0x7f
	address := w.ReadOperand(w.inst.Addr, lane) + uint64(int32(w.inst.Offset0))
	if base := int(w.inst.SAddr.IntValue); base != noBase {
		address += w.ReadOperand(insts.NewSRegOperand(base, base, 2), 0)
	}
	return address
}
