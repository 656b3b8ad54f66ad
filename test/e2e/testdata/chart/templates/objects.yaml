apiVersion: example.com/v1
kind: Cart
metadata: {name: cart}
---
apiVersion: v1
kind: Secret
metadata: {name: password}
---
apiVersion: v1
kind: Secret
metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: hook, labels: {app.kubernetes.io/managed-by: Helm}, annotations: {helm.sh/hook: pre-install}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Namespace }}-elsewhere", namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "{{ .Release.Namespace }}-role"}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db, app.kubernetes.io/managed-by: Helm}}
    spec: {containers: [{name: main, image: example.com/db}]}
  volumeClaimTemplates:
    - metadata: {name: data, labels: {app.kubernetes.io/managed-by: Helm}}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Secret
metadata: {name: other-policy, annotations: {helm.sh/resource-policy: delete}}
---
apiVersion: v1
kind: Secret
metadata: {name: unmarked}
stringData: {key: made-up}
---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Secret
    metadata: {name: in-a-list, annotations: {helm.sh/resource-policy: keep}}
