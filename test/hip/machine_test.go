//go:build integration

// Package hip_test runs both programs on AMD's real runtime, over the mock of
// the kernel driver in kfd/. It proves their logic and their use of the runtime,
// and says nothing of speed. `make test-hip` runs it.
package hip_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/test/programs"
)

// A runtime is one installed libamdhip64.
type runtime struct {
	library      string
	major, minor int
}

func (r runtime) String() string { return fmt.Sprintf("%d.%d", r.major, r.minor) }

func (r runtime) atLeast(major, minor int) bool {
	return cmp.Or(cmp.Compare(r.major, major), cmp.Compare(r.minor, minor)) >= 0
}

var (
	runtimes []runtime // the first also runs the cases that no version changes
	driver   string
)

func TestMain(m *testing.M) {
	if err := prepare(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

func prepare() error {
	for _, library := range strings.Fields(os.Getenv("GPUSPIN_TEST_HIP")) {
		r := runtime{library: library}
		file, err := filepath.EvalSymlinks(library)
		if err == nil {
			_, err = fmt.Sscanf(filepath.Base(file), "libamdhip64.so.%d.%d", &r.major, &r.minor)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", library, err)
		}
		runtimes = append(runtimes, r)
	}
	if len(runtimes) == 0 {
		return fmt.Errorf("GPUSPIN_TEST_HIP lists no libamdhip64: run `make test-hip`")
	}
	driver = filepath.Join(programs.Root, "build", "mock-kfd.so")
	_, err := os.Stat(driver)
	return err
}

func onEachRuntime(t *testing.T, test func(*testing.T, runtime)) {
	t.Parallel()
	for _, r := range runtimes {
		t.Run(r.String(), func(t *testing.T) {
			t.Parallel()
			test(t, r)
		})
	}
}

type chip struct {
	name string
	// machine is EF_AMDGPU_MACH, in the header of code compiled for the chip.
	machine  int
	clockKHz int
	// since is the first of the tested runtimes to know the chip.
	since [2]int
}

var (
	gfx90a  = chip{"gfx90a", 0x3f, 25_000, [2]int{5, 2}}
	gfx942  = chip{"gfx942", 0x4c, 100_000, [2]int{6, 0}}
	gfx1030 = chip{"gfx1030", 0x36, 100_000, [2]int{5, 2}}
	gfx1100 = chip{"gfx1100", 0x41, 100_000, [2]int{6, 0}}
	gfx1201 = chip{"gfx1201", 0x4e, 100_000, [2]int{6, 3}}
	gfx950  = chip{"gfx950", 0x4f, 100_000, [2]int{6, 4}}
	// The bundle lacks this one, and the runtimes know it.
	gfx90c = chip{"gfx90c", 0x32, 100_000, [2]int{5, 2}}
)

func (r runtime) knows(c chip) bool { return r.atLeast(c.since[0], c.since[1]) }

// version is the driver's number for the chip: 90010 for gfx90a.
func (c chip) version() int64 {
	digits := strings.TrimPrefix(c.name, "gfx")
	major, _ := strconv.ParseInt(digits[:len(digits)-2], 10, 64)
	rest, _ := strconv.ParseInt(digits[len(digits)-2:], 16, 64)
	return major*10000 + rest>>4*100 + rest&0xf
}

const (
	computeUnits = 40 // more than one word of a mask
	vramBytes    = 1 << 30
)

// A machine is what the mock driver shows. The zero value has one gfx90a.
type machine struct {
	runtime runtime
	chip    chip
	gpus    int
	// dies is the number of compute dies in each GPU.
	dies int
	// linked gives the GPUs access to each other's memory, over xGMI.
	linked bool
	// preload is another library to load first.
	preload string
	env     []string
}

// command prepares a program of the project to run on the machine.
func (m machine) command(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	return m.commandAt(t, programs.Path(t, program), args...)
}

func (m machine) commandAt(t testing.TB, path string, args ...string) *exec.Cmd {
	t.Helper()
	m.runtime, m.chip, m.gpus = cmp.Or(m.runtime, runtimes[0]), cmp.Or(m.chip, gfx90a), cmp.Or(m.gpus, 1)
	cmd := programs.Command(t, nil, append([]string{path}, args...)...)
	m.writeTopology(t, filepath.Join(cmd.Dir, "topology"))
	cmd.Env = slices.Concat(withoutROCm(cmd.Env), []string{
		"LD_PRELOAD=" + driver + " " + m.preload,
		"GPUSPIN_HIP_LIBRARY=" + m.runtime.library,
		"HSA_DISABLE_IMAGE=1", // image support wants a real chip's tiling tables
		"MOCK_KFD_DIR=" + cmd.Dir,
		fmt.Sprint("MOCK_KFD_GPUS=", m.gpus),
		fmt.Sprint("MOCK_KFD_VRAM=", vramBytes),
		fmt.Sprint("MOCK_KFD_CLOCK_KHZ=", m.chip.clockKHz),
	}, m.env)
	return cmd
}

func withoutROCm(env []string) []string {
	return slices.DeleteFunc(env, func(entry string) bool {
		return slices.ContainsFunc([]string{"HIP_", "HSA_", "ROCM_", "ROCR_", "GPU_", "CUDA_", "CONDA_PREFIX=", "VIRTUAL_ENV=", "LD_LIBRARY_PATH="},
			func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
}

// gpuspin runs a line of arguments, and fails the test unless it exits with code.
func (m machine) gpuspin(t testing.TB, code int, line string) programs.Outcome {
	t.Helper()
	return programs.Run(t, code, m.command(t, "gpuspin", strings.Fields(line)...))
}

func busID(gpu int) string { return fmt.Sprintf("0000:%02x:00.0", 0xc0+gpu) }

// writeTopology lays out the driver's sysfs tree: node 0 is the host, and each GPU is a node.
func (m machine) writeTopology(t testing.TB, root string) {
	t.Helper()
	write := func(path, format string, args ...any) {
		path = filepath.Join(root, path)
		text := strings.ReplaceAll(fmt.Sprintf(format, args...), "; ", "\n") + "\n"
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	const pcie, xgmi = 2, 11
	links := make([]int, 1+m.gpus)
	link := func(kind, from, to int) {
		write(fmt.Sprintf("nodes/%d/io_links/%d/properties", from, links[from]), "type %d; node_from %d; node_to %d; weight 20; flags 1", kind, from, to)
		links[from]++
	}
	wave, hive := 64, 0
	if m.chip.version() >= 100000 {
		wave = 32
	}
	for node := 1; node <= m.gpus; node++ {
		link(pcie, 0, node)
		link(pcie, node, 0)
		for peer := 1; peer <= m.gpus && m.linked; peer++ {
			hive = 1
			if peer != node {
				link(xgmi, node, peer)
			}
		}
		dir := fmt.Sprintf("nodes/%d/", node)
		write(dir+"gpu_id", "%d", 999+node)
		write(dir+"name", "mock")
		write(dir+"mem_banks/0/properties", "heap_type 1; size_in_bytes %d; flags 0; width 4096; mem_clk_max 1600", vramBytes)
		write(dir+"caches/0/properties", "processor_id_low 2147487744; level 2; size 8192; cache_line_size 128; type 9")
		write(dir+"properties", "cpu_cores_count 0; simd_count %d; mem_banks_count 1; caches_count 1; io_links_count %d; p2p_links_count 0; "+
			"simd_id_base 2147487744; max_waves_per_simd 8; lds_size_in_kb 64; wave_front_size %d; array_count 4; simd_arrays_per_engine 1; "+
			"cu_per_simd_array %d; simd_per_cu 4; max_slots_scratch_cu 32; gfx_target_version %d; vendor_id 4098; device_id 1; "+
			"location_id %d; domain 0; drm_render_minor %d; hive_id %d; num_sdma_engines 2; num_sdma_xgmi_engines %d; "+
			"num_sdma_queues_per_engine 8; num_cp_queues 24; max_engine_clk_fcompute 1700; local_mem_size 0; fw_version 200; "+
			"capability 41600; sdma_fw_version 8; unique_id %d; num_gws 64; num_xcc %d",
			4*computeUnits, links[node], wave, computeUnits/4, m.chip.version(), (0xbf+node)<<8, 127+node, hive, 2*hive, node, max(m.dies, 1))
	}
	write("generation_id", "1")
	write("system_properties", "platform_oem 0; platform_id 0; platform_rev 0")
	write("nodes/0/gpu_id", "0")
	write("nodes/0/name", "")
	write("nodes/0/mem_banks/0/properties", "heap_type 0; size_in_bytes %d; flags 0; width 64; mem_clk_max 2000", 16<<30)
	write("nodes/0/properties", "cpu_cores_count %d; simd_count 0; mem_banks_count 1; caches_count 0; io_links_count %d; "+
		"p2p_links_count 0; cpu_core_id_base 0; max_engine_clk_ccompute 2000", goruntime.NumCPU(), links[0])
}
