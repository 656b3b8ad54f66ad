#!/usr/bin/env bash
# Builds the plugin for this machine and installs it with krew, into $KREW_ROOT if that is set.
set -euo pipefail

hack=$(cd "$(dirname "$0")" && pwd)
dist=$(mktemp -d)
trap 'rm -rf "$dist"' EXIT

krew=$("$hack/tool.sh" krew)
"$hack/dist.sh" "$dist" "$(go env GOHOSTOS)_$(go env GOHOSTARCH)"

# krew skips a plugin that has a receipt, and `krew uninstall` needs an index.
rm -f "${KREW_ROOT:-$HOME/.krew}/receipts/owners.yaml"
KREW_NO_UPGRADE_CHECK=1 "$krew" install --manifest "$dist/krew/owners.yaml" --archive "$dist"/*.tar.gz </dev/null
