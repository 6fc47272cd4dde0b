// Package resultset turns the files and folders that a user names into one
// result for each process or job.
package resultset

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/results"
)

// All the files of a report, or of one side of a comparison, are held in memory.
const (
	maxFiles = 10_000
	maxBytes = 512 << 20
)

// File is a result and where it came from.
type File struct {
	Path string
	*results.Result
}

// Expand replaces each folder by the .json files directly in it.
func Expand(paths ...string) ([]string, error) {
	var files []string
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, err
		}
		before := len(files)
		for _, entry := range entries {
			if name := entry.Name(); !entry.IsDir() && strings.EqualFold(filepath.Ext(name), ".json") && !strings.HasPrefix(name, ".") {
				files = append(files, filepath.Join(path, name))
			}
		}
		if len(files) == before {
			return nil, fmt.Errorf("%s: the folder has no .json file", path)
		}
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
