# A Database whose status shows nothing, and its operator, as a support bundle holds them.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: databases.data.example.com, uid: 0d6c1a52-3f0e-4b7a-8a11-52c9e7d4b601}
spec:
  group: data.example.com
  scope: Namespaced
  names: {kind: Database, plural: databases}
  versions: [{name: v1, served: true, subresources: {status: {}}}]
---
apiVersion: data.example.com/v1
kind: Database
metadata: {name: orders, namespace: orders, uid: 7e2b9c40-61d5-4f38-b0a7-3c84f15e9d02, generation: 4}
status: {observedGeneration: 3, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: db-operator}
rules: [{apiGroups: [data.example.com], resources: [databases, databases/status], verbs: ["*"]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: db-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: db-operator}
subjects: [{kind: ServiceAccount, namespace: data, name: db-operator}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db-operator, namespace: data, uid: c41f7a93-08be-4d62-9e5c-a6d0b23f8703}
spec: {template: {spec: {serviceAccountName: db-operator, containers: [{name: manager}]}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: db-operator-0
  namespace: data
  uid: 58a3e6d1-b742-4c09-86f3-1e97c5a0d404
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: db-operator, uid: c41f7a93-08be-4d62-9e5c-a6d0b23f8703, controller: true}
status: {phase: Running, containerStatuses: [{name: manager, state: {running: {}}}]}
