#!/usr/bin/env bash
# Unpacks HIP 7 from Debian's sid and experimental into the folder given.
# It needs no root, and reads nothing of the system's apt but its settings.
#
#   include/, lib/   a ROCm prefix, with the libraries that gpuspin opens
#   system/lib/      what they depend on, with a newer glibc
#
# A program can load them if it is linked with that glibc's loader: see targets.mk.
set -euo pipefail

packages=(libamdhip64-7 libamdhip64-dev libroctx-dev librccl1 libamd-smi-dev)

codename=$(. /etc/os-release && [[ $ID == debian ]] && echo "$VERSION_CODENAME") ||
	{ echo "$0: HIP 7 comes from Debian. Elsewhere, install ROCm 7 and run: make test-hip ROCM_PATH=DIR" >&2; exit 1; }
# shellcheck disable=SC2016 # apt expands these
mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
	awk -v codename="$codename" '$1 == codename && !found++ { print $2 }')
[[ $mirror ]] || { echo "$0: apt has no source for $codename, so there is no mirror to ask" >&2; exit 1; }

mkdir -p "$(dirname "$1")"
work=$(realpath "$(mktemp -d "$1.XXXXXX")")
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{empty,state/lists/partial,cache/archives/partial,prefix}
touch "$work/state/status"
for suite in sid experimental; do
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
done >"$work/sources.list"
cat >"$work/apt.conf" <<END
Dir::Etc { SourceList "$work/sources.list"; SourceParts "$work/empty"; PreferencesParts "$work/empty"; };
Dir::State "$work/state";
Dir::State::status "$work/state/status";
Dir::Cache "$work/cache";
APT::Sandbox::User "$(id -un)";
#clear APT::Update;
#clear Acquire::IndexTargets::deb::DEP-11;
END

apt-get -qq -c "$work/apt.conf" --error-on=any update
apt-get -qq -c "$work/apt.conf" -t experimental --no-install-recommends --download-only install "${packages[@]}"
for package in "$work"/cache/archives/*.deb; do
	dpkg-deb --extract "$package" "$work/root"
	dpkg-deb --show "$package"
done >"$work/prefix/packages.txt"

system=$(echo "$work"/root/usr/lib/*-linux-gnu)
mkdir "$work"/prefix/{lib,system}
mv "$system"/lib{amdhip64,hiprtc,roctx64,rccl,amd_smi}.so* "$work/prefix/lib"
ln -s "$(basename "$system"/ld-linux*.so.?)" "$system/ld.so"
# LLVM looks for its own dependencies in ../lib alone.
mv "$system" "$work/prefix/system/lib"
mv "$work/root/usr/include" "$work/prefix"
rm -rf "$1"
mv "$work/prefix" "$1"
grep -E 'amd|hip|hsa|roc|rccl' "$1/packages.txt"
