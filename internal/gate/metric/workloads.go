package metric

import (
	"math"
	"reflect"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/results"
)

// Traits say how to read the figures of one workload. Code that depends on the
// workload reads a column here, and does not compare a workload's name.
type Traits struct {
	Workload results.Workload
	Defaults results.Config
	// CountsDispatches says that runs have the ledger's counts and timings, and
	// that rates are in dispatches a second. Other rates are in GB/s.
	CountsDispatches bool
	// JobWide says that every rank holds the rate of the whole job, so the
	// rates of ranks must not be added.
	JobWide bool

	// defining settings are shown even at their defaults.
	defining []string
	// autoWait, if set, is the value of "wait" that goes without saying.
	autoWait func(results.Config) string
	// asAsked, if set, clears the settings that the machine decided.
	asAsked func(results.Config) results.Config
	rate    func(Trial) []Reading
	// deviceRate, if set, is the rate of one device's workers over their time.
	deviceRate func(run *results.Run, workers []*results.Worker, wallNs float64) float64
}

// Workloads has a row for each workload.
var Workloads = []Traits{
	{
		Workload: results.Dispatch, Defaults: results.DefaultDispatch(), CountsDispatches: true,
		defining: []string{"iterations", "threads", "spin", "sync_every"}, autoWait: dispatchWait, asAsked: dispatchAsAsked,
		rate: sumOfRanks, deviceRate: executedRate,
	},
	{
		Workload: results.Copy, Defaults: results.DefaultCopy(),
		defining: []string{"direction", "size", "streams", "iterations"},
		rate:     sumOfRanks, deviceRate: copiedRate,
	},
	{
		Workload: results.Collective, Defaults: results.DefaultCollective(), JobWide: true,
		defining: []string{"operation", "type", "size", "iterations"},
		rate:     collectiveRate,
	},
	{
		Workload: results.Stress, Defaults: results.DefaultStress(), CountsDispatches: true,
		defining: []string{"seed", "programs"},
		rate:     sumOfRanks, deviceRate: executedRate,
	},
}

// TraitsOf returns a workload's row. An unknown workload's has no Defaults.
func TraitsOf(workload results.Workload) Traits {
	return findTraits(func(t Traits) bool { return t.Workload == workload })
}

func traitsOfConfig(config results.Config) Traits {
	return findTraits(func(t Traits) bool { return reflect.TypeOf(t.Defaults) == reflect.TypeOf(config) })
}

func findTraits(match func(Traits) bool) Traits {
	if i := slices.IndexFunc(Workloads, match); i >= 0 {
		return Workloads[i]
	}
	return Traits{rate: sumOfRanks}
}

// countingDispatches lists the workloads that have the ledger's metrics.
func countingDispatches() []results.Workload {
	var workloads []results.Workload
	for _, traits := range Workloads {
		if traits.CountsDispatches {
			workloads = append(workloads, traits.Workload)
		}
	}
	return workloads
}

func dispatchWait(config results.Config) string {
	c, _ := config.(results.DispatchConfig)
	return setting.AutoWait(c.SyncEvery)
}

// AsAsked returns a config as it is on every host that was given the same
// flags, even one that has lost a GPU.
func AsAsked(config results.Config) results.Config {
	if asAsked := traitsOfConfig(config).asAsked; asAsked != nil {
		return asAsked(config)
	}
	return config
}

func dispatchAsAsked(config results.Config) results.Config {
	c, _ := config.(results.DispatchConfig)
	if c.ThreadsPerDevice > 0 {
		c.Threads = 0
	}
	return c
}

func sumOfRanks(trial Trial) []Reading {
	rate := 0.0
	for _, run := range trial {
		rate += Number(run.Rate())
	}
	return []Reading{{Value: rate}}
}

// collectiveRate is the job's algorithm bandwidth out of place.
func collectiveRate(trial Trial) []Reading {
	if trial[0].Collective == nil {
		return slowestRank(trial)
	}
	return outOfPlace(func(t *results.CollectiveTiming) float64 { return t.AlgorithmGigabytesPerSecond })(trial)
}

func executedRate(_ *results.Run, workers []*results.Worker, wallNs float64) float64 {
	var executed uint64
	for _, worker := range workers {
		executed += worker.Executed
	}
	return float64(executed) / wallNs * 1e9
}

func copiedRate(run *results.Run, workers []*results.Worker, wallNs float64) float64 {
	if run.Copy == nil {
		return math.NaN()
	}
	copied := map[int]uint64{}
	for _, route := range run.Copy.Routes {
		copied[route.Worker] += route.Bytes
	}
	bytes := 0.0
	for _, worker := range workers {
		bytes += float64(copied[worker.Index])
	}
	return bytes / wallNs
}
