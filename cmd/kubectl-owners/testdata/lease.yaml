# A Lease shows when files were saved: one minute after the objects of the scripts were created.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: node, namespace: kube-node-lease, uid: lease}
spec: {renewTime: "2020-01-01T00:01:00.000000Z"}
