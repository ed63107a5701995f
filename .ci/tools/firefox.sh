#!/usr/bin/env bash
# Installs Firefox from Debian, and its driver from conda-forge. Usage: firefox.sh TOOLS.
# Leaves firefox-esr on PATH, and TOOLS/bin/geckodriver.
set -euo pipefail
tools=$(realpath -m "$1")
driver=$tools/geckodriver-0.37.1

if ! command -v firefox-esr >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends firefox-esr
fi
[[ -x $driver/bin/geckodriver ]] || micromamba create -q -y -p "$driver" -c conda-forge geckodriver=0.37.1
mkdir -p "$tools/bin"
ln -sf "$driver/bin/geckodriver" "$tools/bin/"
