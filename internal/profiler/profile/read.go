package profile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
)

// Listing says what became of the paths given to [Read].
type Listing struct {
	Sources []Source
	// Missing has a sentence for each path that is absent or empty, or is a
	// folder without a trace.
	Missing []string
	// Notes name the traces that were left unread, and why.
	Notes []string
}

// Read gives visit each record of the given files and folders, in no useful
// order. A record is valid only during the call, but its strings and Source last.
// In a folder, files that are no trace are passed over. Unreadable input gives an
// error with exit.Usage, as does an error from visit.
func Read(ctx context.Context, paths []string, visit func(*Record) error) (Listing, error) {
	found := finder{ctx: ctx, seen: map[string]bool{}}
	defer found.removeCopies()
	for _, path := range paths {
		if err := found.add(path); err != nil {
			return Listing{}, err
		}
	}
	found.dropCounterPasses()
	files := found.richest()
	if len(files) == 0 && found.companion != nil {
		return Listing{}, found.companion
	}
	found.Sources = make([]Source, len(files))
	for i, f := range files {
		source := &found.Sources[i]
		*source = Source{Path: f.name, Format: f.format.name, Group: f.group, Lacks: f.format.lacks, Replayed: f.counted}
		// A file for one kind of record shows that the profiler was asked for that kind.
		source.Markers, source.Copies, source.Calls = f.format.holds == markers, f.format.holds == copies, f.format.holds == calls
		if err := f.read(&reader{ctx: ctx, file: f, source: source, visit: visit}); err != nil {
			return Listing{}, inputError(ctx, f.name, err)
		}
	}
	return found.Listing, nil
}

func inputError(ctx context.Context, name string, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if errors.Is(err, errScratch) {
		return fmt.Errorf("%s: %w", name, err)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return exit.Usage.Errorf("%s: %w", name, err)
}

// A format is one way to write a trace.
type format struct {
	name string
	// tool is the same for the formats in which one profiler writes one session.
	tool string
	// rank orders a tool's formats, richest first.
	rank  int
	holds kinds
	lacks Lacks
}

type kinds uint8

const (
	kernels kinds = 1 << iota
	markers
	copies
	calls
	everything = kernels | markers | copies | calls
)

// A reader is the state that every format needs while it reads one file.
type reader struct {
	ctx    context.Context
	file   *file
	source *Source
	visit  func(*Record) error
	roles  roleCache
}

func (r *reader) emit(record *Record) error {
	record.Source = r.source
	switch record.Kind {
	case Mark, Range:
		r.source.Markers = true
	case Copy:
		r.source.Copies = true
	case Call:
		r.source.Calls = true
	}
	return r.visit(record)
}

// emitCall fills in what follows from the function's name.
func (r *reader) emitCall(record *Record, function string) error {
	record.Kind, record.Name, record.Role = Call, function, r.roles.of(function)
	return r.emit(record)
}

func (r *reader) note(text string) {
	const most = 8
	if len(r.source.Notes) < most && !slices.Contains(r.source.Notes, text) {
		r.source.Notes = append(r.source.Notes, text)
	}
}

// A finder turns paths into the files to read.
type finder struct {
	Listing
	ctx   context.Context
	files []*file
	seen  map[string]bool
	// companion is why the last named file that only goes with a trace is none.
	companion error
}

func (s *finder) removeCopies() {
	for _, f := range s.files {
		f.removeCopy()
	}
}

func (s *finder) add(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		s.Missing = append(s.Missing, path+" does not exist")
		return nil
	case err != nil:
		return inputError(s.ctx, path, err)
	case info.IsDir():
		return s.addFolder(path)
	}
	err = s.addFile(path, true)
	unknown, _ := errors.AsType[*unknownError](err)
	switch {
	case errors.Is(err, errEmpty):
		s.Missing = append(s.Missing, path+" is empty")
	case unknown != nil && unknown.companion:
		s.companion = inputError(s.ctx, path, err)
		s.Notes = append(s.Notes, fmt.Sprintf("%s was not read: %v", path, err))
	case err != nil:
		return inputError(s.ctx, path, err)
	}
	return nil
}

func (s *finder) addFolder(root string) error {
	traces, hint := 0, ""
	// The slash follows a root that is a symbolic link.
	err := filepath.WalkDir(root+"/", func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return inputError(s.ctx, path, err)
		}
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return nil
		}
		if len(s.seen) >= maxFiles {
			return inputError(s.ctx, root, pastLimit(maxFiles, "files"))
		}
		err = s.addFile(path, false)
		switch unknown, _ := errors.AsType[*unknownError](err); {
		case err == nil:
			traces++
		case unknown != nil && unknown.exportable:
			hint = fmt.Sprintf(" (%s: %v)", filepath.Base(path), err)
			s.Notes = append(s.Notes, fmt.Sprintf("%s was not read: %v", path, err))
		case unknown == nil && !errors.Is(err, errEmpty):
			return inputError(s.ctx, path, err)
		}
		return nil
	})
	if traces == 0 {
		s.Missing = append(s.Missing, root+" holds no trace"+hint)
	}
	return err
}

func (s *finder) addFile(path string, named bool) error {
	identity := path
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		identity, _ = filepath.Abs(resolved)
	}
	if s.seen[identity] {
		return nil
	}
	f := &file{name: path, path: path, named: named}
	if err := f.identify(s.ctx); err != nil {
		f.removeCopy()
		return err
	}
	s.seen[identity] = true
	s.files = append(s.files, f)
	return nil
}
