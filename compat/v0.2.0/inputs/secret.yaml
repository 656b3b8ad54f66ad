{apiVersion: v1, kind: Secret, metadata: {name: tls, namespace: default, uid: tls}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: default, uid: web}, spec: {containers: [{name: web, envFrom: [{secretRef: {name: tls}}]}]}}
