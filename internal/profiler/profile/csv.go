package profile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
)

// A layout is a CSV format. Its columns are named as [columnKey] spells them.
type layout struct {
	format
	// needs are the columns that tell it from other layouts. The first holds the
	// name. Alternatives are joined with |.
	needs []string
	// ragged is true where the tool leaves out cells at the end of a row.
	ragged bool
	// bind looks the columns up, and gives the function that reads each row.
	bind func(*sheet) (row func() error)
	// refine, if set, reads some rows to tell formats apart that share a header.
	refine func(s *sheet, fileName string) (*format, error)
}

// layouts come in the order in which they are tried.
func layouts() []*layout {
	return []*layout{
		&rocprofv3Counters, &rocprofv3Kernels, &rocprofv3Copies, &rocprofv3Markers, &rocprofV1, &rocprofV2,
		&nsysGPUTrace, &ncuMetrics, &plainCSV,
	}
}

// A column is a position in a row, or absent.
type column int

const absent column = -1

// A sheet is a table whose header has been found. Its cell readers keep the
// first error, so that a layout can read a whole row and check once.
type sheet struct {
	*reader
	*table
	layout *layout
	header []string
	keys   []string
	name   column
	names  interner
	record Record
	err    error
	// rounded is true once a number was met that a spreadsheet has spoiled.
	rounded bool
	// finish, if set, runs after the last row.
	finish func() error
}

// columnKey drops what tools and spreadsheets vary: case, spaces and punctuation.
func columnKey(title []byte) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == 'µ' || r == 'μ':
			return 'u'
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			return unicode.ToLower(r)
		}
		return -1
	}, string(title))
}

func (f *file) identifyCSV(ctx context.Context) error {
	in, err := f.openText(ctx)
	if err != nil {
		return err
	}
	defer in.Close()
	s := sheet{table: newTable(in)}
	if err := s.findHeader(); err != nil {
		return err
	}
	f.format, f.read = &s.layout.format, readCSV
	if s.layout.refine != nil {
		f.format, err = s.layout.refine(&s, f.name)
	}
	return err
}

// findHeader passes over titles, blank rows and a program's own output.
func (s *sheet) findHeader() error {
	const mostLines, mostCandidates = 1 << 20, 1 << 14
	var nearest *unknownError
	for candidates := 0; ; {
		err := s.nextLine()
		switch {
		case nearest != nil && (errors.Is(err, io.EOF) || candidates > mostCandidates):
			return nearest
		case errors.Is(err, io.EOF):
			return unknown("no header of a kernel trace in lines 1 to %d", s.line-1)
		case errors.Is(err, errLongLine):
			return unknown("line %d is %v", s.line, err)
		case err != nil:
			return err
		case s.bytes > maxPreambleBytes || s.line > mostLines || candidates > mostCandidates:
			return unknown("no header of a kernel trace in lines 1 to %d, which is the limit", s.line)
		}
		s.noteWarning()
		// Every layout has a column with one of these words.
		if lower := bytes.ToLower(s.row); !bytes.Contains(lower, []byte("name")) && !bytes.Contains(lower, []byte("start")) {
			continue
		}
		candidates++
		for _, s.comma = range []byte(",;\t|") {
			if bytes.IndexByte(s.row, s.comma) < 0 || !s.split() {
				continue
			}
			if s.takeHeader() {
				return nil
			}
			if nearest == nil {
				nearest = s.nearMiss()
			}
		}
	}
}

// noteWarning keeps a line of ncu's log that tells of a problem.
func (s *sheet) noteWarning() {
	if s.reader != nil && (bytes.HasPrefix(s.row, []byte("==WARNING==")) || bytes.HasPrefix(s.row, []byte("==ERROR=="))) {
		s.note(fmt.Sprintf("ncu says: %.300s", s.row))
	}
}

func (s *sheet) takeHeader() bool {
	s.header, s.keys = s.header[:0], s.keys[:0]
	for _, cell := range s.cells {
		s.header, s.keys = append(s.header, strings.TrimSpace(string(cell))), append(s.keys, columnKey(cell))
	}
	for _, l := range layouts() {
		if len(s.lacks(l.needs...)) == 0 {
			s.layout, s.name = l, s.find(l.needs[0])
			return true
		}
	}
	return false
}

func (s *sheet) lacks(needs ...string) []string {
	return slices.DeleteFunc(slices.Clone(needs), func(need string) bool { return s.find(need) != absent })
}

// nearMiss explains a header that is close to a known one.
func (s *sheet) nearMiss() *unknownError {
	switch lacking := s.lacks("name", "startns", "endns"); {
	case s.find("agenttype|totaldurationns|totaltimens|allocationsize|allocflags") != absent:
		return &unknownError{reason: "a profiler's summary or side table, which lists no dispatch", companion: true}
	case len(lacking) < 2 || len(lacking) == 2 && s.find("start|end|begin") != absent:
		return unknown("the header in line %d lacks %s, and a plain CSV needs name, start_ns and end_ns",
			s.line, strings.ReplaceAll(strings.Join(lacking, " and "), "ns", "_ns"))
	}
	return nil
}

func (s *sheet) find(alternatives string) column {
	for key := range strings.SplitSeq(alternatives, "|") {
		if at := slices.Index(s.keys, key); at >= 0 {
			return column(at)
		}
	}
	return absent
}

// column is find for a column that will be read, and so must be the only one of its name.
func (s *sheet) column(alternatives string) column {
	at := s.find(alternatives)
	if at != absent && slices.Contains(s.keys[at+1:], s.keys[at]) && s.err == nil {
		s.err = fmt.Errorf("two columns are named %q", s.header[at])
	}
	return at
}

// axes finds a geometry that has a column for each axis, or one for their product.
func (s *sheet) axes(prefix string) [3]column {
	if x := s.column(prefix + "x"); x != absent {
		return [3]column{x, s.column(prefix + "y"), s.column(prefix + "z")}
	}
	return [3]column{s.column(prefix), absent, absent}
}

func readCSV(r *reader) error {
	in, err := r.file.openText(r.ctx)
	if err != nil {
		return err
	}
	defer in.Close()
	s := &sheet{reader: r, table: newTable(in)}
	if err := s.findHeader(); err != nil {
		return err
	}
	if err := s.rows(); err != nil {
		return fmt.Errorf("line %d: %w", s.line, err)
	}
	return nil
}

func (s *sheet) rows() error {
	s.column(s.layout.needs[0])
	read := s.layout.bind(s)
	for s.err == nil {
		if err := s.next(len(s.header), int(s.name)); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if isData, err := s.vetRow(); err != nil {
			return err
		} else if isData {
			s.record = Record{}
			if err := read(); err != nil {
				return err
			}
		}
	}
	if s.err == nil && s.finish != nil {
		return s.finish()
	}
	return s.err
}

var errCutOff = errors.New("the file is cut off in this row")

// vetRow reports whether the row holds a record.
func (s *sheet) vetRow() (bool, error) {
	width, name := len(s.header), s.cell(s.name)
	switch {
	case len(name) == 0 && blank(s.cells):
		return false, nil
	case string(name) == s.header[s.name] && string(s.cell(0)) == s.header[0] && string(s.cell(1)) == s.header[1]:
		return false, nil // Files that were joined repeat the header.
	case s.layout.ragged && bytes.HasPrefix(s.row, []byte("==")):
		s.noteWarning()
		return false, nil
	case len(s.cells) == width && s.ended:
		return true, nil
	case s.layout.ragged && len(s.cells) <= int(s.name) && s.row[0] != '"' && (s.row[0] < '0' || s.row[0] > '9'):
		return false, nil // The tool's log and the program's output share the file.
	case !s.ended && s.cutOff():
		return false, errCutOff
	case s.surplus(width) && !s.layout.ragged, len(s.cells) < width && !s.layout.ragged, len(s.cells) <= int(s.name):
		return false, fmt.Errorf("the row has %s and the header has %d", quantity.Plural(len(s.cells), "cell"), width)
	case !s.ended && !s.escapes:
		s.note(fmt.Sprintf("line %d has no line break, so the file may be cut off", s.line))
	}
	return true, nil
}

// cutOff judges a last row that has no line break. Editors leave whole files so.
func (s *sheet) cutOff() bool {
	last := column(len(s.header) - 1)
	if value := s.find("metricvalue|average"); value != absent {
		return len(s.cells) <= int(value) || len(s.cells) == int(value)+1 && s.row[len(s.row)-1] == s.comma
	}
	text := string(s.cell(last))
	switch {
	case len(s.cells) <= int(last):
		return true
	case last == s.name:
		return s.row[len(s.row)-1] != '"' && (text == "" || strings.Count(text, "(") > strings.Count(text, ")") ||
			text[0] == '[' && !strings.HasSuffix(text, "]") ||
			text != s.names.last && strings.HasPrefix(s.names.last, text))
	case last == s.find("endns|endtimestamp"):
		start := s.cell(s.find("startns|starttimestamp|beginns"))
		return len(text) < len(start) && !bytes.ContainsAny(start, ".,eE") && (text != "" || s.find("kind") == absent)
	}
	return text == "" && s.keys[last] != "" && s.layout.tool != ""
}
