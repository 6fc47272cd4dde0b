//go:build integration

package smi

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A mock that is built with a vendor's header puts each value where the real
// library would, and the compiler holds its functions to the real prototypes.
func TestVendorHeaders(t *testing.T) {
	folders := strings.Fields(os.Getenv("GPUSPIN_TEST_SMI_INCLUDE"))
	if len(folders) == 0 {
		t.Skip("run make test-smi")
	}
	for _, folder := range folders {
		flags := "-DREAL_HEADER -isystem " + folder
		if _, err := os.Stat(filepath.Join(folder, "nvml.h")); err == nil {
			wantHealth(t, failingNVIDIA(), mockNVML, flags+" -DFAILING")
		} else {
			wantHealth(t, failingAMD(), mockAMDSMI, flags+" -DROCM=8")
		}
	}
}
