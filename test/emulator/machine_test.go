package emulator

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"math/bits"
	"slices"
	"testing"

	"github.com/sarchlab/akita/v4/mem/vm"
	"github.com/sarchlab/mgpusim/v4/amd/emu"
	"github.com/sarchlab/mgpusim/v4/amd/emu/cdna3"
	"github.com/sarchlab/mgpusim/v4/amd/insts"
)

const (
	lanes   = 64
	garbage = 0xa5
)

// A machine is one GPU with one code object loaded. Its waves run one after another.
type machine struct {
	t       *testing.T
	regions []region
	symbols map[string]uint64
	decoder *insts.Disassembler
	alu     *cdna3.ALU

	// The wall clock reads now, and then moves on by tick. A sleep lasts one tick.
	now, tick uint64
	// sleeps has an entry for each wave of the last launch.
	sleeps []uint64
	// stored counts the bytes that the last launch wrote.
	stored int
}

type region struct {
	address uint64
	data    []byte
}

func load(t *testing.T, code []byte) *machine {
	t.Helper()
	m := &machine{t: t, symbols: map[string]uint64{}, decoder: insts.NewDisassembler(), now: 1 << 40, tick: 1}
	m.decoder.IsCDNA3 = true
	m.alu = cdna3.NewALU(m)

	file, err := elf.NewFile(bytes.NewReader(code))
	if err != nil {
		t.Fatal(err)
	}
	var image []byte
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_LOAD {
			image = append(image, make([]byte, segment.Vaddr+segment.Memsz-uint64(len(image)))...)
			copy(image[segment.Vaddr:], code[segment.Off:][:segment.Filesz])
		}
	}
	base := m.place(image)
	symbols, err := file.DynamicSymbols()
	if err != nil {
		t.Fatal(err)
	}
	for _, symbol := range symbols {
		m.symbols[symbol.Name] = base + symbol.Value
	}
	return m
}

// place maps data and returns its address. Each region starts just under a
// multiple of 4 GiB, so that a lost carry faults.
func (m *machine) place(data []byte) uint64 {
	address := uint64(0x7f00+2*len(m.regions))<<32 - 32
	m.regions = append(m.regions, region{address, data})
	return address
}

func (m *machine) memory(address, size uint64) []byte {
	for _, r := range m.regions {
		if address >= r.address && address+size <= r.address+uint64(len(r.data)) {
			return r.data[address-r.address:][:size]
		}
	}
	m.t.Fatalf("page fault: %d bytes at %#x", size, address)
	return nil
}

func (m *machine) Read(_ vm.PID, address, size uint64) []byte {
	return slices.Clone(m.memory(address, size))
}

func (m *machine) Write(_ vm.PID, address uint64, data []byte) {
	m.stored += copy(m.memory(address, uint64(len(data))), data)
}

// descriptor is the kernel descriptor of LLVM's AMDGPU usage guide.
type descriptor struct {
	GroupBytes, PrivateBytes, ArgumentBytes, _ uint32
	Entry                                      int64
	_                                          [20]byte
	Resources3, Resources1, Resources2         uint32
	Properties                                 uint16
}

const (
	wantsScratchBuffer = 1 << iota // four registers
	wantsPacket                    // this and the others take two
	wantsQueue
	wantsArguments
)

func (m *machine) launch(kernel string, grid, block int, args []byte) {
	m.t.Helper()
	m.launchIn(kernel, geometry{grid: [3]int{grid, 1, 1}, block: [3]int{block, 1, 1}}, args)
}

func (m *machine) launchIn(kernel string, shape geometry, args []byte) {
	m.t.Helper()
	address := m.symbols[kernel+".kd"]
	var d descriptor
	if _, err := binary.Decode(m.memory(address, 64), binary.LittleEndian, &d); err != nil {
		m.t.Fatal(err)
	}
	if int(d.ArgumentBytes) != len(args) || d.GroupBytes != 0 || d.PrivateBytes != 0 || d.Properties&wantsArguments == 0 {
		m.t.Fatalf("%s: descriptor %+v; want %d bytes of arguments and no other memory", kernel, d, len(args))
	}
	argumentRegister := 4*int(d.Properties&wantsScratchBuffer) + 2*bits.OnesCount16(d.Properties&(wantsPacket|wantsQueue))
	blockRegister := int(d.Resources2 >> 1 & 0x1f) // the first after the user's

	// The runtime pads arguments to 16 bytes, and a wide load may read that far.
	arguments := m.place(append(args, bytes.Repeat([]byte{garbage}, -len(args)&15)...))
	packet := m.place(shape.packet())
	defer func() { m.regions = m.regions[:len(m.regions)-2] }()
	m.sleeps, m.stored = nil, 0
	threads := shape.block[0] * shape.block[1] * shape.block[2]
	for blockIndex := range shape.grid[0] * shape.grid[1] * shape.grid[2] {
		for first := 0; first < threads; first += lanes {
			w := newWave()
			w.SetPC(address + uint64(d.Entry))
			w.SetEXEC(1<<min(threads-first, lanes) - 1)
			if d.Properties&wantsPacket != 0 {
				binary.LittleEndian.PutUint64(w.SRegFile[16*(d.Properties&wantsScratchBuffer):], packet)
			}
			binary.LittleEndian.PutUint64(w.SRegFile[4*argumentRegister:], arguments)
			for axis, id := range coordinates(blockIndex, shape.grid) {
				if d.Resources2>>(7+axis)&1 != 0 {
					binary.LittleEndian.PutUint32(w.SRegFile[4*(blockRegister+axis):], uint32(id))
				}
			}
			for lane := range lanes {
				id := coordinates(first+lane, shape.block)
				w.WriteOperand(insts.NewVRegOperand(0, 0, 1), lane, uint64(id[0]|id[1]<<10|id[2]<<20))
			}
			m.run(w)
			m.sleeps = append(m.sleeps, w.sleeps)
		}
	}
}

type geometry struct {
	grid, block [3]int
	sharedBytes int
}

// packet is the dispatch packet, as far as it describes the geometry.
func (g geometry) packet() []byte {
	packet := make([]byte, 64)
	for axis := range 3 {
		binary.LittleEndian.PutUint16(packet[4+2*axis:], uint16(g.block[axis]))
		binary.LittleEndian.PutUint32(packet[12+4*axis:], uint32(g.grid[axis]*g.block[axis]))
	}
	binary.LittleEndian.PutUint32(packet[28:], uint32(g.sharedBytes))
	return packet
}

func coordinates(index int, size [3]int) [3]int {
	return [3]int{index % size[0], index / size[0] % size[1], index / size[0] / size[1]}
}

// A wave lets this package set the instruction, which emu keeps to itself.
type wave struct {
	*emu.Wavefront
	inst   *insts.Inst
	sleeps uint64
}

func (w *wave) Inst() *insts.Inst { return w.inst }

func newWave() *wave {
	w := &wave{Wavefront: emu.NewWavefront(nil)}
	w.SRegFile = bytes.Repeat([]byte{garbage}, len(w.SRegFile))
	w.VRegFile = bytes.Repeat([]byte{garbage}, len(w.VRegFile))
	return w
}

func (m *machine) run(w *wave) {
	for range 1_000_000 {
		name, inst := m.decode(w.PC())
		if name == "s_endpgm" {
			return
		}
		w.inst = inst
		w.SetPC(w.PC() + uint64(inst.ByteSize))
		if !m.supply(w, name) {
			m.alu.Run(w)
		}
	}
	m.t.Fatal("the kernel does not end")
}
