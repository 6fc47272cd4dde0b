package metric

import (
	"fmt"
	"math"

	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/results"
)

// DeviceShare is what one physical device did in a trial.
type DeviceShare struct {
	// Label names the device by its ordinal, and in a job by its first rank and host.
	Label    string
	Device   *results.Device
	Workers  int
	Executed uint64
	Rate     float64
}

// Devices returns the devices that were given work. Ranks that share a device
// count it once, and their rates add up.
func (t Trial) Devices() []DeviceShare {
	type identity struct{ host, address string }
	var shares []DeviceShare
	position := map[identity]int{}
	for _, run := range t {
		for _, share := range runDevices(run) {
			// Slurm may show every rank its own device as number 0.
			id := identity{run.Host.Name, fmt.Sprint(share.Device.Index)}
			if share.Device.PCIBusID != nil {
				id.address = *share.Device.PCIBusID
			}
			if i, seen := position[id]; seen && len(t) > 1 {
				shares[i].Workers += share.Workers
				shares[i].Executed += share.Executed
				if TraitsOf(run.Workload).JobWide {
					shares[i].Rate = min(shares[i].Rate, share.Rate)
				} else {
					shares[i].Rate += share.Rate
				}
				continue
			}
			share.Label = fmt.Sprint("device ", share.Device.Index)
			if len(t) > 1 {
				share.Label += fmt.Sprintf(" of rank %d on %s", run.Rank, run.Host.Name)
			}
			position[id], shares = len(shares), append(shares, share)
		}
	}
	return shares
}

func runDevices(run *results.Run) []DeviceShare {
	workersOf := map[int][]*results.Worker{}
	for i := range run.Workers {
		workersOf[run.Workers[i].Device] = append(workersOf[run.Workers[i].Device], &run.Workers[i])
	}
	deviceRate := TraitsOf(run.Workload).deviceRate
	var shares []DeviceShare
	for i := range run.Devices {
		share := DeviceShare{Device: &run.Devices[i], Rate: math.NaN()}
		workers := workersOf[share.Device.Index]
		delete(workersOf, share.Device.Index)
		if len(workers) == 0 && len(run.Workers) > 0 {
			continue
		}
		wall := 0.0
		for _, worker := range workers {
			share.Workers++
			share.Executed += worker.Executed
			wall = max(wall, Number(worker.WallNs))
		}
		if wall > 0 && deviceRate != nil {
			share.Rate = deviceRate(run, workers, wall)
		}
		shares = append(shares, share)
	}
	if len(shares) == 1 {
		shares[0].Rate = Number(run.Rate())
	}
	return shares
}

// Ranks is how many processes took part.
func (t Trial) Ranks() int {
	if detail := t[0].Collective; detail != nil {
		return max(detail.Ranks, len(t))
	}
	return len(t)
}

// Counts adds up the trial's ranks.
func (t Trial) Counts() results.Counts {
	var sum results.Counts
	for _, run := range t {
		resultset.AddCounts(&sum, run.Totals.Counts)
	}
	return sum
}
