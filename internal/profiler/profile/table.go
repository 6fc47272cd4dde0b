package profile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
)

// A table splits CSV text into rows of cells. encoding/csv cannot serve: it
// allocates for each row, has no length limit, and cannot recover a name whose
// quotes rocprofv3 left unescaped.
type table struct {
	in *bufio.Reader
	// newline is \n, or \r in a file that has no other.
	newline, comma byte
	// escapes is true where the writer doubles its quotes, so that an open one means a line break in a cell.
	escapes bool
	// line counts from 1, and is where the current row began.
	line, lines int
	bytes       int64
	// ended is false for a last line without a line break.
	ended bool
	// row and cells are valid until the next read.
	row    []byte
	cells  [][]byte
	joined []byte
}

func newTable(in io.Reader) *table {
	t := &table{in: bufio.NewReaderSize(in, maxLineBytes), newline: '\n'}
	const sample = 64 << 10
	// Peek hands an error over only once, so the next read must meet it again.
	head, err := t.in.Peek(sample)
	if bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head, '\r') >= 0 {
		t.newline = '\r'
	}
	if err != nil {
		t.in.Reset(io.MultiReader(bytes.NewReader(bytes.Clone(head)), failingReader{err}))
	}
	return t
}

type failingReader struct{ err error }

func (f failingReader) Read([]byte) (int, error) { return 0, f.err }

var errLongLine = pastLimit(maxLineBytes>>20, "MiB for a row")

// nextLine reads one line into row, without its line break.
func (t *table) nextLine() error {
	line, err := t.in.ReadSlice(t.newline)
	t.lines++
	t.line = t.lines
	t.bytes += int64(len(line))
	t.ended = err == nil
	if !t.ended {
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			return errLongLine
		case !errors.Is(err, io.EOF) || len(line) == 0:
			return err
		}
	}
	for len(line) > 0 && (line[len(line)-1] == '\n' || line[len(line)-1] == '\r') {
		line = line[:len(line)-1]
	}
	t.row = line
	return nil
}

// next reads a row that should have width cells, of which the one at name may
// hold any text. Quotes inside a cell are left doubled.
func (t *table) next(width, name int) error {
	if err := t.nextLine(); err != nil {
		return err
	}
	closed := t.split()
	if closed && len(t.cells) == width {
		return nil
	}
	if (!closed && !t.escapes || closed && t.surplus(width)) && t.splitAround(width, name) || t.split() {
		return nil
	}
	// A quoted cell goes on in the next line.
	first := t.line
	defer func() { t.line = first }()
	t.joined = append(t.joined[:0], t.row...)
	for {
		if err := t.nextLine(); errors.Is(err, io.EOF) {
			return errors.New("the file is cut off inside a quoted cell")
		} else if err != nil {
			return err
		}
		const mostLines = 256
		if len(t.joined)+len(t.row) > maxLineBytes || t.line-first > mostLines {
			return fmt.Errorf("a quote is not closed within the limit of %d lines and %d MiB for a row", mostLines, maxLineBytes>>20)
		}
		t.joined = append(append(t.joined, '\n'), t.row...)
		t.row = t.joined
		if t.split() {
			return nil
		}
	}
}

// surplus reports whether there is text past the header's last column.
func (t *table) surplus(width int) bool {
	return len(t.cells) > width && !blank(t.cells[width:])
}

func blank(cells [][]byte) bool {
	return !slices.ContainsFunc(cells, func(cell []byte) bool { return len(bytes.TrimSpace(cell)) > 0 })
}

// split cuts row into cells, and reports whether its last quote was closed.
func (t *table) split() bool {
	t.cells = t.cells[:0]
	for rest, more := t.row, true; more && len(t.cells) <= maxColumns; {
		var cell []byte
		var closed bool
		cell, rest, more, closed = cutCell(rest, t.comma)
		if !closed {
			return false
		}
		t.cells = append(t.cells, cell)
	}
	return true
}

func cutCell(text []byte, comma byte) (cell, rest []byte, more, closed bool) {
	for len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	if len(text) == 0 || text[0] != '"' {
		if at := bytes.IndexByte(text, comma); at >= 0 {
			return text[:at], text[at+1:], true, true
		}
		return text, nil, false, true
	}
	for at := 1; ; {
		quote := bytes.IndexByte(text[at:], '"')
		if quote < 0 {
			return nil, nil, false, false
		}
		quote += at
		at = quote + 1
		if at < len(text) && text[at] == '"' {
			at++
			continue
		}
		for at < len(text) && text[at] == ' ' {
			at++
		}
		if at == len(text) {
			return text[1:quote], nil, false, true
		}
		if text[at] == comma {
			return text[1:quote], text[at+1:], true, true
		}
	}
}

// splitAround takes the cells before name from the left and those after it from
// the right. What remains is the name, if it is wrapped in quotes or is a bare
// C++ signature.
func (t *table) splitAround(width, name int) bool {
	t.cells = slices.Grow(t.cells[:0], width)[:width]
	rest := t.row
	for i := range name {
		var more bool
		t.cells[i], rest, more, _ = cutCell(rest, t.comma)
		if !more {
			return false
		}
	}
	for i := width - 1; i > name; i-- {
		at := bytes.LastIndexByte(rest, t.comma)
		if at < 0 {
			return false
		}
		t.cells[i], rest = bytes.Trim(rest[at+1:], `"`), rest[:at]
	}
	if len(rest) < 2 {
		return false
	}
	if rest[0] == '"' {
		t.cells[name] = rest[1 : len(rest)-1]
		return rest[len(rest)-1] == '"'
	}
	t.cells[name] = rest
	return bytes.LastIndexAny(rest, ")>") > bytes.LastIndexByte(rest, t.comma)
}
