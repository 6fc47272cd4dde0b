package validate

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/system/backend"
)

//go:embed kineto.py
var kinetoScript []byte

const (
	kinetoFile  = "kineto.py"
	libraryFile = "libgpuspin.so"
)

// kineto is PyTorch's profiler. It sees only its own process, so Python loads
// gpuspin as a library. path is that Python, or empty.
func kineto(path string, args []string, self string) (*Profiler, error) {
	if len(args) > 0 {
		return nil, exit.Usage.Errorf("--profiler-arg: kineto takes none: its own settings go in the file that KINETO_CONFIG names")
	}
	python, err := tool{places: func() []string { return nil }}.find("python3", path)
	if err != nil {
		return nil, err
	}
	library, err := findLibrary(self)
	if err != nil {
		return nil, err
	}
	return &Profiler{
		Name: "kineto", Backend: backend.AnyGPU, wrapped: true, copies: true,
		prepare: func(dir string) error { return os.WriteFile(filepath.Join(dir, kinetoFile), kinetoScript, 0o666) },
		argv: func(out string, _ bool, target []string) []string {
			return slices.Concat([]string{python, filepath.Join(filepath.Dir(out), kinetoFile), library, out}, target[1:])
		},
		// Importing PyTorch reads gigabytes.
		cost: cost{30 * time.Second, tracerCost.perRecord}, announces: regexp.MustCompile(`tracing with PyTorch (\S+)`),
	}, nil
}

// findLibrary looks where `make build` and `make install` put the library.
func findLibrary(self string) (string, error) {
	built, installed := filepath.Join(filepath.Dir(self), libraryFile), filepath.Join(self, "../../lib/gpuspin", libraryFile)
	for _, path := range []string{built, installed} {
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("--profiler kineto needs gpuspin as a library, at %s or %s: `make build`, `make install` and the release archive provide it",
		built, installed)
}
