// Package copy is the engine that times copies, and checks the bytes that arrive.
package copy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// maxCopyBytes keeps the sum of all buffers within 64 bits.
const maxCopyBytes = 1 << 48

// Check refuses bad settings, and clears what does not apply.
func (*Engine) Check(c results.CopyConfig) (results.CopyConfig, error) {
	c.Engine, c.Memory = cmp.Or(c.Engine, "dma"), cmp.Or(c.Memory, "pinned")
	memoryErr := setting.OneOf("Memory", c.Memory, "pinned", "pageable")
	if onDevices := c.Direction == "d2d" || c.Direction == "peer"; onDevices && (memoryErr == nil || c.Memory == "device") {
		c.Memory, memoryErr = "device", nil
	}
	if c.DurationNs != 0 {
		c.Iterations = 0
	}
	err := cmp.Or(
		setting.OneOf("Direction", c.Direction, "h2d", "d2h", "both", "d2d", "peer"),
		setting.OneOf("Engine", c.Engine, "dma", "kernel"),
		memoryErr,
		setting.Within("Streams", c.Streams, 1, hip.MaxStreams),
		setting.Within("Iterations", c.Iterations, 0, harness.MaxCount),
		setting.Within("Warmup", c.Warmup, 0, harness.MaxCount),
		setting.Within("DurationNs", time.Duration(c.DurationNs), 0, harness.MaxDuration),
	)
	switch {
	case err != nil:
		return c, err
	case c.SizeBytes > maxCopyBytes:
		return c, setting.Errorf("%s: %s is past the limit of %s", setting.Field("SizeBytes"), quantity.Size(c.SizeBytes), quantity.Size(maxCopyBytes))
	case c.Engine == "kernel" && c.Memory == "pageable":
		return c, setting.Errorf("%s kernel cannot reach %s pageable", setting.Field("Engine"), setting.Field("Memory"))
	case c.CheckAll && c.DurationNs != 0:
		return c, setting.Errorf("%s keeps every copy, so it needs %s and not %s", setting.Field("CheckAll"), setting.Field("Iterations"), setting.Field("DurationNs"))
	case c.CheckAll && c.Iterations > maxCopyBytes/(cmp.Or(c.SizeBytes, defaultCopyBytes)+slotAlign):
		return c, setting.Errorf("%s: %s times %s is past the limit of %s", setting.Field("CheckAll"), setting.Field("SizeBytes"), setting.Field("Iterations"), quantity.Size(maxCopyBytes))
	case c.Pair != results.Pair{} && (c.Direction != "peer" || c.Pair.From == c.Pair.To):
		return c, errors.New("a pair is two different devices of a peer copy")
	}
	return c, nil
}

// Engine runs copy configs.
type Engine struct {
	// pairs are those among the chosen devices that have peer access.
	pairs []results.Pair
}

// Prepare refuses a measurement of which the devices can do no point at all.
func (e *Engine) Prepare(h *harness.Harness, configs []results.CopyConfig) ([]results.CopyConfig, error) {
	var free freeMemory
	wantsPeers := slices.ContainsFunc(configs, func(c results.CopyConfig) bool { return c.Direction == "peer" })
	err := h.Guard("set-up", func(*watchdog.Task) (err error) {
		err = harness.EachDevice(h.Devices(), (*hip.Device).Open)
		if err == nil && wantsPeers {
			err = e.connectPeers(h)
		}
		if err == nil {
			free, err = readFreeMemory(h.Devices())
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var (
		points   []results.CopyConfig
		refusals []error
	)
	for _, config := range configs {
		pairs := []results.Pair{config.Pair}
		if config.Direction == "peer" && config.Pair == (results.Pair{}) && len(e.pairs) > 0 {
			pairs = e.pairs
		}
		for _, config.Pair = range pairs {
			routes, err := e.routes(h, config)
			points, refusals = append(points, sized(h, config, routes, free)), append(refusals, err)
		}
	}
	if !slices.Contains(refusals, nil) {
		return nil, refusals[0]
	}
	return points, nil
}

func (e *Engine) connectPeers(h *harness.Harness) error {
	var apart []results.Pair
	for _, from := range h.Devices() {
		for _, to := range h.Devices() {
			if from == to {
				continue
			}
			pair := results.Pair{From: from.Info().Ordinal, To: to.Info().Ordinal}
			switch possible, err := from.EnablePeerAccess(to); {
			case err != nil:
				return err
			case possible:
				e.pairs = append(e.pairs, pair)
			default:
				apart = append(apart, pair)
			}
		}
	}
	if len(e.pairs) > 0 && len(apart) > 0 {
		h.Warn(fmt.Sprintf("these pairs of devices have no peer access, and are not tested: %v", apart))
	}
	return nil
}

// A route is one worker's direction. A nil end is the host.
type route struct {
	direction string
	from, to  *hip.Device
}

// device is the one whose streams carry the copies.
func (r route) device() *hip.Device { return cmp.Or(r.from, r.to) }

func (r route) crossesHost() bool { return r.from == nil || r.to == nil }

// routes returns a run's workers, or why the devices cannot do it.
func (e *Engine) routes(h *harness.Harness, config results.CopyConfig) (routes []route, err error) {
	if config.Direction == "peer" {
		switch all := h.Runtime().Devices(); {
		case len(all) == 1:
			return nil, fmt.Errorf("peer copies need two GPUs, and the %s backend has one device", h.Runtime().Backend())
		case len(h.Devices()) == 1:
			return nil, setting.Errorf("peer copies need two GPUs, and only device %d is in use: see %s", h.Devices()[0].Info().Ordinal, setting.Field("Devices"))
		case len(e.pairs) == 0:
			return nil, fmt.Errorf("peer copies need peer access, and no two of the %d GPUs have it", len(h.Devices()))
		case !slices.Contains(e.pairs, config.Pair):
			return nil, fmt.Errorf("device %d has no peer access to device %d, or one of them is not in use", config.Pair.From, config.Pair.To)
		default:
			return []route{{"peer", all[config.Pair.From], all[config.Pair.To]}}, nil
		}
	}
	for _, device := range h.Devices() {
		for _, r := range []route{{"h2d", nil, device}, {"d2h", device, nil}, {"d2d", device, device}} {
			if config.Direction == r.direction || config.Direction == "both" && r.crossesHost() {
				routes = append(routes, r)
			}
		}
	}
	if streams := len(routes) * config.Streams; streams > hip.MaxStreams {
		return nil, exit.Usage.Wrap(setting.Errorf("%s: %d streams in all is past the limit of %d", setting.Field("Streams"), streams, hip.MaxStreams))
	}
	return routes, nil
}

// Close has nothing to do, since each run frees what it made.
func (*Engine) Close(*harness.Harness) error { return nil }

// Run makes one run, with a worker for each route.
func (e *Engine) Run(h *harness.Harness, config results.CopyConfig, run *results.Run) error {
	run.Totals.Transfer = &results.Transfer{}
	run.Copy = &results.CopyDetail{Routes: []results.Route{}, Traffic: []results.Traffic{}, Copies: []results.CopyCount{}, Timing: "call"}
	if config.Engine == "kernel" {
		run.Kernel = new(hip.CopyKernel)
	}
	routes, err := e.routes(h, config)
	if err != nil {
		return err
	}
	used := h.Devices()
	if config.Direction == "peer" {
		used = []*hip.Device{routes[0].from, routes[0].to}
	}
	if err := h.Use(run, used...); err != nil {
		return err
	}
	var free freeMemory
	if err := h.Guard("set-up", func(*watchdog.Task) (err error) { free, err = readFreeMemory(used); return err }); err != nil {
		return err
	}
	if err := free.holds(config, routes, 1); err != nil {
		return err
	}
	c := newCopyRun(h, config, run, routes)
	err = c.execute(run)
	return errors.Join(err, h.TearDown(c.tearDown))
}
