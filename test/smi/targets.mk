# Holds internal/system/smi to NVML's header, and to AMD SMI's where ROCM_PATH
# or make test-hip7 has put one of ROCm 7 or later.
NVML_HEADERS := .cache/nvml/targets/x86_64-linux/include
AMDSMI_HEADERS := $(patsubst %/amd_smi/amdsmi.h,%,$(wildcard $(addsuffix /include/amd_smi/amdsmi.h,$(ROCM_PATH) .cache/hip7)))

.PHONY: test-smi
test-smi: $(NVML_HEADERS)
	GPUSPIN_TEST_SMI_INCLUDE="$(abspath $(NVML_HEADERS) $(AMDSMI_HEADERS))" \
		go test -tags integration -count=1 $(TESTFLAGS) -run VendorHeaders ./internal/system/smi

$(NVML_HEADERS):
	CONDA_SUBDIR=linux-64 micromamba create -q -y -p $(abspath .cache/nvml) -c conda-forge --no-deps 'cuda-nvml-dev=13'
