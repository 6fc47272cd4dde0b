// Package topology reads a machine's sockets, NUMA nodes and cores, shares them
// out among ranks, and binds threads to a share.
package topology

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

// NoNode stands for the node of a GPU that has none, or of no GPU.
const NoNode = -1

// A core is a physical core, with those of its threads that may be used.
type core struct {
	socket, node int
	cpus         List
}

// Machine is the part of a machine that the process may use.
type Machine struct {
	root fs.FS
	// cores are in the order of socket, node and first thread.
	cores []core
	// online counts physical cores, whether or not they may be used.
	online int
	// memory is the nodes that have memory the process may use.
	memory List
}

// Read reads /sys and /proc under root.
func Read(root fs.FS) (*Machine, error) {
	m := &Machine{root: root}
	online, err := m.list("sys/devices/system/cpu/online")
	if err != nil {
		return nil, fmt.Errorf("cannot read the CPU topology: %w", err)
	}
	allowed := m.allowed("Cpus_allowed_list", online)
	nodeOf := m.readNodes()
	seen := map[int]bool{}
	for _, cpu := range online {
		if seen[cpu] {
			continue
		}
		// Sandboxes leave these files out, and then each CPU is a core of socket 0.
		dir := fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/", cpu)
		threads, _ := m.list(dir + "thread_siblings_list")
		threads = slices.DeleteFunc(listOf(append(threads, cpu)), func(n int) bool { return seen[n] })
		for _, thread := range threads {
			seen[thread] = true
		}
		m.online++
		if usable := threads.within(allowed); len(usable) > 0 {
			m.cores = append(m.cores, core{max(m.number(dir+"physical_package_id"), 0), nodeOf[cpu], usable})
		}
	}
	if len(m.cores) == 0 {
		return nil, fmt.Errorf("cannot read the CPU topology: /sys lists no online CPU")
	}
	slices.SortStableFunc(m.cores, func(a, b core) int { return cmp.Or(a.socket-b.socket, a.node-b.node) })
	return m, nil
}

// Uniform is a machine with one node to a socket and two threads to a core,
// where the second threads are numbered after all the first.
func Uniform(sockets, coresPerSocket int) *Machine {
	m := &Machine{online: sockets * coresPerSocket}
	for cpu := range m.online {
		socket := cpu / coresPerSocket
		m.cores = append(m.cores, core{socket, socket, List{cpu, m.online + cpu}})
	}
	for socket := range sockets {
		m.memory = append(m.memory, socket)
	}
	return m
}

// Cores counts the machine's physical cores, in or out of the process's cpuset.
func (m *Machine) Cores() int { return m.online }

// nodeOf returns the NUMA node of the device at a PCI address, or NoNode.
func (m *Machine) nodeOf(address *string) int {
	if address == nil || m.root == nil {
		return NoNode
	}
	// Vendors print upper case and up to eight digits of domain, and sysfs does not.
	domain, rest, _ := strings.Cut(strings.ToLower(*address), ":")
	number, err := strconv.ParseUint(domain, 16, 32)
	if err != nil {
		return NoNode
	}
	return m.number(fmt.Sprintf("sys/bus/pci/devices/%04x:%s/numa_node", number, rest))
}

// readNodes sets m.memory and returns each CPU's node. A kernel without NUMA
// has no nodes, and so nothing to bind memory to.
func (m *Machine) readNodes() map[int]int {
	nodeOf := map[int]int{}
	nodes, _ := m.list("sys/devices/system/node/online")
	for _, node := range nodes {
		cpus, _ := m.list(fmt.Sprintf("sys/devices/system/node/node%d/cpulist", node))
		for _, cpu := range cpus {
			nodeOf[cpu] = node
		}
	}
	if withMemory, err := m.list("sys/devices/system/node/has_memory"); err == nil {
		nodes = withMemory
	}
	m.memory = m.allowed("Mems_allowed_list", nodes)
	return nodeOf
}

// allowed narrows all to the process's cpuset, where that is known.
func (m *Machine) allowed(field string, all List) List {
	for line := range strings.Lines(m.text("proc/self/status")) {
		if text, ok := strings.CutPrefix(line, field+":"); ok {
			if list, err := ParseList(text); err == nil && len(all.within(list)) > 0 {
				return all.within(list)
			}
		}
	}
	return all
}

// nearest returns the candidate that the firmware puts closest to a node.
func (m *Machine) nearest(node int, candidates List) int {
	nodes, _ := m.list("sys/devices/system/node/online")
	row := strings.Fields(m.text(fmt.Sprintf("sys/devices/system/node/node%d/distance", node)))
	distance := func(to int) int {
		if i := slices.Index(nodes, to); i >= 0 && i < len(row) {
			if d, err := strconv.Atoi(row[i]); err == nil {
				return d
			}
		}
		return 255 // unreachable, in ACPI's table
	}
	return slices.MinFunc(candidates, func(a, b int) int { return cmp.Compare(distance(a), distance(b)) })
}

// read leaves out the NUL that some kernels end a list with.
func (m *Machine) read(path string) (string, error) {
	data, err := fs.ReadFile(m.root, path)
	return strings.Trim(string(data), " \t\r\n\x00"), err
}

func (m *Machine) text(path string) string {
	text, _ := m.read(path)
	return text
}

func (m *Machine) number(path string) int {
	n, err := strconv.ParseUint(m.text(path), 10, 16)
	if err != nil {
		return -1
	}
	return int(n)
}

func (m *Machine) list(path string) (List, error) {
	text, err := m.read(path)
	if err != nil {
		return nil, err
	}
	list, err := ParseList(text)
	if err != nil {
		return nil, fmt.Errorf("/%s: %w", path, err)
	}
	return list, nil
}
