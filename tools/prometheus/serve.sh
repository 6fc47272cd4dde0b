#!/usr/bin/env bash
# Runs a Prometheus on loopback that takes OTLP metrics and their exemplars.
# Usage: serve.sh PROGRAM DATA_FOLDER [PORT]
set -euo pipefail

# Version 3 gave the receiver a flag of its own.
receiver=--enable-feature=otlp-write-receiver
[[ $("$1" --help 2>&1) != *web.enable-otlp-receiver* ]] || receiver=--web.enable-otlp-receiver
exec "$1" --config.file=/dev/null --storage.tsdb.path="$2" --web.listen-address="127.0.0.1:${3:-9090}" \
	"$receiver" --enable-feature=exemplar-storage
