{apiVersion: v1, kind: Pod, metadata: {name: web-a, namespace: shop, uid: p, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: r}]}}
