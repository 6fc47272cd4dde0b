package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/results"
)

// maxCopyBytes keeps the sum of all buffers within 64 bits.
const maxCopyBytes = 1 << 48

// Copy times copies between the host and the devices, within each device or
// between devices, and then checks the bytes that arrived. Each config is a
// point, except that a peer config with no Pair becomes one for each pair. A
// point that fails does not stop the others.
func Copy(ctx context.Context, options Options, configs ...results.CopyConfig) (*results.Result, error) {
	points := make([]results.Config, len(configs))
	for i, config := range configs {
		checked, err := checkCopy(config)
		if err != nil {
			return nil, exit.Usage.Wrap(err)
		}
		points[i] = checked
	}
	return measure(ctx, options, results.Copy, points, &copyPlan{})
}

// checkCopy refuses bad settings by their flag, and clears what does not apply.
func checkCopy(c results.CopyConfig) (results.CopyConfig, error) {
	c.Engine, c.Memory = cmp.Or(c.Engine, "dma"), cmp.Or(c.Memory, "pinned")
	memoryErr := oneOf("--memory", c.Memory, "pinned", "pageable")
	if onDevices := c.Direction == "d2d" || c.Direction == "peer"; onDevices && (memoryErr == nil || c.Memory == "device") {
		c.Memory, memoryErr = "device", nil
	}
	if c.DurationNs != 0 {
		c.Iterations = 0
	}
	err := cmp.Or(
		oneOf("--direction", c.Direction, "h2d", "d2h", "both", "d2d", "peer"),
		oneOf("--engine", c.Engine, "dma", "kernel"),
		memoryErr,
		within("--streams", c.Streams, 1, hip.MaxStreams),
		within("--iterations", c.Iterations, 0, maxDispatches),
		within("--warmup", c.Warmup, 0, maxDispatches),
		within("--duration", time.Duration(c.DurationNs), 0, maxDuration),
	)
	switch {
	case err != nil:
		return c, err
	case c.SizeBytes > maxCopyBytes:
		return c, fmt.Errorf("--size: %s is past the limit of %s", quantity.Size(c.SizeBytes), quantity.Size(maxCopyBytes))
	case c.Engine == "kernel" && c.Memory == "pageable":
		return c, errors.New("--engine kernel cannot reach --memory pageable")
	case c.CheckAll && c.DurationNs != 0:
		return c, errors.New("--check-all keeps every copy, so it needs --iterations and not --duration")
	case c.CheckAll && c.Iterations > maxCopyBytes/(cmp.Or(c.SizeBytes, defaultCopyBytes)+slotAlign):
		return c, fmt.Errorf("--check-all: --size times --iterations is past the limit of %s", quantity.Size(maxCopyBytes))
	case c.Pair != results.Pair{} && (c.Direction != "peer" || c.Pair.From == c.Pair.To):
		return c, errors.New("a pair is two different devices of a peer copy")
	}
	return c, nil
}

type copyPlan struct {
	// pairs are those among the chosen devices that have peer access.
	pairs []results.Pair
}

// prepare refuses a measurement of which the devices can do no point at all.
func (p *copyPlan) prepare(h *harness, configs []results.Config) ([]results.Config, error) {
	var free freeMemory
	wantsPeers := slices.ContainsFunc(configs, func(c results.Config) bool { return c.(results.CopyConfig).Direction == "peer" })
	err := h.guard("set-up", func(*task) (err error) {
		if err = eachDevice(h.devices, (*hip.Device).Open); err == nil && wantsPeers {
			err = p.connectPeers(h)
		}
		if err == nil {
			free, err = readFreeMemory(h.devices)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var (
		points   []results.Config
		refusals []error
	)
	for _, point := range configs {
		config := point.(results.CopyConfig)
		pairs := []results.Pair{config.Pair}
		if config.Direction == "peer" && config.Pair == (results.Pair{}) && len(p.pairs) > 0 {
			pairs = p.pairs
		}
		for _, config.Pair = range pairs {
			routes, err := p.routes(h, config)
			points, refusals = append(points, sized(h, config, routes, free)), append(refusals, err)
		}
	}
	if !slices.Contains(refusals, nil) {
		return nil, refusals[0]
	}
	_, err = h.options.checked(len(points))
	return points, exit.Usage.Wrap(err)
}

func (p *copyPlan) connectPeers(h *harness) error {
	var apart []results.Pair
	for _, from := range h.devices {
		for _, to := range h.devices {
			if from == to {
				continue
			}
			pair := results.Pair{From: from.Info().Ordinal, To: to.Info().Ordinal}
			switch possible, err := from.EnablePeerAccess(to); {
			case err != nil:
				return err
			case possible:
				p.pairs = append(p.pairs, pair)
			default:
				apart = append(apart, pair)
			}
		}
	}
	if len(p.pairs) > 0 && len(apart) > 0 {
		h.warn(fmt.Sprintf("these pairs of devices have no peer access, and are not tested: %v", apart))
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
func (p *copyPlan) routes(h *harness, config results.CopyConfig) (routes []route, err error) {
	if config.Direction == "peer" {
		switch all := h.runtime.Devices(); {
		case len(all) == 1:
			return nil, fmt.Errorf("peer copies need two GPUs, and the %s backend has one device", h.runtime.Backend())
		case len(h.devices) == 1:
			return nil, fmt.Errorf("peer copies need two GPUs, and only device %d is in use: see --devices", h.devices[0].Info().Ordinal)
		case len(p.pairs) == 0:
			return nil, fmt.Errorf("peer copies need peer access, and no two of the %d GPUs have it", len(h.devices))
		case !slices.Contains(p.pairs, config.Pair):
			return nil, fmt.Errorf("device %d has no peer access to device %d, or one of them is not in use", config.Pair.From, config.Pair.To)
		default:
			return []route{{"peer", all[config.Pair.From], all[config.Pair.To]}}, nil
		}
	}
	for _, device := range h.devices {
		for _, r := range []route{{"h2d", nil, device}, {"d2h", device, nil}, {"d2d", device, device}} {
			if config.Direction == r.direction || config.Direction == "both" && r.crossesHost() {
				routes = append(routes, r)
			}
		}
	}
	if streams := len(routes) * config.Streams; streams > hip.MaxStreams {
		return nil, exit.Usage.Errorf("--streams: %d streams in all is past the limit of %d", streams, hip.MaxStreams)
	}
	return routes, nil
}

func (*copyPlan) release(*harness) error { return nil }

func (p *copyPlan) run(h *harness, run *results.Run) error {
	config := run.Config.(results.CopyConfig)
	run.Totals.Transfer = &results.Transfer{}
	run.Copy = &results.CopyDetail{Routes: []results.Route{}, Traffic: []results.Traffic{}, Copies: []results.CopyCount{}, Timing: "call"}
	if config.Engine == "kernel" {
		run.Kernel = new(hip.CopyKernel)
	}
	routes, err := p.routes(h, config)
	if err != nil {
		return err
	}
	used := h.devices
	if config.Direction == "peer" {
		used = []*hip.Device{routes[0].from, routes[0].to}
	}
	if err := h.use(run, used...); err != nil {
		return err
	}
	var free freeMemory
	if err := h.guard("set-up", func(*task) (err error) { free, err = readFreeMemory(used); return err }); err != nil {
		return err
	}
	if err := free.holds(config, routes, 1); err != nil {
		return err
	}
	c := newCopyRun(h, run, routes)
	err = c.execute(run)
	return errors.Join(err, h.tearDown(c.tearDown))
}
