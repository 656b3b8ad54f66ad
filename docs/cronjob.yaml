# A nightly sweep. The Job fails on an error or on anything unchecked, and its log holds the report.
apiVersion: v1
kind: Namespace
metadata:
  name: owners
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sweep
  namespace: owners
---
# Any type can own or be owned, so the sweep lists them all. Do not add get: on "*" it also
# allows pods/exec and nodes/proxy.
# The plugin asks only for the metadata of Secrets, but RBAC cannot say so: this account's token
# can read them whole. Guard it, or name the types here and in --resources.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: owners-sweep
rules:
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [list]
# The logs of controllers say why an object with a symptom is not working.
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
---
# For all that diagnose can read about a named object. Nothing here is bound to it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: owners-diagnose
rules:
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
- apiGroups: [""]
  resources: [pods/proxy]
  verbs: [get]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: owners-sweep
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: owners-sweep}
subjects:
- {kind: ServiceAccount, namespace: owners, name: sweep}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: sweep
  namespace: owners
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          serviceAccountName: sweep
          restartPolicy: Never
          containers:
          - name: sweep
            # No image is published. The binary is static: copy it into an empty image of your own.
            image: example.com/kubectl-owners:0.3.0
            command: [/kubectl-owners]
            args: [diagnose, --all-namespaces]
            resources:
              requests: {cpu: 100m, memory: 128Mi}
            securityContext:
              runAsNonRoot: true
              runAsUser: 65532
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities: {drop: [ALL]}
              seccompProfile: {type: RuntimeDefault}
