package smi

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/internal/system/loader"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
)

func mockNVML(t *testing.T, defines ...string) (library, error) {
	return open(backend.CUDA, loader.Search{Path: programs.Library(t, "libnvidia-ml.so.1", append(defines, "internal/system/smi/testdata/nvml.c")...)})
}

func mockAMDSMI(t *testing.T, defines ...string) (library, error) {
	return open(backend.HIP, loader.Search{Path: programs.Library(t, "libamd_smi.so", append(defines, "internal/system/smi/testdata/amdsmi.c")...)})
}

// described is all that the package says of a device, with traffic over two
// steps of the mock's counters.
type described struct {
	Hardware results.Hardware
	Clocks   *results.Clocks
	Traffic  []results.Traffic
}

func readAll(d *Device) described {
	r := described{Hardware: d.Hardware(), Clocks: d.Clocks()}
	for _, meter := range d.Meters(results.Device{Hardware: r.Hardware}) {
		meter.now = func() time.Time { return time.Unix(1, 0) }
		for range 3 {
			meter.Sample()
		}
		r.Traffic = append(r.Traffic, meter.Traffic(0))
	}
	return r
}

func moved(link string, transmitted, received uint64) results.Traffic {
	return results.Traffic{Link: link, TransmittedBytes: &transmitted, ReceivedBytes: &received}
}

func uncounted(link, why string) results.Traffic {
	return results.Traffic{Link: link, Unavailable: &why}
}

func toGPU(kind string, index int, remote string, rate *float64) results.Link {
	return results.Link{Kind: kind, Index: index, Remote: &remote, RemoteKind: new("gpu"), GigabytesPerSecond: rate}
}

func TestLibraries(t *testing.T) {
	nvidia := func(links ...results.Link) results.Hardware {
		return results.Hardware{UUID: new("GPU-1"), DriverVersion: new("580.1.2"), Links: append([]results.Link{}, links...),
			PCIe: &results.PCIe{Generation: new(4), Width: new(16), MaxGeneration: new(4), MaxWidth: new(16)}}
	}
	nvlinks := func(rate *float64) results.Hardware {
		return nvidia(toGPU(NVLink, 0, "0000:02:00.0", rate), toGPU(NVLink, 2, "0000:02:00.0", rate),
			results.Link{Kind: NVLink, Index: 3, RemoteKind: new("switch"), GigabytesPerSecond: rate})
	}
	toGrace := func(index int) results.Link {
		return results.Link{Kind: NVLink, Index: index, RemoteKind: new("cpu"), GigabytesPerSecond: new(44.0)}
	}
	amd := func(links ...results.Link) results.Hardware {
		return results.Hardware{UUID: new("amd-1"), DriverVersion: new("6.10.5"), Links: links,
			PCIe: &results.PCIe{Generation: new(1), Width: new(8)}}
	}
	var (
		nvidiaClocks = &results.Clocks{CoreMHz: new(1980), MemoryMHz: new(2619), Throttling: []string{"power_cap", "hardware_thermal"}}
		nvidiaPCIe   = moved(PCIe, 2000, 6_000_000_000)
		amdClocks    = &results.Clocks{CoreMHz: new(2100), MemoryMHz: new(1300), Throttling: []string{"power_cap", "thermal"}}
		amdPCIe      = uncounted(PCIe, "AMD SMI does not count PCIe bytes by direction")
		amdTraffic   = []results.Traffic{amdPCIe, moved(XGMI, 60<<10, 6<<10)}
		rocm7        = described{amd(toGPU(XGMI, 1, "0000:02:00.0", new(64.0)), toGPU(XGMI, 2, "0000:03:00.0", new(64.0))), amdClocks, amdTraffic}
		neighbour    = toGPU(XGMI, 0, "0000:02:00.0", new(50.0))
	)
	for _, test := range []struct {
		backend, defines string
		want             described
	}{
		{"cuda", "", described{nvlinks(new(25.0)), nvidiaClocks, []results.Traffic{nvidiaPCIe, moved(NVLink, 20<<10, 40<<10)}}},
		{"cuda", "-DNVLINK5", described{nvlinks(new(50.0)), nvidiaClocks, []results.Traffic{nvidiaPCIe, moved(NVLink, 42, 54)}}},
		{"cuda", "-DNO_LINKS", described{nvidia(), nvidiaClocks, []results.Traffic{nvidiaPCIe}}},
		{"cuda", "-DNO_LINKS -DGRACE", described{nvidia(toGrace(64), toGrace(65)), nvidiaClocks,
			[]results.Traffic{nvidiaPCIe, uncounted(NVLink, "NVML field 138: Not Supported (3)")}}},
		{"cuda", "-DOLD", described{nvlinks(nil), &results.Clocks{CoreMHz: new(1980), MemoryMHz: new(2619), Throttling: []string{}}, []results.Traffic{
			uncounted(PCIe, "NVML field 197: not in this version of the library (-1)"),
			uncounted(NVLink, "NVML field 138: not in this version of the library (-1)")}}},
		{"hip", "-DROCM=5", described{results.Hardware{UUID: new("amd-1"), DriverVersion: new("6.10.5"), Links: []results.Link{neighbour}},
			&results.Clocks{CoreMHz: new(2100), MemoryMHz: new(1300)},
			[]results.Traffic{amdPCIe, uncounted(XGMI, "amdsmi_get_link_metrics: not in this version of the library (-1)")}}},
		{"hip", "-DROCM=6", described{amd(neighbour), amdClocks, amdTraffic}},
		{"hip", "-DROCM=7", rocm7},
		{"hip", "-DROCM=8", rocm7},
		{"hip", "-DROCM=6 -DUNSUPPORTED", described{results.Hardware{Links: []results.Link{neighbour}}, nil,
			[]results.Traffic{amdPCIe, uncounted(XGMI, "AMD SMI has no xGMI byte counter for this GPU")}}},
	} {
		t.Run(test.backend+test.defines, func(t *testing.T) {
			t.Parallel()
			mock := mockNVML
			if test.backend == "hip" {
				mock = mockAMDSMI
			}
			lib, err := mock(t, strings.Fields(test.defines)...)
			if err != nil {
				t.Fatal(err)
			}
			device := &Device{backend: test.backend, address: 0x100, sysfs: fakeSysfs(t, amdTopology)}
			device.gpu, err = lib.find(device.address)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(test.want, readAll(device)); diff != "" {
				t.Error(diff)
			}
			if _, err := lib.find(0x900); err == nil {
				t.Error("found a GPU that is not there")
			}
		})
	}
}

func TestLoadFailuresGiveTheCure(t *testing.T) {
	_, broken := mockNVML(t, "-DBROKEN")
	_, noNVML := open(backend.CUDA, loader.Search{Files: []string{"libabsent.so"}})
	_, noAMDSMI := open(backend.HIP, loader.Search{Files: []string{"libabsent.so"}})
	needed := programs.Library(t, "libneeded.so", "-xc", "/dev/null")
	_, incomplete := mockAMDSMI(t, "-DROCM=7", "-Wl,--no-as-needed", "-L"+filepath.Dir(needed), "-lneeded")
	if incomplete == nil || strings.Contains(incomplete.Error(), "amd-smi-lib") {
		t.Errorf("a library that lacks a dependency reads as missing: %v", incomplete)
	}
	for want, err := range map[string]error{
		"libneeded.so": incomplete,
		"nvmlInit: Driver Not Loaded (9): see whether nvidia-smi": broken, "libabsent.so: cannot open": noNVML, "amd-smi-lib": noAMDSMI,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
