package results

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var sampleBatches = []Batch{
	{
		Run: "a", Worker: 3, SyncedUnixNs: 1.8e18 + 900,
		Launches: []Launch{{Stream: 7, Sequence: 1 << 40, Dispatches: 2, BeginUnixNs: 1.8e18, CallNs: 30}},
		Kernels:  []Kernel{{7, 1 << 40, 1.8e18 + 50, 0}, {7, 1<<40 + 1, 1.8e18 - 5, 800}},
	},
	{Run: "a", Index: 1, Copies: []Copied{{1, 2, "h2d", 64 << 20, 1.8e18, 5}, {1, 3, "d2h", 1, 1.8e18, 6}}},
}

func encodeBatches(t testing.TB, batches []Batch) []byte {
	var file bytes.Buffer
	w := NewRecordsWriter(&file)
	for i := range batches {
		if err := w.Write(&batches[i]); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func decodeBatches(data []byte) (batches []Batch, err error) {
	err = readRecords(bytes.NewReader(data), 0, func(b *Batch, _ []byte, _ int64) bool {
		if b == nil {
			return true
		}
		kept := *b
		kept.Launches, kept.Kernels, kept.Copies = slices.Clone(b.Launches), slices.Clone(b.Kernels), slices.Clone(b.Copies)
		batches = append(batches, kept)
		return true
	})
	return batches, err
}

func TestRecordsCutAnywhereOpenUpToTheLastWholeBatch(t *testing.T) {
	data := encodeBatches(t, sampleBatches)
	firstEnds := len(encodeBatches(t, sampleBatches[:1])) - blockHeadBytes
	for size := range len(data) + 1 {
		whole := 0
		if size >= len(data)-blockHeadBytes {
			whole = 2
		} else if size >= firstEnds {
			whole = 1
		}
		got, err := decodeBatches(data[:size])
		if diff := cmp.Diff(sampleBatches[:whole], got, cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("%d bytes: %s", size, diff)
		}
		if size < len(data) && !errors.Is(err, ErrCutShort) || size == len(data) && err != nil {
			t.Fatalf("%d of %d bytes: %v", size, len(data), err)
		}
	}
}

func TestRecordsSkipUnknownBlocksAndRefuseTheRest(t *testing.T) {
	data := encodeBatches(t, sampleBatches)
	header := len(recordsMagic) + 4
	withBlock := func(block ...byte) []byte { return slices.Insert(slices.Clone(data), header, block...) }
	if got, err := decodeBatches(withBlock(99, 2, 0, 0, 0, 'h', 'i')); len(got) != 2 || err != nil {
		t.Errorf("an unknown block gave %d batches, %v", len(got), err)
	}
	later := slices.Clone(data)
	later[len(recordsMagic)] = 2
	for want, data := range map[string][]byte{
		"upgrade gpuspin": later, "not a gpuspin records file": []byte("{}"),
		"limit of 16 MiB": withBlock(1, 0, 0, 0, 0x7f), "damaged batch": withBlock(1, 1, 0, 0, 0, 0xff),
	} {
		if _, err := decodeBatches(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %q", err, want)
		}
	}
}

func TestRecordsOfAnotherResultAreRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "records")
	if err := os.WriteFile(path, encodeBatches(t, sampleBatches), 0o600); err != nil {
		t.Fatal(err)
	}
	var errs []error
	for _, err := range (&Result{Records: &path, Runs: []Run{{ID: "b"}}}).Batches() {
		errs = append(errs, err)
	}
	if len(errs) != 1 || errs[0] == nil || !strings.Contains(errs[0].Error(), "another result") {
		t.Errorf("got %v", errs)
	}
}

func FuzzRecords(f *testing.F) {
	f.Add(encodeBatches(f, sampleBatches))
	f.Fuzz(func(t *testing.T, data []byte) {
		first, _ := decodeBatches(data)
		again, err := decodeBatches(encodeBatches(t, first))
		if diff := cmp.Diff(first, again, cmpopts.EquateEmpty()); diff != "" || err != nil {
			t.Errorf("%v %s", err, diff)
		}
	})
}
