package sweep

import (
	"errors"
	"fmt"
	"math"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
)

// Steps lists sizes as nccl-tests does: from first to last, adding step or, if
// factor is over 1, multiplying by it. Multiplying goes from 0 to one element.
func Steps(first, last, step, factor, element uint64) ([]uint64, error) {
	switch {
	case first > last:
		return nil, fmt.Errorf("--minbytes %s is over --maxbytes %s", quantity.Size(first), quantity.Size(last))
	case factor == 0:
		return nil, errors.New("--stepfactor must be at least 1")
	case factor == 1 && step == 0 && first < last:
		return nil, errors.New("--stepbytes 0 never reaches --maxbytes")
	}
	sizes := []uint64{first}
	for size := first; size < last; {
		switch {
		case factor == 1:
			size += step
		case size == 0:
			size = element
		case size > last/factor:
			size = math.MaxUint64
		default:
			size *= factor
		}
		if size <= last {
			sizes = append(sizes, size)
		}
		if len(sizes) > quantity.MaxPoints {
			return nil, fmt.Errorf("--minbytes to --maxbytes makes more than the limit of %d sizes: raise --stepbytes, or use --stepfactor 2", quantity.MaxPoints)
		}
	}
	return sizes, nil
}
