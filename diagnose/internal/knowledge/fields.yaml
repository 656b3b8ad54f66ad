# What the names of fields, marks and programs stand for. A field is given with its path.

- id: output-field
  source: A field that names an object which the controller writes, as in cert-manager, External Secrets and Crossplane.
  pattern: ^spec\.(secretName|((target|destination|output|generated)\w*|write\w+)(\.name|Name)?)$
  examples: [spec.secretName, spec.target.name, spec.writeConnectionSecretToRef.name]
  counterExamples: [spec.ca.secretName, spec.targetRef.kind]

- id: source-field
  source: A field that names an object whose data the controller copies, as in RabbitMQ's topology operator.
  pattern: (?i)^spec\.(\w+\.)?(import|source|copy|seed|from)\w*(\.name)?$
  examples: [spec.importCredentialsSecret.name, spec.sourceSecretName]
  counterExamples: [spec.managed.roles.0.passwordSecret.name, spec.envFrom.0.secretRef.name]

- id: pod-field
  source: A field that an operator embeds from a Pod, a Service or a PVC, and passes on as it is.
  pattern: >-
    (?i)\.(\w*(tolerations|nodeSelector|affinity|topologySpreadConstraints|volumeClaimTemplates?|imagePullSecrets|priorityClassName|hostAliases|volumeMounts|initContainers|sidecars|storageClassName)|resources\.(limits|requests)|(extra|additional)?(env|envFrom|envVars|volumes|args)|(pod|service)(Labels|Annotations))(\.|$)
  examples: [spec.tolerations.0.key, spec.storage.volumeClaimTemplate.spec.resources.requests.storage, spec.podAnnotations.a]
  counterExamples: [spec.interval, spec.environment]

- id: version-field
  source: A field that holds the tag of an image.
  pattern: (?i)^spec\.(\w+\.)?\w*(version|tag)$
  unless: (?i)api|kube|tls|protocol|schema|format|min|max|chart
  examples: [spec.version, spec.image.tag]
  counterExamples: [spec.ref.apiVersion, spec.tls.minVersion]

- id: namespace-switch
  source: A bool in a spec that lets the object act on those of other namespaces, as in the Grafana operator.
  pattern: (?i)^(allow|enable)?(cross|any|all|other)namespaces?
  examples: [allowCrossNamespaceImport, anyNamespace]
  counterExamples: [createNamespace, disableCrossNamespace]

- id: class-field
  source: A field that chooses which controller takes an object, as ingressClassName and a Job's managedBy do.
  pattern: (?i)^spec\.(\w*class(Name)?|controller(Name)?|managedBy)$
  unless: (?i)storage|priority|runtime|snapshot
  examples: [spec.ingressClassName, spec.controller]
  counterExamples: [spec.storageClassName]

- id: class-mark
  source: A label or an annotation that chooses which controller takes an object.
  pattern: (?i)(class|instance-?id|controller-?(id|name)|watch-filter|shard)$|^shard
  examples: [operator.prometheus.io/controller-id, kubernetes.io/ingress.class, sharding.fluxcd.io/key]
  counterExamples: [app.kubernetes.io/instance]

- id: record-mark
  source: A label or an annotation that only records who made an object, or when. No controller selects by it.
  pattern: (?i)^(kubectl\.kubernetes\.io|meta\.helm\.sh|helm\.sh|deployment\.kubernetes\.io|argocd\.argoproj\.io|\w+\.toolkit\.fluxcd\.io)/|hash|checksum|revision|time|version|last-
  examples: [meta.helm.sh/release-name, example.com/spec-hash]
  counterExamples: [example.com/cluster]

- id: injection-mark
  source: A label or an annotation, as KEY=VALUE, with which a Pod asks Istio, Linkerd, Vault or OpenTelemetry for a sidecar.
  pattern: ^[\w.-]+/(agent-)?inject(-(java|python|nodejs|dotnet|go|sdk|nginx|apache-httpd))?=.
  unless: (?i)=(false|disabled|no|off|n|f|0)$
  examples: [sidecar.istio.io/inject=true, vault.hashicorp.com/agent-inject=true, instrumentation.opentelemetry.io/inject-java=jvm]
  counterExamples: [linkerd.io/inject=disabled, vault.hashicorp.com/agent-inject-status=injected]

- id: shared-domain
  source: The domain of API groups that belong to unrelated operators.
  pattern: ^((x-)?k8s\.io|coreos\.com|openshift\.io|redhat\.com|vmware\.com|github\.(com|io)|apache\.org|cattle\.io)$
  examples: [coreos.com, x-k8s.io]
  counterExamples: [cnrm.cloud.google.com, cluster.x-k8s.io]

- id: by-hand-field
  source: A field that only a person's command sets, so that no manifest has it.
  pattern: kubectl\.kubernetes\.io/restartedAt$
  examples: [spec.template.metadata.annotations.kubectl.kubernetes.io/restartedAt]
  counterExamples: [spec.replicas]

- id: sidecar
  source: The name of a container that a mesh or an injector adds. It counts only beside another container.
  pattern: proxy$|sidecar|^istio|^linkerd|^vault-agent|^fluent-?(bit|d)
  unless: operator|controller|manager
  examples: [kube-rbac-proxy, istio-proxy]
  counterExamples: [fluent-operator, proxysql-operator, proxysql-migrate]

- id: reloader
  source: A container, or an argument, that makes a program read its mounted files again.
  pattern: (?i)reload|watch|sidecar
  examples: [config-reloader, --watch-config]
  counterExamples: [server]

- id: other-framework
  source: The field manager of a framework that follows any owner reference, or none.
  pattern: ^(ansible-operator|helm-operator|kopf|fabric8|okhttp|strimzi|OpenAPI-Generator|metacontroller)
  examples: [kopf, fabric8-kubernetes-client]
  counterExamples: [manager]

- id: reverting-writer
  source: The field manager of a tool that applies its manifests again by itself.
  pattern: ^(argocd-(application-)?controller|kustomize-controller|helm-controller|fleetagent|configsync\.gke\.io)$
  examples: [kustomize-controller, argocd-controller]
  counterExamples: [kubectl-edit, helm]
