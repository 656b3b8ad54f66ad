package kinds

import (
	_ "embed"
	"encoding/json"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// builtinJSON is a default API server's discovery. `make generate` rewrites it.
//
//go:embed builtin.json
var builtinJSON []byte

// Builtin returns the kinds that Kubernetes serves by default, for use without a server.
var Builtin = sync.OnceValue(func() *Catalog {
	var lists []*metav1.APIResourceList
	if err := json.Unmarshal(builtinJSON, &lists); err != nil {
		panic(err)
	}
	return New(Discovery{Lists: lists})
})

// Custom reports whether t is outside the groups that Kubernetes serves by default.
func (t *Type) Custom() bool { return !Builtin().HasGroup(t.Group) }

// HasGeneration reports whether every release of Kubernetes sets metadata.generation on objects of t.
func (t *Type) HasGeneration() bool {
	return t.Kind == "ReplicationController" || !slices.Contains([]string{
		"", "apiregistration.k8s.io", "autoscaling", "certificates.k8s.io", "coordination.k8s.io", "node.k8s.io", "rbac.authorization.k8s.io", "storage.k8s.io",
	}, t.Group)
}
