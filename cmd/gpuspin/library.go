package main

import "C"

import (
	"context"
	"unsafe"

	"github.com/gpuspin/gpuspin/internal/system/process"
	"github.com/gpuspin/gpuspin/workload"
)

// gpuspin_main is the entry of libgpuspin.so, which is this program built as a
// shared library, for a profiler that sees only its own process. A process may
// call it once, and exits with the code that it returns.
//
// The first selfWords of argv are the command that starts another such process,
// and the rest are gpuspin's arguments.
//
//export gpuspin_main
func gpuspin_main(argc C.int, argv **C.char, selfWords C.int) C.int {
	var words []string
	for _, word := range unsafe.Slice(argv, argc) {
		words = append(words, C.GoString(word))
	}
	return C.int(process.Run("gpuspin", func(ctx context.Context) error {
		return executeOnConsole(withSelfCommand(ctx, words[:selfWords]), words[selfWords:])
	}, workload.Leave))
}
