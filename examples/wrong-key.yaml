# A cluster-scoped Provisioner owns a Service. Every object is valid, but the controller's handler
# puts the Service's namespace into the request. See logs/wrong-key.log.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: provisioners.channels.example.com
spec:
  group: channels.example.com
  scope: Cluster
  names: {kind: Provisioner, plural: provisioners}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: channels.example.com/v1
kind: Provisioner
metadata:
  name: kafka
  uid: 3a8c61f0-b7d2-49e5-8c14-5f90e2ab7d36
---
apiVersion: v1
kind: Service
metadata:
  name: dispatcher
  namespace: channels
  uid: c6f27b94-0e51-4a8d-b3c7-91d4e8a05f62
  ownerReferences:
  - apiVersion: channels.example.com/v1
    kind: Provisioner
    name: kafka
    uid: 3a8c61f0-b7d2-49e5-8c14-5f90e2ab7d36
    controller: true
    blockOwnerDeletion: true
spec:
  clusterIP: None
