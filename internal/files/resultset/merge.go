package resultset

import "github.com/gpuspin/gpuspin/results"

// Merged is the results of several processes as one.
type Merged struct {
	// Result has every rank's runs and warnings, new summaries, the worst
	// status, the earliest start and the latest end. Its other fields are those
	// of the lowest rank. It is nil if every rank is missing.
	*results.Result
	// Missing lists the ranks that have no result.
	Missing []int
	// WarnedBy has, for each of Warnings, the lowest rank that gave it.
	WarnedBy []int
}

// Merge joins one result for each rank, with nil for a rank that left none.
// It does not change them.
func Merge(byRank []*results.Result) Merged {
	var merged Merged
	warned := map[string]bool{}
	for rank, part := range byRank {
		if part == nil {
			merged.Missing = append(merged.Missing, rank)
			continue
		}
		if merged.Result == nil {
			merged.Result = new(*part)
			merged.Runs, merged.Warnings = []results.Run{}, []string{}
		}
		merged.Status = merged.Status.Worse(part.Status)
		merged.StartUnixNs = min(merged.StartUnixNs, part.StartUnixNs)
		merged.EndUnixNs = max(merged.EndUnixNs, part.EndUnixNs)
		merged.Runs = append(merged.Runs, part.Runs...)
		for _, warning := range part.Warnings {
			if !warned[warning] {
				warned[warning] = true
				merged.Warnings = append(merged.Warnings, warning)
				merged.WarnedBy = append(merged.WarnedBy, rank)
			}
		}
	}
	if merged.Result != nil {
		merged.Summaries = results.Summarize(merged.Runs)
	}
	return merged
}

// AddCounts adds c to sum.
func AddCounts(sum *results.Counts, c results.Counts) {
	sum.Dispatched += c.Dispatched
	sum.Executed += c.Executed
	sum.Lost += c.Lost
	sum.Doubled += c.Doubled
	sum.WarmupDispatched += c.WarmupDispatched
	sum.WarmupExecuted += c.WarmupExecuted
}
