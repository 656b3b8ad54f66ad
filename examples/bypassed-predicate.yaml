# Two controllers share the Consumer kind, and ours is meant to take only those on the cloud control
# plane. Its map function enqueues every member of a group. See wiring/gateway.yaml.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: consumers.gateway.example.com
spec:
  group: gateway.example.com
  scope: Namespaced
  names: {kind: Consumer, plural: consumers}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: consumergroups.gateway.example.com
spec:
  group: gateway.example.com
  scope: Namespaced
  names: {kind: ConsumerGroup, plural: consumergroups}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: gateway.example.com/v1
kind: ConsumerGroup
metadata: {name: premium, namespace: gateway, uid: 52e9d7a3-6b04-4f1c-a8e6-0d3b7c5f9214}
---
apiVersion: gateway.example.com/v1
kind: Consumer
metadata: {name: mobile, namespace: gateway, uid: 8f41c0b6-d925-47ea-93b8-e6a2570d1c4f}
spec: {controlPlane: cloud, groups: [premium]}
---
apiVersion: gateway.example.com/v1
kind: Consumer
metadata: {name: kiosk, namespace: gateway, uid: d03b8e57-14af-4c62-bf09-7a5e3c81d6b0}
spec: {controlPlane: on-premises, groups: [premium]}
