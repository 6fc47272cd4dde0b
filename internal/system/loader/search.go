// Package loader finds and opens shared libraries at run time. C code binds
// their symbols through bind.h.
//
// Every search goes in this order, and a [Search] only fills in the steps:
//
//  1. the file that the user named, and then nothing else;
//  2. a copy that is already loaded, since a profiler watches that one;
//  3. the folder of a sibling library;
//  4. the places in Before;
//  5. the dynamic loader's own path;
//  6. the places in After;
//  7. the fallback names, on the dynamic loader's path.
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

// For starts the search for a library of the backend table.
func For(library backend.Library) Search {
	return Search{Path: os.Getenv(library.Variable), Files: library.Files, Fallbacks: library.Fallbacks}
}

// Open returns the first library that loads and is accepted.
func (s Search) Open() (*Library, error) {
	copyInUse := loaded(s.Files)
	if s.Path != "" {
		return s.openNamed(copyInUse)
	}
	var names []string
	if copyInUse != nil {
		names = []string{copyInUse.Name}
	}
	before, after := s.places()
	names = slices.Concat(names, s.within(before), s.Files, s.within(after), s.Fallbacks)

	var broken, absent error
	for _, name := range names {
		library, err := s.open(name)
		switch {
		case err == nil:
			return library, nil
		case isAbsent(name, err):
			absent = cmp.Or(absent, err)
		case s.Strict:
			return nil, fmt.Errorf("%s does not load: %w", name, err)
		default:
			broken = cmp.Or(broken, err)
		}
	}
	if s.Strict {
		looked := slices.Concat(before, []string{"the loader's path"}, after)
		return nil, fmt.Errorf("no %s in %s", strings.Join(s.Files, " or "), strings.Join(looked, ", "))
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

// places returns those that exist, on either side of the dynamic loader's path.
func (s Search) places() (before, after []string) {
	if sibling := loaded(s.Sibling); sibling != nil {
		before = []string{filepath.Dir(sibling.Path)}
	}
	before = slices.DeleteFunc(append(before, s.Before...), isMissing)
	return before, slices.DeleteFunc(slices.Clone(s.After), isMissing)
}

// within lists the library's files in those places.
func (s Search) within(places []string) (paths []string) {
	for _, place := range places {
		if info, err := os.Stat(place); err == nil && !info.IsDir() {
			paths = append(paths, place)
			continue
		}
		for _, file := range s.Files {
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

// isAbsent tells a library that is not there from one that lacks a dependency.
func isAbsent(name string, err error) bool {
	why := strings.TrimPrefix(err.Error(), name+": ")
	return strings.HasPrefix(why, "cannot open shared object file") || strings.HasPrefix(why, "wrong ELF class")
}
