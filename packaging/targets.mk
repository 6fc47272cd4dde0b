# `dist` and `cross` need micromamba, for compilers that link against glibc 2.28.
PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^const release = "\(.*\)"$$/\1/p' internal/cli/version/version.go)
ARCH := $(shell go env GOARCH)

# The versions are exact because another compiler gives other bytes.
toolchain_amd64 := gcc_impl_linux-64=14.4.0 binutils_impl_linux-64=2.46.1 sysroot_linux-64=2.28
toolchain_arm64 := gcc_impl_linux-aarch64=14.3.0 binutils_impl_linux-aarch64=2.45.1 sysroot_linux-aarch64=2.28

.PHONY: install dist cross
install: build
	install -D -m755 -t "$(DESTDIR)$(PREFIX)/bin" bin/gpuspin bin/reproducible-dispatch-count
	install -D -m644 -t "$(DESTDIR)$(PREFIX)/lib/gpuspin" bin/libgpuspin.so
	packaging/cmake-package.sh "$(DESTDIR)$(PREFIX)" $(VERSION)

dist: .cache/dist-$(ARCH)/ready
	packaging/archive.sh $(ARCH) .cache/dist-$(ARCH) $(VERSION)

cross:
	$(MAKE) dist ARCH=arm64

# conda's specs file would add its prefix to every program as an RPATH.
.cache/dist-amd64/ready .cache/dist-arm64/ready: .cache/dist-%/ready:
	micromamba create -q -y -p $(abspath $(@D)) -c conda-forge $(toolchain_$*)
	rm -f $(@D)/lib/gcc/*/*/specs
	touch $@
