apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: storageclusters.storage.example.com
spec:
  group: storage.example.com
  scope: Namespaced
  names: {kind: StorageCluster, plural: storageclusters, singular: storagecluster}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: storage.example.com/v1
kind: StorageCluster
metadata:
  name: main
  namespace: storage
  uid: 5b1f0c52-7a3e-4c0d-9d55-0e6a1f3b7c21
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: monitors
  namespace: storage
  uid: 9c4e7d10-2b8f-4f61-a0c3-6d2e8b5a4f07
  ownerReferences:
  - apiVersion: v1
    kind: StorageCluster
    name: main
    uid: 5b1f0c52-7a3e-4c0d-9d55-0e6a1f3b7c21
    controller: true
    blockOwnerDeletion: true
data:
  endpoints: mon-a,mon-b,mon-c
---
apiVersion: v1
kind: Service
metadata:
  name: manager
  namespace: storage
  uid: 1d7a9e33-64c2-4b7e-8f19-c05b2a7d9e48
  ownerReferences:
  - apiVersion: storage.example.com/v1
    kind: StorageCluster
    name: main
    uid: 5b1f0c52-7a3e-4c0d-9d55-0e6a1f3b7c21
    controller: true
    blockOwnerDeletion: true
spec:
  clusterIP: None
