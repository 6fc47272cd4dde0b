package hip

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"strconv"
	"strings"
)

// `make kernels` rebuilds these from kernel/kernels.hip.
var (
	//go:embed kernel/amd.bundle
	amdBundle []byte
	//go:embed kernel/gfx950.co
	gfx950 []byte
	//go:embed kernel/sm_50.ptx
	ptx50 []byte
	//go:embed kernel/sm_90.ptx
	ptx90 []byte
)

func nvidiaImage(d *Device) ([]byte, error) {
	if d.computeCapability() >= 90 {
		return ptx90, nil
	}
	return ptx50, nil
}

func amdImage(d *Device) ([]byte, error) {
	if code := bundled(d.info.Architecture); code != nil {
		return code, nil
	}
	return d.runtime.compile(d.info.Architecture)
}

// computeCapability is 90 for sm_90, and 0 for another vendor's chip.
func (d *Device) computeCapability() int {
	n, _ := strconv.Atoi(strings.TrimPrefix(d.info.Architecture, "sm_"))
	return n
}

// bundled returns one chip's code object from clang's offload bundle: a magic,
// a count, and for each entry its offset, size, and the length and text of its name.
func bundled(chip string) []byte {
	if chip == "gfx950" { // a later clang compiles it
		return gfx950
	}
	header := amdBundle[len("__CLANG_OFFLOAD_BUNDLE__"):]
	next := func() uint64 {
		v := binary.LittleEndian.Uint64(header)
		header = header[8:]
		return v
	}
	for range next() {
		offset, size, nameBytes := next(), next(), next()
		if chip != "" && bytes.HasSuffix(header[:nameBytes], []byte("--"+chip)) {
			return amdBundle[offset : offset+size]
		}
		header = header[nameBytes:]
	}
	return nil
}
