// Package loader finds and opens shared libraries at run time. C code binds
// their symbols through bind.h.
//
// Every search goes in this order, and a [Search] only fills in the steps:
//
//  1. the file that the user named, and then nothing else;
//  2. a copy that is already loaded, since a profiler watches that one;
//  3. the installation of a sibling library, and nothing else if that has it;
//  4. the places in Before;
//  5. the dynamic loader's own path;
//  6. the places in After;
//  7. the fallback names, in steps 4 to 6.
//
// A library stays loaded, since the vendors' cannot be unloaded safely.
package loader

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/system/backend"
)

// ErrAbsent marks the error of a search that found no file at all. Any other
// error is about a file that is there, so advice to install it would mislead.
var ErrAbsent = errors.New("the library is not installed")

type absentError struct{ error }

func (absentError) Is(target error) bool { return target == ErrAbsent }

// Search says where a library may be, and how to open it.
type Search struct {
	// Path is the file that the user named, if any.
	Path string
	// Files and Fallbacks are the library's file names, best first.
	Files, Fallbacks []string
	// Sibling holds the names of a loaded library that this one is installed with.
	Sibling []string
	// Before and After hold folders or files. Those that do not exist are skipped.
	Before, After []string

	// Global shows the library's symbols to other libraries.
	Global bool
	// Lazy accepts a library that calls a function which nothing defines.
	Lazy bool
	// Strict never uses another copy than the user expects. The search ends at a
	// file that does not load, and Path may not differ from a loaded copy.
	Strict bool
	// Accept, if set, may refuse a library, which then counts as not loading.
	Accept func(*Library) error
}

// For starts the search for a library of the backend table. runtime holds the
// names of the GPU runtime, for a library that is installed with it.
func For(library backend.Library, runtime ...string) Search {
	search := Search{Path: os.Getenv(library.Variable), Files: library.Files, Fallbacks: library.Fallbacks}
	if library.WithRuntime {
		search.Sibling = runtime
	}
	return search
}

// Open returns the first library that loads and is accepted.
func (s Search) Open() (*Library, error) {
	copyInUse := loaded(s.Files)
	if s.Path != "" {
		return s.openNamed(copyInUse)
	}
	siblings, before, after := s.places()
	names := within(siblings, slices.Concat(s.Files, s.Fallbacks))
	if len(names) == 0 {
		names = slices.Concat(within(before, s.Files), s.Files, within(after, s.Files),
			within(before, s.Fallbacks), s.Fallbacks, within(after, s.Fallbacks))
	}
	if copyInUse != nil {
		names = slices.Insert(names, 0, copyInUse.Name)
	}

	var broken, absent error
	for _, name := range names {
		library, err := s.open(name)
		switch {
		case err == nil:
			return library, nil
		case errors.Is(err, ErrAbsent):
			absent = cmp.Or(absent, err)
		case s.Strict:
			return nil, err
		default:
			broken = cmp.Or(broken, err)
		}
	}
	if s.Strict {
		looked := slices.Concat(siblings, before, []string{"the loader's path"}, after)
		return nil, absentError{fmt.Errorf("no %s in %s", strings.Join(s.Files, " or "), strings.Join(looked, ", "))}
	}
	// A file that is there and does not load says more than a name that is not.
	return nil, cmp.Or(broken, absent, errors.New("no library was named"))
}

func (s Search) openNamed(copyInUse *Library) (*Library, error) {
	if s.Strict && copyInUse != nil {
		// Calls would go to the first copy.
		named := loaded([]string{s.Path})
		if named == nil || named.Handle != copyInUse.Handle {
			return nil, fmt.Errorf("%s is not the %s that a profiler or LD_PRELOAD has already loaded", s.Path, copyInUse.Name)
		}
	}
	return s.open(s.Path)
}

// places returns those of steps 3, 4 and 6 that exist.
func (s Search) places() (siblings, before, after []string) {
	if sibling := loaded(s.Sibling); sibling != nil {
		siblings = installedWith(filepath.Dir(sibling.Path))
	}
	return siblings, slices.DeleteFunc(slices.Clone(s.Before), isMissing), slices.DeleteFunc(slices.Clone(s.After), isMissing)
}

// within lists the files of those names in those places. A place that is a file
// stands for itself.
func within(places, files []string) (paths []string) {
	for _, place := range places {
		if info, err := os.Stat(place); err == nil && !info.IsDir() && len(files) > 0 {
			paths = append(paths, place)
			continue
		}
		for _, file := range files {
			// Join would drop the folder ".", and leave a name for the dynamic loader to search for.
			paths = append(paths, place+"/"+file)
		}
	}
	return slices.DeleteFunc(paths, isMissing)
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return err != nil
}

// explain tells a library that is not there from one that lacks a dependency.
// dlerror has the same words for both, and names only the missing file.
func explain(name string, err error) error {
	why := strings.TrimPrefix(err.Error(), name+": ")
	if strings.HasPrefix(why, "cannot open shared object file") || strings.HasPrefix(why, "wrong ELF class") {
		return absentError{err}
	}
	return fmt.Errorf("%s does not load: %s", name, why)
}
