#!/usr/bin/env bash
# Prints a folder that holds etcd, kube-apiserver, kube-controller-manager and kubectl, and fills it
# first if need be. Each binary comes from the first of these that has it:
#   1. $KUBEBUILDER_ASSETS
#   2. conda-forge, if micromamba is installed (etcd is built from its Go module instead)
#   3. Kubernetes' release downloads, or the mirror at $KUBE_DOWNLOAD_URL, checked against their SHA-256
set -euo pipefail

version=${KUBE_VERSION:-1.34.3}
cache=${XDG_CACHE_HOME:-$HOME/.cache}/kubectl-owners
bin=$cache/kube-$version
if [[ -n ${KUBEBUILDER_ASSETS:-} ]]; then
  bin+=-assets-$(cksum <<<"$KUBEBUILDER_ASSETS" | cut -d' ' -f1)
fi
hack=$(cd "$(dirname "$0")" && pwd)

fail() { echo "kube-binaries: $*" >&2; exit 1; }

build_etcd() {
  local built
  built=$cache/etcd-$(cksum <"$hack/etcd/go.mod" | cut -d' ' -f1)
  [[ -x $built ]] || go build -C "$hack/etcd" -o "$built" go.etcd.io/etcd/server/v3 >&2
  ln -sf "$built" "$bin/etcd"
}

from_conda() {
  local prefix=$cache/conda-$version
  [[ -x $prefix/bin/$1 ]] ||
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge \
      "kubernetes-server=$version" "kubernetes-client=$version" >&2
  ln -sf "$prefix/bin/$1" "$bin/$1"
}

download() {
  local url want got
  url=${KUBE_DOWNLOAD_URL:-https://dl.k8s.io/release}/v$version/bin/$(go env GOHOSTOS)/$(go env GOHOSTARCH)/$1
  curl -fsSL -o "$bin/$1.part" "$url" ||
    fail "cannot download $url (servers are published for Linux only; elsewhere, set KUBEBUILDER_ASSETS or install micromamba)"
  want=$(curl -fsSL "$url.sha256") || fail "cannot download $url.sha256"
  got=$(openssl dgst -sha256 -r "$bin/$1.part")
  [[ ${got%% *} == "${want%% *}" ]] || { rm "$bin/$1.part"; fail "$url does not match its checksum"; }
  chmod +x "$bin/$1.part"
  mv "$bin/$1.part" "$bin/$1"
}

mkdir -p "$bin"
for name in etcd kube-apiserver kube-controller-manager kubectl; do
  if [[ -n ${KUBEBUILDER_ASSETS:-} && -x $KUBEBUILDER_ASSETS/$name ]]; then
    ln -sf "$(cd "$KUBEBUILDER_ASSETS" && pwd)/$name" "$bin/$name"
  elif [[ $name == etcd ]]; then
    build_etcd
  elif [[ -x $bin/$name ]]; then
    continue
  elif command -v micromamba >/dev/null; then
    from_conda "$name"
  else
    download "$name"
  fi
done
echo "$bin"
