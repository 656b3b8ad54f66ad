apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: stores.example.com, uid: crd}
spec: {group: example.com, names: {kind: Store, plural: stores}, versions: [{name: v1, served: true, subresources: {status: {}}}]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: plains.example.com, uid: crd2}
spec: {group: example.com, names: {kind: Plain, plural: plains}, versions: [{name: v1, served: true}]}
