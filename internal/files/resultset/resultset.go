// Package resultset turns the files and folders that a user names into one
// result for each process or job.
package resultset

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/gpuspin/gpuspin/results"
)

// All the files of a report, or of one side of a comparison, are held in memory.
const (
	maxFiles = 100_000
	maxBytes = 2 << 30
)

// File is a result and where it came from.
type File struct {
	Path string
	*results.Result
}

// Unreadable is a file that gave no result. Err names the file.
type Unreadable struct {
	Path string
	Err  error
}

// Set is all that some paths hold.
type Set struct {
	// Files has a result for each process or job.
	Files      []File
	Unreadable []Unreadable
	Warnings   []string
	// Paths are the files that were opened.
	Paths []string
}

// Read opens files and folders, leaves out copies, and merges the files of each
// job. A file that cannot be read hides no other.
func Read(paths ...string) (set Set, err error) {
	set.Paths, err = Expand(paths...)
	if err != nil {
		return set, err
	}
	all, failures := make([]*results.Result, len(set.Paths)), make([]error, len(set.Paths))
	var readers sync.WaitGroup
	// A large file takes several times its size while it is decoded, so few are read at once.
	n := min(runtime.GOMAXPROCS(0), 4)
	for first := range n {
		readers.Go(func() {
			for i := first; i < len(all); i += n {
				all[i], failures[i] = results.Read(set.Paths[i])
			}
		})
	}
	readers.Wait()
	for i, path := range set.Paths {
		if failures[i] != nil {
			set.Unreadable = append(set.Unreadable, Unreadable{path, failures[i]})
		} else {
			set.Files = append(set.Files, File{path, all[i]})
		}
	}
	set.Files, set.Warnings = WithoutCopies(set.Files)
	var unmerged []Unreadable
	set.Files, unmerged = MergeRanks(set.Files)
	set.Unreadable = append(set.Unreadable, unmerged...)
	return set, nil
}

// Expand replaces each folder by the .json files in it and in its subfolders.
// Names that start with a dot are left out.
func Expand(paths ...string) ([]string, error) {
	var files []string
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		found := walk(path, map[string]bool{})
		if found == nil {
			return nil, fmt.Errorf("%s: the folder has no .json file", path)
		}
		files = append(files, found...)
	}
	var size int64
	for i, path := range files {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
		if i >= maxFiles || i > 0 && size > maxBytes {
			return nil, fmt.Errorf("%s: with it the files pass the limit of %d, or of %d MiB in all", path, maxFiles, maxBytes>>20)
		}
	}
	return files, nil
}

// walk follows links, and enters each folder once. A folder that cannot be
// listed is returned as a file, so that its reader reports it.
func walk(folder string, entered map[string]bool) (files []string) {
	target, _ := filepath.Abs(folder)
	target, _ = filepath.EvalSymlinks(target)
	if entered[target] {
		return nil
	}
	entered[target] = true
	entries, err := os.ReadDir(folder)
	if err != nil {
		return []string{folder}
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch info, err := os.Stat(path); {
		case strings.HasPrefix(entry.Name(), "."):
		case err == nil && info.IsDir():
			files = append(files, walk(path, entered)...)
		case strings.EqualFold(filepath.Ext(path), ".json"):
			files = append(files, path)
		}
	}
	return files
}

// WithoutCopies drops each file that repeats the runs of an earlier one, and
// says so, since a copy is not another measurement.
func WithoutCopies(files []File) (kept []File, warnings []string) {
	holder := map[string]string{}
	for _, file := range files {
		fresh := func(run results.Run) bool { return holder[run.ID] == "" }
		if len(file.Runs) > 0 && !slices.ContainsFunc(file.Runs, fresh) {
			warnings = append(warnings, fmt.Sprintf("%s holds the same runs as %s, and is left out", file.Path, holder[file.Runs[0].ID]))
			continue
		}
		for i := range file.Runs {
			if id := file.Runs[i].ID; id != "" {
				holder[id] = file.Path
			}
		}
		kept = append(kept, file)
	}
	return kept, warnings
}
