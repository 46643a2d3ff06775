#!/usr/bin/env bash
# Prints the folder that holds a set of programs, installing them from conda-forge on first use. Prints nothing if there
# is no way to get them.
#
#   tools.sh           etcd, Kubernetes, Prometheus, Helm 4 and (as helm3) Helm 3
#   tools.sh release   what checks and packages a release
set -euo pipefail
cd "$(dirname "$0")/.."
tools="$PWD/target/tools"

# Takes a folder and packages.
install() {
  [[ ! -e "$1/.installed" ]] || return 0
  installer=$(type -P micromamba mamba conda | head -n 1) || true
  [[ -n "$installer" ]] || exit 0
  echo "Installing ${*:2} into $1" >&2
  "$installer" create --yes --quiet --override-channels --channel conda-forge --prefix "$@" >&2
  touch "$1/.installed"
}

if [[ "${1:-}" == release ]]; then
  install "$tools/release" actionlint=1 cargo-deny=0.19 kubernetes-helm=4 shellcheck syft=1
  echo "$tools/release/bin"
elif [[ -n "${KUBEBUILDER_ASSETS:-}" ]]; then
  echo "$KUBEBUILDER_ASSETS"
else
  version="${KUBERNETES_VERSION:-1.34}"
  install "$tools/$version" "kubernetes-server=$version" "kubernetes-client=$version" etcd kubernetes-helm=4 prometheus
  install "$tools/helm3" kubernetes-helm=3
  ln -sf ../../helm3/bin/helm "$tools/$version/bin/helm3"
  echo "$tools/$version/bin"
fi
