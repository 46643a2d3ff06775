#!/usr/bin/env bash
# Writes the ids of the given binary's rules into the chart's schema.
set -euo pipefail
ids=$("$1" rules | awk '{printf "%s\"%s\"", (NR > 1 ? ", " : ""), $1}')
sed -i "s/\"propertyNames\": {\"enum\": \[.*\]}/\"propertyNames\": {\"enum\": [$ids, \"all\"]}/" \
  "$(dirname "$0")/../deploy/chart/values.schema.json"
