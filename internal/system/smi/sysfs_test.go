package smi

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspin/gpuspin/results"
)

const nodes = "class/kfd/kfd/topology/nodes/"

// The GPU on bus 1 has PCIe to the CPU, xGMI to both partitions of bus 2, and
// a way to bus 3 through that one.
var amdTopology = map[string]string{
	nodes + "0/properties":            "cpu_cores_count 8\nsimd_count 0\n",
	nodes + "1/properties":            "simd_count 440\nlocation_id 256\ndomain 0\n",
	nodes + "2/properties":            "simd_count 220\nlocation_id 512\ndomain 0\n",
	nodes + "3/properties":            "simd_count 220\nlocation_id 513\ndomain 0\n",
	nodes + "4/properties":            "simd_count 440\nlocation_id 768\ndomain 0\n",
	nodes + "1/io_links/0/properties": "type 2\nnode_to 0\nweight 20\nmax_bandwidth 32000\n",
	nodes + "1/io_links/1/properties": "type 11\nnode_to 2\nweight 15\nmax_bandwidth 50000\n",
	nodes + "1/io_links/2/properties": "type 11\nnode_to 3\nweight 15\nmax_bandwidth 50000\n",
	nodes + "1/io_links/3/properties": "type 11\nnode_to 4\nweight 30\nmax_bandwidth 0\n",
}

func fakeSysfs(t *testing.T, files map[string]string) sysfs {
	root := sysfs(t.TempDir())
	for name, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(root.path(name)), 0o777), os.WriteFile(root.path(name), []byte(text), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestSysfsStandsInForTheLibrary(t *testing.T) {
	const (
		slot = "devices/pci0000:00/0000:00:01.0/"
		gpu  = slot + "0000:01:00.0/"
	)
	files := map[string]string{
		slot + "current_link_speed": "8.0 GT/s PCIe\n", slot + "current_link_width": "4\n",
		slot + "max_link_speed": "16.0 GT/s PCIe\n", slot + "max_link_width": "16\n",
		gpu + "current_link_speed": "32.0 GT/s PCIe\n", gpu + "current_link_width": "16\n",
		gpu + "max_link_speed": "Unknown\n", gpu + "max_link_width": "255\n",
		gpu + "numa_node": "1\n", "module/amdgpu/version": "6.8.5\n", "bus/pci/devices/0000:02:00.0/numa_node": "-1\n",
	}
	maps.Copy(files, amdTopology)
	root := fakeSysfs(t, files)
	if err := os.Symlink(root.path(gpu), root.path("bus/pci/devices/0000:01:00.0")); err != nil {
		t.Fatal(err)
	}
	for at, want := range map[address]results.Hardware{
		0x100: {NUMANode: new(1), Links: []results.Link{toGPU(XGMI, 0, "0000:02:00.0", new(50.0))},
			PCIe: &results.PCIe{Generation: new(3), Width: new(4), MaxGeneration: new(4), MaxWidth: new(16)}},
		0x200: {Links: []results.Link{}},
		0x900: {},
	} {
		want.DriverVersion = new("6.8.5")
		got := readAll(&Device{backend: "hip", address: at, sysfs: root, err: errors.New("no library")})
		if diff := cmp.Diff(want, got.Hardware); diff != "" {
			t.Errorf("%v: %s", at, diff)
		}
		if diff := cmp.Diff(uncounted(PCIe, "no library"), got.Traffic[0]); diff != "" || got.Clocks != nil {
			t.Errorf("%v: clocks %v, traffic %s", at, got.Clocks, diff)
		}
	}
}

func FuzzAddress(f *testing.F) {
	f.Add("00000000:3B:00.0")
	f.Add("10000:01:1f.7")
	f.Fuzz(func(t *testing.T, text string) {
		if at, ok := parseAddress(text); ok {
			if again, ok := parseAddress(at.String()); !ok || again != at {
				t.Errorf("%q reads as %v, and that as %v", text, at, again)
			}
		}
	})
}

// Whatever the kernel's files say, a link is a possible one or is left unknown.
func FuzzSysfs(f *testing.F) {
	f.Add("16.0 GT/s PCIe", "16", "1", "type 11\nnode_to 2\nweight 15\nmax_bandwidth 50000", "simd_count 1\nlocation_id 512")
	f.Add("NaN", "255", "-1", "type 11\nnode_to 18446744073709551615", "simd_count 1\nlocation_id 256")
	f.Fuzz(func(t *testing.T, speed, width, node, edge, far string) {
		const gpu = "bus/pci/devices/0000:01:00.0/"
		files := maps.Clone(amdTopology)
		maps.Copy(files, map[string]string{
			gpu + "current_link_speed": speed, gpu + "current_link_width": width, gpu + "numa_node": node,
			nodes + "1/io_links/1/properties": edge, nodes + "2/properties": far,
		})
		root := fakeSysfs(t, files)
		if link := root.pcie(0x100); link != (results.PCIe{}) && pcieRate(link.Generation, link.Width) == nil {
			t.Errorf("%q and %q make a link with no rate", speed, width)
		}
		if got := root.numaNode(0x100); got != nil && *got < 0 {
			t.Errorf("node %d", *got)
		}
		for i, link := range root.xgmiLinks(0x100) {
			if link.Index != i || link.Remote != nil && *link.Remote == "0000:01:00.0" {
				t.Errorf("link %d is %+v", i, link)
			}
		}
	})
}
