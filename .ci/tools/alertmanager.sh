#!/usr/bin/env bash
# Unpacks Debian's Alertmanager. Usage: alertmanager.sh TOOLS. Leaves TOOLS/bin/prometheus-alertmanager.
# The package is not installed, because its service would listen on every interface.
set -euo pipefail
tools=$(realpath -m "$1")
root=$tools/alertmanager

if [[ ! -x $root/usr/bin/prometheus-alertmanager ]]; then
  mkdir -p "$root" && cd "$root"
  apt-get download prometheus-alertmanager || { apt-get update -qq && apt-get download prometheus-alertmanager; }
  dpkg -x ./*.deb . && rm ./*.deb
fi
# This build looks for its templates at one fixed path, and exits without them.
if [[ ! -f /usr/share/prometheus/alertmanager/default.tmpl ]]; then
  mkdir -p /usr/share/prometheus
  cp -r "$root/usr/share/prometheus/alertmanager" /usr/share/prometheus/
fi
mkdir -p "$tools/bin"
ln -sf "$root/usr/bin/prometheus-alertmanager" "$tools/bin/"
