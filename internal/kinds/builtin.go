package kinds

import (
	_ "embed"
	"encoding/json"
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
