package workload

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/system/collective"
	"github.com/gpuspin/gpuspin/results"
)

const (
	maxRings      = 64
	maxDimensions = 8
	maxRowLength  = 1 << 40
	// maxGraphSteps keeps the building of a graph to seconds.
	maxGraphSteps = 100_000
)

// checkCollective refuses what is wrong on any device and with any ranks.
func checkCollective(c results.CollectiveConfig) error {
	_, shapeErr := rowLength(c.Shape)
	switch {
	case !slices.Contains(collective.Operations, collective.Operation(c.Operation)):
		return fmt.Errorf("%q is not one of the operations %v", c.Operation, collective.Operations)
	case !slices.Contains(collective.Types, collective.Type(c.Type)):
		return fmt.Errorf("--datatype: %q is not one of %v", c.Type, collective.Types)
	case c.SizeBytes > math.MaxInt64:
		return errors.New("--maxbytes is too large")
	case c.Iterations == 0:
		return errors.New("--iters must be at least 1")
	case c.GraphLaunches < 0:
		return errors.New("--cudagraph is negative")
	case !slices.Contains([]string{"rank0", "mean", "min", "max"}, c.Average):
		return fmt.Errorf("--average: %q is not rank0, mean, min or max", c.Average)
	case c.Algorithm != "library" && c.Algorithm != "ring":
		return fmt.Errorf("--kernel_num: %q is neither library nor ring", c.Algorithm)
	case c.Rings < 1 || c.Rings > maxRings:
		return fmt.Errorf("--rings must be from 1 to %d", maxRings)
	case !c.Dynamic:
		return nil
	case collective.Operation(c.Operation) != collective.SendRecv:
		return fmt.Errorf("--dynamic is for send-recv, not %s", c.Operation)
	case c.Algorithm == "ring":
		return errors.New("--kernel_num 1: a dynamic transfer is between two ranks, and has no ring algorithm")
	case c.Stream != "compute" && c.Stream != "comm":
		return fmt.Errorf("--stream: %q is neither compute nor comm", c.Stream)
	case c.SpinCycles > math.MaxUint32:
		return fmt.Errorf("--spin must be at most %d cycles", uint32(math.MaxUint32))
	}
	return shapeErr
}

// rowLength is the product of a shape's dimensions.
func rowLength(shape string) (int, error) {
	if shape == "" {
		return 1, nil
	}
	if strings.Count(shape, ",") >= maxDimensions {
		return 0, fmt.Errorf("--shape has more than the limit of %d dimensions", maxDimensions)
	}
	length := uint64(1)
	for text := range strings.SplitSeq(shape, ",") {
		dimension, err := quantity.ParseCount(text)
		switch {
		case err != nil:
			return 0, fmt.Errorf("--shape: %w", err)
		case dimension == 0:
			return 0, errors.New("--shape: a dimension is 0")
		case dimension > maxRowLength/length:
			return 0, errors.New("--shape: a row has more than the limit of 2^40 elements")
		}
		length *= dimension
	}
	return int(length), nil
}

// checkRestrictions refuses what these ranks cannot do on this device.
func (e *endpoint) checkRestrictions(c results.CollectiveConfig) error {
	m := e.message(c)
	steps := uint64(2)
	if c.Algorithm == "ring" {
		steps = 3 * uint64(e.ranks)
	}
	switch {
	case m.Type == collective.Float16 && e.onCPU:
		return errors.New("--datatype float16 needs a GPU: MPI has no such type")
	case c.Check && m.Operation.Reduces() && e.ranks > m.Type.MaxRanks():
		return fmt.Errorf("--check: %s holds exact sums over at most %d ranks: use a wider type, or --check 0", m.Type, m.Type.MaxRanks())
	case c.Algorithm == "ring" && e.ranks < 2:
		return errors.New("--kernel_num 1: a ring needs at least 2 ranks, and this job has 1")
	case c.Dynamic && e.ranks < 2:
		return fmt.Errorf("--peer %d: --dynamic needs at least 2 ranks, and the communicator has 1", c.Peer)
	case c.Dynamic && (c.Peer < 1 || c.Peer >= e.ranks):
		return fmt.Errorf("--peer %d: rank 0 sends, and the communicator has %d ranks, so the peer must be from 1 to %d", c.Peer, e.ranks, e.ranks-1)
	case c.GraphLaunches > 0 && !c.Dynamic && !e.onCPU && c.Iterations > maxGraphSteps/steps:
		return fmt.Errorf("--iters: a graph holds at most %d of these operations: raise --cudagraph instead, or make it 0", maxGraphSteps/steps)
	}
	return nil
}

// checkRows refuses a shape of which no size holds a row, and warns of rounding.
func (e *endpoint) checkRows(configs []results.CollectiveConfig) error {
	if last := configs[len(configs)-1]; last.Dynamic && last.Shape != "" && last.SizeBytes > 0 && e.message(last).Count == 0 {
		return fmt.Errorf("--shape %s: one row is larger than %s bytes: raise --maxbytes", last.Shape, quantity.Count(last.SizeBytes))
	}
	for _, c := range configs {
		if c.Dynamic && c.Shape != "" && e.message(c).Bytes() != c.SizeBytes {
			e.h.warn("sizes are rounded down to whole rows of --shape " + c.Shape)
		}
	}
	return nil
}

// message returns what runs for a config. A dynamic one has whole rows.
func (e *endpoint) message(c results.CollectiveConfig) collective.Message {
	m := collective.NewMessage(collective.Operation(c.Operation), collective.Type(c.Type), e.ranks, c.SizeBytes)
	if c.Dynamic {
		length, _ := rowLength(c.Shape)
		m.Count -= m.Count % length
	}
	return m
}
