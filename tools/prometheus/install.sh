#!/usr/bin/env bash
# Unpacks Debian 13's Prometheus to the path given, and leaves the system as it
# is. Debian 12's and conda-forge's are from before it had an OTLP receiver.
set -euo pipefail

# shellcheck disable=SC2016 # apt expands these
mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
	awk -v codename="$(. /etc/os-release && echo "$VERSION_CODENAME")" '$1 == codename && !found++ { print $2 }')
[[ $mirror ]] || { echo "$0: this needs Debian. Elsewhere, set PROMETHEUS to a program of version 2.47 or later" >&2; exit 1; }

target=$(realpath -m "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial empty
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >sources.list
private=(-qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts="$work/empty" -o Dir::State::Lists="$work/lists"
	-o Dir::Cache="$work" -o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none)
apt-get "${private[@]}" --error-on=any update
apt-get "${private[@]}" download prometheus/trixie
dpkg-deb --extract prometheus_*.deb root
install -D root/usr/bin/prometheus "$target"
