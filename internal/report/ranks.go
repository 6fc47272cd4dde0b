package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

// A rank is one process of a job, over all the points of a workload.
type rank struct {
	run    *results.Run
	status results.Status
	// rates are the rank's own, and shares the same over each trial's median.
	rates, shares []float64
	share         float64
	// swept is true if the rates are of several points, and have no common median.
	swept bool
}

// apart is true of a job whose ranks did not meet before they started.
func apart(result *results.Result) bool {
	return result.Job != nil && result.Job.Size > 1 && !result.Job.StartedTogether
}

// addRanks lists the ranks of a job, and names the slowest.
func (d *document) addRanks(result *results.Result, points []metric.Point) {
	ranks := ranksOf(points)
	switch {
	case len(ranks) == 1 && apart(result):
		d.sections = append(d.sections, section{heading: "Ranks", notes: []string{fmt.Sprintf(
			"This is rank %d of %d alone. The ranks did not start together.", ranks[0].run.Rank, result.Job.Size)}})
		return
	case len(ranks) == 1:
		return
	}
	bySpeed := slices.SortedStableFunc(slices.Values(ranks), func(a, b *rank) int { return cmp.Compare(a.share, b.share) })
	s := section{heading: "Ranks", table: &table{columns: []column{
		{name: "rank"}, {name: "host", words: true}, {name: "device", words: true}, {name: "address", words: true, spare: true},
		{name: "rate"}, {name: "of median"}, {name: "status", words: true},
	}}}
	if len(ranks) > 4*mostRows {
		s.notes = append(s.notes, fmt.Sprintf("These are the %d slowest of %s. The result file has them all.", mostRows, quantity.Plural(len(ranks), "rank")))
		ranks = bySpeed[:mostRows]
	}
	for _, r := range ranks {
		var names, addresses []string
		for _, share := range (metric.Trial{r.run}).Devices() {
			names = append(names, deviceName(r.run, share.Device.Index)+" "+share.Device.Name)
			if share.Device.PCIBusID != nil {
				addresses = append(addresses, *share.Device.PCIBusID)
			}
		}
		rate := absent
		if !r.swept {
			rate = metric.Rate.Format(points[0].Workload, metric.SpreadOf(r.rates).Median)
		}
		s.table.add(alarm(r.status), fmt.Sprint(r.run.Rank), r.run.Host.Name, cmp.Or(strings.Join(names, ", "), unknown),
			strings.Join(addresses, " "), rate, percent(r.share), trouble(r.status))
	}
	s.table = s.table.compact()
	// Ranks with no figure sort first, and are not known to be slow.
	if i := slices.IndexFunc(bySpeed, func(r *rank) bool { return len(r.shares) > 0 }); i >= 0 && bySpeed[i].share < bySpeed[len(bySpeed)-1].share {
		s.notes = append(s.notes, fmt.Sprintf("The slowest is rank %d on %s, at %s of the median rank's rate.",
			bySpeed[i].run.Rank, bySpeed[i].run.Host.Name, percent(bySpeed[i].share)))
	}
	if apart(result) {
		s.notes = append(s.notes, "The ranks did not start together, so their rates were not all reached at the same time.")
	}
	d.sections = append(d.sections, s)
}

func ranksOf(points []metric.Point) []*rank {
	// Ranks that were given different flags still ran side by side.
	type turn struct{ point, repeat int }
	rates := map[turn][]float64{}
	measured := func(run *results.Run) bool { return run.Status == results.OK && run.Rate() != nil }
	for run := range runsOf(points) {
		if measured(run) {
			rates[turn{run.Point, run.Repeat}] = append(rates[turn{run.Point, run.Repeat}], *run.Rate())
		}
	}
	middles := map[turn]float64{}
	for at, values := range rates {
		middles[at] = metric.SpreadOf(values).Median
	}
	byNumber := map[int]*rank{}
	for run := range runsOf(points) {
		r := byNumber[run.Rank]
		if r == nil {
			r = &rank{run: run, status: results.OK}
			byNumber[run.Rank] = r
		}
		r.status, r.swept = r.status.Worse(run.Status), r.swept || run.Point != r.run.Point
		if middle := middles[turn{run.Point, run.Repeat}]; measured(run) && middle > 0 {
			r.rates, r.shares = append(r.rates, *run.Rate()), append(r.shares, *run.Rate()/middle)
		}
	}
	for _, r := range byNumber {
		r.share = metric.SpreadOf(r.shares).Median
	}
	return slices.SortedFunc(maps.Values(byNumber), func(a, b *rank) int { return cmp.Compare(a.run.Rank, b.run.Rank) })
}
