//go:build integration

// Package cupti_test holds the collector's own declarations to NVIDIA's headers.
package cupti_test

import (
	"path/filepath"
	"testing"

	"github.com/gpuspin/gpuspin/test/programs"
)

func TestLayoutsMatchEachRelease(t *testing.T) {
	headers, _ := filepath.Glob(filepath.Join(programs.Root, ".cache", "cupti-*", "targets", "*", "include", "cupti.h"))
	if len(headers) == 0 {
		t.Fatal("no CUPTI headers: run make test-cupti")
	}
	layout := filepath.Join(programs.Root, "test", "cupti", "testdata", "layout.c")
	for _, header := range headers {
		programs.Run(t, 0, programs.Command(t, nil, "cc", "-fsyntax-only", "-I", filepath.Dir(header), layout))
	}
}
