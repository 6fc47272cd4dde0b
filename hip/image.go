package hip

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"strconv"
	"strings"
	"sync"
)

// `make kernels` rebuilds these from kernel/kernels.hip.
var (
	//go:embed kernel/amd.bundle
	amdBundle []byte
	//go:embed kernel/amd.gfx950.co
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

// amdCode is one source file, compiled for AMD's chips.
type amdCode struct {
	// A later clang compiles gfx950 than the rest.
	bundle, gfx950 []byte
	// sources are the file's headers and then the file, for any other chip.
	sources []string
	// compiled holds a function for each such chip, since a machine has many GPUs of one kind.
	compiled sync.Map
}

var amdKernels = &amdCode{bundle: amdBundle, gfx950: gfx950, sources: []string{ledgerSource, kernelSource}}

func (c *amdCode) image(d *Device) ([]byte, error) {
	chip := d.info.Architecture
	if chip == "gfx950" {
		return c.gfx950, nil
	}
	if code := bundled(c.bundle, chip); code != nil {
		return code, nil
	}
	entry, _ := c.compiled.LoadOrStore(chip, sync.OnceValues(func() ([]byte, error) { return d.runtime.compile(c.sources, chip) }))
	once, _ := entry.(func() ([]byte, error))
	return once()
}

// computeCapability is 90 for sm_90, and 0 for another vendor's chip.
func (d *Device) computeCapability() int {
	n, _ := strconv.Atoi(strings.TrimPrefix(d.info.Architecture, "sm_"))
	return n
}

// bundled returns one chip's code object from clang's offload bundle: a magic,
// a count, and for each entry its offset, size, and the length and text of its name.
func bundled(bundle []byte, chip string) []byte {
	header := bundle[len("__CLANG_OFFLOAD_BUNDLE__"):]
	next := func() uint64 {
		v := binary.LittleEndian.Uint64(header)
		header = header[8:]
		return v
	}
	for range next() {
		offset, size, nameBytes := next(), next(), next()
		if chip != "" && bytes.HasSuffix(header[:nameBytes], []byte("--"+chip)) {
			return bundle[offset : offset+size]
		}
		header = header[nameBytes:]
	}
	return nil
}
