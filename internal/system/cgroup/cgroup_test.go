package cgroup

import (
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

const (
	unifiedMount = "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"
	// A container's view, where the mount starts at its own group.
	legacyMounts = "35 30 0:31 /docker/c1 /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n" +
		"36 30 0:32 /docker/c1 /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n" +
		"37 30 0:33 /docker/c1 /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"
	legacyGroups = "5:cpuset:/docker/c1\n4:memory:/docker/c1\n2:cpu,cpuacct:/docker/c1\n0::/\n"
)

func machine(files map[string]string) fstest.MapFS {
	root := fstest.MapFS{}
	for name, text := range files {
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return root
}

func TestLimits(t *testing.T) {
	type limits struct {
		Quota     *float64
		Throttled *int64
		Available *uint64
	}
	for name, test := range map[string]struct {
		files map[string]string
		want  limits
	}{
		"nothing to read": {},
		"no limit": {map[string]string{
			"proc/self/mountinfo": unifiedMount, "proc/self/cgroup": "0::/job\n", "proc/meminfo": "MemFree: 1 kB\nMemAvailable: 8 kB\n",
			"sys/fs/cgroup/job/cpu.max": "max 100000\n", "sys/fs/cgroup/job/cpu.stat": "throttled_usec 0\n", "sys/fs/cgroup/job/memory.max": "max\n",
		}, limits{Available: new(uint64(8192))}},
		"version 2, with a tighter parent": {map[string]string{
			"proc/self/mountinfo": unifiedMount, "proc/self/cgroup": "0::/pod/job\n", "proc/meminfo": "MemAvailable: 8 kB\n",
			"sys/fs/cgroup/pod/job/cpu.max": "400000 100000\n", "sys/fs/cgroup/pod/job/cpu.stat": "throttled_usec 1\n",
			"sys/fs/cgroup/pod/cpu.max": "150000 100000\n", "sys/fs/cgroup/pod/cpu.stat": "nr_throttled 2\nthrottled_usec 7\n",
			"sys/fs/cgroup/pod/memory.max": "5000\n", "sys/fs/cgroup/pod/memory.current": "3000\n", "sys/fs/cgroup/pod/memory.stat": "inactive_file 400\nactive_file 100\n",
		}, limits{new(1.5), new(int64(7000)), new(uint64(2500))}},
		"version 1, in a container": {map[string]string{
			"proc/self/mountinfo": legacyMounts, "proc/self/cgroup": legacyGroups,
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "50000\n", "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.stat":         "throttled_time 42\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "1000\n", "sys/fs/cgroup/memory/memory.usage_in_bytes": "1200\n",
		}, limits{new(0.5), new(int64(42)), new(uint64(0))}},
		"version 1, no quota": {map[string]string{
			"proc/self/mountinfo": legacyMounts, "proc/self/cgroup": legacyGroups,
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "-1\n", "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
		}, limits{}},
		"outside the mounted group": {map[string]string{
			"proc/self/mountinfo": unifiedMount, "proc/self/cgroup": "0::/../other\n", "sys/fs/cgroup/cpu.max": "1000 100000\n",
		}, limits{}},
	} {
		root := machine(test.files)
		quota, _ := tightestQuota(root)
		if diff := cmp.Diff(test.want, limits{quota, throttledNs(root), availableBytes(root)}); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func FuzzQuota(f *testing.F) {
	f.Add(unifiedMount, "0::/\n", "150000 100000")
	f.Add(legacyMounts, legacyGroups, "1 0")
	f.Fuzz(func(t *testing.T, mounts, groups, limit string) {
		root := machine(map[string]string{"proc/self/mountinfo": mounts, "proc/self/cgroup": groups, "sys/fs/cgroup/cpu.max": limit})
		if quota, _ := tightestQuota(root); quota != nil && !(*quota >= 0 && *quota <= 1<<63) {
			t.Errorf("quota %v", *quota)
		}
	})
}
