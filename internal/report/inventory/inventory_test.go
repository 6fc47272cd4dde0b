package inventory

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspin/gpuspin/results"
)

func TestTopologyGroupsLinksByFarEnd(t *testing.T) {
	first := results.Device{
		Name: "A\x1b[2J", Architecture: "sm_90", Multiprocessors: 132, MemoryBytes: 80 << 30,
		PCIBusID: new("0000:03:00.0"), Library: new("libcuda.so.1"), RuntimeVersion: new("13.0"),
	}
	second := first
	second.Index, second.Name, second.PCIBusID = 1, "B", new("0000:04:00.0")
	first.Hardware = results.Hardware{
		NUMANode: new(1), DriverVersion: new("580"),
		PCIe: &results.PCIe{Generation: new(3), Width: new(8), MaxGeneration: new(5)},
		Links: []results.Link{
			{Kind: "nvlink", Index: 0, Remote: second.PCIBusID, GigabytesPerSecond: new(25.0)},
			{Kind: "nvlink", Index: 1, RemoteKind: new("switch")},
			{Kind: "nvlink", Index: 2, Remote: second.PCIBusID, GigabytesPerSecond: new(25.0)},
		},
	}
	var got strings.Builder
	Inventory{Backend: new("cuda"), Backends: []Backend{{Name: "cuda", Devices: []results.Device{first, second}}}}.Write(&got)
	want := `cuda: version 13.0, from libcuda.so.1 (in use)
  device 0: A\x1b[2J, sm_90, 132 multiprocessors, 80.0 GiB
    at 0000:03:00.0, NUMA node 1, driver 580
    PCIe gen 3 x8 (highest gen 5, width unknown)
    nvlink 0,2 to device 1 (0000:04:00.0), 25 GB/s each
    nvlink 1 to a switch
  device 1: B, sm_90, 132 multiprocessors, 80.0 GiB
    at 0000:04:00.0, NUMA node unknown, driver unknown
    PCIe unknown
    links unknown
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
}
