#!/usr/bin/env bash
# usage: archive.sh amd64|arm64 TOOLCHAIN VERSION
#
# Writes dist/gpuspin-VERSION-linux-ARCH.tar.gz. Its bytes depend on the commit
# and the compilers, and not on the folder, the user, the time or the environment.
set -euo pipefail
export LC_ALL=C
shopt -s nullglob
umask 022

arch=$1 version=${3:?}
toolchain=$(realpath "$2")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
case $arch in
amd64) machine=x86_64 ;;
arm64) machine=aarch64 ;;
*) echo "there is no release for $arch: use amd64 or arm64" >&2 && exit 2 ;;
esac

name=gpuspin-$version-linux-$arch
stage=build/dist/$name

# The compiler is named without its folder, so that Go's cache serves every checkout.
export PATH=$PATH:$toolchain/bin CC=$machine-conda-linux-gnu-gcc
export GOOS=linux GOARCH=$arch GOAMD64=v1 GOARM64=v8.0 GOFLAGS=-mod=readonly GOWORK=off CGO_ENABLED=1 CGO_CFLAGS='-O2 -g'
unset CGO_CPPFLAGS CGO_LDFLAGS CPATH C_INCLUDE_PATH LIBRARY_PATH LD_RUN_PATH GOEXPERIMENT GZIP TAR_OPTIONS

# Symbols stay, for profilers' backtraces.
programs() {
	go build -trimpath -ldflags='-w -buildid=' -o "$stage/bin/" ./cmd/...
	go build -trimpath -ldflags='-w -buildid=' -buildmode=c-shared -o "$stage/lib/gpuspin/libgpuspin.so" ./cmd/gpuspin
	rm -f "$stage/lib/gpuspin/libgpuspin.h"
}

# notices copies the licence files at the top of a module, and above each of its linked packages.
notices() {
	local module=$1 root=$2 dir=$3 file
	while :; do
		for file in "$dir"/{LICEN[CS]E,COPYING,COPYRIGHT,NOTICE,PATENTS}* "$dir"/licenses/*.txt; do
			[[ ! -f $file ]] || install -D -m644 "$file" "$stage/share/doc/gpuspin/licenses/$module${file#"$root"}"
		done
		[[ $dir != "$root" ]] || break
		dir=${dir%/*}
		[[ ! -v visited[$dir] ]] || break
		visited[$dir]=1
	done
	[[ -d $stage/share/doc/gpuspin/licenses/$module ]] || { echo "$module has no licence file" >&2 && exit 1; }
}

documents() {
	local doc=$stage/share/doc/gpuspin linked module root dir
	local -A visited
	mkdir -p "$doc"
	cp -r LICENSE ./*.md docs "$doc"
	notices go "$(go env GOROOT)" "$(go env GOROOT)"
	# The start-up code of these two is in every program that gcc links.
	install -D -m644 -t "$doc/licenses/gcc" "$toolchain"/share/licenses/gcc/*
	install -D -m644 -t "$doc/licenses/glibc" "$toolchain/$machine"-conda-linux-gnu/sysroot/usr/share/licenses/glibc/*
	linked=$(go list -deps -f '{{if and .Module (not .Module.Main)}}{{.Module.Path}}|{{.Module.Dir}}|{{.Dir}}{{end}}' ./cmd/...)
	while IFS='|' read -r module root dir; do
		notices "$module" "$root" "$dir"
	done <<<"$linked"
}

archive() {
	local sums time=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || echo 0)}
	sums=$(cd "$stage" && find bin lib share -type f -print0 | sort -z | xargs -0 sha256sum)
	echo "$sums" >"$stage/share/doc/gpuspin/SHA256SUMS"
	tar -C build/dist --format=gnu --sort=name --mtime="@$time" --owner=0 --group=0 --numeric-owner \
		--mode='a-s,u+w,go-w,a+rX' -cf - "$name" | gzip -n >"$stage.tar.gz"
	mkdir -p dist
	mv "$stage.tar.gz" dist/
	(cd dist && sha256sum gpuspin-*.tar.gz | tee SHA256SUMS)
}

rm -rf "$stage"
programs
packaging/cmake-package.sh "$stage" "$version"
documents
archive
