- id: kubectl-owners-lint
  name: kubectl owners lint
  description: Check an operator's Go source and roles.
  entry: kubectl-owners lint
  language: golang
  # A changed role is a fault of the code that needs it, so the whole project is checked.
  pass_filenames: false
  files: \.(go|ya?ml|json|tpl)$
