package copy

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/system/cgroup"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
)

const (
	defaultCopyBytes = 64 << 20
	// By default a stream moves about this much, in 4 to 1,000 copies.
	defaultStreamBytes = 512 << 20

	// Each round that is kept reads its source from a page further on than the
	// last, so that it leaves different bytes. The others all read from the page
	// after those, since a source that moves costs small copies 2% of their rate.
	sourceStep   = 4096
	sourceStarts = 31

	// Some copies land side by side, so that more are checked. The others all go
	// to one place, as in a plain loop: a target that outgrows the host's cache
	// slows the copies into it.
	targetBudget     = 4 << 20
	allTargetsBudget = 96 << 20
	slotAlign        = 256
	mostSlots        = 1024

	// stagingBytes is the most that one fill or check moves.
	stagingBytes = 32 << 20
)

// A layout is the shape of one stream's two buffers.
type layout struct{ hip.CopyPlaces }

// newLayout keeps the last copies of a counted run. A timed run keeps its
// first ones, and its very last.
func newLayout(config results.CopyConfig) layout {
	l := layout{hip.CopyPlaces{
		Size: config.SizeBytes, SourceStep: sourceStep, SourceStarts: sourceStarts,
		SlotBytes: (config.SizeBytes + slotAlign - 1) / slotAlign * slotAlign, Slots: config.Iterations,
	}}
	if !config.CheckAll {
		budget := min(targetBudget, allTargetsBudget/uint64(config.Streams))
		l.Slots = max(min(cmp.Or(config.Iterations, mostSlots), budget/l.SlotBytes, mostSlots), 1)
	}
	l.KeptFrom = max(config.Iterations, l.Slots) - l.Slots
	return l
}

// stagingBytes is the size of the worker's buffer for fills and checks.
func (l layout) stagingBytes() uint64 {
	return min(max(l.SourceBytes(), l.TargetBytes()), stagingBytes)
}

// lastRound returns the last of that many rounds to have written the slot,
// which one of them must have reached.
func (l layout) lastRound(slot, rounds uint64) uint64 {
	if slot == l.Slots-1 {
		return rounds - 1
	}
	return l.KeptFrom + slot
}

// freeMemory is by device, where nil is the host. It lacks what is unknown.
type freeMemory map[*hip.Device]uint64

func readFreeMemory(devices []*hip.Device) (freeMemory, error) {
	free := freeMemory{}
	if available := cgroup.AvailableBytes(); available != nil {
		free[nil] = *available
	}
	err := harness.EachDevice(devices, func(device *hip.Device) (err error) {
		free[device], err = device.FreeMemory()
		return err
	})
	return free, err
}

// holds says why a run does not fit in one of that many shares of the memory.
// An allocation cannot tell: the host hands out more than it has, and then
// kills the process.
func (free freeMemory) holds(config results.CopyConfig, routes []route, shares uint64) error {
	l, streams := newLayout(config), uint64(config.Streams)
	cure := setting.Errorf("lower %s or %s", setting.Field("SizeBytes"), setting.Field("Streams"))
	if config.CheckAll {
		cure = setting.Errorf("%w, or %s, since %s keeps every copy", cure, setting.Field("Iterations"), setting.Field("CheckAll"))
	}
	needed, places := map[*hip.Device]uint64{}, []*hip.Device{}
	for _, r := range routes {
		needed[r.from] += streams * l.SourceBytes()
		needed[r.to] += streams * l.TargetBytes()
		needed[nil] += l.stagingBytes()
		places = append(places, r.from, r.to)
	}
	for device, bytes := range maps.Clone(needed) {
		if device != nil && (device.Info().Integrated || device.Info().PCIBusID == "") {
			needed[nil] += bytes
		}
	}
	for _, device := range append(places, nil) {
		if available, known := free[device]; known && needed[device] > available/shares {
			return setting.Errorf("%s %s on %d streams needs %s bytes of memory on %s, which has %s free: %w",
				setting.Field("SizeBytes"), quantity.Size(l.Size), streams, quantity.Count(needed[device]), placeName(device), quantity.Count(available), cure)
		}
	}
	return nil
}

func placeName(device *hip.Device) string {
	if device == nil {
		return "the host"
	}
	return fmt.Sprint("device ", device.Info().Ordinal)
}

// sized fills in the default size and iterations. A size that was asked for is
// never cut, since its figures would be taken for that size's.
func sized(h *harness.Harness, config results.CopyConfig, routes []route, free freeMemory) results.CopyConfig {
	asked := config.SizeBytes != 0
	config.SizeBytes = cmp.Or(config.SizeBytes, defaultCopyBytes)
	if config.Iterations == 0 && config.DurationNs == 0 {
		config.Iterations = min(max(defaultStreamBytes/config.SizeBytes, 4), 1000)
	}
	for !asked && config.SizeBytes > sourceStep && free.holds(config, routes, 4) != nil {
		config.SizeBytes /= 2
	}
	if !asked && config.SizeBytes != defaultCopyBytes {
		h.Warn(fmt.Sprintf("%s copies are cut from %s to %s, to fit the buffers in a quarter of the free memory: --size overrides that",
			config.Direction, quantity.Size(defaultCopyBytes), quantity.Size(config.SizeBytes)))
	}
	return config
}
