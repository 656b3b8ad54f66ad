module example.com/operator

go 1.24

require sigs.k8s.io/controller-runtime v0.22.0
