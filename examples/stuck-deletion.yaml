# A foreground deletion waits for a finalizer two levels down, whose controller was uninstalled.
apiVersion: v1
kind: ConfigMap
metadata:
  name: release
  namespace: billing
  uid: a47d2c90-5e83-4f16-9b0a-c8e1f6374d52
  deletionTimestamp: "2026-03-02T09:00:00Z"
  finalizers: [foregroundDeletion]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: exporter
  namespace: billing
  uid: 19e6b3f8-c254-4d07-a6f3-2b90d8c4e71a
  deletionTimestamp: "2026-03-02T09:00:01Z"
  finalizers: [foregroundDeletion]
  ownerReferences:
  - {apiVersion: v1, kind: ConfigMap, name: release, uid: a47d2c90-5e83-4f16-9b0a-c8e1f6374d52, blockOwnerDeletion: true}
---
apiVersion: v1
kind: Secret
metadata:
  name: exporter-key
  namespace: billing
  uid: f5820a6d-97c1-43be-8d45-0e7c3a1b9f68
  deletionTimestamp: "2026-03-02T09:00:01Z"
  finalizers: [keys.example.com/revoke]
  managedFields:
  - manager: key-operator
    operation: Update
    apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1: {"f:metadata": {"f:finalizers": {".": {}, 'v:"keys.example.com/revoke"': {}}}}
  ownerReferences:
  - {apiVersion: v1, kind: ServiceAccount, name: exporter, uid: 19e6b3f8-c254-4d07-a6f3-2b90d8c4e71a, blockOwnerDeletion: true}
