#!/usr/bin/env bash
# Installs Helm, a Kubernetes control plane and promtool. Usage: kubernetes.sh TOOLS. Leaves them in TOOLS/bin.
set -euo pipefail
tools=$(realpath -m "$1")
kubernetes=$tools/kubernetes-1.34.3
prometheus=$tools/prometheus
mkdir -p "$tools/bin" "$prometheus"

[[ -x $kubernetes/bin/helm ]] || micromamba create -q -y -p "$kubernetes" -c conda-forge \
  kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16 kubernetes-helm=4.2.0
ln -sf "$kubernetes"/bin/{helm,kubectl,etcd,kube-apiserver,kube-controller-manager} "$tools/bin/"

# Unpacked and not installed, because its service would listen on every interface.
if [[ ! -x $prometheus/usr/bin/promtool ]]; then
  cd "$prometheus"
  apt-get download prometheus || { apt-get update -qq && apt-get download prometheus; }
  dpkg -x ./*.deb . && rm ./*.deb
fi
ln -sf "$prometheus/usr/bin/promtool" "$tools/bin/"

# The pods run as another user, who needs a Python outside root's home.
/usr/bin/python3 -c "import ensurepip" 2>/dev/null || { apt-get update -qq && apt-get install -qy python3-venv; }
