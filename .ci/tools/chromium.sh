#!/usr/bin/env bash
# Installs Chromium from Debian, unless it is on PATH. Usage: chromium.sh TOOLS. Leaves TOOLS/bin/chromium.
set -euo pipefail
tools=$(realpath -m "$1")

[[ -x $tools/bin/chromium ]] && exit
if ! command -v chromium >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends chromium fonts-inter fonts-dejavu-core
fi
mkdir -p "$tools/bin"
ln -sf "$(command -v chromium)" "$tools/bin/chromium"
