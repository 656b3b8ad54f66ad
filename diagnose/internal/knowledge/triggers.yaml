# How to make a controller try again at once. A kind is given as Kind.group, and the first entry that matches is used.

- id: flux
  source: fluxcd/pkg, apis/meta/annotations.go. Its controllers ignore other annotations.
  pattern: \.toolkit\.fluxcd\.io$
  meaning: set the annotation reconcile.fluxcd.io/requestedAt to a new value
  examples: [HelmRepository.source.toolkit.fluxcd.io]
  counterExamples: [Store.example.com]

- id: cert-manager
  source: cert-manager/cmctl. A failed issuance is not tried again for an hour or more.
  pattern: ^Certificate\.cert-manager\.io$
  meaning: run cmctl renew on it
  examples: [Certificate.cert-manager.io]
  counterExamples: [Issuer.cert-manager.io]

- id: argo-cd
  source: argoproj/argo-cd, pkg/apis/application/v1alpha1/application_annotations.go.
  pattern: ^Application\.argoproj\.io$
  meaning: set the annotation argocd.argoproj.io/refresh to normal
  examples: [Application.argoproj.io]
  counterExamples: [Rollout.argoproj.io]

- id: any
  source: Any change of an object gives its controller an event, unless a predicate drops it.
  pattern: .
  meaning: change an annotation or the spec, or restart the controller
  examples: [Store.example.com]
  counterExamples: [""]
