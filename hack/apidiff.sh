#!/usr/bin/env bash
# Fails if the exported Go API breaks that of a release under compat/. With a folder, records the API there instead.
set -euo pipefail
cd "$(dirname "$0")/.."
apidiff=$(hack/tool.sh apidiff)
module=$(go list -m)

if [[ $# -eq 1 ]]; then
  mkdir -p "$1/api"
  for package in $(go list -f '{{if ne .Name "main"}}{{if .GoFiles}}{{.ImportPath}}{{end}}{{end}}' ./... | grep -v /internal/); do
    "$apidiff" -w "$1/api/${package#"$module"/}.export" "$package"
  done
  exit
fi

status=0
for baseline in compat/v*/api/*.export; do
  package=$(basename "$baseline" .export)
  breaks=$("$apidiff" -incompatible "$baseline" "$module/$package")
  if [[ -n $breaks ]]; then
    printf 'package %s breaks %s:\n%s\n' "$package" "$baseline" "$breaks" >&2
    status=1
  fi
done
exit $status
