# A TLS Secret was copied to another namespace with `kubectl get -o yaml`, reference and all.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: issuer
  namespace: certs
  uid: 7e25a0c6-91fb-4d38-b4a7-2c8e0f61d593
spec:
  selector:
    matchLabels: {app: issuer}
  template:
    metadata:
      labels: {app: issuer}
    spec:
      containers:
      - {name: issuer, image: 'example.com/issuer:1'}
---
apiVersion: v1
kind: Secret
metadata:
  name: wildcard-tls
  namespace: web
  uid: b8d14f72-3c09-4e5a-97b2-a6f0e4c18d3b
  ownerReferences:
  - apiVersion: apps/v1
    kind: Deployment
    name: issuer
    uid: 7e25a0c6-91fb-4d38-b4a7-2c8e0f61d593
    controller: true
