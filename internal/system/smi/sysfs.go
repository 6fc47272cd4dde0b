package smi

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuspin/gpuspin/results"
)

// sysfs is where the kernel's file system is mounted.
type sysfs string

func (s sysfs) path(parts ...string) string {
	return filepath.Join(string(s), filepath.Join(parts...))
}

func readText(parts ...string) string {
	data, _ := os.ReadFile(filepath.Join(parts...))
	return strings.TrimSpace(string(data))
}

func (s sysfs) moduleVersion(module string) *string {
	if version := readText(s.path("module", module, "version")); version != "" {
		return &version
	}
	return nil
}

func (s sysfs) numaNode(at address) *int {
	node, err := strconv.Atoi(readText(s.path("bus/pci/devices", at.card().String(), "numa_node")))
	if err != nil || node < 0 {
		return nil
	}
	return &node
}

// pcie returns the slowest hop between the device and the CPU. The device's own
// link often ends at a switch on the card, and always reads as perfect.
func (s sysfs) pcie(at address) results.PCIe {
	var link results.PCIe
	dir, err := filepath.EvalSymlinks(s.path("bus/pci/devices", at.card().String()))
	for ; err == nil; dir = filepath.Dir(dir) {
		if _, isDevice := parseAddress(filepath.Base(dir)); !isDevice {
			break
		}
		link.Generation, link.Width = slowerHop(dir, "current", link.Generation, link.Width)
		link.MaxGeneration, link.MaxWidth = slowerHop(dir, "max", link.MaxGeneration, link.MaxWidth)
	}
	return link
}

func slowerHop(dir, prefix string, generation, width *int) (*int, *int) {
	speedText, _, _ := strings.Cut(readText(dir, prefix+"_link_speed"), " ")
	speed, _ := strconv.ParseFloat(speedText, 64)
	lanes, _ := strconv.Atoi(readText(dir, prefix+"_link_width"))
	hop, least := pcieRate(generationOf(speed), &lanes), pcieRate(generation, width)
	if hop != nil && (least == nil || *hop < *least) {
		return generationOf(speed), &lanes
	}
	return generation, width
}

// properties are the numbers in one file of the AMD compute driver's topology.
type properties map[string]uint64

func readProperties(dir string) properties {
	values := properties{}
	for line := range strings.Lines(readText(dir, "properties")) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		if value, err := strconv.ParseUint(text, 10, 64); err == nil {
			values[name] = value
		}
	}
	return values
}

func (p properties) card() address { return address(p["domain"]<<16 | p["location_id"]).card() }

// numbered lists the folders 0, 1, 2... of a topology folder, in order.
func numbered(dir string) []string {
	entries, _ := os.ReadDir(dir)
	dirs := make([]string, len(entries))
	for i := range dirs {
		dirs[i] = filepath.Join(dir, strconv.Itoa(i))
	}
	return dirs
}

// xgmiLinks has one link for each neighbour, since the driver adds parallel
// links together. It is nil if the driver does not list the device.
func (s sysfs) xgmiLinks(at address) []results.Link {
	const (
		typeXGMI = 11
		// A heavier link passes through another GPU.
		oneHopWeight = 15
	)
	nodes := numbered(s.path("class/kfd/kfd/topology/nodes"))
	own := slices.IndexFunc(nodes, func(dir string) bool {
		node := readProperties(dir)
		return node["simd_count"] > 0 && node.card() == at.card()
	})
	if own < 0 {
		return nil
	}
	links, seen := []results.Link{}, map[address]bool{at.card(): true}
	for _, dir := range numbered(filepath.Join(nodes[own], "io_links")) {
		edge := readProperties(dir)
		if edge["type"] != typeXGMI || edge["weight"] > oneHopWeight || edge["node_to"] >= uint64(len(nodes)) {
			continue
		}
		link := results.Link{Kind: XGMI, Index: len(links)}
		// A container cannot read the nodes of GPUs that it was not given.
		switch far := readProperties(nodes[edge["node_to"]]); {
		case far["simd_count"] > 0 && seen[far.card()]:
			continue
		case far["simd_count"] > 0:
			seen[far.card()] = true
			link.Remote, link.RemoteKind = new(far.card().String()), new(remoteGPU)
		case far["cpu_cores_count"] > 0:
			link.RemoteKind = new(remoteCPU)
		}
		if megabytes := edge["max_bandwidth"]; megabytes > 0 {
			link.GigabytesPerSecond = new(float64(megabytes) / 1000)
		}
		links = append(links, link)
	}
	return links
}
