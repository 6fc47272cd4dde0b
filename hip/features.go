package hip

import (
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/setting"
)

// The fields of a dispatch config that this package's errors name.
const (
	partitionsField   = setting.Field("Partitions")
	blockField        = setting.Field("Block")
	gridField         = setting.Field("Grid")
	spinField         = setting.Field("SpinNs")
	earlyReleaseField = setting.Field("EarlyRelease")
	overlapField      = setting.Field("Overlap")
	launchField       = setting.Field("Launch")
)

// CheckPartitions says why the device cannot be split in n, or returns nil.
func (d *Device) CheckPartitions(n int) error {
	if err := d.runtime.row.checkPartitions(d, n); err != nil {
		return err
	}
	if most := d.info.Multiprocessors / d.runtime.row.PartitionUnit; n < 1 || n > most {
		return setting.Errorf("%s: device %d splits in at most %d", partitionsField, d.info.Ordinal, most)
	}
	return nil
}

// AMD's driver deals bit i of a mask to die i mod n, and every die gets a share
// of each kernel. So a run of fewer than n bits would hang the queue.
func checkHIPPartitions(d *Device, n int) error {
	dies := computeDies(kfdGPUs(), d.info.PCIBusID)
	if most := d.info.Multiprocessors / dies; dies > 1 && n > most {
		return setting.Errorf("%s: device %d splits in at most %d, since each partition needs a compute unit on each of its %d dies",
			partitionsField, d.info.Ordinal, most, dies)
	}
	return nil
}

// CheckLoop says what the device cannot do of config, or returns nil. A feature
// that the device lacks is always an error, and is never ignored.
func (d *Device) CheckLoop(config LoopConfig) error {
	row := d.runtime.row
	for _, block := range config.Blocks {
		if block > d.info.MaxBlock {
			return setting.Errorf("%s: device %d takes at most %d threads in a block", blockField, d.info.Ordinal, d.info.MaxBlock)
		}
		for _, shape := range config.Shapes {
			if row.GridThreadBits != 0 && shape.Grid*block >= 1<<row.GridThreadBits {
				return setting.Errorf("%s: %s takes fewer than 2^%d threads in a grid", gridField, row.API, row.GridThreadBits)
			}
		}
	}
	if config.WallClockSpin && d.info.WallClockKHz == 0 {
		return setting.Errorf("%s: device %d does not report its wall clock's rate: give cycles, or set GPUSPIN_WALL_CLOCK_KHZ", spinField, d.info.Ordinal)
	}
	if config.EarlyRelease && d.computeCapability() < 90 {
		return setting.Errorf("%s needs an NVIDIA GPU of sm_90 or later, and device %d is %s", earlyReleaseField, d.info.Ordinal, d.info.Architecture)
	}
	if config.Queue {
		return d.checkQueue(config)
	}
	if config.Overlap {
		return row.checkOverlap(d, config.GraphSize > 0)
	}
	return nil
}

func checkHIPOverlap(d *Device, graph bool) error {
	switch chip := d.info.Architecture; {
	case graph:
		return setting.Errorf("%s with %s graph: HIP's graph capture drops the any-order flag", overlapField, launchField)
	case strings.HasPrefix(chip, "gfx9"):
		return setting.Errorf("%s: any-order launch does nothing on gfx9, and device %d is %s", overlapField, d.info.Ordinal, chip)
	}
	return nil
}

func checkCUDAPartitions(d *Device, _ int) error {
	if d.runtime.version < 12050 {
		return setting.Errorf("%s needs a driver for CUDA 12.5, and this one is for %s", partitionsField, d.runtime.Version())
	}
	return nil
}

func checkCUDAOverlap(d *Device, graph bool) error {
	switch {
	case d.computeCapability() < 90:
		return setting.Errorf("%s needs sm_90 or later, and device %d is %s", overlapField, d.info.Ordinal, d.info.Architecture)
	case graph && d.runtime.version < 12030:
		return setting.Errorf("%s in a graph needs a driver for CUDA 12.3, and this one is for %s", overlapField, d.runtime.Version())
	}
	return nil
}

func refuseCPUPartitions(*Device, int) error {
	return setting.Errorf("%s: the CPU device has no multiprocessors to split", partitionsField)
}

func refuseCPUOverlap(*Device, bool) error {
	return setting.Errorf("%s: the CPU device runs a stream's kernels one at a time", overlapField)
}
