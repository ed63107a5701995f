#!/usr/bin/env bash
# Builds an OpenTelemetry Collector with the OTLP receiver and the OTLP/HTTP and Kafka exporters.
# Usage: otelcol.sh TOOLS. Leaves TOOLS/bin/otelcol. Needs Go; a cold build takes several minutes.
set -euo pipefail
tools=$(realpath -m "$1")
version=v0.165.0
confmap=v1.71.0
built=$tools/otelcol-$version

if [[ ! -x $built/otelcol ]]; then
  mkdir -p "$built"
  cat >"$built/builder.yaml" <<YAML
dist:
  name: otelcol
  output_path: $built
receivers:
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver $version
exporters:
  - gomod: go.opentelemetry.io/collector/exporter/otlphttpexporter $version
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/kafkaexporter $version
providers:
  - gomod: go.opentelemetry.io/collector/confmap/provider/fileprovider $confmap
  - gomod: go.opentelemetry.io/collector/confmap/provider/envprovider $confmap
YAML
  # Tests need no fast binary, and skipping the optimiser shortens the build.
  (cd "$built" && go run "go.opentelemetry.io/collector/cmd/builder@$version" --config builder.yaml --gcflags 'all=-N -l')
fi
mkdir -p "$tools/bin"
ln -sf "$built/otelcol" "$tools/bin/otelcol"
