package smi

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gpuspin/gpuspin/results"
)

func TestPaths(t *testing.T) {
	const a, b = "0000:0a:00.0", "0000:0B:00.0"
	gpu := func(at string, generation int, links ...results.Link) results.Device {
		return results.Device{PCIBusID: &at, Hardware: results.Hardware{Links: append([]results.Link{}, links...),
			PCIe: &results.PCIe{Generation: new(1), Width: new(1), MaxGeneration: &generation, MaxWidth: new(16)}}}
	}
	to := func(kind string) results.Link {
		return results.Link{Kind: NVLink, RemoteKind: &kind, GigabytesPerSecond: new(25.0)}
	}
	toB, elsewhere := toGPU(XGMI, 0, "0000:0b:00.0", new(64.0)), toGPU(XGMI, 0, "0000:0c:00.0", new(64.0))
	for name, test := range map[string]struct{ got, want Path }{
		"host":             {HostPath(gpu(a, 5, toB)), Path{new(PCIe), new(63.015)}},
		"host, old coding": {HostPath(gpu(a, 2)), Path{new(PCIe), new(8.0)}},
		"host by NVLink":   {HostPath(gpu(a, 5, to("cpu"), to("cpu"))), Path{new(NVLink), new(50.0)}},
		"host, unknown":    {HostPath(results.Device{}), Path{}},
		"direct":           {PeerPath(gpu(a, 5, toB, elsewhere, toB), gpu(b, 5)), Path{new(XGMI), new(128.0)}},
		"direct, no rate":  {PeerPath(gpu(a, 5, toGPU(XGMI, 0, b, nil), toB), gpu(b, 5)), Path{Link: new(XGMI)}},
		"switched":         {PeerPath(gpu(a, 5, to("switch"), to("switch")), gpu(b, 5, to("switch"))), Path{new(NVLink), new(25.0)}},
		"over PCIe":        {PeerPath(gpu(a, 5), gpu(b, 4)), Path{new(PCIe), new(31.508)}},
		"through a third":  {PeerPath(gpu(a, 5, elsewhere), gpu(b, 5, elsewhere)), Path{}},
		"within one card":  {PeerPath(gpu(a, 5), gpu("0000:0a:00.1", 5)), Path{}},
	} {
		if diff := cmp.Diff(test.want, test.got, cmpopts.EquateApprox(0, 0.001)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
