package results

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"slices"
	"sync"
)

// A records file is the magic and a version, then blocks: a type byte, a
// length and a payload. Integers here are 32-bit little-endian.
const (
	recordsMagic   = "gpuspin records\n"
	recordsVersion = 1
	headerBytes    = int64(len(recordsMagic) + 4)
	blockHeadBytes = 5
	maxBlockBytes  = 16 << 20

	blockBatch = 1
	blockEnd   = 2
	blockNote  = 3
	// blockSampleEnd takes the place of blockEnd, so that no release takes a sample for the whole.
	blockSampleEnd = 4
)

// ErrCutShort is wrapped by the error that ends the batches of a records file
// whose writer did not finish, or that holds only a sample for a trace. All the
// batches before it are whole.
var ErrCutShort = errors.New("the records are cut short")

// RecordsWriter writes a records file. It is safe for concurrent use.
type RecordsWriter struct {
	mu    sync.Mutex
	out   *bufio.Writer
	block []byte
}

// NewRecordsWriter starts a records file on w.
func NewRecordsWriter(w io.Writer) *RecordsWriter {
	out := bufio.NewWriterSize(w, 256<<10)
	// A bufio.Writer keeps its first error for every later call.
	_, _ = out.Write(binary.LittleEndian.AppendUint32([]byte(recordsMagic), recordsVersion))
	return &RecordsWriter{out: out}
}

// Write appends a batch, and keeps no reference to it. After one error, all
// later calls fail too.
func (w *RecordsWriter) Write(batch *Batch) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.block = batch.appendTo(append(w.block[:0], blockBatch, 0, 0, 0, 0))
	binary.LittleEndian.PutUint32(w.block[1:], uint32(len(w.block)-blockHeadBytes))
	_, err := w.out.Write(w.block)
	return err
}

// Note appends data that only [ScanRecords] shows, and flushes the file.
func (w *RecordsWriter) Note(data []byte) error { return w.flushWith(blockNote, data) }

// Close marks the file as whole and flushes it. It does not close the
// underlying writer.
func (w *RecordsWriter) Close() error { return w.flushWith(blockEnd, nil) }

// CloseSample is Close for a file from which batches were left out.
func (w *RecordsWriter) CloseSample() error { return w.flushWith(blockSampleEnd, nil) }

func (w *RecordsWriter) flushWith(kind byte, payload []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Flush reports an error here.
	_, _ = w.out.Write(append(binary.LittleEndian.AppendUint32([]byte{kind}, uint32(len(payload))), payload...))
	return w.out.Flush()
}

// Batches streams the batches of the result's runs from every records file
// that it names. A batch is valid until the next is yielded. An error ends its
// file, and the next file follows unless the caller stops.
func (r *Result) Batches() iter.Seq2[*Batch, error] {
	return func(yield func(*Batch, error) bool) {
		var paths []string
		ours := map[string]bool{}
		for i := range r.Runs {
			ours[r.Runs[i].ID] = true
			path := r.Runs[i].Records
			if path == nil {
				path = r.Records
			}
			if path != nil && !slices.Contains(paths, *path) {
				paths = append(paths, *path)
			}
		}
		for _, path := range paths {
			var matched, foreign, stopped bool
			err := ScanRecords(path, 0, func(batch *Batch, _ []byte, _ int64) bool {
				if batch == nil {
					return true
				}
				if !ours[batch.Run] {
					foreign = true
					return true
				}
				matched, stopped = true, !yield(batch, nil)
				return !stopped
			})
			if foreign && !matched {
				err = fmt.Errorf("%s: these are the records of another result", path)
			}
			if stopped || err != nil && !yield(nil, err) {
				return
			}
		}
	}
}

// ScanRecords passes visit each batch or note of one records file, which may
// still be growing, until visit returns false. Both are valid during the call.
// from is 0, or the end that an earlier scan gave, to go on from there.
func ScanRecords(path string, from int64, visit func(batch *Batch, note []byte, end int64) bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var in io.Reader = file
	if from > 0 {
		in = io.MultiReader(io.NewSectionReader(file, 0, headerBytes), io.NewSectionReader(file, from, math.MaxInt64-from))
	}
	if err := readRecords(in, from, visit); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// readRecords takes a header, and then the blocks from that place in the file.
func readRecords(r io.Reader, from int64, visit func(batch *Batch, note []byte, end int64) bool) error {
	in := bufio.NewReaderSize(r, 256<<10)
	var (
		buffer []byte
		whole  int64
		batch  Batch
	)
	read := func(n int) ([]byte, error) {
		buffer = slices.Grow(buffer[:0], n)[:n]
		got, err := io.ReadFull(in, buffer)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = fmt.Errorf("%w after byte %d", ErrCutShort, whole)
		}
		return buffer[:got], err
	}
	header, err := read(int(headerBytes))
	if n := min(len(header), len(recordsMagic)); string(header[:n]) != recordsMagic[:n] {
		return errors.New("not a gpuspin records file")
	}
	if err != nil {
		return err
	}
	if version := binary.LittleEndian.Uint32(header[len(recordsMagic):]); version > recordsVersion {
		return fmt.Errorf("the records have format version %d, and this gpuspin reads up to %d: upgrade gpuspin", version, recordsVersion)
	}
	for whole = max(from, headerBytes); ; whole += int64(blockHeadBytes + len(buffer)) {
		head, err := read(blockHeadBytes)
		if err != nil {
			return err
		}
		kind, size := head[0], binary.LittleEndian.Uint32(head[1:])
		if size > maxBlockBytes {
			return fmt.Errorf("the block at byte %d is past the limit of %d MiB", whole, maxBlockBytes>>20)
		}
		payload, err := read(int(size))
		end := whole + blockHeadBytes + int64(size)
		switch {
		case err != nil:
			return err
		case kind == 0:
			// A crash can leave a file that ends in zeros.
			return fmt.Errorf("%w after byte %d", ErrCutShort, whole)
		case kind == blockEnd:
			return nil
		case kind == blockSampleEnd:
			return fmt.Errorf("%w: they hold only a sample for a trace", ErrCutShort)
		case kind == blockNote && !visit(nil, payload, end):
			return nil
		case kind == blockBatch:
			if err := batch.decode(payload); err != nil {
				return fmt.Errorf("byte %d: %w", whole, err)
			}
			if !visit(&batch, nil, end) {
				return nil
			}
		}
	}
}
