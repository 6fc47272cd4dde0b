package loader

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Under lists the library folders of installation prefixes, and skips empty ones.
func Under(prefixes ...string) (folders []string) {
	for _, prefix := range prefixes {
		if prefix != "" {
			folders = append(folders, filepath.Join(prefix, "lib"), filepath.Join(prefix, "lib64"))
		}
	}
	return folders
}

// ROCm lists where ROCm may be. The places that the user chose go before the
// dynamic loader's path, and the default places after it.
func ROCm() (before, after []string) { return rocmFolders("/opt") }

func rocmFolders(opt string) (before, after []string) {
	// The dynamic loader looks here too, but would prefer a later soname anywhere else.
	libraryPath := strings.FieldsFunc(os.Getenv("LD_LIBRARY_PATH"), func(r rune) bool { return r == ':' })
	before = slices.Concat(Under(os.Getenv("ROCM_PATH"), os.Getenv("HIP_PATH")), libraryPath, Under(os.Getenv("CONDA_PREFIX")))

	versioned, _ := filepath.Glob(filepath.Join(opt, "rocm-*"))
	slices.SortFunc(versioned, func(a, b string) int { return slices.Compare(release(b), release(a)) })
	return before, slices.Concat(Under(filepath.Join(opt, "rocm")), Under(versioned...))
}

// release is 6, 10, 1 for rocm-6.10.1.
func release(folder string) (numbers []int) {
	for part := range strings.SplitSeq(strings.TrimPrefix(filepath.Base(folder), "rocm-"), ".") {
		number, _ := strconv.Atoi(part)
		numbers = append(numbers, number)
	}
	return numbers
}
