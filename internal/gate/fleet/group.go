// Package fleet sorts many results into groups that can be set side by side,
// and finds a group's slow hosts and its steps over time.
//
// A group is one config on one GPU model. Reports, gates and comparisons all
// use these groups, so they agree on which results are alike.
package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/results"
)

// Window is how far apart two results can start and be of the same check. It is
// long enough for a queued job to reach every host, and shorter than a night's gap.
const Window = 12 * time.Hour

// Machine is a kind of device. GPU is empty for the CPU device.
type Machine struct{ Backend, GPU string }

// Name is the GPU's model, or else the backend.
func (m Machine) Name() string { return cmp.Or(m.GPU, m.Backend) }

// Key is what the results of a group have in common.
type Key struct {
	Machine
	Config results.Config
	Ranks  int
}

// Sample is one point of one result, or one host's part of it.
type Sample struct {
	metric.Point
	File resultset.File
	// Host names all the hosts of a point that is not split.
	Host string
	// Current is false once the host has a sample in the group from a later check.
	Current bool
}

// Group is the samples of one Key, oldest first.
type Group struct {
	Key     Key
	Samples []Sample
}

// Grouping says which differences between results count.
type Grouping struct {
	// WholeJobs keeps a job's hosts in one sample. A collective's always are.
	WholeJobs          bool
	AnyBackend, AnyGPU bool
}

// Groups sorts the files' points, and keeps the groups in the order that they first appear.
func (by Grouping) Groups(files []resultset.File) []*Group {
	var groups []*Group
	byKey := map[Key]*Group{}
	for _, file := range files {
		type inFile struct {
			group *Group
			host  string
		}
		position := map[inFile]int{}
		for _, whole := range metric.Points(file.Result) {
			for _, s := range by.split(file, whole) {
				key := by.key(s)
				if byKey[key] == nil {
					byKey[key] = &Group{Key: key}
					groups = append(groups, byKey[key])
				}
				g := byKey[key]
				// A sweep may list one config twice.
				if i, twice := position[inFile{g, s.Host}]; twice {
					g.Samples[i].Trials = append(g.Samples[i].Trials, s.Trials...)
					continue
				}
				position[inFile{g, s.Host}], g.Samples = len(g.Samples), append(g.Samples, s)
			}
		}
	}
	for _, g := range groups {
		g.sortByDate()
	}
	return groups
}

func (by Grouping) split(file resultset.File, point metric.Point) []Sample {
	var hosts []string
	trials := map[string][]metric.Trial{}
	for _, trial := range point.Trials {
		runs := map[string]metric.Trial{}
		for _, run := range trial {
			host := cmp.Or(run.Host.Name, HostOf(file.Result))
			if trials[host] == nil && runs[host] == nil {
				hosts = append(hosts, host)
			}
			runs[host] = append(runs[host], run)
		}
		for host, own := range runs {
			trials[host] = append(trials[host], own)
		}
	}
	if by.WholeJobs || metric.TraitsOf(point.Workload).JobWide {
		return []Sample{{Point: point, File: file, Host: jointName(hosts)}}
	}
	samples := make([]Sample, len(hosts))
	for i, host := range hosts {
		point.Trials = trials[host]
		samples[i] = Sample{Point: point, File: file, Host: host}
	}
	return samples
}

// HostOf names the host that wrote a result.
func HostOf(result *results.Result) string { return cmp.Or(result.Host.Name, quantity.Unknown) }

func jointName(hosts []string) string {
	slices.Sort(hosts)
	if n := len(hosts); n > 4 {
		return fmt.Sprintf("%s..%s (%d hosts)", hosts[0], hosts[n-1], n)
	}
	return strings.Join(hosts, "+")
}

func (by Grouping) key(s Sample) Key {
	key := Key{Config: metric.AsAsked(s.Config)}
	var devices []results.Device
	for _, trial := range s.Trials {
		key.Ranks = max(key.Ranks, trial.Ranks())
		for i := 0; i < len(trial) && len(devices) == 0; i++ {
			devices = trial[i].Devices
		}
	}
	if !by.AnyBackend {
		key.Backend = quantity.OrUnknown(s.File.Backend)
	}
	if by.AnyGPU || backend.Of(s.File.Backend).IsCPU() {
		return key
	}
	// A run that failed early has chosen no device.
	if len(devices) == 0 {
		devices = s.File.Devices
	}
	var models []string
	for i := range devices {
		models = append(models, devices[i].Name)
	}
	slices.Sort(models)
	key.GPU = strings.Join(slices.Compact(models), ", ")
	return key
}

func (g *Group) sortByDate() {
	slices.SortStableFunc(g.Samples, func(a, b Sample) int { return cmp.Compare(a.File.StartUnixNs, b.File.StartUnixNs) })
	newest := map[string]time.Time{}
	for _, s := range g.Samples {
		newest[s.Host] = s.Time()
	}
	for i, s := range g.Samples {
		g.Samples[i].Current = newest[s.Host].Sub(s.Time()) <= Window
	}
}

// Time is when the sample's process or job started.
func (s Sample) Time() time.Time { return time.Unix(0, s.File.StartUnixNs).UTC() }

// Point is the group's first point, which has its workload and settings.
func (g *Group) Point() metric.Point { return g.Samples[0].Point }

// ByHost splits the group into one for each host, in the order of their names.
func (g *Group) ByHost() []*Group {
	var hosts []*Group
	byName := map[string]*Group{}
	for _, s := range g.Samples {
		if byName[s.Host] == nil {
			byName[s.Host] = &Group{Key: g.Key}
			hosts = append(hosts, byName[s.Host])
		}
		byName[s.Host].Samples = append(byName[s.Host].Samples, s)
	}
	slices.SortFunc(hosts, func(a, b *Group) int { return cmp.Compare(a.Host(), b.Host()) })
	return hosts
}

// Host is that of the first sample.
func (g *Group) Host() string { return g.Samples[0].Host }

// Current leaves out the samples that later ones have replaced.
func (g *Group) Current() *Group {
	return &Group{g.Key, slices.DeleteFunc(slices.Clone(g.Samples), func(s Sample) bool { return !s.Current })}
}

// Stale has the time of the last result of each host that missed the latest
// check, if that check reached most of the hosts.
func (g *Group) Stale() map[string]time.Time {
	last := map[string]time.Time{}
	for _, s := range g.Samples {
		last[s.Host] = s.Time()
	}
	hosts, newest := len(last), g.Samples[len(g.Samples)-1].Time()
	maps.DeleteFunc(last, func(_ string, seen time.Time) bool { return newest.Sub(seen) <= Window })
	if 2*len(last) >= hosts {
		return nil
	}
	return last
}

// Values has the median of each sample that measured the metric.
func (g *Group) Values(m metric.Metric) []float64 {
	var values []float64
	for _, s := range g.Samples {
		if repeats := s.Values(m); len(repeats) > 0 {
			values = append(values, metric.Median(repeats))
		}
	}
	return values
}

// Labels names each group by the settings and the machine that set it apart.
func Labels(groups []*Group) []string {
	points, machines := make([]metric.Point, len(groups)), map[Machine]bool{}
	shown := map[results.Config]results.Config{}
	for i, g := range groups {
		points[i], machines[g.Key.Machine] = g.Point(), true
		shown[g.Key.Config] = cmp.Or(shown[g.Key.Config], points[i].Config)
		points[i].Config = shown[g.Key.Config]
	}
	labels := metric.Labels(points)
	for i, g := range groups {
		labels[i] += g.Key.RanksSuffix()
		if len(machines) > 1 {
			labels[i] += " on " + g.Key.Name()
		}
	}
	return labels
}

// RanksSuffix follows the settings of a job's group, and is empty for one process.
func (k Key) RanksSuffix() string {
	if k.Ranks <= 1 {
		return ""
	}
	return fmt.Sprint(" ranks=", k.Ranks)
}

// Superseded returns the results of which a later check has replaced every
// sample. One with no run is replaced by any later check of its host.
func Superseded(files []resultset.File, groups []*Group) map[*results.Result]bool {
	current, newest := map[*results.Result]bool{}, map[string]int64{}
	for _, g := range groups {
		for _, s := range g.Samples {
			current[s.File.Result] = current[s.File.Result] || s.Current
		}
	}
	for _, file := range files {
		newest[file.Host.Name] = max(newest[file.Host.Name], file.StartUnixNs)
	}
	superseded := map[*results.Result]bool{}
	for _, file := range files {
		superseded[file.Result] = !current[file.Result] && newest[file.Host.Name]-file.StartUnixNs > int64(Window)
	}
	return superseded
}
