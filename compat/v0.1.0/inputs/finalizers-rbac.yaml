apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reports.db.example.com
spec:
  group: db.example.com
  scope: Namespaced
  names: {kind: Report, plural: reports}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: operator, namespace: shop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: db-operator}
rules:
- apiGroups: [db.example.com]
  resources: [databases, databases/status, reports]
  verbs: [get, list, watch, create, patch]
- apiGroups: [db.example.com]
  resources: [reports/finalizers]
  verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: db-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: db-operator}
subjects:
- {kind: ServiceAccount, namespace: shop, name: operator}
