package collective

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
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

// Check refuses what is wrong on any device and with any ranks.
func (*Engine) Check(c results.CollectiveConfig) (results.CollectiveConfig, error) {
	c.Reduction = cmp.Or(c.Reduction, string(collective.Sum))
	err := check(c)
	if !collective.Operation(c.Operation).Reduces() {
		// As in nccl-tests, it has no effect, and so must not tell two points apart.
		c.Reduction = string(collective.Sum)
	}
	return c, err
}

func check(c results.CollectiveConfig) error {
	_, shapeErr := rowLength(c.Shape)
	switch {
	case !slices.Contains(collective.Operations, collective.Operation(c.Operation)):
		return fmt.Errorf("%q is not one of the operations %v", c.Operation, collective.Operations)
	case !slices.Contains(collective.Types, collective.Type(c.Type)):
		return setting.Errorf("%s: %q is not one of %v", setting.Field("Type"), c.Type, collective.Types)
	case !slices.Contains(collective.Reductions, collective.Reduction(c.Reduction)):
		return setting.Errorf("%s: %q is not one of %v", setting.Field("Reduction"), c.Reduction, collective.Reductions)
	case c.SizeBytes > math.MaxInt64:
		return setting.Errorf("%s is too large", setting.Field("CollectiveConfig.SizeBytes"))
	case c.Iterations == 0:
		return setting.Errorf("%s must be at least 1", setting.Field("CollectiveConfig.Iterations"))
	case c.GraphLaunches < 0:
		return setting.Errorf("%s is negative", setting.Field("GraphLaunches"))
	case !slices.Contains([]string{"rank0", "mean", "min", "max"}, c.Average):
		return setting.Errorf("%s: %q is not rank0, mean, min or max", setting.Field("Average"), c.Average)
	case c.Algorithm != "library" && c.Algorithm != "ring":
		return setting.Errorf("%s: %q is neither library nor ring", setting.Field("Algorithm"), c.Algorithm)
	case c.Rings < 1 || c.Rings > maxRings:
		return setting.Errorf("%s must be from 1 to %d", setting.Field("Rings"), maxRings)
	case !c.Dynamic:
		return nil
	case collective.Operation(c.Operation) != collective.SendRecv:
		return setting.Errorf("%s is for send-recv, not %s", setting.Field("Dynamic"), c.Operation)
	case c.Algorithm == "ring":
		return setting.Errorf("%s 1: a dynamic transfer is between two ranks, and has no ring algorithm", setting.Field("Algorithm"))
	case c.Stream != "compute" && c.Stream != "comm":
		return setting.Errorf("%s: %q is neither compute nor comm", setting.Field("Stream"), c.Stream)
	case c.SpinCycles > math.MaxUint32:
		return setting.Errorf("%s must be at most %d cycles", setting.Field("SpinCycles"), uint32(math.MaxUint32))
	}
	return shapeErr
}

// rowLength is the product of a shape's dimensions.
func rowLength(shape string) (int, error) {
	if shape == "" {
		return 1, nil
	}
	if strings.Count(shape, ",") >= maxDimensions {
		return 0, setting.Errorf("%s has more than the limit of %d dimensions", setting.Field("Shape"), maxDimensions)
	}
	length := uint64(1)
	for text := range strings.SplitSeq(shape, ",") {
		dimension, err := quantity.ParseCount(text)
		switch {
		case err != nil:
			return 0, setting.Errorf("%s: %w", setting.Field("Shape"), err)
		case dimension == 0:
			return 0, setting.Errorf("%s: a dimension is 0", setting.Field("Shape"))
		case dimension > maxRowLength/length:
			return 0, setting.Errorf("%s: a row has more than the limit of 2^40 elements", setting.Field("Shape"))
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
	case m.Type.Size() == 2 && e.onCPU:
		return setting.Errorf("%s %s needs a GPU: MPI has no such type", setting.Field("Type"), m.Type)
	case c.Check && m.Operation.Reduces() && m.Reduction == collective.Sum && e.ranks > m.Type.MaxRanks():
		return setting.Errorf("%s: %s holds exact sums over at most %d ranks: use a wider type, or %s 0", setting.Field("Check"), m.Type, m.Type.MaxRanks(), setting.Field("Check"))
	case c.Algorithm == "ring" && e.ranks < 2:
		return setting.Errorf("%s 1: a ring needs at least 2 ranks, and this job has 1", setting.Field("Algorithm"))
	case c.Dynamic && e.ranks < 2:
		return setting.Errorf("%s %d: %s needs at least 2 ranks, and the communicator has 1", setting.Field("Peer"), c.Peer, setting.Field("Dynamic"))
	case c.Dynamic && (c.Peer < 1 || c.Peer >= e.ranks):
		return setting.Errorf("%s %d: rank 0 sends, and the communicator has %d ranks, so the peer must be from 1 to %d", setting.Field("Peer"), c.Peer, e.ranks, e.ranks-1)
	case c.GraphLaunches > 0 && !c.Dynamic && !e.onCPU && c.Iterations > maxGraphSteps/steps:
		return setting.Errorf("%s: a graph holds at most %d of these operations: raise %s instead, or make it 0", setting.Field("CollectiveConfig.Iterations"), maxGraphSteps/steps, setting.Field("GraphLaunches"))
	}
	return nil
}

// checkRows refuses a shape of which no size holds a row, and warns of rounding.
func (e *endpoint) checkRows(configs []results.CollectiveConfig) error {
	if last := configs[len(configs)-1]; last.Dynamic && last.Shape != "" && last.SizeBytes > 0 && e.message(last).Count == 0 {
		return setting.Errorf("%s %s: one row is larger than %s bytes: raise %s", setting.Field("Shape"), last.Shape, quantity.Count(last.SizeBytes), setting.Field("CollectiveConfig.SizeBytes"))
	}
	for _, c := range configs {
		if c.Dynamic && c.Shape != "" && e.message(c).Bytes() != c.SizeBytes {
			e.h.Warn("sizes are rounded down to whole rows of --shape " + c.Shape)
		}
	}
	return nil
}

// message returns what runs for a config. A dynamic one has whole rows.
func (e *endpoint) message(c results.CollectiveConfig) collective.Message {
	m := collective.NewMessage(collective.Operation(c.Operation), collective.Type(c.Type), e.ranks, c.SizeBytes)
	m.Reduction = collective.Reduction(c.Reduction)
	if c.Dynamic {
		length, _ := rowLength(c.Shape)
		m.Count -= m.Count % length
	}
	return m
}
