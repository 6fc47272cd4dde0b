package hip

import (
	"slices"
	"testing"

	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/internal/system/kernel"
)

func TestKernelNamesMatchTheDeviceCode(t *testing.T) {
	got := []string{kernel.Spin, kernel.Bare, kernel.Copy, kernel.Add}
	if want := []string{SpinKernel, BareKernel, CopyKernel, AddKernel}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEveryBackendHasItsCode(t *testing.T) {
	for _, b := range backend.All {
		if runtimes[Backend(b.Name)] == nil {
			t.Errorf("backendRows has no row for %s", b.Name)
		}
	}
}
