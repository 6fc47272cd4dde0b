// Package paths checks the files that a command names, so that no output
// replaces another output or an input. It compares files, not names.
package paths

import (
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
)

// A Set holds the paths of one command. Add the inputs first.
type Set struct {
	inputs  []iter.Seq[string]
	outputs []output
}

type output struct {
	flag, path string
	// inPlace is true for a device or a pipe, which is never replaced.
	inPlace bool
	// shared is true if another output may go to the same device or pipe.
	shared bool
}

func (o output) collides(other output) bool {
	if o.inPlace && other.inPlace {
		// By name, because /dev/stdout and /dev/stderr are often one terminal.
		return !o.shared && !other.shared && filepath.Clean(o.path) == filepath.Clean(other.path)
	}
	return sameFile(o.path, other.path)
}

// Input adds files that the command reads.
func (s *Set) Input(paths ...string) { s.inputs = append(s.inputs, slices.Values(paths)) }

// Output adds the file that a flag names, if it names one. The error is for a
// file that cannot be written, or that is already in the set.
func (s *Set) Output(flag, path string) error { return s.add(flag, path, false) }

// SharedOutput is Output for text that may go to the same device or pipe as
// another output.
func (s *Set) SharedOutput(flag, path string) error { return s.add(flag, path, true) }

func (s *Set) add(flag, path string, shared bool) error {
	if path == "" {
		return nil
	}
	if err := atomicfile.Check(path); err != nil {
		return exit.Usage.Errorf("%s: %w", flag, err)
	}
	added := output{flag, path, atomicfile.InPlace(path), shared}
	for _, earlier := range s.outputs {
		if added.collides(earlier) {
			return exit.Usage.Errorf("%s and %s name the same file, so one would replace the other", flag, earlier.flag)
		}
	}
	s.outputs = append(s.outputs, added)
	// Listing the inputs may read many files, and a new file replaces none of them.
	target, err := os.Stat(path)
	if err != nil || !target.Mode().IsRegular() {
		return nil
	}
	for _, inputs := range s.inputs {
		for input := range inputs {
			if info, err := os.Stat(input); err == nil && os.SameFile(info, target) {
				return exit.Usage.Errorf("%s would replace %s, which is one of the files to read", flag, input)
			}
		}
	}
	return nil
}

// Redirected reports whether path is a plain file that standard output or error goes to.
func Redirected(path string) bool {
	return path != "" && !atomicfile.InPlace(path) && (sameFile(path, "/dev/stdout") || sameFile(path, "/dev/stderr"))
}

// sameFile also compares files that do not exist yet, by their folder and name.
func sameFile(a, b string) bool {
	fileA, nameA := identify(a)
	fileB, nameB := identify(b)
	return nameA == nameB && os.SameFile(fileA, fileB)
}

// identify returns the file at path or, if there is none, the folder and the
// name that a new one would get. Paths are not cleaned, because "link/.." is
// not the folder that holds the link.
func identify(path string) (file fs.FileInfo, newName string) {
	if info, err := os.Stat(path); err == nil {
		return info, ""
	}
	const maxLinks = 40 // as in Linux
	for range maxLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			folder, _ := filepath.Split(path)
			target = folder + target
		}
		path = target
	}
	folder, name := filepath.Split(path)
	file, _ = os.Stat(folder + ".")
	return file, name
}
