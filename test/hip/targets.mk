# Needs g++, libamdhip64-dev and libdrm-dev. It tests the runtime under ROCM_PATH
# or HIP_PATH, or else conda-forge's two and Debian's.
HIP_PREFIX := $(or $(ROCM_PATH),$(HIP_PATH))
ifeq ($(HIP_PREFIX),)
HIP_LIBRARIES ?= $(foreach version,6.3.3 6.0.2,.cache/hip-$(version)/lib/libamdhip64.so) \
	$(wildcard /usr/lib/*/libamdhip64.so)
else
HIP_LIBRARIES ?= $(HIP_PREFIX)/lib/libamdhip64.so
endif
CUDA_ABI_HEADERS := .cache/cuda-abi/targets/x86_64-linux/include
HIP_TEST_NEEDS := build/mock-kfd.so $(CUDA_ABI_HEADERS) .cache/mpich/bin/mpiexec
HIP_TEST = GPUSPIN_TEST_CUDA_INCLUDE=$(abspath $(CUDA_ABI_HEADERS)) go test -count=1 -parallel 4 ./test/hip $(TESTFLAGS)

.PHONY: test-hip test-hip7 build-hip7 test-rocprofv3
test-hip: $(HIP_TEST_NEEDS) $(HIP_LIBRARIES)
	GPUSPIN_TEST_HIP="$(abspath $(HIP_LIBRARIES))" $(HIP_TEST) -tags integration

# Debian's HIP 7 needs a newer glibc than Debian 12 has, so these programs are
# linked to start with the one in its folder.
HIP7 := $(abspath .cache/hip7)
HIP7_LDFLAGS := -Wl,--dynamic-linker=$(HIP7)/system/lib/ld.so,--disable-new-dtags,-rpath=$(HIP7)/system/lib
HIP7_ENV := GPUSPIN_TEST_HIP=$(HIP7)/lib/libamdhip64.so GPUSPIN_TEST_BIN=$(abspath build/hip7) GPUSPIN_TEST_LDFLAGS=$(HIP7_LDFLAGS)

build-hip7: $(HIP7)/lib/libamdhip64.so
	go build -buildvcs=false -ldflags=-extldflags=$(HIP7_LDFLAGS) -o build/hip7/ ./cmd/...

test-hip7: $(HIP_TEST_NEEDS) build-hip7
	$(HIP7_ENV) $(HIP_TEST) -tags integration,rocm

# rocprofv3 runs with the HIP that is installed with it, or else with the one above.
ROCPROFV3 ?= $(or $(shell command -v rocprofv3),$(or $(HIP_PREFIX),/opt/rocm)/bin/rocprofv3)
ROCPROFV3_HIP := $(wildcard $(dir $(realpath $(ROCPROFV3)))../lib/libamdhip64.so)

test-rocprofv3:
	@test -x "$(ROCPROFV3)" || { echo "there is no $(ROCPROFV3): install rocprofiler-sdk, or name the program in ROCPROFV3"; exit 1; }
	$(MAKE) build/mock-kfd.so $(if $(ROCPROFV3_HIP),ROCM_PATH=$(abspath $(dir $(ROCPROFV3_HIP))..),build-hip7)
	$(if $(ROCPROFV3_HIP),GPUSPIN_TEST_HIP=$(abspath $(ROCPROFV3_HIP)),$(HIP7_ENV)) GPUSPIN_TEST_ROCPROFV3=$(abspath $(ROCPROFV3)) \
		go test -count=1 -v -timeout 90m -run Rocprofv3 ./test/hip $(TESTFLAGS) -tags integration,rocprofv3

$(HIP7)/lib/libamdhip64.so:
	test/hip/install-hip7.sh $(HIP7)

build/mock-kfd.so: $(wildcard test/hip/kfd/*.[ch]) hip/ledger.h hip/program_kernel.h
	mkdir -p build
	$(CC) -shared -fPIC -O1 -g -U_FORTIFY_SOURCE -Wall -Wextra -Werror -pthread -Itest/hip/kfd \
		$(addprefix -I,$(HIP_PREFIX:%=%/include)) -o $@ $(filter %.c,$^) -ldl

.cache/hip-%/lib/libamdhip64.so:
	micromamba create -q -y -p $(abspath .cache/hip-$*) -c conda-forge hip-runtime-amd=$*

$(CUDA_ABI_HEADERS):
	micromamba create -q -y -p $(abspath .cache/cuda-abi) -c conda-forge --no-deps \
		cuda-cudart-dev_linux-64=13.2 cuda-profiler-api=13.2 cuda-nvtx-dev=13.2
