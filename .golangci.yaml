version: "2"
linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, intrange, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    gocritic:
      disabled-checks: [appendAssign] # The decoders reuse scratch buffers on purpose.
    depguard:
      rules:
        libraries-stay-light:
          files: ["!**/cmd/kubectl-owners/**", "!**/test/**"]
          deny:
          - {pkg: github.com/spf13/cobra, desc: only the command may import it}
          - {pkg: k8s.io/cli-runtime, desc: only the command may import it}
          - {pkg: github.com/olekukonko/tablewriter, desc: only the command may import it}
          - {pkg: github.com/fatih/color, desc: only the command may import it}
        only-wiring-knows-cel:
          files: ["!**/internal/wiring/**"]
          deny:
          - {pkg: cel.dev/cel-go, desc: only package wiring may import it}
        ownergraph:
          files: ["**/ownergraph/**"]
          deny:
          - {pkg: github.com/kubectl-owners/kubectl-owners/rbaccheck, desc: the two are independent}
        rbaccheck:
          files: ["**/rbaccheck/**"]
          deny:
          - {pkg: github.com/kubectl-owners/kubectl-owners/ownergraph, desc: the two are independent}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
