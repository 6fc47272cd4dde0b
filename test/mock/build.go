package mock

import (
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/test/programs"
)

var (
	building sync.Mutex
	built    = map[string]bool{}
)

// build compiles a library once for all the tests of a process. Other
// processes may be using their copy of it, so it is replaced in one step.
func build(t testing.TB, name string, patterns ...string) string {
	t.Helper()
	building.Lock()
	defer building.Unlock()
	path := filepath.Join(programs.Root, "build", "test-lib", name)
	if built[name] {
		return path
	}
	args := []string{"-fvisibility=hidden"}
	for _, pattern := range patterns {
		sources, _ := filepath.Glob(filepath.Join(programs.Root, pattern))
		args = append(args, sources...)
	}
	library, err := os.Open(programs.Library(t, name, args...))
	if err != nil {
		t.Fatal(err)
	}
	defer library.Close()
	err = os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		err = atomicfile.Write(path, func(w io.Writer) error {
			_, err := library.WriteTo(w)
			return err
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	built[name] = true
	return path
}
