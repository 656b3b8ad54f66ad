# Errors whose words say what to do. The first entry that matches is used. $1 and $2 are the groups of its pattern.

- id: immutable-statefulset
  source: kubernetes/kubernetes, pkg/apis/apps/validation.
  pattern: 'StatefulSet[\w.]* \\*"([^"\\]+)\\*" is invalid: .*(?:updates to statefulset spec|field is immutable|is immutable after|may not change once set|pod updates may not change)'
  remedies:
    - title: undo the change
      risk: safe
      steps: That field of StatefulSet/$1 cannot be changed. Undo the change of the spec, or the upgrade, that asks for it.
    - title: recreate it
      risk: deletes
      steps: >-
        Delete StatefulSet/$1 with --cascade=orphan, so that the controller creates it again. Its Pods and PVCs stay as they are.
        Without that flag, its Pods are DELETED, and its PVCs may be too.
  examples: ['StatefulSet.apps "db" is invalid: spec: Forbidden: updates to statefulset spec for fields other than replicas']
  counterExamples: ['StatefulSet.apps "db" is invalid: spec.replicas: Invalid value: -1']

- id: immutable
  source: kubernetes/apimachinery, pkg/api/validation.
  pattern: '(\w+)[\w.]* \\*"([^"\\]+)\\*" is invalid: .*(?:updates to statefulset spec|field is immutable|is immutable after|may not change once set|pod updates may not change)'
  remedies:
    - title: undo the change
      risk: safe
      steps: That field of $1/$2 cannot be changed. Undo the change of the spec, or the upgrade, that asks for it.
    - title: recreate it
      risk: deletes
      steps: Delete $1/$2, so that the controller creates it again. That DELETES what it holds and what it owns.
  examples: ['Job.batch "migrate" is invalid: spec.template: Invalid value: field is immutable']
  counterExamples: ['the tag is immutable in the registry']

- id: webhook-denied
  source: kubernetes/apiserver, pkg/admission/plugin/webhook/errors.
  pattern: 'admission webhook \\*"([^"\\]+)\\*" denied'
  remedies:
    - title: satisfy the webhook
      risk: safe
      steps: Make the write acceptable to the webhook $1, or ask its owner for an exception.
  examples: ['admission webhook "check.example.com" denied the request']
  counterExamples: ['failed calling webhook "check.example.com"']

- id: policy-denied
  source: kubernetes/apiserver, pkg/admission/plugin/policy/validating.
  pattern: 'ValidatingAdmissionPolicy ''([^'']+)''.* denied'
  remedies:
    - title: satisfy the policy
      risk: safe
      steps: Make the write acceptable to the ValidatingAdmissionPolicy $1, or ask its owner for an exception.
  examples: ['ValidatingAdmissionPolicy ''replicas'' with binding ''all'' denied request']
  counterExamples: ['ValidatingAdmissionPolicy ''replicas'' was created']

- id: pod-security
  source: kubernetes/pod-security-admission, admission/admission.go.
  pattern: 'violates PodSecurity \\*"([\w:.]+)'
  meaning: The namespace enforces the Pod Security Standard $1
  remedies:
    - title: set securityContext
      risk: safe
      steps: Give the Pods the securityContext that the error lists, or ask for another level on the namespace.
  examples: ['pods "a" is forbidden: violates PodSecurity "restricted:latest"']
  counterExamples: ['would violate PodSecurity "restricted:latest"']

- id: security-context-constraints
  source: openshift/apiserver-library-go, pkg/securitycontextconstraints/sccadmission.
  pattern: 'unable to validate against any security context constraint'
  meaning: No SecurityContextConstraints of its ServiceAccount allow the Pod
  remedies:
    - title: set securityContext
      risk: safe
      steps: Remove the fixed user, group or privilege that the error lists, or let the ServiceAccount use constraints that allow it.
  examples: ['pods "a" is forbidden: unable to validate against any security context constraint']
  counterExamples: ['validated against the security context constraint restricted']

- id: quota-exceeded
  source: kubernetes/apiserver, pkg/admission/plugin/resourcequota.
  pattern: 'exceeded quota: ([\w.-]+)'
  meaning: The ResourceQuota $1 has no room for it
  remedies:
    - title: raise the quota
      risk: safe
      steps: Raise the ResourceQuota $1, or ask for less.
  examples: ['pods "a" is forbidden: exceeded quota: team, requested: pods=1']
  counterExamples: ['the cloud quota is exceeded']

- id: quota-needs-resources
  source: kubernetes/apiserver, pkg/admission/plugin/resourcequota.
  pattern: 'failed quota: ([\w.-]+): must specify'
  meaning: The ResourceQuota $1 admits only containers that state their resources
  remedies:
    - title: set resources
      risk: safe
      steps: Set the requests and limits that the error lists, or add a LimitRange with defaults.
  examples: ['failed quota: team: must specify limits.cpu']
  counterExamples: ['status unknown for quota: team']

- id: helm-other-release
  source: helm/helm, pkg/action/validate.go.
  pattern: 'cannot be imported into the current release.*release-name\\*" must equal \\*"[^"]*": current value is \\*"([^"\\]+)'
  meaning: The Helm release $1 already owns that object
  remedies:
    - title: install it once
      risk: safe
      steps: >-
        Turn that object off in one of the two releases, or give it another name. Do not uninstall the other release before you know
        what uses it.
  examples: ['cannot be imported into the current release: key "meta.helm.sh/release-name" must equal "b": current value is "a"']
  counterExamples: ['cannot be imported into the current release: missing key "meta.helm.sh/release-name"']

- id: helm-not-marked
  source: helm/helm, pkg/action/validate.go.
  pattern: 'cannot be imported into the current release'
  meaning: That object was not created by this Helm release
  remedies:
    - title: hand it over
      risk: safe
      steps: >-
        Give the object the label and the annotations that the error lists, or use another name. Helm then manages it, and deletes
        it with the release.
  examples: ['exists and cannot be imported into the current release: invalid ownership metadata']
  counterExamples: ['the module cannot be imported']

- id: helm-pending
  source: helm/helm, pkg/action/action.go.
  pattern: 'another operation \(install/upgrade/rollback\) is in progress'
  meaning: The Helm release is pending, usually because the controller stopped during an operation
  remedies:
    - title: end the operation
      risk: deletes
      steps: >-
        If helm history still shows a pending revision when nothing is running, roll back to the last deployed one. That DELETES the
        objects that the pending one added.
  examples: ['another operation (install/upgrade/rollback) is in progress']
  counterExamples: ['an upgrade is in progress']

- id: stored-version-dropped
  source: kubernetes/apiextensions-apiserver, pkg/apis/apiextensions/validation.
  pattern: 'storedVersions\[\d+\]: Invalid value: \\*"(\w+)'
  meaning: The CRD that is applied lacks version $1, in which objects are stored
  remedies:
    - title: keep that version
      risk: safe
      steps: >-
        Apply a CRD that still has $1. If it is older than the one in the cluster, update your manifests. To drop $1, first migrate
        the objects, and then remove it from status.storedVersions.
  examples: ['status.storedVersions[0]: Invalid value: "v1beta1": must appear in spec.versions']
  counterExamples: ['storedVersions: [v1]']

- id: version-gone
  source: kubernetes/apiextensions-apiserver, pkg/apiserver/conversion.
  pattern: 'request to convert CR (?:from|to) an invalid group/version: ([\w./-]+)'
  meaning: An object or its managedFields still has the version $1, which the CRD no longer has
  remedies:
    - title: restore the version
      risk: safe
      steps: Add $1 to the CRD again, and migrate every object before you remove it.
  examples: ['request to convert CR to an invalid group/version: example.com/v1beta1']
  counterExamples: ['conversion webhook failed']

- id: already-controlled
  source: crossplane/crossplane-runtime, pkg/meta/meta.go.
  pattern: 'is already controlled by (\w+) ([\w.-]+)'
  meaning: An object has only one controller, and that is $1/$2
  remedies:
    - title: keep one controller
      risk: safe
      steps: >-
        Make only one of the two manage that object. Remove the reference to $1/$2 before you delete that owner, or the garbage
        collector deletes the object.
  examples: ['db is already controlled by Store main (UID 1)']
  counterExamples: ['db is controlled by its owner']

- id: not-owned
  source: kubernetes/sample-controller, controller.go, and Knative.
  pattern: '(?i)do(?:es)? not own |(?:exists|resource) (?:and|but) is not (?:owned|managed|controlled) by'
  meaning: An object of that name exists with no reference to this owner. A restore from a backup often drops the references
  remedies:
    - title: restore the reference
      risk: safe
      steps: >-
        If that object belongs to this owner, give it a controller reference with the owner's present UID. Otherwise use another
        name.
  examples: ['Resource "web" already exists and is not managed by Foo']
  counterExamples: ['the Secret is owned by Store main']

- id: selector-mismatch
  source: kubernetes/kubernetes, pkg/apis/apps/validation.
  pattern: '`selector` does not match template `labels`'
  meaning: The selector of a workload must match the labels of its Pods, and cannot be changed after it is created
  remedies:
    - title: undo the change
      risk: safe
      steps: Undo the change of the selector, and keep the labels that it has now on the Pods.
  examples: ['Invalid value: `selector` does not match template `labels`']
  counterExamples: ['the selector matches no Pod']

- id: apply-conflict
  source: kubernetes/apimachinery, pkg/util/managedfields/internal/conflict.go.
  pattern: 'Apply failed with \d+ conflicts?: conflicts? with \\*"([^"\\]+)'
  meaning: The field manager $1 has set those fields
  remedies:
    - title: choose one writer
      risk: safe
      steps: Make only one of the two set those fields. A controller that should own them applies with force.
  examples: ['Apply failed with 1 conflict: conflict with "kubectl-edit"']
  counterExamples: ['the object has been modified']

- id: annotations-too-long
  source: kubernetes/apimachinery, pkg/api/validation/objectmeta.go.
  pattern: 'metadata\.annotations: Too long'
  meaning: The annotations are over 256 KiB, usually because a client-side apply keeps a copy of the object there
  remedies:
    - title: apply server-side
      risk: safe
      steps: Use server-side apply for this object.
  examples: ['metadata.annotations: Too long: must have at most 262144 bytes']
  counterExamples: ['metadata.name: Too long']

- id: too-large
  source: etcd-io/etcd, api/v3rpc/rpctypes, and the API server.
  pattern: '(?i)etcdserver: request is too large|Request entity too large|Too long: (?:must have at most|may not be more than) 1048576|trying to send message larger than max'
  meaning: The object is larger than Kubernetes stores
  remedies:
    - title: make it smaller
      risk: safe
      steps: Split the object, or keep less in it.
  examples: ['etcdserver: request is too large']
  counterExamples: ['etcdserver: request timed out']

- id: name-too-long
  source: kubernetes/apimachinery, pkg/util/validation.
  pattern: 'must be no more than (\d+) (?:characters|bytes)'
  meaning: A name or a label is longer than $1 characters. Controllers usually build these from the owner's name
  remedies:
    - title: use a shorter name
      risk: safe
      steps: Use a shorter name, or make the controller shorten the names that it builds.
  examples: ['metadata.labels: Invalid value: must be no more than 63 characters']
  counterExamples: ['must be no more than 5 replicas']

- id: schema-mismatch
  source: kubernetes/apiextensions-apiserver, pkg/apiserver/validation.
  pattern: 'field not declared in schema|strict decoding error: unknown field|(?:is invalid: \[?status|[Ss]tatus: .* is invalid: \[?)[\w.\[\]]*: (?:Required|Unsupported|Invalid) value'
  meaning: What is written does not fit the schema. The CRD and the operator may be of different releases
  remedies:
    - title: match the CRD
      risk: safe
      assumes: old-crd
      steps: >-
        Apply the CRDs that belong to this release of the operator. Helm does not upgrade CRDs. If they match, the value that is
        written is wrong.
  examples: ['.spec.size: field not declared in schema']
  counterExamples: ['Service "a" is invalid: spec.ports: Required value']

- id: initial-list-failed
  source: kube-rs/kube, kube-runtime/src/watcher.rs.
  pattern: '(?:InitialListFailed|failed to perform initial object list).*(?:404|[Nn]ot ?[Ff]ound)'
  meaning: The API server does not serve a kind that the controller watches. Its CRD is probably not installed
  remedies:
    - title: install the CRDs
      risk: safe
      steps: Apply the CRDs that belong to this release of the operator. Helm does not upgrade CRDs.
  examples: ['failed to perform initial object list: ApiError: 404 page not found']
  counterExamples: ['failed to perform initial object list: connection refused']

- id: undecodable
  source: FasterXML/jackson-databind, and serde-rs/serde.
  pattern: 'UnrecognizedPropertyException|MismatchedInputException|InvalidFormatException|Failed to deserialize|(?:missing field|unknown variant) `'
  meaning: An object has a field that the operator cannot decode. That can stop it for every object of the kind
  remedies:
    - title: correct the object
      risk: safe
      steps: Correct the field that the error names. Then restart the controller, if its watch has ended.
  examples: ['Error deserializing response: missing field `size`']
  counterExamples: ['the size field is missing']

- id: status-not-found
  source: kubernetes/client-go, rest/request.go.
  pattern: 'could not find the requested resource \((?:put|patch) [\w-]+\.\w'
  meaning: If that is a write of the status, the CRD probably has no status subresource
  remedies:
    - title: match the CRD
      risk: safe
      assumes: old-crd
      steps: Apply the CRDs that belong to this release of the operator. Helm does not upgrade CRDs.
  examples: ['the server could not find the requested resource (put stores.example.com main)']
  counterExamples: ['the server could not find the requested resource (get pods a)']

- id: not-in-scheme
  source: kubernetes/apimachinery, pkg/runtime/error.go.
  pattern: 'no kind is registered for the type ([\w.]+)|no kind \\*"(\w+)\\*" is registered for version'
  meaning: The program's scheme lacks $1$2
  remedies:
    - title: change the code
      risk: safe
      steps: Call AddToScheme of that API group before the manager is created.
  examples: ['no kind is registered for the type v1.Route in scheme']
  counterExamples: ['no matches for kind "Route"']

- id: no-index
  source: kubernetes-sigs/controller-runtime, pkg/cache/internal/cache_reader.go.
  pattern: 'Index with name field:(\S+) does not exist'
  meaning: The controller lists by the field $1, for which its cache has no index
  remedies:
    - title: change the code
      risk: safe
      steps: Call mgr.GetFieldIndexer().IndexField for it before the manager starts.
  examples: ['Index with name field:spec.owner does not exist']
  counterExamples: ['index orders does not exist']

- id: cache-not-started
  source: kubernetes-sigs/controller-runtime, pkg/cache/informer_cache.go.
  pattern: 'the cache is not started, can not read objects'
  meaning: The program reads through the manager's client before the manager runs
  remedies:
    - title: change the code
      risk: safe
      steps: Use mgr.GetAPIReader() for reads during the setup.
  examples: ['the cache is not started, can not read objects']
  counterExamples: ['the cache has started']

- id: create-with-version
  source: kubernetes/apiserver, pkg/storage/etcd3/store.go.
  pattern: 'resourceVersion should not be set on objects to be created'
  meaning: The controller creates an object from one that it has read
  remedies:
    - title: change the code
      risk: safe
      steps: Create from a new object, or clear resourceVersion and uid first.
  examples: ['resourceVersion should not be set on objects to be created']
  counterExamples: ['too old resource version']

- id: update-without-version
  source: kubernetes/apiserver, pkg/registry/generic/registry/store.go.
  pattern: 'resourceVersion: Invalid value: 0(?:x0)?: must be specified for an update'
  meaning: The controller updates an object that it has not read
  remedies:
    - title: change the code
      risk: safe
      steps: Get the object and change that, or use controllerutil.CreateOrPatch.
  examples: ['metadata.resourceVersion: Invalid value: 0x0: must be specified for an update']
  counterExamples: ['resourceVersion: 12']

- id: no-storage-class
  source: kubernetes/kubernetes, pkg/controller/volume/persistentvolume.
  pattern: 'no persistent volumes available for this claim and no storage class is set'
  meaning: The PVC has no StorageClass, usually because the cluster has no default one
  remedies:
    - title: set a StorageClass
      risk: safe
      steps: >-
        Make one StorageClass the default, or create a PersistentVolume that fits. For new PVCs, you can name a class in the owner's
        spec.
  examples: ['no persistent volumes available for this claim and no storage class is set']
  counterExamples: ['waiting for first consumer to be created before binding']

- id: no-provisioner
  source: kubernetes/kubernetes, pkg/controller/volume/persistentvolume.
  pattern: '(?i)waiting for a volume to be created,? either by (?:the )?external provisioner ["'']([^"'']+)'
  remedies:
    - title: check the provisioner
      risk: safe
      steps: Check that the provisioner $1 is installed and runs, and read its log.
  examples: ['Waiting for a volume to be created either by the external provisioner ''disk.example.com''']
  counterExamples: ['waiting for first consumer to be created before binding']

- id: no-expansion
  source: kubernetes/kubernetes, plugin/pkg/admission/storage/persistentvolume/resize.
  pattern: 'only dynamically provisioned pvc can be resized'
  meaning: The StorageClass of the PVC does not allow it to grow
  remedies:
    - title: allow expansion
      risk: safe
      steps: Set allowVolumeExpansion on the StorageClass if its driver supports that, or undo the change of the size.
  examples: ['only dynamically provisioned pvc can be resized']
  counterExamples: ['the volume was resized']

- id: no-shrinking
  source: kubernetes/kubernetes, pkg/apis/core/validation.
  pattern: 'field can not be less than (?:previous value|status\.capacity)'
  meaning: A PVC cannot shrink
  remedies:
    - title: undo the change
      risk: safe
      steps: Ask for at least the size that the PVC has now.
  examples: ['Forbidden: field can not be less than previous value']
  counterExamples: ['must not be less than 0']

- id: port-taken
  source: kubernetes/kubernetes, pkg/registry/core/service.
  pattern: 'provided (?:port|IP) is already allocated'
  meaning: Another Service has that node port or address
  remedies:
    - title: choose another
      risk: safe
      steps: Choose another, or leave it out so that Kubernetes chooses.
  examples: ['Invalid value: 30080: provided port is already allocated']
  counterExamples: ['address already in use']

- id: still-terminating
  source: kubernetes/apiserver, pkg/registry/generic/registry/store.go.
  pattern: 'object is being deleted: .* already exists'
  meaning: An older object of that name is still terminating
  remedies:
    - title: end that deletion
      risk: safe
      steps: Run diagnose on that object to see what it waits for.
  examples: ['object is being deleted: pods "a" already exists']
  counterExamples: ['pods "a" already exists']

- id: rate-limited
  source: kubernetes/client-go, rest/request.go.
  pattern: 'client rate limiter Wait returned an error'
  meaning: The request ran out of time in the controller's own rate limiter
  remedies:
    - title: raise the rate
      risk: safe
      steps: Raise the QPS and the burst of the controller's client, or the timeout of a reconcile.
  examples: ['client rate limiter Wait returned an error: context deadline exceeded']
  counterExamples: ['429 Too Many Requests']

- id: panic
  source: kubernetes-sigs/controller-runtime, pkg/internal/controller/controller.go.
  pattern: 'panic: .*\[recovered\]|invalid memory address or nil pointer dereference'
  meaning: The controller panics, often on an optional field that is not set
  remedies:
    - title: report the panic
      risk: safe
      steps: Find the line in the stack trace of the log. Until the code is fixed, set the field that it reads.
  examples: ['panic: runtime error: index out of range [recovered]']
  counterExamples: ['recovered from the outage']
