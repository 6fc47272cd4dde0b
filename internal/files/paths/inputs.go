package paths

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/results"
)

// InputResults adds saved results, or folders of them, and the records files
// that they name. The command's own reader reports whatever is wrong with them.
func (s *Set) InputResults(paths ...string) {
	s.inputs = append(s.inputs, func(yield func(string) bool) {
		files, _ := resultset.Expand(paths...)
		for _, file := range files {
			for _, path := range append([]string{file}, recordsOf(file)...) {
				if !yield(path) {
					return
				}
			}
		}
	})
}

// InputSet is InputResults for files that have been read already.
func (s *Set) InputSet(set resultset.Set) {
	s.Input(set.Paths...)
	for _, file := range set.Files {
		s.Input(Records(file.Result)...)
	}
}

func recordsOf(path string) []string {
	// A pipe can be read only once, and the command needs it.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	result, err := results.Read(path)
	if err != nil {
		return nil
	}
	return Records(result)
}

// Records lists the records files that a result names.
func Records(result *results.Result) []string {
	var files []string
	for _, field := range RecordsFields(result) {
		files = append(files, **field)
	}
	return slices.Compact(files)
}

// RecordsFields returns each field of a result that names a records file.
func RecordsFields(result *results.Result) (fields []**string) {
	if result.Records != nil {
		fields = append(fields, &result.Records)
	}
	for i := range result.Runs {
		if result.Runs[i].Records != nil {
			fields = append(fields, &result.Runs[i].Records)
		}
	}
	return fields
}

// InputTraces adds a profiler's traces, and all that is in its folders. A .xml
// file there is left out: no trace is XML, and it may be an earlier JUnit report.
func (s *Set) InputTraces(paths ...string) {
	s.Input(paths...)
	for _, folder := range paths {
		s.inputs = append(s.inputs, func(yield func(string) bool) {
			_ = fs.WalkDir(os.DirFS(folder), ".", func(name string, _ fs.DirEntry, _ error) error {
				if !strings.EqualFold(filepath.Ext(name), ".xml") && !yield(strings.TrimSuffix(folder, "/")+"/"+name) {
					return fs.SkipAll
				}
				return nil
			})
		})
	}
}
