#!/usr/bin/env bash
# Prints the path of a pinned development tool, and installs it into the cache first if need be:
# from conda-forge if it is there and micromamba is installed, and otherwise with `go install`.
set -euo pipefail

name=${1:?usage: hack/tool.sh NAME}
conda=$name
case $name in
  golangci-lint) version=2.12.2 module=github.com/golangci/golangci-lint/v2/cmd/golangci-lint ;;
  goreleaser) version=2.11.2 module=github.com/goreleaser/goreleaser/v2 ;;
  actionlint) version=1.7.12 module=github.com/rhysd/actionlint/cmd/actionlint ;;
  helm) version=3.19.0 module=helm.sh/helm/v3/cmd/helm conda=kubernetes-helm ;;
  apidiff) version=0.0.0-20261121134650-e1094eeca1b5 module=golang.org/x/exp/cmd/apidiff conda= ;;
  krew | validate-krew-manifest) version=0.4.3 module=sigs.k8s.io/krew/cmd/$name conda= ;;
  *) echo "tool.sh: unknown tool $name" >&2; exit 2 ;;
esac

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/kubectl-owners/$name-$version
if [[ ! -x $prefix/bin/$name ]]; then
  if [[ $conda ]] && command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$conda=$version" >&2
  else
    GOBIN=$prefix/bin go install "$module@v$version" >&2
  fi
fi
echo "$prefix/bin/$name"
