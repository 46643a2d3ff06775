#!/usr/bin/env bash
# Prints the folder that holds etcd, Kubernetes, Helm and Prometheus, installing them from
# conda-forge on first use. Prints nothing if there is no way to get them.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ -n "${KUBEBUILDER_ASSETS:-}" ]]; then
  echo "$KUBEBUILDER_ASSETS"
  exit
fi

version="${KUBERNETES_VERSION:-1.34}"
prefix="$PWD/target/tools/$version"
if [[ ! -e "$prefix/.installed" ]]; then
  installer=$(type -P micromamba mamba conda | head -n 1) || true
  [[ -n "$installer" ]] || exit 0
  echo "Installing Kubernetes $version, etcd, Helm and Prometheus into $prefix" >&2
  "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "kubernetes-server=$version" "kubernetes-client=$version" etcd kubernetes-helm prometheus >&2
  touch "$prefix/.installed"
fi
echo "$prefix/bin"
