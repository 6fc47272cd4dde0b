package profile

import (
	"strings"
	"testing"
)

func TestRoles(t *testing.T) {
	for want, functions := range map[Role]string{
		Launch: "cuLaunchKernel cuLaunchKernelEx_ptsz cudaLaunchKernel_v7000 cudaLaunchKernelExC cuLaunchCooperativeKernel " +
			"hipModuleLaunchKernel hipExtModuleLaunchKernel hipModuleLaunchCooperativeKernel hipLaunchKernel_spt hipDrvLaunchKernelEx",
		GraphLaunch:  "cuGraphLaunch cudaGraphLaunch_ptsz_v10000 hipGraphLaunch",
		CopyCall:     "cuMemcpyHtoDAsync_v2 cudaMemcpyAsync hipMemcpyPeerAsync",
		Sync:         "cuEventSynchronize cuStreamSynchronize_ptsz cuCtxSynchronize hipDeviceSynchronize",
		BeginCapture: "cuStreamBeginCapture_v2 hipStreamBeginCaptureToGraph",
		EndCapture:   "cuStreamEndCapture",
		OtherCall:    "cuLaunchHostFunc cuGraphAddKernelNode cuGraphAddMemcpyNode hipEventRecord __hipPushCallConfiguration cuStreamWaitEvent",
	} {
		for function := range strings.FieldsSeq(functions) {
			if got := RoleOf(function); got != want {
				t.Errorf("RoleOf(%q) = %d, want %d", function, got, want)
			}
		}
	}
}
