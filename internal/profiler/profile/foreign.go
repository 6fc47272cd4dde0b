package profile

import (
	"bytes"
	"regexp"
	"strings"
)

// Traces that are known and not read, each with the way to get one that is.
var (
	errNvprof = refusal("an nvprof trace, which is not read: profile with nsys, and export with `nsys export --type sqlite`")
	errXLA    = refusal("an XLA trace, from JAX or TensorFlow, which is not read: profile with nsys or rocprofv3")
	errOTF2   = refusal("an OTF2 trace, which is not read: ask rocprofv3 for --output-format rocpd, json or csv")
	errProton = refusal("a Proton profile, which is not read: profile with nsys or rocprofv3")
	errNsys   = refusal("an Nsight Systems report: export it with `nsys export --type sqlite`")
	errNcu    = refusal("an Nsight Compute report: export it with `ncu --csv --import`")
	errPerf   = refusal("a Perfetto trace: run rocprofv3 with --output-format rocpd, json or csv")
)

func refusal(reason string) *unknownError {
	return &unknownError{reason: reason, companion: true, exportable: true}
}

var (
	nvprofText = regexp.MustCompile(`(?m)^==\d+== (NVPROF is profiling|Profiling result:)|"Grid X","Grid Y"`)
	xlaPlane   = regexp.MustCompile(`/(host:CPU|device:[GT]PU:\d|host:metadata)`)
)

// foreign refuses a file that its name or first bytes show to be in no format read here.
func foreign(name string, head []byte) error {
	named := func(suffix string) bool { return strings.HasSuffix(strings.TrimSuffix(name, ".gz"), suffix) }
	switch {
	case named(".hatchet") || named(".chrome_trace"):
		return errProton
	case named(".otf2"):
		return errOTF2
	case named(".xplane.pb"):
		return errXLA
	case !bytes.ContainsFunc(head, func(r rune) bool { return r < '\t' }):
		if nvprofText.Match(head) {
			return errNvprof
		}
	case named(".nsys-rep") || named(".qdrep"):
		return errNsys
	case named(".ncu-rep"):
		return errNcu
	case named(".pftrace"):
		return errPerf
	case bytes.Contains(head[:min(len(head), 16)], []byte("OTF2")):
		return errOTF2
	case xlaPlane.Match(head):
		return errXLA
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return unknown("a zip archive or a workbook: unpack it, or save the sheet as CSV")
	case bytes.IndexByte(head, 0) >= 0:
		return unknown("byte %d is NUL, so this is binary, or UTF-16 without a byte order mark", bytes.IndexByte(head, 0))
	}
	return nil
}
