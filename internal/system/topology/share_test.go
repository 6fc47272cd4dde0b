package topology

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/gpuspin/gpuspin/results"
	_ "github.com/gpuspin/gpuspin/test/seeded"
)

// A layout describes a machine, and writes the files that Linux would have for it.
type layout struct {
	sockets, nodesPerSocket, coresPerNode, threads int
	// interleaved numbers the cores across the nodes, as some firmware does.
	interleaved bool
	// cpus and mems are the cpuset, where empty means all.
	cpus, mems string
	gpuNodes   []int
}

func (l layout) nodes() int { return l.sockets * l.nodesPerSocket }
func (l layout) cores() int { return l.nodes() * l.coresPerNode }

func (l layout) nodeOf(cpu int) int {
	if l.interleaved {
		return cpu % l.cores() % l.nodes()
	}
	return cpu % l.cores() / l.coresPerNode
}

func (l layout) files() (fstest.MapFS, []results.Device) {
	root := fstest.MapFS{}
	put := func(value any, path string, args ...any) {
		root[fmt.Sprintf(path, args...)] = &fstest.MapFile{Data: fmt.Appendln(nil, value)}
	}
	const system = "sys/devices/system/"
	cpusOf := make([]List, l.nodes())
	for cpu := range l.cores() * l.threads {
		var siblings List
		for thread := range l.threads {
			siblings = append(siblings, cpu%l.cores()+thread*l.cores())
		}
		node := l.nodeOf(cpu)
		cpusOf[node] = append(cpusOf[node], cpu)
		put(siblings, system+"cpu/cpu%d/topology/thread_siblings_list", cpu)
		put(node/l.nodesPerSocket, system+"cpu/cpu%d/topology/physical_package_id", cpu)
	}
	for node, cpus := range cpusOf {
		distances := slices.Repeat([]string{"32"}, l.nodes())
		for other := range l.nodesPerSocket {
			distances[node-node%l.nodesPerSocket+other] = "12"
		}
		distances[node] = "10"
		put(cpus, system+"node/node%d/cpulist", node)
		put(strings.Join(distances, " "), system+"node/node%d/distance", node)
	}
	put(fmt.Sprint("0-", l.cores()*l.threads-1), system+"cpu/online")
	put(fmt.Sprint("0-", l.nodes()-1), system+"node/online")
	put(fmt.Sprintf("Name:\tgpuspin\nCpus_allowed_list:\t%s\nMems_allowed_list:\t%s", l.cpus, l.mems), "proc/self/status")
	var devices []results.Device
	for i, node := range l.gpuNodes {
		put(node, "sys/bus/pci/devices/0000:%02x:00.0/numa_node", 0xa0+i)
		devices = append(devices, results.Device{Index: i, Backend: "cuda", PCIBusID: new(fmt.Sprintf("00000000:%02X:00.0", 0xa0+i))})
	}
	return root, devices
}

func (l layout) read(t interface{ Fatal(...any) }) (*Machine, []results.Device) {
	root, devices := l.files()
	machine, err := Read(root)
	if err != nil {
		t.Fatal(err)
	}
	return machine, devices
}

func TestShares(t *testing.T) {
	twoSockets := layout{sockets: 2, nodesPerSocket: 1, coresPerNode: 20, threads: 2, gpuNodes: []int{0, 0, 0, 0, 1, 1, 1, 1}}
	nps4 := layout{sockets: 2, nodesPerSocket: 4, coresPerNode: 16, threads: 2, gpuNodes: []int{3, 3, 1, 1, 7, 7, 5, 5}}
	interleaved := layout{sockets: 2, nodesPerSocket: 1, coresPerNode: 4, threads: 2, interleaved: true, gpuNodes: []int{0, 0, 1, 1}}
	with := func(l layout, cpus, mems string, gpuNodes ...int) layout {
		l.cpus, l.mems = cpus, mems
		if gpuNodes != nil {
			l.gpuNodes = gpuNodes
		}
		return l
	}
	for _, c := range []struct {
		name                  string
		layout                layout
		rank, ranks           int
		cpus, memory, warning string
	}{
		{"two sockets", twoSockets, 5, 8, "25-29,65-69", "1", ""},
		{"two ranks whose GPUs share a socket", twoSockets, 1, 2, "10-19,50-59", "0", ""},
		{"more ranks than GPUs", twoSockets, 8, 16, "8-9,48-49", "0", ""},
		{"NPS4", nps4, 1, 8, "56-63,184-191", "3", ""},
		{"NPS4, far socket", nps4, 6, 8, "80-87,208-215", "5", ""},
		{"interleaved", interleaved, 3, 4, "5,7,13,15", "1", ""},
		{"cpuset on the near node", with(twoSockets, "4-11,44-47", ""), 1, 2, "8-11", "0", ""},
		{"cpuset without the near cores", with(twoSockets, "0-7", "0", 1), 0, 1, "0-7", "0", "on NUMA node 1, which has no core"},
		{"the nearest other node", with(nps4, "0-15,64-79", ""), 4, 8, "64-67", "4", "gets cores of node 4"},
		{"cpuset without the near memory", with(nps4, "", "0,4"), 4, 8, "112-119,240-247", "4", "node 7 has no memory"},
		{"a crowded node", with(twoSockets, "0-1,20-25", ""), 3, 8, "21", "1", "fewer usable cores than ranks"},
		{"one core for all", with(twoSockets, "23", ""), 2, 8, "23", "1", "only 1 usable cores"},
		{"GPUs with no node", with(nps4, "", "", NoNode), 3, 4, "96-127,224-255", "6-7", "cuda device 0 has no NUMA node"},
		{"one GPU with no node", with(twoSockets, "", "", 0, NoNode), 1, 2, "20-39,60-79", "1", "device 1 has no NUMA node"},
	} {
		machine, devices := c.layout.read(t)
		share := machine.Near(devices, c.rank, c.ranks)
		warnings := strings.Join(share.Warnings, "; ")
		if share.CPUs.String() != c.cpus || share.Memory.String() != c.memory || !strings.Contains(warnings, c.warning) || (warnings == "") != (c.warning == "") {
			t.Errorf("%s: CPUs %s, memory %s, %q; want %s, %s, %q", c.name, share.CPUs, share.Memory, warnings, c.cpus, c.memory, c.warning)
		}
	}
}

func TestSandboxWithLittleSysfs(t *testing.T) {
	machine, err := Read(fstest.MapFS{"sys/devices/system/cpu/online": {Data: []byte("0-3\n")}})
	if err != nil {
		t.Fatal(err)
	}
	if share := machine.Share(1, []int{NoNode, NoNode}); share.CPUs.String() != "2-3" || len(share.Memory) != 0 {
		t.Errorf("%+v", share)
	}
	if _, err := Read(fstest.MapFS{}); err == nil {
		t.Error("a machine was read from nothing")
	}
}

func TestSharesOfAnyMachine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := layout{
			sockets: rapid.IntRange(1, 4).Draw(t, "sockets"), nodesPerSocket: rapid.IntRange(1, 4).Draw(t, "nodes"),
			coresPerNode: rapid.IntRange(1, 6).Draw(t, "cores"), threads: rapid.IntRange(1, 2).Draw(t, "threads"),
			interleaved: rapid.Bool().Draw(t, "interleaved"),
		}
		cpus := listOf(rapid.SliceOfN(rapid.IntRange(0, l.cores()*l.threads-1), 1, 200).Draw(t, "cpuset"))
		mems := listOf(rapid.SliceOfN(rapid.IntRange(0, l.nodes()-1), 1, 30).Draw(t, "mems"))
		l.cpus, l.mems = cpus.String(), mems.String()
		l.gpuNodes = rapid.SliceOfN(rapid.IntRange(NoNode, l.nodes()-1), 1, 8).Draw(t, "GPU nodes")
		ranks := rapid.IntRange(1, 16).Draw(t, "ranks")
		machine, devices := l.read(t)

		usable := map[int]bool{}
		for _, cpu := range cpus {
			usable[cpu%l.cores()] = true
		}
		owner, sizeOn := map[int]int{}, map[int]int{}
		for rank := range ranks {
			share, node := machine.Near(devices, rank, ranks), l.gpuNodes[rank%len(devices)]
			if len(share.CPUs) == 0 || len(share.Memory) == 0 || !slices.Equal(share.CPUs.within(cpus), share.CPUs) || !slices.Equal(share.Memory.within(mems), share.Memory) {
				t.Fatalf("rank %d: %+v is empty or outside the cpuset", rank, share)
			}
			for _, cpu := range share.CPUs {
				if other, taken := owner[cpu%l.cores()]; taken && other != rank && ranks <= len(usable) {
					t.Fatalf("ranks %d and %d share the core of CPU %d", other, rank, cpu)
				}
				owner[cpu%l.cores()] = rank
				if len(share.Warnings) == 0 && (l.nodeOf(cpu) != node || !slices.Equal(share.Memory, List{node})) {
					t.Fatalf("rank %d: %+v is far from node %d, with no warning", rank, share, node)
				}
			}
			if size, seen := sizeOn[node]; seen && node != NoNode && size != len(share.Cores) {
				t.Fatalf("ranks on node %d have %d and %d cores", node, size, len(share.Cores))
			}
			sizeOn[node] = len(share.Cores)
		}
	})
}

func FuzzParseList(f *testing.F) {
	for _, seed := range []string{"", "0-4,40-44\n", "0,2,4", "3-1", "0-65535"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		list, err := ParseList(text)
		if err != nil {
			return
		}
		if again, err := ParseList(list.String()); err != nil || !slices.Equal(again, list) || len(list) > MaxCPUs || !slices.IsSorted(list) {
			t.Errorf("%q reads as %s, and that as %s, %v", text, list, again, err)
		}
	})
}

// Whatever two of the kernel's files say, a share is never empty and has only online CPUs.
func FuzzSysfs(f *testing.F) {
	whole, devices := layout{sockets: 2, nodesPerSocket: 1, coresPerNode: 2, threads: 2, gpuNodes: []int{0, 1}}.files()
	paths := slices.Sorted(maps.Keys(whole))
	for i := range paths {
		f.Add(uint8(i), "", uint8(i+1), "3,9-11")
		f.Add(uint8(i), "-1", uint8(0), "Cpus_allowed_list: 1\nMems_allowed_list: 7")
	}
	f.Fuzz(func(t *testing.T, first uint8, firstText string, second uint8, secondText string) {
		root := maps.Clone(whole)
		root[paths[int(first)%len(paths)]] = &fstest.MapFile{Data: []byte(firstText)}
		root[paths[int(second)%len(paths)]] = &fstest.MapFile{Data: []byte(secondText)}
		machine, err := Read(root)
		if err != nil {
			return
		}
		online, _ := machine.list("sys/devices/system/cpu/online")
		for rank := range 3 {
			if share := machine.Near(devices, rank, 3); len(share.Cores) == 0 || !slices.Equal(share.CPUs.within(online), share.CPUs) {
				t.Errorf("rank %d gets %+v of %s", rank, share, online)
			}
		}
	})
}

func TestFilesThatEndInANUL(t *testing.T) {
	l := layout{sockets: 2, nodesPerSocket: 1, coresPerNode: 4, threads: 1, gpuNodes: []int{0, 1}}
	root, devices := l.files()
	for _, file := range root {
		file.Data = append(file.Data, 0)
	}
	machine, err := Read(root)
	if err != nil {
		t.Fatal(err)
	}
	if share := machine.Near(devices, 1, 2); share.CPUs.String() != "4-7" || share.Memory.String() != "1" {
		t.Errorf("%+v", share)
	}
}
