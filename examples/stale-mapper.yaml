# The Tier CRD was installed an hour after the operator started, and the operator's cache has a
# static RESTMapper. See logs/stale-mapper.log.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tiers.policy.example.com
  creationTimestamp: 2026-03-02T12:00:00Z
spec:
  group: policy.example.com
  scope: Cluster
  names: {kind: Tier, plural: tiers}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: operator, namespace: policy, uid: 0d7a52c4-61be-4f38-9a07-c3e58b14d962}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: operator, namespace: policy, uid: b83f1e60-2c9d-47a5-8e14-75a0d6c3f2b9}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects:
- {kind: ServiceAccount, name: operator, namespace: policy}
---
apiVersion: v1
kind: Pod
metadata: {name: operator-0, namespace: policy, uid: 6c1e94d8-a370-4b5f-82dc-f4078b9e3a15}
spec:
  serviceAccountName: operator
  containers:
  - {name: manager, image: 'example.com/policy-operator:2'}
status:
  containerStatuses:
  - name: manager
    state:
      running: {startedAt: "2026-03-02T11:00:00Z"}
