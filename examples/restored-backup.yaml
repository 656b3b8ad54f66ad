# A database was restored from a backup, and got a new UID. Its password still holds the old one,
# so the collector deletes the Secret and leaves no Event.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.db.example.com
spec:
  group: db.example.com
  scope: Namespaced
  names: {kind: Database, plural: databases, singular: database}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: db.example.com/v1
kind: Database
metadata:
  name: orders
  namespace: shop
  uid: e2a6c8f4-0d17-4a93-b6e1-7f4c9d20a358
---
apiVersion: v1
kind: Secret
metadata:
  name: orders-password
  namespace: shop
  uid: 47b0d5e9-c3a8-4126-9e7d-b81f6a3c05d2
  ownerReferences:
  - apiVersion: db.example.com/v1
    kind: Database
    name: orders
    uid: 0f93b7a1-58de-4c24-8a60-3e1d7c9b62f5
    controller: true
    blockOwnerDeletion: true
