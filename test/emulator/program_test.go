package emulator

import (
	"encoding/binary"
	"testing"
)

// launchProgram makes the changes that the host makes in a copy of the kernel, and launches it.
func (m *machine) launchProgram(id uint32, builtIn programArgs, shape geometry, args []byte) {
	m.t.Helper()
	const kernel, sizeOffset = "gpuspin_program", 8
	m.Write(0, m.symbols["gpuspin_code"], programCode(id, len(args), builtIn))
	m.Write(0, m.symbols[kernel+".kd"]+sizeOffset, binary.LittleEndian.AppendUint32(nil, uint32(len(args))))
	m.launchIn(kernel, shape, args)
}

func TestProgramKernel(t *testing.T) {
	withSource(t, "program", func(t *testing.T, m *machine) {
		records, counters := make([]byte, 4*programRecordBytes), make([]byte, 4)
		ledger := programArgs{records: m.place(records), counters: m.place(counters), capacity: 4}
		reading := ledger
		reading.tag, reading.spin, reading.reads, reading.lastWord = 9, 5, m.place([]byte{2, 0, 0, 0, 7, 7, 7, 7, 3, 0, 0, 0}), 2
		longest := append(ledger.bytes(), make([]byte, 4096-64)...)
		longest[4092] = 200
		one := [3]int{1, 1, 1}
		for ticket, c := range []struct {
			shape geometry
			args  []byte
			want  programRecord
		}{
			{geometry{one, one, 0}, nil, programRecord{ticks: 1}},
			{geometry{[3]int{3, 2, 2}, [3]int{5, 7, 3}, 4096}, reading.bytes(), programRecord{ticks: 5, tag: 9, read: 2*31 + 3}},
			{geometry{[3]int{1, 1, 7}, [3]int{1, 1, 64}, 0}, append(ledger.bytes(), 4, 0, 0, 0, 1, 1, 0, 0), programRecord{ticks: 1, checksum: 4*31 + 257}},
			{geometry{[3]int{33, 1, 1}, [3]int{1024, 1, 1}, 8}, longest, programRecord{ticks: 1, checksum: 200}},
		} {
			c.want.id, c.want.started = uint32(70+ticket), uint32(ticket+1)
			c.want.grid, c.want.block, c.want.sharedBytes = c.shape.grid, c.shape.block, c.shape.sharedBytes
			m.launchProgram(c.want.id, ledger, c.shape, c.args)
			if got := decodeProgramRecord(records[ticket*programRecordBytes:]); got != c.want || m.stored != 4+programRecordBytes {
				t.Errorf("stored %d bytes\n got %+v\nwant %+v", m.stored, got, c.want)
			}
		}
		// The ledger is full, so this takes a ticket and signs nothing.
		m.launchProgram(1, ledger, geometry{one, one, 0}, nil)
		if m.stored != 4 || counters[0] != 5 {
			t.Errorf("stored %d bytes, and %d tickets are taken", m.stored, counters[0])
		}
	})
}
