{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, uid: w}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: other, uid: o}}
---
{apiVersion: v1, kind: ConfigMap, data: {app: other}, metadata: {name: settings, uid: s, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: w}]}}
