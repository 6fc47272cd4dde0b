package collective

import (
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/histogram"
)

// live is the region's Live. It counts the operations of both timed loops as
// they are issued, which on a GPU is a few batches before they end.
func (r *collectiveRun) live(run *results.Run, _ *histogram.Set) {
	run.Totals.Transfer = &results.Transfer{Bytes: r.timedOperations.Load() * r.message.Bytes()}
}
