// Package cupti is a small profiler for NVIDIA GPUs that runs inside the
// process it traces. It writes kernels, copies, the calls that start and wait
// for them, and NVTX markers from CUPTI's activity buffers as plain CSV, and
// reports what CUPTI says it dropped.
package cupti

/*
#cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
#cgo LDFLAGS: -ldl -lpthread
#include <stdlib.h>
#include "collector.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/system/loader"
	"github.com/gpuspin/gpuspin/internal/system/process"
)

// Options say where the collector writes, and what it gives CUPTI to write in.
type Options struct {
	// Library is CUPTI's file. If it is empty, the usual places are searched.
	Library string
	// Dir is the folder for the trace.
	Dir         string
	BufferBytes uint64
	// MaxBuffers limits the buffers that CUPTI holds at once, unless it is 0.
	// CUPTI drops records while it has none.
	MaxBuffers uint64
	// Notice gets a line that names CUPTI's version.
	Notice func(string)
}

// Counts is what a collector knows of its own work.
type Counts struct {
	// Dropped is CUPTI's own count of the records that it had no room for.
	Dropped uint64
	// Refused counts the requests for a buffer that got none.
	Refused uint64
}

// Trace calls work and records what it launches. A process may call it once,
// before its first use of CUDA. The counts are nil unless the trace is whole.
func Trace(options Options, work func() error) (*Counts, error) {
	library, err := Load(options.Library)
	if err != nil {
		return nil, err
	}
	// CUPTI is an NVTX tool like any other.
	if err := os.Setenv("NVTX_INJECTION64_PATH", library); err != nil {
		return nil, err
	}
	path := filepath.Join(options.Dir, fmt.Sprintf("cupti-%d.csv", os.Getpid()))
	cPath := C.CString(path)
	defer C.free(unsafe.Pointer(cPath))
	err = failure(C.gs_cupti_start(cPath, C.size_t(options.BufferBytes), C.uint64_t(options.MaxBuffers)))
	process.RepairSignalHandlers()
	if err != nil {
		return nil, err
	}
	options.Notice("tracing with CUPTI " + versionName(uint32(C.gs_cupti_version())))

	workErr := process.Catch(work)

	var counts C.gs_cupti_counts
	if err := failure(C.gs_cupti_stop(&counts)); err != nil {
		return nil, errors.Join(workErr, err)
	}
	return &Counts{uint64(counts.dropped), uint64(counts.refused)}, workErr
}

// versionName spells CUPTI's version number. Since CUDA 13 it is the toolkit's,
// as in 130001. Before that it counted the interface's changes.
func versionName(number uint32) string {
	if number < 130000 {
		return fmt.Sprintf("api-%d", number)
	}
	return fmt.Sprintf("%d.%d.%d", number/10000, number/100%100, number%100)
}

// Load loads that CUPTI library, or else the first it finds, and returns its file.
func Load(library string) (string, error) {
	// The dynamic loader often does not know the toolkit's default place.
	search := loader.Search{
		Path: library, Files: []string{"libcupti.so", "libcupti.so.13", "libcupti.so.12"},
		Before: inToolkits(os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH")), After: inToolkits("/usr/local/cuda", "/opt/cuda"),
		Accept: bind,
	}
	for minor := 8; minor >= 0; minor-- {
		search.Files = append(search.Files, fmt.Sprintf("libcupti.so.11.%d", minor))
	}
	found, err := search.Open()
	switch {
	case err == nil:
		return found.Path, nil
	case library != "":
		return "", err
	}
	return "", setting.Errorf("cannot load CUPTI (%w): install the CUDA toolkit, or name libcupti.so with %s", err, setting.Field("ProfilerPath"))
}

func bind(found *loader.Library) error {
	if missing := C.gs_cupti_bind(found.Handle); missing != nil {
		return fmt.Errorf("%s: undefined symbol: %s", found.Path, C.GoString(missing))
	}
	return nil
}

// inToolkits lists the CUPTI files of those CUDA toolkits, whatever their versions.
func inToolkits(roots ...string) (paths []string) {
	for _, root := range slices.DeleteFunc(roots, func(root string) bool { return root == "" }) {
		for _, dir := range []string{"lib64", "lib", "extras/CUPTI/lib64", "targets/*/lib"} {
			found, _ := filepath.Glob(filepath.Join(root, dir, "libcupti.so*"))
			paths = append(paths, found...)
		}
	}
	return paths
}

func failure(text *C.char) error {
	if text == nil {
		return nil
	}
	return errors.New(C.GoString(text))
}
