# The marks by which tools own objects with no reference. A mark is given as KEY=VALUE, and $1 is what owns the object.

- id: argo-tracking-id
  source: argoproj/argo-cd, docs/user-guide/resource_tracking.md. It is the default from 3.0.
  pattern: ^argocd\.argoproj\.io/tracking-id=([^:]+):.+
  tool: Argo CD
  meaning: Application $1
  reverts: true
  examples: ["argocd.argoproj.io/tracking-id=shop:apps/Deployment:shop/web"]
  counterExamples: [argocd.argoproj.io/sync-wave=1]

- id: argo-label
  source: argoproj/argo-cd, docs/user-guide/resource_tracking.md.
  pattern: ^argocd\.argoproj\.io/instance=(.+)
  tool: Argo CD
  meaning: Application $1
  reverts: true
  examples: [argocd.argoproj.io/instance=shop]
  counterExamples: [app.kubernetes.io/instance=shop]

- id: flux-kustomization
  source: fluxcd/kustomize-controller, docs/spec/v1/kustomizations.md.
  pattern: ^kustomize\.toolkit\.fluxcd\.io/name=(.+)
  tool: Flux
  meaning: Kustomization $1
  reverts: true
  examples: [kustomize.toolkit.fluxcd.io/name=apps]
  counterExamples: [kustomize.toolkit.fluxcd.io/namespace=flux-system]

- id: flux-helm-release
  source: fluxcd/flux2, cmd/flux/trace.go. It reverts only with drift detection.
  pattern: ^helm\.toolkit\.fluxcd\.io/name=(.+)
  tool: Flux
  meaning: HelmRelease $1
  examples: [helm.toolkit.fluxcd.io/name=web]
  counterExamples: [helm.toolkit.fluxcd.io/driftDetection=disabled]

- id: helm
  source: helm/helm, pkg/action/validate.go. No other release may take the object.
  pattern: ^meta\.helm\.sh/release-name=(.+)
  tool: Helm
  meaning: release $1
  examples: [meta.helm.sh/release-name=web]
  counterExamples: [helm.sh/chart=web-1.0]

- id: olm
  source: operator-framework/operator-lifecycle-manager, pkg/lib/ownerutil/util.go.
  pattern: ^olm\.owner=(.+)
  tool: OLM
  meaning: ClusterServiceVersion $1
  reverts: true
  examples: [olm.owner=etcd.v0.9.4]
  counterExamples: [olm.owner.kind=ClusterServiceVersion]

- id: velero
  source: vmware-tanzu/velero, pkg/restore/restore.go. A restore drops owner references and gives new UIDs.
  pattern: ^velero\.io/restore-name=(.+)
  tool: Velero
  meaning: restore $1
  examples: [velero.io/restore-name=nightly-1]
  counterExamples: [velero.io/exclude-from-backup=true]

- id: kyverno
  source: kyverno/kyverno, pkg/background/common/constants.go. It reverts with synchronize.
  pattern: ^generate\.kyverno\.io/policy-name=(.+)
  tool: Kyverno
  meaning: policy $1
  reverts: true
  examples: [generate.kyverno.io/policy-name=copy-secret]
  counterExamples: [generate.kyverno.io/rule-name=copy]

- id: kapp
  source: carvel-dev/kapp, pkg/kapp/app/recorded_app.go.
  pattern: ^kapp\.k14s\.io/app=(.+)
  tool: kapp
  meaning: app $1
  examples: [kapp.k14s.io/app=1700000000]
  counterExamples: [kapp.k14s.io/association=v1.a]

- id: crossplane
  source: crossplane/crossplane-runtime, pkg/xcrd/schemas.go.
  pattern: ^crossplane\.io/composite=(.+)
  tool: Crossplane
  meaning: composite $1
  reverts: true
  examples: [crossplane.io/composite=db-x7k2p]
  counterExamples: [crossplane.io/external-name=db]

- id: applyset
  source: kubernetes/kubectl, pkg/cmd/apply/applyset.go.
  pattern: ^applyset\.kubernetes\.io/part-of=(.+)
  tool: kubectl
  meaning: ApplySet $1
  examples: [applyset.kubernetes.io/part-of=applyset-a-v1]
  counterExamples: [app.kubernetes.io/part-of=shop]

- id: operator-sdk
  source: operator-framework/operator-lib, handler/enqueue_annotation.go. It only routes events, and deletes nothing.
  pattern: ^operator-sdk/primary-resource=(.+)
  tool: an operator
  meaning: for $1
  examples: [operator-sdk/primary-resource=shop/main]
  counterExamples: [operator-sdk/primary-resource-type=Store.example.com]

- id: wrangler
  source: rancher/wrangler, pkg/apply/desiredset_apply.go.
  pattern: ^objectset\.rio\.cattle\.io/owner-name=(.+)
  tool: Rancher
  meaning: for $1
  reverts: true
  examples: [objectset.rio.cattle.io/owner-name=local]
  counterExamples: [objectset.rio.cattle.io/hash=abc]
