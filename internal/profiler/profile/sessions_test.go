package profile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
)

func TestWhichFilesAreOneSession(t *testing.T) {
	const (
		nsys    = "Start (ns),Duration (ns),GrdX,BlkX,Name\n5,9,1,1,k\n"
		compute = "Dispatch_ID,Kernel_Name\n0,k\n"
		v3      = "Agent_Id,Kernel_Name,Start_Timestamp,End_Timestamp\n1,k,5,9\n"
		kineto  = `[{"ph":"X","cat":"kernel","name":"k","ts":1,"dur":1}]`
	)
	for _, test := range []struct {
		text, names string
		kernels     uint64
	}{
		{nsys, "r_cuda_gpu_trace_rank0.csv r_cuda_gpu_trace_rank1.csv r_cuda_gpu_trace2.csv", 3},
		{nsys, "r_cuda_gpu_trace.csv r_cuda_gpu_trace_base.csv r_cuda_gpu_trace_nvtx-name_mangled.csv", 1},
		{kineto, "trace.0 trace.1 trace.json.0 trace.json.1 rank0.json rank1.json", 6},
		{v3, "0_kernel_trace.csv 1_kernel_trace.csv kernel_trace_0.csv kernel_trace_1.csv", 4},
		{compute, "a/pmc_perf.csv a/timestamps.csv a/SQ_LEVEL_WAVES.csv a/pmc_dispatch_info.csv a/out/pmc_1/results_x.csv b/pmc_perf.csv b/pmc_perf_0.csv", 2},
		{compute, "timestamps.csv other.csv", 2},
	} {
		dir := t.TempDir()
		for name := range strings.FieldsSeq(test.names) {
			save(t, dir, name, []byte(test.text))
		}
		t.Chdir(dir)
		for _, root := range []string{dir, "."} {
			if s, err := Summarize(t.Context(), []string{root}); err != nil || s.Kernels != test.kernels {
				t.Errorf("%s in %s: %v, %+v, want %d kernels", test.names, root, err, s, test.kernels)
			}
		}
	}
}

func TestCountersBesideAKernelTrace(t *testing.T) {
	dir := t.TempDir()
	save(t, dir, "1_kernel_trace.csv", sampleNamed(t, "rocprofv3-6.2.csv").data)
	save(t, dir, "1_counter_collection.csv", sampleNamed(t, "rocprofv3-counters.csv").data)
	save(t, dir, "1_hip_api_trace.csv", sampleNamed(t, "rocprofv3-calls.csv").data)
	save(t, dir, "1_hsa_api_trace.csv", []byte("Domain,Function,Start_Timestamp,End_Timestamp\nHSA_CORE_API,hsa_init,1,2\n"))
	_, listing, err := readAll(t, dir)
	if err != nil || len(listing.Sources) != 2 {
		t.Fatalf("%v, %+v", err, listing)
	}
	if calls, kernels := listing.Sources[0], listing.Sources[1]; !kernels.Replayed || calls.Markers || !calls.Calls || calls.Group != kernels.Group {
		t.Errorf("%+v", listing.Sources)
	}
}

func TestOtherProfilersAreRefusedByName(t *testing.T) {
	for _, test := range []struct{ name, text, says string }{
		{"a.nvvp", string(makeDatabase(t, "CREATE TABLE StringTable (value); CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start)")), "nvprof"},
		{"a.csv", "==12== Profiling result:\n\"Start\",\"Duration\",\"Grid X\",\"Grid Y\",\"Name\"\n1,2,3,4,k\n", "nvprof"},
		{"host.xplane.pb", "\n\x05", "XLA"},
		{"renamed", "\n\x00\x12\r/device:GPU:0", "XLA"},
		{"a.json", `{"traceEvents":[{"ph":"M","pid":1,"name":"process_name","args":{"name":"/device:GPU:0"}},{"ph":"X","name":"fusion","ts":1,"dur":1}]}`, "XLA"},
		{"traces.otf2", "\x03B", "OTF2"},
		{"renamed", "\x03BOTF2\x00", "OTF2"},
		{"a.hatchet", "[]", "Proton"},
		{"a.json", `[{"children": [], "frame": {"name": "ROOT"}, "metrics": {}}]`, "Proton"},
		{"a.json", `{"traceEvents":[{"ph":"X","cat":"gpu","name":"k","ts":1,"dur":1}]}`, "neither Kineto"},
	} {
		dir := t.TempDir()
		for _, path := range []string{save(t, dir, test.name, []byte(test.text)), dir} {
			if _, err := Summarize(t.Context(), []string{path}); exit.Of(err) != exit.Usage || !strings.Contains(err.Error(), test.says) {
				t.Errorf("%s gave %v, want exit 2 and %q", path, err, test.says)
			}
		}
	}
}

func TestAProfilersOwnWarningsAreShown(t *testing.T) {
	for says, data := range map[string][]byte{
		"nsys says: An old driver": makeDatabase(t, `CREATE TABLE StringIds (id, value); CREATE TABLE DIAGNOSTIC_EVENT (severity, text);
			INSERT INTO DIAGNOSTIC_EVENT VALUES (1, 'routine'), (2, 'An old driver')`),
		"ncu says: ==WARNING== No kernels":  []byte("==PROF== routine\n==WARNING== No kernels\nID,Kernel Name\n"),
		"ncu says: ==ERROR== Failed, badly": []byte("ID,Kernel Name\n0,k\n==ERROR== Failed, badly\n"),
		"Kineto says: Exceeded max GPU":     []byte(`{"schemaVersion":1,"traceEvents":[],"INFO":["routine"],"WARNING":["Exceeded max GPU buffer count"]}`),
	} {
		_, listing, err := readAll(t, save(t, t.TempDir(), "t", data))
		if notes := fmt.Sprint(listing.AllNotes()); err != nil || !strings.Contains(notes, says) || strings.Contains(notes, "routine") {
			t.Errorf("%v, %s, want %q", err, notes, says)
		}
	}
}
