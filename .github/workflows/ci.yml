name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # The committed device code is compared with what Debian 12's clang makes.
    # Tests of MPI and of a full disk make namespaces, which a plain container forbids.
    container:
      image: golang:1.26-bookworm
      options: --privileged --init --shm-size 1g
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/go-build
            ~/.cache/golangci-lint
            /go/pkg/mod
          key: go-${{ hashFiles('**/go.sum') }}
          restore-keys: go-
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: logs
          path: build/ci
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  # AMD's own rocprofv3 and HIP, over the mock driver. The runner needs no GPU.
  rocprofv3:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: rocm/dev-ubuntu-24.04:7.2.4
      options: --init
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git gcc make libc6-dev libdrm-dev rocprofiler-sdk
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: make test-rocprofv3
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: rocprofv3
          path: build/rocprofv3
