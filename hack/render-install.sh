#!/usr/bin/env bash
# Prints install.yaml for the given chart. The default is deploy/chart.
set -euo pipefail
cd "$(dirname "$0")/.."

echo "# Rendered from deploy/chart by \`make manifests\`; don't edit. docs/install.md says how to apply it."
helm template fluid-admission "${1:-deploy/chart}" --namespace fluid-admission --set createNamespace=true \
  --kube-version 1.30.0 --skip-tests | grep -v -e '^# Source: ' -e '^$'
