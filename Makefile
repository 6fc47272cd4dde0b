# `build` and `test` need only Go, a C compiler and make.
CMAKE_DIR := build/cmake
KERNELS := amd.bundle amd.gfx950.co program.bundle program.gfx950.co sm_50.ptx sm_90.ptx
CLANG_20 := .cache/clang-20.1.8/bin/clang-20

.PHONY: build test race lint vet configure kernels check-kernels test-c test-gpu bench baselines clean

build:
	go build -o bin/ ./cmd/...
	go build -buildmode=c-shared -ldflags=-w -o bin/libgpuspin.so ./cmd/gpuspin
	rm -f bin/libgpuspin.h

# The end-to-end tests build the programs themselves, which Go's test cache cannot see.
test:
	go test -count=1 $(TESTFLAGS) ./...

# The race detector makes a test many times slower, so it gets only the code that has goroutines.
race:
	go test -count=1 -race ./cmd/... ./hip ./tracing ./workload/... $(patsubst %,./internal/%/...,files live measure stress/shrink system telemetry)

lint: .cache/bin/golangci-lint
	.cache/bin/golangci-lint run ./...
	cd test/emulator && $(CURDIR)/.cache/bin/golangci-lint run ./...

.cache/bin/golangci-lint: tools/lint/go.mod
	go -C tools/lint build -o $(CURDIR)/$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

vet:
	go vet -tags integration,rocm,rocprofv3 ./...
	go -C test/emulator vet ./...
	$(CC) -Wall -Wextra -Werror -fsyntax-only $(wildcard hip/*.c internal/*/*/*.c workload/internal/*/*.c)

configure:
	cmake -S . -B $(CMAKE_DIR) -DCMAKE_BUILD_TYPE=Release

$(CLANG_20):
	micromamba create -q -y -p $(abspath .cache/clang-20.1.8) -c conda-forge clang-20=20.1.8 lld=20.1.8

kernels: configure $(CLANG_20)
	cmake --build $(CMAKE_DIR) --target kernels
	cp $(addprefix $(CMAKE_DIR)/kernel/,$(KERNELS)) hip/kernel/

check-kernels: configure $(CLANG_20)
	cmake --build $(CMAKE_DIR) --target kernels
	for file in $(KERNELS); do cmp $(CMAKE_DIR)/kernel/$$file hip/kernel/$$file || { echo "run make kernels"; exit 1; }; done

test-c: configure
	cmake --build $(CMAKE_DIR) --target shim-tests
	ctest --test-dir $(CMAKE_DIR) --output-on-failure --no-tests=error

test-gpu: build
	GPUSPIN_TEST_BIN=$(CURDIR)/bin go test -count=1 -v -timeout 30m ./test/gpu

baselines: configure
	cmake --build $(CMAKE_DIR) --target baselines

BENCH ?= .
bench: baselines
	go test -v -timeout 60m -run '^$$' -bench '$(BENCH)' -benchtime 1x ./test/gpu

clean:
	rm -rf bin build dist

include packaging/targets.mk $(wildcard test/*/targets.mk)
