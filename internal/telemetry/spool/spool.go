// Package spool keeps a run's records in a temporary file until its spans are sent.
package spool

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/files/paths"
	"github.com/gpuspin/gpuspin/results"
)

// A Spool is a temporary records file that only the spans need. It has a folder
// to itself, because under MPI rank 0 also receives the other ranks' records.
type Spool struct {
	dir string
	// stays is true once the folder holds the only copy of something to keep.
	stays bool
}

const fileName = "records"

// New makes an empty spool under TMPDIR.
func New() (*Spool, error) {
	dir, err := os.MkdirTemp("", "gpuspin-spool-")
	if err != nil {
		return nil, exit.Usage.Errorf("the trace needs a folder for its records: set TMPDIR, or give --records FILE: %w", err)
	}
	return &Spool{dir: dir}, nil
}

// Path is where the run is to write its records.
func (s *Spool) Path() string { return filepath.Join(s.dir, fileName) }

// held returns the result's references to files in the spool.
func (s *Spool) held(result *results.Result) (references []**string) {
	if s == nil || result == nil {
		return nil
	}
	for _, reference := range paths.RecordsFields(result) {
		if filepath.Dir(**reference) == s.dir {
			references = append(references, reference)
		}
	}
	return references
}

// Remove deletes the spool, and the result's mentions of it.
func (s *Spool) Remove(result *results.Result) {
	if s == nil || s.stays {
		return
	}
	for _, reference := range s.held(result) {
		*reference = nil
	}
	_ = os.RemoveAll(s.dir)
}

// moveTo gives the spool's files names that start with base. One that cannot
// move, as onto a full disk, is kept where it is.
func (s *Spool) moveTo(base string, result *results.Result) {
	moved := map[string]*string{}
	for _, reference := range s.held(result) {
		from := **reference
		if moved[from] == nil {
			to := base + strings.TrimPrefix(filepath.Base(from), fileName)
			if err := moveFile(from, to); err != nil {
				to, s.stays = from, s.stays || !errors.Is(err, fs.ErrNotExist)
			}
			moved[from] = &to
		}
		*reference = moved[from]
	}
}

func moveFile(from, to string) error {
	if os.Rename(from, to) == nil {
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return atomicfile.Write(to, func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
}

// Keep saves a result and its spooled records at output or, without one,
// in the working folder. It returns the result's path, and replaces no other file.
func Keep(result *results.Result, output string, s *Spool) (string, error) {
	unique := strings.ToLower(rand.Text()[:8])
	path := output
	if path == "" || atomicfile.InPlace(path) {
		path = "gpuspin-" + unique + ".json"
	}
	stem := strings.TrimSuffix(path, ".json")
	if _, err := os.Lstat(stem + ".records"); err == nil {
		stem += "-" + unique
	}
	s.moveTo(stem+".records", result)
	err := result.Write(path)
	if err == nil {
		return path, nil
	}
	if s == nil {
		return "", err
	}
	// The spool still holds the records, so save the result with them.
	path = filepath.Join(s.dir, "result.json")
	if result.Write(path) != nil {
		// With no result to name the records, the error has to say where they are.
		if s.stays {
			return "", fmt.Errorf("%w; the records are in %s", err, s.dir)
		}
		s.Remove(result)
		return "", err
	}
	s.stays = true
	return path, nil
}
