version: "2"
linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, gocritic, intrange, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    forbidigo:
      analyze-types: true
      forbid:
      - {pattern: '^(metadata|dynamic|kubernetes)\.New', pkg: '^k8s\.io/client-go/', msg: only package apply may have a client that can write}
      - {pattern: '^rest\.(Interface|RESTClient|Request)\.(Post|Put|Patch|Delete|Verb)$', msg: only package apply may write}
      - {pattern: '^http\.Method(Put|Patch|Delete)$', msg: only package apply may write}
      - {pattern: '^time\.(Now|Since|Until)$', msg: 'a diagnosis has one clock, analysis.Clock'}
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
        # Within diagnose, a package may import only what its rule allows. docs/architecture.md has the layers.
        models:
          files: ["**/diagnose/internal/collector/**", "**/diagnose/internal/enqueue/**", "**/diagnose/internal/logscan/**", "**/diagnose/internal/auditlog/**",
            "**/diagnose/internal/knowledge/**", "**/diagnose/internal/export/**"]
          list-mode: lax
          deny:
          - {pkg: github.com/kubectl-owners/kubectl-owners, desc: a model or a parser stands alone}
          allow:
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/export
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge
        analysis:
          files: ["**/diagnose/internal/analysis/**"]
          list-mode: lax
          deny: &families
          - {pkg: github.com/kubectl-owners/kubectl-owners/diagnose, desc: it is not in a lower layer}
          allow:
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/enqueue
        layer-1:
          files: ["**/diagnose/internal/references/**", "**/diagnose/internal/availability/**", "**/diagnose/internal/status/**"]
          list-mode: lax
          deny: *families
          allow:
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/collector
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/enqueue
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge
        workload:
          files: ["**/diagnose/internal/workload/**"]
          list-mode: lax
          deny: *families
          allow:
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/status
        layer-2:
          files: ["**/diagnose/internal/permissions/**", "**/diagnose/internal/deletion/**", "**/diagnose/internal/controller/**"]
          list-mode: lax
          deny: *families
          allow:
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/collector
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/enqueue
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/references
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/availability
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/status
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload
        lint:
          files: ["**/diagnose/internal/lint/**"]
          list-mode: lax
          deny: *families
          allow:
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis
          - github.com/kubectl-owners/kubectl-owners/diagnose/internal/enqueue
        logs:
          files: ["**/diagnose/internal/logs/**", "**/diagnose/internal/orphans/**"]
          deny:
          - {pkg: github.com/kubectl-owners/kubectl-owners/diagnose/internal/gather, desc: it is not in a lower layer}
          - {pkg: github.com/kubectl-owners/kubectl-owners/diagnose/internal/history, desc: it is not in a lower layer}
        causes-are-pure:
          files: ["**/diagnose/internal/evidence/**", "**/diagnose/internal/explain/**", "**/diagnose/internal/rank/**"]
          deny:
          - {pkg: context, desc: only package gather reads}
          - {pkg: github.com/kubectl-owners/kubectl-owners/internal/source, desc: only package gather reads}
          - {pkg: github.com/kubectl-owners/kubectl-owners/diagnose/internal/gather, desc: only package gather reads}
        only-the-reader-reads:
          files: ["**/diagnose/**", "!**/auditlog/providers.go"] # That file only names HTTP's codes.
          deny:
          - {pkg: net/http, desc: rules read through analysis.Reader}
          - {pkg: k8s.io/client-go, desc: rules read through analysis.Reader}
        ownergraph:
          files: ["**/ownergraph/**"]
          deny:
          - {pkg: github.com/kubectl-owners/kubectl-owners/rbaccheck, desc: the two are independent}
        rbaccheck:
          files: ["**/rbaccheck/**"]
          deny:
          - {pkg: github.com/kubectl-owners/kubectl-owners/ownergraph, desc: the two are independent}
  exclusions:
    rules:
    - {linters: [forbidigo], path: '(internal/apply/|_test\.go$|(^|/)(test/|internal/lab/|bench/))'}
    - {linters: [forbidigo], text: one clock, path-except: '^diagnose/internal/(evidence|gather|explain|rank|status|workload)/'}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
