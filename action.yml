name: kubectl owners lint
description: Check a Kubernetes operator's Go source and roles for faults of ownership, reconciliation and permissions.
inputs:
  path:
    description: The folder of the operator.
    default: .
  baseline:
    description: A report that was saved with -o json. Its findings do not fail the job.
    default: ""
  fail-on:
    description: The least severity that fails the job. One of error, warning and never.
    default: error
  sarif:
    description: A file to write the findings to, for code scanning.
    default: ""
runs:
  using: composite
  steps:
  - uses: actions/setup-go@v7
    with:
      go-version-file: ${{ github.action_path }}/.go-version
      cache: false
  - name: Build kubectl-owners
    shell: bash
    run: CGO_ENABLED=0 go build -C "$GITHUB_ACTION_PATH" -o "$RUNNER_TEMP/kubectl-owners" ./cmd/kubectl-owners
  - name: Lint
    shell: bash
    env:
      LINT_PATH: ${{ inputs.path }}
      BASELINE: ${{ inputs.baseline }}
      FAIL_ON: ${{ inputs.fail-on }}
      SARIF: ${{ inputs.sarif }}
    run: |
      lint=("$RUNNER_TEMP/kubectl-owners" lint --baseline="$BASELINE")
      if [[ -n $SARIF ]]; then
        "${lint[@]}" --fail-on=never --allow-partial -o sarif -- "$LINT_PATH" >"$SARIF"
      fi
      "${lint[@]}" --fail-on="$FAIL_ON" -- "$LINT_PATH"
