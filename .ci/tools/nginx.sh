#!/usr/bin/env bash
# Unpacks Debian's nginx. Usage: nginx.sh TOOLS. Leaves TOOLS/bin/nginx.
# The package is not installed, because its service would listen on every interface.
set -euo pipefail
tools=$(realpath -m "$1")
root=$tools/nginx

if [[ ! -x $root/usr/sbin/nginx ]]; then
  mkdir -p "$root" && cd "$root"
  apt-get download nginx || { apt-get update -qq && apt-get download nginx; }
  dpkg -x ./*.deb . && rm ./*.deb
fi
mkdir -p "$tools/bin"
ln -sf "$root/usr/sbin/nginx" "$tools/bin/"
