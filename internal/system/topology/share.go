package topology

import (
	"fmt"
	"slices"

	"github.com/gpuspin/gpuspin/results"
)

// Share is a rank's part of a machine.
type Share struct {
	// Cores has one thread of each of its cores, and CPUs has them all.
	Cores, CPUs List
	// Memory is the nodes to allocate from. It is empty without NUMA.
	Memory List
	// Warnings say where the share falls short of cores of its own near its GPU.
	Warnings []string
}

// Near returns the part of one of a node's ranks, where each takes the device at
// its local rank modulo their number.
func (m *Machine) Near(devices []results.Device, rank, ranks int) Share {
	nodes := make([]int, ranks)
	for r := range nodes {
		nodes[r] = m.nodeOf(devices[r%len(devices)].PCIBusID)
	}
	share := m.Share(rank, nodes)
	if device := devices[rank%len(devices)]; nodes[rank] == NoNode {
		share.Warnings = slices.Insert(share.Warnings, 0,
			fmt.Sprintf("%s device %d has no NUMA node, so the cores are chosen without regard to it", device.Backend, device.Index))
	}
	return share
}

// Share returns the part of one rank, given the node of every local rank's GPU.
// It is never empty, and overlaps another only if cores are fewer than ranks.
//
// Ranks whose GPUs are on one node divide its cores equally. If no GPU has a
// node, ranks fill the sockets in order.
func (m *Machine) Share(rank int, gpuNodes []int) Share {
	var share Share
	warn := func(format string, args ...any) {
		share.Warnings = append(share.Warnings, fmt.Sprintf(format, args...))
	}
	var cores []core
	if slices.Max(gpuNodes) == NoNode {
		cores = m.bySocket(rank, len(gpuNodes))
	} else {
		cores = m.byNode(rank, gpuNodes)
		if cores != nil && gpuNodes[rank] != NoNode && cores[0].node != gpuNodes[rank] {
			warn("the GPU is on NUMA node %d, which has no core that this process may use, so it gets cores of node %d", gpuNodes[rank], cores[0].node)
		}
	}
	switch ranks := len(gpuNodes); {
	case cores != nil:
	case ranks > len(m.cores):
		cores = m.cores[rank%len(m.cores):][:1]
		warn("%d local ranks have only %d usable cores to divide, and may share them; if the launcher binds ranks itself, turn that off", ranks, len(m.cores))
	default:
		cores = part(m.cores, rank, ranks)
		warn("a node or socket has fewer usable cores than ranks, so all usable cores are divided equally, near or not")
	}
	for _, c := range cores {
		share.Cores = append(share.Cores, c.cpus[0])
		share.CPUs = append(share.CPUs, c.cpus...)
		share.Memory = append(share.Memory, c.node)
	}
	share.Cores, share.CPUs, share.Memory = listOf(share.Cores), listOf(share.CPUs), listOf(share.Memory)
	home := share.Memory[0]
	share.Memory = share.Memory.within(m.memory)
	if len(share.Memory) == 0 && len(m.memory) > 0 {
		share.Memory = List{m.nearest(home, m.memory)}
		warn("NUMA node %d has no memory that this process may use, so it gets that of node %d", home, share.Memory[0])
	}
	return share
}

// bySocket returns nil if any rank would get no core.
func (m *Machine) bySocket(rank, ranks int) []core {
	sockets, coresOf := m.group(func(c core) int { return c.socket })
	each := (ranks + len(sockets) - 1) / len(sockets)
	for _, socket := range sockets[:(ranks-1)/each+1] {
		if len(coresOf[socket]) < each {
			return nil
		}
	}
	return part(coresOf[sockets[rank/each]], rank%each, each)
}

// byNode returns nil if any rank would get no core.
func (m *Machine) byNode(rank int, gpuNodes []int) []core {
	nodes, coresOf := m.group(func(c core) int { return c.node })
	ranksOf := map[int][]int{}
	for r, node := range gpuNodes {
		if node == NoNode {
			continue
		}
		if !nodes.has(node) {
			node = m.nearest(node, nodes)
		}
		ranksOf[node] = append(ranksOf[node], r)
	}
	for r, node := range gpuNodes {
		if node == NoNode {
			roomiest := slices.MaxFunc(nodes, func(a, b int) int {
				return len(coresOf[a])/(len(ranksOf[a])+1) - len(coresOf[b])/(len(ranksOf[b])+1)
			})
			ranksOf[roomiest] = append(ranksOf[roomiest], r)
		}
	}
	var cores []core
	for node, ranks := range ranksOf {
		if len(ranks) > len(coresOf[node]) {
			return nil
		}
		if i := slices.Index(ranks, rank); i >= 0 {
			cores = part(coresOf[node], i, len(ranks))
		}
	}
	return cores
}

func (m *Machine) group(key func(core) int) (List, map[int][]core) {
	var keys []int
	groups := map[int][]core{}
	for _, c := range m.cores {
		keys, groups[key(c)] = append(keys, key(c)), append(groups[key(c)], c)
	}
	return listOf(keys), groups
}

// part leaves the remainder unused, so that all ranks are measured alike.
func part(cores []core, index, parts int) []core {
	each := len(cores) / parts
	return cores[index*each:][:each]
}
