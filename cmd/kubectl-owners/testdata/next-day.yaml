# A Lease shows when files were saved: a day after the objects of the scripts were created.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: node, namespace: kube-node-lease, uid: lease}
spec: {renewTime: "2020-01-02T00:00:00.000000Z"}
