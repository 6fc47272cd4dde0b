package loader

import (
	"os"
	"os/exec"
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
	conda := os.Getenv("CONDA_PREFIX")
	before = slices.Concat(Under(os.Getenv("ROCM_PATH"), os.Getenv("HIP_PATH")), libraryPath,
		installedByPip(os.Getenv("VIRTUAL_ENV"), conda), Under(conda))

	versioned, _ := filepath.Glob(filepath.Join(opt, "rocm-*"))
	slices.SortFunc(versioned, func(a, b string) int { return slices.Compare(release(b), release(a)) })
	return before, slices.Concat(Under(filepath.Join(opt, "rocm")), Under(versioned...), installedByPip(defaultPythons()...))
}

// pipPackage starts the name of each package folder of AMD's wheels.
const pipPackage = "_rocm_sdk_"

// installedByPip lists the runtime's folders in those Python prefixes, and skips empty ones.
func installedByPip(prefixes ...string) (folders []string) {
	for _, lib := range Under(prefixes...) {
		for _, python := range starting(lib, "python3") {
			cores := slices.Concat(starting(python+"/site-packages", pipPackage+"core"), starting(python+"/dist-packages", pipPackage+"core"))
			folders = append(folders, Under(cores...)...)
		}
	}
	return folders
}

// defaultPythons lists the prefixes that pip installs to outside an active environment.
func defaultPythons() (prefixes []string) {
	if python, err := exec.LookPath("python3"); err == nil {
		prefixes = append(prefixes, filepath.Dir(filepath.Dir(python)))
	}
	if home, err := os.UserHomeDir(); err == nil {
		prefixes = append(prefixes, filepath.Join(home, ".local"))
	}
	return append(prefixes, "/usr/local")
}

// installedWith lists the library folders of the installation that has folder.
// AMD's wheels keep the runtime in one package and RCCL in another.
func installedWith(folder string) []string {
	pkg := filepath.Dir(folder)
	if !strings.HasPrefix(filepath.Base(pkg), pipPackage) {
		return []string{folder}
	}
	return slices.DeleteFunc(append([]string{folder}, Under(starting(filepath.Dir(pkg), pipPackage+"libraries")...)...), isMissing)
}

// starting lists the entries of folder whose names start with prefix.
func starting(folder, prefix string) (paths []string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths
}

// release is 6, 10, 1 for rocm-6.10.1.
func release(folder string) (numbers []int) {
	for part := range strings.SplitSeq(strings.TrimPrefix(filepath.Base(folder), "rocm-"), ".") {
		number, _ := strconv.Atoi(part)
		numbers = append(numbers, number)
	}
	return numbers
}
