{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: op, uid: r}, rules: [{apiGroups: [example.com], resources: [stores, stores/status, plains], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: op, uid: b}, roleRef: {kind: ClusterRole, name: op}, subjects: [{kind: ServiceAccount, namespace: system, name: op}]}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: operator, namespace: system, uid: d}, spec: {template: {spec: {serviceAccountName: op, containers: [{name: manager}]}}}}
---
apiVersion: v1
kind: Pod
metadata: {name: operator-6d9f7c-x2k4p, namespace: system, uid: p, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: operator, uid: d}]}
spec: {serviceAccountName: op}
status: {phase: Running, containerStatuses: [{name: manager, state: {running: {}}}]}
