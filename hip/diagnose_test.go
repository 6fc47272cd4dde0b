package hip

import (
	"strings"
	"testing"
)

var threeGPUs = []kfdGPU{{chip: "a", uuid: "GPU-00ab"}, {chip: "b", uuid: "GPU-00cd"}, {chip: "c"}}

func TestSelectGPUs(t *testing.T) {
	for list, want := range map[string]string{
		"": "", "-1": "", "3": "", "all": "", "GPU-": "", "GPU-ff": "",
		"2,0": "ca", "1, 7, 0": "b", "0,0,1": "a", "gpu-00C,0": "ba",
	} {
		got := ""
		for _, gpu := range selectGPUs(threeGPUs, list) {
			got += gpu.chip
		}
		if got != want {
			t.Errorf("%q selects %q, want %q", list, got, want)
		}
	}
}

func FuzzDiagnosis(f *testing.F) {
	f.Add("simd_count 416\ngfx_target_version 90010\ndrm_render_minor 128\nunique_id 171\n", "1,GPU-00")
	f.Fuzz(func(t *testing.T, properties, list string) {
		gpu, _ := parseKFDNode(properties)
		if strings.Trim(strings.TrimPrefix(gpu.renderNode, "/dev/dri/renderD"), "0123456789") != "" {
			t.Errorf("would open %q", gpu.renderNode)
		}
		if selected := selectGPUs(threeGPUs, list); len(selected) > len(threeGPUs) {
			t.Errorf("%q selects %v", list, selected)
		}
	})
}
