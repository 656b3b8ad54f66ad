{apiVersion: v1, kind: ConfigMap, metadata: {name: owner, uid: a}}
---
{apiVersion: v1, kind: Secret, metadata: {name: key, uid: b, ownerReferences: [{apiVersion: v1, kind: configmap, name: owner, uid: a}]}}
