package results_test

import (
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/sample"
)

func TestCountsThatContradictTheStatusAreRefused(t *testing.T) {
	for name, c := range map[string]struct {
		damage func(*results.Result, *results.Run)
		want   string
	}{
		"lost":               {func(_ *results.Result, r *results.Run) { r.Totals.Executed, r.Totals.Lost = 1997, 3 }, "1997 executed of 2000 dispatched, 3 lost"},
		"lost and doubled":   {func(_ *results.Result, r *results.Run) { r.Totals.Lost, r.Totals.Doubled = 1, 1 }, "1 lost and 1 doubled"},
		"in one worker":      {func(_ *results.Result, r *results.Run) { r.Workers[1].Executed-- }, "999 executed of 1000"},
		"in warm-up":         {func(_ *results.Result, r *results.Run) { r.Totals.WarmupDispatched = 5 }, "in warm-up"},
		"wrong bytes":        {func(all *results.Result, _ *results.Run) { all.Runs[1].Totals.Wrong = new(uint64(7)) }, "7 wrong"},
		"on another rank":    {func(all *results.Result, _ *results.Run) { all.Runs[2].Collective.InPlace.Wrong = new(uint64(2)) }, "2 wrong"},
		"only the run fails": {func(_ *results.Result, r *results.Run) { r.Status, r.Totals.Lost = results.Failed, 1 }, "1 lost"},
		"an honest failure": {func(all *results.Result, r *results.Run) {
			all.Status, r.Status, r.Totals.Lost = results.Failed, results.Failed, 1
		}, ""},
		"failed with right counts": {func(all *results.Result, r *results.Run) { all.Status, r.Status = results.Failed, results.Failed }, ""},
	} {
		result := sample.Result(sample.Dispatch(2, 1e5), sample.Copy("h2d", results.Pair{}, 1024, 1), sample.Collective(0, 2, 1024, 1))
		c.damage(result, &result.Runs[0])
		_, err := results.Read(sample.Save(t, t.TempDir(), "r.json", result))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
