package emulator

import (
	"bytes"
	"encoding/binary"
	"os"
	"strings"
	"testing"
)

// codeObjects reads the committed code of one source, amd or program, by chip.
func codeObjects(t *testing.T, source string) map[string][]byte {
	t.Helper()
	bundle, err := os.ReadFile("../../hip/kernel/" + source + ".bundle")
	if err != nil {
		t.Fatal(err)
	}
	index, ok := bytes.CutPrefix(bundle, []byte("__CLANG_OFFLOAD_BUNDLE__"))
	if !ok {
		t.Fatal("not a plain offload bundle, which is all that HIP 5 loads")
	}
	take := func(n uint64) []byte {
		field := index[:n]
		index = index[n:]
		return field
	}
	number := func() uint64 { return binary.LittleEndian.Uint64(take(8)) }
	gfx950, err := os.ReadFile("../../hip/kernel/" + source + ".gfx950.co")
	if err != nil {
		t.Fatal(err)
	}
	objects := map[string][]byte{"gfx950": gfx950}
	for range number() {
		offset, size := number(), number()
		if _, chip, ok := strings.Cut(string(take(number())), "amdgcn-amd-amdhsa--"); ok {
			objects[chip] = bundle[offset:][:size]
		}
	}
	return objects
}
