#!/usr/bin/env bash
# Installs Chromium and its driver from Debian, unless they are on PATH. Usage: chromium.sh TOOLS.
# Leaves chromium and chromedriver in TOOLS/bin.
set -euo pipefail
tools=$(realpath -m "$1")

[[ -x $tools/bin/chromium && -x $tools/bin/chromedriver ]] && exit
if ! command -v chromium >/dev/null || ! command -v chromedriver >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
    chromium chromium-driver fonts-inter fonts-dejavu-core
fi
mkdir -p "$tools/bin"
for program in chromium chromedriver; do
  [[ -x $tools/bin/$program ]] || ln -sf "$(command -v $program)" "$tools/bin/"
done
