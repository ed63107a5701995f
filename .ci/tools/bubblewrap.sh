#!/usr/bin/env bash
# Installs bubblewrap from Debian, which confines the agent benchmark's shell. Leaves /usr/bin/bwrap.
set -euo pipefail

if ! command -v bwrap > /dev/null; then
  apt-get update -qq
  apt-get install -qq -y --no-install-recommends bubblewrap
fi
