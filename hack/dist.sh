#!/usr/bin/env bash
# usage: hack/dist.sh FOLDER [OS_ARCH]
# Builds the archives of $VERSION and their krew manifest into FOLDER, for one platform or for all.
# It publishes nothing, and needs no tag.
set -euo pipefail

mkdir -p "${1:?usage: hack/dist.sh FOLDER [OS_ARCH]}"
dist=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."
goreleaser=$(hack/tool.sh goreleaser)

# goreleaser has flags for neither the folder nor, in a release, a single target.
{
  sed "${2:+s/^  targets: .*/  targets: [$2]/}" .goreleaser.yaml
  printf 'dist: "%s"\n' "$dist"
} | VERSION=${VERSION:?set VERSION, or run this through make} "$goreleaser" release --snapshot --clean --timeout 1h --config -
