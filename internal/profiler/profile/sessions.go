package profile

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
)

// sessionSuffix is what a profiler adds to a session's name for each of its files.
// Anything else, such as a rank's number, tells one session from another.
var sessionSuffix = regexp.MustCompile(`_?(kernel_trace|counter_collection(_trace)?|(marker|hip)_api_trace|regions_trace|` +
	`memory_copy_trace|results|(cuda_gpu_|gpu)trace(_nvtx-name|_base|_mangled)*)?(\.(?i:csv|tsv|txt|json|db|sqlite3?|rpd))?$`)

// richest leaves out each file whose records a richer one of its session holds too.
func (s *finder) richest() []*file {
	type session struct {
		group int
		holds kinds
		// kernels is the file whose kernels are read, once there is one.
		first, kernels *file
	}
	sessions := map[[3]string]*session{}
	files := slices.Clone(s.files)
	slices.SortStableFunc(files, func(a, b *file) int { return cmp.Compare(a.format.rank, b.format.rank) })
	return slices.DeleteFunc(files, func(f *file) bool {
		dir, name := f.place()
		if f.format.tool != "" {
			name = sessionSuffix.ReplaceAllString(name, "")
		}
		key := [3]string{f.format.tool, dir, name}
		known := sessions[key]
		if known == nil {
			known = &session{group: len(sessions), first: f, kernels: f}
			sessions[key] = known
		}
		namedTwin := f.named && f.format == known.first.format
		if f.format.holds&^known.holds == 0 && !namedTwin {
			s.Notes = append(s.Notes, fmt.Sprintf("%s was not read, since it repeats %s", f.name, known.first.name))
			known.kernels.counted = known.kernels.counted || f.format == &rocprofv3Counters.format
			return true
		}
		if f.format.holds&kernels != 0 {
			known.kernels = f
		}
		f.group = known.group
		known.holds |= f.format.holds
		return false
	})
}

// dropCounterPasses keeps one file of each rocprofiler-compute workload. That
// tool runs the program once for each set of counters, and joins the runs in
// pmc_perf.csv. timestamps.csv is the run with no counters.
func (s *finder) dropCounterPasses() {
	kept := map[string]*file{}
	for _, wanted := range []string{"pmc_perf.csv", "timestamps.csv"} {
		for _, f := range s.files {
			dir, name := f.place()
			if name == wanted && f.format.tool == "rocprof" && (kept[dir] != nil || wanted == "pmc_perf.csv") {
				kept[dir], f.counted = f, wanted == "pmc_perf.csv"
			}
		}
	}
	passes := map[*file]int{}
	s.files = slices.DeleteFunc(s.files, func(f *file) bool {
		dir, _ := f.place()
		// The profiler's own files of each pass may be left in out/.
		if above, _, inside := strings.Cut("/"+dir+"/", "/out/"); inside && kept[dir] == nil {
			dir = filepath.Clean(strings.TrimPrefix(above, "/"))
		}
		if kept[dir] == nil || kept[dir] == f || !strings.HasPrefix(f.format.tool, "rocprof") {
			return false
		}
		passes[kept[dir]]++
		f.removeCopy()
		return true
	})
	for _, f := range s.files {
		if passes[f] > 0 {
			s.Notes = append(s.Notes, fmt.Sprintf("%s stands for its rocprofiler-compute workload, so %s of the same kernels went unread",
				f.name, quantity.Plural(passes[f], "other list")))
		}
	}
}

// place is a file's folder, and its name without .gz.
func (f *file) place() (dir, name string) {
	return filepath.Dir(f.name), strings.TrimSuffix(filepath.Base(f.name), ".gz")
}
