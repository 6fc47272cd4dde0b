# The headers of the oldest and newest CUPTI that conda-forge has, and of one between.
CUPTI_HEADERS := $(patsubst %,.cache/cupti-%/ready,12.1 12.9 13.2)

.PHONY: test-cupti
test-cupti: $(CUPTI_HEADERS)
	go test -tags integration -count=1 $(TESTFLAGS) ./test/cupti

# Before CUDA 12.2, the headers under crt/ came with nvcc.
$(CUPTI_HEADERS): .cache/cupti-%/ready:
	micromamba create -q -y -p $(abspath $(@D)) -c conda-forge cuda-cupti-dev=$* cuda-cudart-dev=$* \
		$(if $(filter 12.1,$*),cuda-nvcc-dev_linux-64,cuda-crt-dev_linux-64)=$*
	touch $@
