package validate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/results"
)

func TestBareRunGetsTheLibrariesOfRocprofv3(t *testing.T) {
	root, _ := filepath.EvalSymlinks(t.TempDir())
	program, link := filepath.Join(root, "rocm-7", "bin", "rocprofv3"), filepath.Join(root, "rocprofv3")
	for _, err := range []error{os.MkdirAll(filepath.Dir(program), 0o777), os.WriteFile(program, nil, 0o777), os.Symlink(program, link)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		args, env []string
		want      string
	}{
		{nil, nil, root + "/rocm-7/lib"},
		{nil, []string{"LD_LIBRARY_PATH="}, root + "/rocm-7/lib"},
		{[]string{"--rocm-root", "/other"}, []string{"LD_LIBRARY_PATH=/mine"}, "/mine:/other/lib"},
	} {
		p, err := Known("rocprofv3", link, c.args, "gpuspin")
		if err != nil {
			t.Fatal(err)
		}
		if got := withLibraries(c.env, p.libraries); !slices.Equal(got, []string{"LD_LIBRARY_PATH=" + c.want}) {
			t.Errorf("%v, want %s", got, c.want)
		}
	}
}

func TestAnotherRuntimeUnderTheProfilerIsReported(t *testing.T) {
	hip := func(version string) []results.Device {
		return []results.Device{{Backend: "hip", RuntimeVersion: &version, Library: new("/rocm-" + version + "/libamdhip64.so")}}
	}
	s := Session{options: Options{Notice: func(string) {}}, report: Report{Devices: hip("6.4")}}
	s.compareRuntimes(hip("6.4"))
	s.compareRuntimes(hip("7.2"))
	s.compareRuntimes(hip("7.2"))
	if w := s.report.Warnings; len(w) != 1 || !strings.Contains(w[0], "hip 6.4 from /rocm-6.4/libamdhip64.so, and the profiled run hip 7.2") {
		t.Error(w)
	}
}

func TestKernelsInFlight(t *testing.T) {
	var kernels []results.Kernel
	for _, span := range [][2]int64{{0, 100}, {10, 100}, {20, 100}, {200, 100}, {298, 100}} {
		kernels = append(kernels, results.Kernel{StartUnixNs: span[0], DurationNs: span[1]})
	}
	// The last two touch only at their ends, as a clock's error can make them.
	if got := inFlight(kernels); !slices.Equal(got, []int{3, 3, 3, 1, 1}) {
		t.Error(got)
	}
}
