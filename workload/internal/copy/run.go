package copy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/system/smi"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// A copyRun is the workers of one run, and a watch on each device's links.
type copyRun struct {
	h       *harness.Harness
	id      string
	config  results.CopyConfig
	cadence cadence
	region  *harness.Region
	workers []*copier
	watches linkWatches
	// traffic is set once the region is over.
	traffic atomic.Pointer[[]results.Traffic]
}

func newCopyRun(h *harness.Harness, config results.CopyConfig, run *results.Run, routes []route) *copyRun {
	c := &copyRun{
		h: h, id: run.ID, config: config, cadence: newCadence(config),
		region: h.NewRegion(run, len(routes)), watches: newLinkWatches(run.Devices),
	}
	for index, r := range routes {
		c.workers = append(c.workers, &copier{route: r, index: index, run: c, layout: newLayout(config)})
	}
	// A worker that had to be woken would start late, and the delay would count as copying.
	c.region.Lead = 500*time.Microsecond + time.Duration(len(routes))*50*time.Microsecond
	c.region.Live = c.live
	c.region.Before = func(t *watchdog.Task) error {
		c.watches.begin(t)
		return nil
	}
	c.region.After = func(t *watchdog.Task) error {
		var end int64
		for _, w := range c.workers {
			w.note(func(f *workerState) { end = max(end, f.end) })
		}
		c.traffic.Store(new(c.watches.end(t, time.Duration(end-c.region.Start()))))
		return nil
	}
	return c
}

// execute runs the workers and fills in the run, however they end.
func (c *copyRun) execute(run *results.Run) error {
	group := c.h.NewGroup()
	for _, w := range c.workers {
		group.Start(fmt.Sprintf("%s (%s)", harness.WorkerName(w.index), w.name()), w.work)
	}
	for _, w := range c.watches {
		group.Start(fmt.Sprintf("reading device %d's link counters", w.device.Index), w.follow)
	}
	err := c.h.Await(group, c.share)
	c.region.Record(run)
	return errors.Join(err, c.report(run))
}

// name is such as "64M from the host to device 0".
func (c *copier) name() string {
	return fmt.Sprintf("%s from %s to %s", quantity.Size(c.layout.Size), placeName(c.from), placeName(c.to))
}

func (c *copyRun) share() float64 {
	start := c.region.Start()
	if start != 0 && c.config.DurationNs != 0 {
		return float64(hip.Now()-start) / float64(c.config.DurationNs)
	}
	var arrived uint64
	for _, w := range c.workers {
		arrived += w.arrived()
	}
	return float64(arrived) / float64(max(c.config.Iterations, 1)) / float64(len(c.workers)*c.config.Streams)
}

func (c *copyRun) tearDown(*watchdog.Task) (first error) {
	for _, w := range c.workers {
		first = cmp.Or(first, w.tearDown())
	}
	return first
}

// report fills in the run, and returns an error if bytes were wrong.
func (c *copyRun) report(run *results.Run) error {
	var (
		faults  []error
		wrong   uint64
		checked int
	)
	detail, totals := run.Copy, run.Totals.Transfer
	for _, w := range c.workers {
		var state workerState
		w.note(func(f *workerState) {
			state, state.fills, state.checks = *f, slices.Clone(f.fills), slices.Clone(f.checks)
		})
		worker := c.describeWorker(w, state)
		route := c.describeRoute(w, state.checked, worker.WallNs)
		run.Workers, detail.Routes = append(run.Workers, worker), append(detail.Routes, route)
		warmup, timed, _ := w.progress()
		for _, group := range slices.Concat([]results.CopyCount{w.kind("timed", timed)}, state.fills, []results.CopyCount{w.kind("warmup", warmup)}, state.checks) {
			detail.Copies = addCopies(detail.Copies, group)
		}
		totals.Bytes += route.Bytes
		if v := state.checked; v != nil {
			checked, wrong = checked+1, wrong+v.wrong
			if v.wrong > 0 {
				faults = append(faults, fmt.Errorf("copies of %s: %s of %s bytes are wrong: %s", w.name(), quantity.Count(v.wrong), quantity.Count(v.checked), v.first))
			}
		}
	}
	run.Totals.Figures = harness.TotalFigures(run.Workers)
	run.Totals.DispatchesPerSecond, totals.GigabytesPerSecond = nil, gigabytesPerSecond(totals.Bytes, run.Totals.WallNs)
	if checked == len(c.workers) || wrong > 0 {
		totals.Wrong = &wrong
	}
	if c.cadence.timesEachCopy() {
		detail.Timing = "device"
	}
	if traffic := c.traffic.Load(); traffic != nil {
		detail.Traffic = *traffic
	}
	c.reportPCIe(run)
	return exit.Check.Wrap(errors.Join(faults...))
}

func gigabytesPerSecond(bytes uint64, ns *int64) *float64 {
	rate := harness.PerSecond(bytes, ns)
	if rate != nil {
		*rate /= 1e9
	}
	return rate
}

func (c *copyRun) describeWorker(w *copier, state workerState) results.Worker {
	worker := results.Worker{Index: w.index, OSThreadID: state.threadID, Device: w.device().Info().Ordinal, Binding: state.binding}
	worker.SetupNs = state.setupNs
	for i := range c.config.Streams {
		worker.Streams = append(worker.Streams, results.Stream{Index: w.index*c.config.Streams + i})
	}
	if start := c.region.Start(); start != 0 && start < hip.Now() {
		end := cmp.Or(state.end, hip.Now())
		worker.EndUnixNs, worker.WallNs = new(harness.UnixNs(end)), new(end-start)
	}
	return worker
}

func (c *copyRun) describeRoute(w *copier, v *checkResult, wallNs *int64) results.Route {
	ordinal := func(device *hip.Device) *int {
		if device == nil {
			return nil
		}
		return new(device.Info().Ordinal)
	}
	route := results.Route{Worker: w.index, Direction: w.direction, From: ordinal(w.from), To: ordinal(w.to)}
	route.Bytes = w.arrived() * w.layout.Size
	route.GigabytesPerSecond = gigabytesPerSecond(route.Bytes, wallNs)
	if v != nil {
		route.Wrong, route.CheckedBytes = &v.wrong, v.checked
	}
	var path smi.Path
	switch {
	case w.crossesHost():
		path = smi.HostPath(c.h.Described(w.device()))
	case w.from != w.to:
		path = smi.PeerPath(c.h.Described(w.from), c.h.Described(w.to))
	}
	route.Link, route.LimitGigabytesPerSecond = path.Link, path.GigabytesPerSecond
	if rate, limit := route.GigabytesPerSecond, path.GigabytesPerSecond; rate != nil && limit != nil && *rate > *limit {
		c.h.Warn(fmt.Sprintf("copies from %s to %s outran the %.3g GB/s that their link reports, so its limit is unknown", placeName(w.from), placeName(w.to), *limit))
		route.LimitGigabytesPerSecond = nil
	}
	return route
}

// reportPCIe puts each link's state under load in the run, and warns of one
// that stayed below its best.
func (c *copyRun) reportPCIe(run *results.Run) {
	if !slices.ContainsFunc(run.Copy.Routes, func(r results.Route) bool { return r.Link != nil && *r.Link == smi.PCIe }) {
		return
	}
	for _, w := range c.watches {
		link := w.pcie.Load()
		if link == nil {
			continue
		}
		run.Devices[slices.IndexFunc(run.Devices, func(d results.Device) bool { return d.Index == w.device.Index })].PCIe = link
		if slices.Contains([]*int{link.Generation, link.Width, link.MaxGeneration, link.MaxWidth}, nil) {
			continue
		}
		if *link.Generation < *link.MaxGeneration || *link.Width < *link.MaxWidth {
			c.h.Warn(fmt.Sprintf("device %d's PCIe link ran at gen %d x%d, below its highest of gen %d x%d: check its slot",
				w.device.Index, *link.Generation, *link.Width, *link.MaxGeneration, *link.MaxWidth))
		}
	}
}

// kind returns a group of the worker's own copies.
func (c *copier) kind(purpose string, count uint64) results.CopyCount {
	return results.CopyCount{
		Purpose: purpose, Direction: c.direction, Engine: c.run.config.Engine, Device: c.device().Info().Ordinal,
		Count: count, Bytes: count * c.layout.Size,
	}
}

// addCopies adds a group to the one like it, or to the end.
func addCopies(groups []results.CopyCount, more results.CopyCount) []results.CopyCount {
	if more.Count == 0 {
		return groups
	}
	single := func(g results.CopyCount) results.CopyCount {
		g.Count, g.Bytes = 1, g.Bytes/g.Count
		return g
	}
	i := slices.IndexFunc(groups, func(g results.CopyCount) bool { return single(g) == single(more) })
	if i < 0 {
		return append(groups, more)
	}
	groups[i].Count += more.Count
	groups[i].Bytes += more.Bytes
	return groups
}
