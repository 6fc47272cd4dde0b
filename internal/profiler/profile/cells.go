package profile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

func (s *sheet) cell(c column) []byte {
	if uint(c) < uint(len(s.cells)) {
		return s.cells[c]
	}
	return nil
}

func (s *sheet) text(c column) string {
	cell := s.cell(c)
	if bytes.IndexByte(cell, '"') >= 0 {
		cell = bytes.ReplaceAll(cell, []byte(`""`), []byte(`"`))
	}
	return s.names.of(bytes.TrimSpace(cell))
}

func (s *sheet) fail(c column, problem error) {
	if s.err == nil {
		s.err = fmt.Errorf("%s %.60q %w", s.header[c], s.cell(c), problem)
	}
}

// number reads a whole number.
func (s *sheet) number(c column) number {
	cell := s.cell(c)
	if len(cell) == 0 {
		return number{}
	}
	if value, ok := digits(cell); ok {
		return known(value)
	}
	n, _ := s.scaled(c, 0)
	return n
}

// scaled reads a number times 10^shift, and the worth of its last digit.
func (s *sheet) scaled(c column, shift int) (number, int64) {
	if value, ok := digits(s.cell(c)); ok && shift == 0 {
		return known(value), 1
	}
	n, step, err := typed(string(s.cell(c)), shift, s.comma == ';')
	if errors.Is(err, errRounded) && !s.rounded {
		s.rounded = true
		s.note(fmt.Sprintf("line %d: %s %q %v, so such values count as absent", s.line, s.header[c], s.cell(c), err))
	} else if err != nil && !errors.Is(err, errRounded) {
		s.fail(c, err)
	}
	return n, step
}

// label reads a number that may end a name, as in "Agent 4".
func (s *sheet) label(c column) number {
	cell := s.cell(c)
	if len(cell) == 0 || cell[0] >= '0' && cell[0] <= '9' {
		return s.number(c)
	}
	return label(string(cell))
}

func (s *sheet) numbers(columns [3]column) [3]number {
	return [3]number{s.number(columns[0]), s.number(columns[1]), s.number(columns[2])}
}

// shape reads a geometry from a column for each axis, or from one cell such as
// 128, "(128, 1, 1)" or 128x1x1.
func (s *sheet) shape(columns [3]column) (axes [3]number) {
	cell := s.cell(columns[0])
	if columns[1] != absent {
		return s.numbers(columns)
	}
	if value, ok := digits(cell); ok || len(cell) == 0 {
		return [3]number{{value, ok}}
	}
	if !bytes.ContainsAny(cell, "([xX") && bytes.Count(cell, []byte{','}) != 2 {
		return [3]number{s.number(columns[0])}
	}
	at := 0
	for axis := range bytes.FieldsFuncSeq(cell, func(r rune) bool { return strings.ContainsRune("()[]xX,; ", r) }) {
		value, ok := digits(axis)
		if !ok || at == len(axes) {
			s.fail(columns[0], errors.New("is not a size such as 128 or 128x1x1"))
			break
		}
		axes[at] = known(value)
		at++
	}
	return axes
}

// put hands over the row's record, unless one of its cells was unreadable.
func (s *sheet) put() error {
	if s.err != nil {
		return s.err
	}
	if s.record.Kind == Kernel && (s.record.Name == "Total" || string(s.cells[0]) == "Total") {
		return errors.New("a row of totals is no kernel: delete it")
	}
	return s.emit(&s.record)
}

// require refuses a row that lacks a value which it must have.
func (s *sheet) require(present bool, c column) {
	if !present && !s.rounded {
		s.fail(c, errNotNumber)
	}
}
