# The image of a Cache was changed. Its operator logged no error, and says Ready, but left the StatefulSet as it was.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: caches.cache.example.com, uid: 0b6c3d52-7a41-4f0e-9c55-1d2e8f7a6b01}
spec:
  group: cache.example.com
  scope: Namespaced
  names: {kind: Cache, plural: caches}
  versions: [{name: v1, served: true, storage: true, subresources: {status: {}}}]
---
apiVersion: cache.example.com/v1
kind: Cache
metadata:
  name: sessions
  namespace: web
  uid: 0b6c3d52-7a41-4f0e-9c55-1d2e8f7a6b02
  generation: 2
  creationTimestamp: "2026-02-20T08:00:00Z"
  managedFields:
  - {manager: kubectl-edit, operation: Update, time: "2026-03-02T08:50:00Z", fieldsV1: {"f:spec": {"f:image": {}}}}
  - {manager: cache-operator, operation: Update, subresource: status, time: "2026-03-02T08:50:00Z", fieldsV1: {"f:status": {}}}
spec: {image: "valkey:8.1"}
status:
  observedGeneration: 2
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sessions
  namespace: web
  uid: 0b6c3d52-7a41-4f0e-9c55-1d2e8f7a6b03
  creationTimestamp: "2026-02-20T08:00:01Z"
  ownerReferences:
  - {apiVersion: cache.example.com/v1, kind: Cache, name: sessions, uid: 0b6c3d52-7a41-4f0e-9c55-1d2e8f7a6b02, controller: true}
  managedFields:
  - {manager: cache-operator, operation: Update, time: "2026-02-20T08:00:01Z", fieldsV1: {"f:spec": {}}}
spec:
  template: {spec: {containers: [{name: cache, image: "valkey:8.0"}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cache-operator, namespace: web, uid: 0b6c3d52-7a41-4f0e-9c55-1d2e8f7a6b04}
spec:
  template: {spec: {serviceAccountName: cache-operator, containers: [{name: manager}]}}
---
apiVersion: v1
kind: Pod
metadata:
  name: cache-operator-5d7c9b-k2x8p
  namespace: web
  uid: 0b6c3d52-7a41-4f0e-9c55-1d2e8f7a6b05
  ownerReferences:
  - {apiVersion: apps/v1, kind: Deployment, name: cache-operator, uid: 0b6c3d52-7a41-4f0e-9c55-1d2e8f7a6b04, controller: true}
spec: {serviceAccountName: cache-operator}
status: {phase: Running, containerStatuses: [{name: manager, ready: true, state: {running: {}}}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: cache-operator, uid: 0b6c3d52-7a41-4f0e-9c55-1d2e8f7a6b06}
rules:
- {apiGroups: [cache.example.com], resources: [caches, caches/status, caches/finalizers], verbs: [get, list, watch, update]}
- {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, watch, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cache-operator, uid: 0b6c3d52-7a41-4f0e-9c55-1d2e8f7a6b07}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cache-operator}
subjects: [{kind: ServiceAccount, namespace: web, name: cache-operator}]
---
# A Node's heartbeat shows when the objects were saved.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: node-1, namespace: kube-node-lease, uid: 0b6c3d52-7a41-4f0e-9c55-1d2e8f7a6b08}
spec: {renewTime: "2026-03-02T09:30:00.000000Z"}
