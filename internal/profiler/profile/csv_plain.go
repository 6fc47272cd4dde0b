package profile

import (
	"bytes"
	"errors"
)

// plainCSV is gpuspin's own format, for tools that write none of the others.
var plainCSV = layout{
	format: format{name: "csv", holds: everything},
	needs:  []string{"name", "startns", "endns"},
	bind:   bindPlain,
}

func bindPlain(s *sheet) func() error {
	s.escapes = true
	kind, start, end := s.column("kind"), s.column("startns"), s.column("endns")
	process, thread, stream, device := s.column("pid"), s.column("tid"), s.column("stream"), s.column("device")
	grid, block, correlation := s.axes("grid"), s.axes("block"), s.column("correlation")
	size, count := s.column("bytes"), s.column("count")
	s.finish = func() error {
		if kind != absent && count != absent && s.source.Dropped == nil {
			return errors.New("the file is cut off: it has a count column, and so must have a row of kind dropped")
		}
		return nil
	}
	return func() error {
		r := &s.record
		switch word := bytes.TrimSpace(s.cell(kind)); {
		case len(word) == 0 || bytes.EqualFold(word, []byte("kernel")):
		case bytes.EqualFold(word, []byte("mark")):
			r.Kind = Mark
		case bytes.EqualFold(word, []byte("range")):
			r.Kind = Range
		case bytes.EqualFold(word, []byte("copy")):
			r.Kind = Copy
		case bytes.EqualFold(word, []byte("call")):
			r.Kind, r.Role = Call, s.roles.of(s.text(s.name))
			if s.text(s.name) == "" {
				s.fail(s.name, errors.New("must name the function of a call"))
			}
		case bytes.EqualFold(word, []byte("launch")):
			r.Kind, r.Role = Call, Launch
			if s.roles.of(s.text(s.name)) == GraphLaunch {
				r.Role = GraphLaunch
			}
		case bytes.EqualFold(word, []byte("sync")):
			r.Kind, r.Role = Call, Sync
		case bytes.EqualFold(word, []byte("dropped")):
			return s.addDropped(kind, s.number(count))
		default:
			s.fail(kind, errors.New("is not kernel, mark, range, copy, call, launch, sync or dropped"))
		}
		r.Name = s.text(s.name)
		r.setTimes(s.number(start), s.number(end))
		r.set(HasProcess, &r.Process, s.number(process))
		r.set(HasThread, &r.Thread, s.number(thread))
		r.set(HasStream, &r.Stream, s.number(stream))
		r.set(HasDevice, &r.Device, s.number(device))
		r.setGeometry(s.shape(grid), s.shape(block))
		r.set(HasCorrelation, &r.Correlation, s.number(correlation))
		switch r.Kind {
		case Kernel, Call:
			s.require(r.Fields.Has(HasStart), start)
			s.require(r.Fields.Has(HasDuration), end)
		case Range:
			r.Unclosed = !r.Fields.Has(HasDuration)
		case Copy:
			r.Name = direction(r.Name)
			r.set(HasBytes, &r.Bytes, s.number(size))
		}
		return s.put()
	}
}

func (s *sheet) addDropped(kind column, count number) error {
	if !count.known || count.value < 0 {
		s.fail(kind, errors.New("needs a count of 0 or more"))
	}
	if s.source.Dropped == nil {
		s.source.Dropped = new(uint64)
	}
	*s.source.Dropped += uint64(count.value)
	return s.err
}
