package profile

import (
	"regexp"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// DisplayName gives a kernel's name without the marks that AMD's tools add for
// its descriptor, and demangled.
func DisplayName(name string) string {
	for _, suffix := range []string{" [clone .kd]", " (.kd)", ".kd"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return demangled(name)
}

// BaseName reduces every spelling of a kernel without templates to the same
// text: k(unsigned int), _Z1kj.kd and k all give k.
func BaseName(name string) string {
	name, _, _ = strings.Cut(DisplayName(strings.TrimSpace(name)), "(")
	// nsys can put the enclosing range's text and a slash in front.
	name = name[strings.LastIndexByte(name, '/')+1:]
	return strings.TrimSpace(strings.TrimPrefix(name, "void "))
}

func demangled(name string) (text string) {
	const longestSymbol, longestTextLog2 = 4096, 14
	if !strings.HasPrefix(name, "_Z") || len(name) > longestSymbol {
		return name
	}
	defer func() {
		// The demangler can panic on a malformed symbol.
		if recover() != nil {
			text = name
		}
	}()
	return demangle.Filter(name, demangle.MaxLength(longestTextLog2))
}

var directionWords = regexp.MustCompile(`(?i)(?:^|[^a-z]|copy)(host|device|array|peer|[hdap])[-_ ]?(?:to|2)[-_ ]?(host|device|array|peer|[hdap])(?:$|[^a-z])`)

// direction finds a copy's direction in any tool's name for it, such as
// "Memcpy HtoD", "[CUDA memcpy Host-to-Device]" or MEMORY_COPY_HOST_TO_DEVICE.
func direction(name string) string {
	if strings.EqualFold(name, "peer") {
		return "peer"
	}
	ends := directionWords.FindStringSubmatch(name)
	if ends == nil {
		return ""
	}
	// An array lies on the device.
	way := strings.ReplaceAll(strings.ToLower(ends[1][:1]+"2"+ends[2][:1]), "a", "d")
	if strings.Contains(way, "p") {
		return "peer"
	}
	return way
}

// between is the direction of a copy whose ends are known, since AMD's tools
// call a copy between two GPUs device to device.
func between(name string, from, to number) string {
	way := direction(name)
	if way == "d2d" && from.known && to.known && from != to {
		return "peer"
	}
	return way
}

// isMarker tells roctx's marks and ranges from its other calls, by rocprofv3's
// domain and function.
func isMarker(domain, function string) bool {
	switch function {
	case "roctxGetThreadId", "roctxRangePop", "roctxRangeStop":
		return false
	}
	return strings.HasPrefix(strings.ToUpper(domain), "MARKER_CORE") || strings.EqualFold(domain, "MARKER_API")
}

// isRuntimeCall is true for rocprofv3's domains of HIP's runtime API.
func isRuntimeCall(domain string) bool {
	const prefix = "HIP_RUNTIME_API"
	return len(domain) >= len(prefix) && strings.EqualFold(domain[:len(prefix)], prefix)
}

// An interner gives equal text the same string, so that rows do not allocate.
type interner struct {
	last    string
	strings map[string]string
	bytes   int
}

func (n *interner) of(text []byte) string {
	if string(text) == n.last {
		return n.last
	}
	s, ok := n.strings[string(text)]
	if !ok {
		const most, overhead = 16 << 20, 64
		n.bytes += len(text) + overhead
		if n.strings == nil || n.bytes > most {
			n.strings, n.bytes = map[string]string{}, 0
		}
		s = string(text)
		n.strings[s] = s
	}
	n.last = s
	return s
}
