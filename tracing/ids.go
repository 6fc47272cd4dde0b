package tracing

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"

	"go.opentelemetry.io/otel/trace"

	"github.com/gpuspin/gpuspin/results"
)

// A seed names a span by its path from the result, and gives it its id. A
// change here stops a saved result from finishing its export with the same ids.
type seed uint64

// The kinds of step from a seed to a child's.
const (
	seedRun = iota + 1
	seedWorker
	seedGroup
	seedBatch
	seedKernel
	seedCopy
	seedPart
	seedPartLink
	seedSlice
)

// resultSeed leaves out the runs of a live trace, which are not all known when it begins.
func resultSeed(result *results.Result, isLive bool) seed {
	var name strings.Builder
	fmt.Fprintf(&name, "%q %d %d", result.Host.Name, result.Host.PID, result.StartUnixNs)
	for i := 0; i < len(result.Runs) && !isLive; i++ {
		fmt.Fprintf(&name, " %q", result.Runs[i].ID)
	}
	return seedOf(name.String())
}

func seedOf(name string) seed {
	sum := sha256.Sum256([]byte(name))
	return seed(binary.BigEndian.Uint64(sum[:]))
}

// child is cheap enough for every kernel. It is the SplitMix64 finaliser, a
// bijection, so the children of one seed never share an id.
func (s seed) child(kind, index uint64) seed {
	z := uint64(s) + (index<<4|kind)*0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return seed(z ^ z>>31)
}

func (s seed) spanID() (id trace.SpanID) {
	binary.BigEndian.PutUint64(id[:], max(uint64(s), 1))
	return id
}

func traceIDOf(kind, name string) trace.TraceID {
	sum := sha256.Sum256([]byte("gpuspin " + kind + " " + name))
	return trace.TraceID(sum[:16])
}
