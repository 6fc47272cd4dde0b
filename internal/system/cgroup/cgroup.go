// Package cgroup reads the limits that control groups, version 1 or 2, put on
// this process. A limit on any ancestor counts too. What is absent or
// unreadable is nil.
package cgroup

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Quota returns the CPUs' worth of time that the process may use.
func Quota() *float64 {
	quota, _ := tightestQuota(os.DirFS("/"))
	return quota
}

// ThrottledNs returns how long that quota has stopped its group so far.
func ThrottledNs() *int64 { return throttledNs(os.DirFS("/")) }

// AvailableBytes returns the memory that the process can still take without
// swapping or being killed: the machine's, or less under a group's limit.
func AvailableBytes() *uint64 { return availableBytes(os.DirFS("/")) }

// A group is one folder of a hierarchy.
type group struct {
	root fs.FS
	dir  string
}

func (g group) text(name string) string {
	data, _ := fs.ReadFile(g.root, path.Join(g.dir, name))
	return strings.TrimSpace(string(data))
}

// number rejects both spellings of no limit, "max" and -1.
func number(text string) (uint64, bool) {
	n, err := strconv.ParseUint(text, 10, 63)
	return n, err == nil
}

// stat reads one line of a file of names and numbers.
func (g group) stat(file, name string) (uint64, bool) {
	for line := range strings.Lines(g.text(file)) {
		if fields := strings.Fields(line); len(fields) >= 2 && fields[0] == name {
			return number(fields[1])
		}
	}
	return 0, false
}

// groups returns the process's groups for a controller with their visible
// ancestors. A machine may mount both versions, of which one has the files.
func groups(root fs.FS, controller string) []group {
	self := group{root, "proc/self"}
	lists := func(list string) bool { return slices.Contains(strings.Split(list, ","), controller) }
	member := map[string]string{}
	for line := range strings.SplitSeq(self.text("cgroup"), "\n") {
		switch fields := strings.SplitN(line, ":", 3); {
		case len(fields) < 3:
		case fields[1] == "":
			member["cgroup2"] = fields[2]
		case lists(fields[1]):
			member["cgroup"] = fields[2]
		}
	}
	var found []group
	for line := range strings.Lines(self.text("mountinfo")) {
		before, after, _ := strings.Cut(line, " - ")
		mount, system := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(system) < 3 {
			continue
		}
		own, ok := member[system[0]]
		if !ok || system[0] == "cgroup" && !lists(system[2]) {
			continue
		}
		// A container mounts only its own part of the hierarchy.
		below, ok := strings.CutPrefix(own+"/", strings.TrimSuffix(mount[3], "/")+"/")
		if !ok || slices.Contains(strings.Split(below, "/"), "..") {
			continue
		}
		for dir := path.Clean("/" + below); ; dir = path.Dir(dir) {
			found = append(found, group{root, path.Join(".", mount[4], dir)})
			if dir == "/" {
				break
			}
		}
	}
	return found
}

func tightestQuota(root fs.FS) (quota *float64, owner group) {
	for _, g := range groups(root, "cpu") {
		allowedText, periodText, unified := strings.Cut(g.text("cpu.max"), " ")
		if !unified {
			allowedText, periodText = g.text("cpu.cfs_quota_us"), g.text("cpu.cfs_period_us")
		}
		allowed, limited := number(allowedText)
		period, known := number(periodText)
		if !limited || !known || period == 0 {
			continue
		}
		if cpus := float64(allowed) / float64(period); quota == nil || cpus < *quota {
			quota, owner = &cpus, g
		}
	}
	return quota, owner
}

func throttledNs(root fs.FS) *int64 {
	quota, owner := tightestQuota(root)
	if quota == nil {
		return nil
	}
	if us, ok := owner.stat("cpu.stat", "throttled_usec"); ok {
		return new(int64(us) * 1000)
	}
	if ns, ok := owner.stat("cpu.stat", "throttled_time"); ok {
		return new(int64(ns))
	}
	return nil
}

func availableBytes(root fs.FS) *uint64 {
	var candidates []uint64
	if kib, ok := (group{root, "proc"}).stat("meminfo", "MemAvailable:"); ok {
		candidates = append(candidates, kib<<10)
	}
	for _, g := range groups(root, "memory") {
		for _, names := range []struct{ limit, used, prefix string }{
			{"memory.max", "memory.current", ""},
			{"memory.limit_in_bytes", "memory.usage_in_bytes", "total_"},
		} {
			limit, limited := number(g.text(names.limit))
			if !limited {
				continue
			}
			// The page cache counts as used, but gives way.
			used, _ := number(g.text(names.used))
			idle, _ := g.stat("memory.stat", names.prefix+"inactive_file")
			active, _ := g.stat("memory.stat", names.prefix+"active_file")
			used -= min(used, idle+active)
			candidates = append(candidates, limit-min(limit, used))
		}
	}
	if candidates == nil {
		return nil
	}
	return new(slices.Min(candidates))
}
