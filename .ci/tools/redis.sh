#!/usr/bin/env bash
# Installs redis-server from conda-forge. Usage: redis.sh TOOLS. Leaves TOOLS/bin/redis-server.
set -euo pipefail
tools=$(realpath -m "$1")

[[ -x $tools/redis/bin/redis-server ]] || micromamba create -q -y -p "$tools/redis" -c conda-forge redis-server
mkdir -p "$tools/bin"
ln -sf "$tools/redis/bin/redis-server" "$tools/bin/redis-server"
