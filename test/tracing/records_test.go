package tracing_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/gpuspin/gpuspin/test/programs"
)

// The types of block.
const batchBlock, noteBlock = 1, 3

// wantDamageFound exports r.json with r.records whole, and then with the first
// block of a type missing, doubled, or cut off with all that follows.
func wantDamageFound(t *testing.T, dir string, kind byte) {
	t.Helper()
	const headerBytes, blockHeadBytes = 20, 5
	whole, start, end := []byte(programs.ReadFile(t, dir, "r.records")), 0, headerBytes
	for start == 0 || whole[start] != kind {
		start, end = end, end+blockHeadBytes+int(binary.LittleEndian.Uint32(whole[end+1:]))
	}
	export := func(code int, records ...[]byte) string {
		t.Helper()
		if err := os.WriteFile(filepath.Join(dir, "r.records"), slices.Concat(records...), 0o666); err != nil {
			t.Fatal(err)
		}
		return gpuspin(t, code, nil, "export --trace-file t.json "+filepath.Join(dir, "r.json")).Stderr
	}
	programs.WantText(t, export(2, whole[:start], whole[end:]), "the trace is incomplete")
	programs.WantText(t, export(2, whole[:end], whole[start:]), "the trace is incomplete")
	programs.WantText(t, export(2, whole[:start]), "the trace is incomplete")
	export(0, bytes.TrimSuffix(whole, []byte{2, 0, 0, 0, 0})) // The end block holds no work.
}

func TestExportFindsDamagedRecords(t *testing.T) {
	t.Parallel()
	const kept = " -o r.json --records r.records"
	t.Run("stress", func(t *testing.T) {
		wantDamageFound(t, gpuspin(t, 0, nil, "stress --programs 3 -t 2 --operations 20"+kept).Dir, batchBlock)
	})
	t.Run("a program with no kernel", func(t *testing.T) {
		wantDamageFound(t, gpuspin(t, 0, nil, "stress --program "+programs.Save(t, "mark alone\n")+kept).Dir, batchBlock)
	})
	t.Run("a live collective", func(t *testing.T) {
		s := startSoak(t, "collective all-reduce -b 1K -e 1K -n 1e12 --interval 100ms --otlp "+listen(t).URL+kept)
		s.awaitLines(t, 3, "GB/s")
		s.end(t, syscall.SIGTERM)
		wantDamageFound(t, s.Dir, noteBlock)
	})
	t.Run("a checkpoint", func(t *testing.T) {
		s := startSoak(t, slowSoak+"--duration 1h --records r.records")
		s.awaitLines(t, 4, "latency p50")
		s.end(t, syscall.SIGKILL)
		wantDamageFound(t, s.Dir, batchBlock)
		wantDamageFound(t, s.Dir, noteBlock)
	})
}
