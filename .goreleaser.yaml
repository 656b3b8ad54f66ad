version: 2
project_name: kubectl-owners

# Checksums repeat only if nothing of the machine, the checkout or the day gets in.
builds:
- main: ./cmd/kubectl-owners
  targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64, windows_arm64]
  env: [CGO_ENABLED=0]
  flags: [-trimpath, -buildvcs=false]
  ldflags:
  - -s -w -buildid= -X github.com/kubectl-owners/kubectl-owners/cmd/kubectl-owners/internal/cli.stamped=v{{ .Version }}
  mod_timestamp: "1767225600"

archives:
- name_template: "{{ .ProjectName }}_v{{ .Version }}_{{ .Os }}_{{ .Arch }}"
  formats: [tar.gz]
  builds_info: {owner: root, group: root, mode: 0755, mtime: "2026-01-01T00:00:00Z"}
  files:
  - src: LICENSE
    info: {owner: root, group: root, mode: 0644, mtime: "2026-01-01T00:00:00Z"}

checksum:
  name_template: checksums.txt

snapshot:
  version_template: "{{ .Env.VERSION }}"

changelog:
  use: git

krews:
- name: owners
  skip_upload: true
  homepage: https://github.com/kubectl-owners/kubectl-owners
  url_template: https://github.com/kubectl-owners/kubectl-owners/releases/download/v{{ .Version }}/{{ .ArtifactName }}
  short_description: Diagnose ownership and reconcile failures
  description: |
    Says why an object is ignored, failing, stuck or deleted, and how to fix
    that without losing data. It checks owner references, the object's
    controller, its permissions and its logs, on a cluster or in a dump. It
    also previews a deletion, and checks an operator's Go source.
    Only the command "fix" writes to a cluster, and it asks first.
  caveats: |
    For completion through kubectl, link a second name to the plugin:
      ln -s kubectl-owners "${KREW_ROOT:-$HOME/.krew}/bin/kubectl_complete-owners"
