#!/usr/bin/env bash
# Replaces testdata with what a release exports, accepts and writes.
# Usage: make store-release RELEASE=DIR, where DIR is its checkout after `make build`.
set -euo pipefail
release=$(realpath "$1")
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
apidiff=$here/../../.cache/bin/apidiff
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
mkdir "$out/api" "$out/files" "$out/scratch"

gpuspin() { env -i PATH=/usr/bin:/bin TMPDIR="$out/scratch" GPUSPIN_BACKEND=cpu ${rank:+RANK=0 WORLD_SIZE=2 LOCAL_RANK=0 LOCAL_WORLD_SIZE=2} "$release/bin/gpuspin" "$@"; }

# failing runs a command that must fail a check.
failing() { gpuspin "$@" || (($? == 1)); }

for package in hip results tracing workload; do
	(cd "$release" && GOFLAGS=-trimpath "$apidiff" -w "$out/api/$package.export" "./$package")
done

for command in $(gpuspin --help | sed -n 's/^  \([a-z]\+\) .*/\1/p'); do
	gpuspin "$command" --help | grep -oP '^ {2,6}(-\w, )?--[][\w-]+' | sed 's/--\[no-\]\(.*\)/--\1 --no-\1/; s/,//' | xargs echo "$command"
done >"$out/flags.txt"

cd "$out/files"
{
	gpuspin run -n 12 --streams 2 --warmup 2 --tag --repeat 2 --expect 'executed==24' --records dispatch.records -o dispatch.json
	gpuspin run -n 12 -t 1 --launch graph --graph-size 4 --rate 1000 --records graph.records -o graph.json
	gpuspin copy --direction h2d --size 4K -n 4 --records copy.records -o copy.json
	gpuspin collective all-reduce -b 1K -e 1K -n 2 --records collective.records -o collective.json
	rank=0 gpuspin run -n 4 -t 1 -o ../scratch/rank.json
	failing report --format json ../scratch/rank*.json >job.json
	gpuspin run -n 12 --repeat 6 -o ../scratch/base.json
	gpuspin run -n 12 --repeat 6 -o ../scratch/new.json
	(cd ../scratch && failing compare --format json base.json new.json) >comparison.json
	(cd "$here/../traces/testdata/nsys-window" && failing verify --format json result.json trace) >verdict.json
	# This profiler reports one kernel that never ran.
	profiler='printf "name,start_ns,end_ns\nother,1,2\n" >{out}/trace.csv && {cmd}'
	failing validate --command "$profiler" --scenario single -o validation.json
	failing validate --command "$profiler" --find-limit -o limit.json
} >/dev/null

# The release's own reading of each records file is what later ones are held to.
for records in *.records; do
	go -C "$release" run "$here/batches/main.go" "$PWD/${records%.*}.json" >"${records%.*}.batches"
done

sed -i "s|$release/bin/||g; s|$out/scratch/||g; s|\"$(uname -n)\"|\"node\"|g" ./*.json
rm -rf "$out/scratch" "$here/testdata"
mkdir "$here/testdata"
cp -r "$out"/* "$here/testdata"
