#!/usr/bin/env bash
# Builds the plugin for this machine and installs it with krew, into $KREW_ROOT if that is set.
set -euo pipefail

hack=$(cd "$(dirname "$0")" && pwd)
dist=$(mktemp -d)
trap 'rm -rf "$dist"' EXIT

krew=$("$hack/tool.sh" krew)
"$hack/dist.sh" "$dist" "$(go env GOHOSTOS)_$(go env GOHOSTARCH)"

# krew skips a plugin that has a receipt, and `krew uninstall` needs an index. The receipt is renamed
# rather than removed, because krew refuses a root that has links and no receipt at all.
receipt=${KREW_ROOT:-$HOME/.krew}/receipts/owners.yaml
[[ ! -e $receipt ]] || mv "$receipt" "$receipt.old"
KREW_NO_UPGRADE_CHECK=1 "$krew" install --manifest "$dist/krew/owners.yaml" --archive "$dist"/*.tar.gz </dev/null
rm -f "$receipt.old"
