package analysis

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// Wiring is the watches of one controller.
type Wiring struct {
	// For is the type that it reconciles.
	For *kinds.Type
	// Watches starts with that of For, unless the wiring is only assumed.
	Watches []Watch
}

// Method is the builder's method that sets up a watch.
type Method string

// The methods.
const (
	For     Method = "For"
	Owns    Method = "Owns"
	Watches Method = "Watches"
)

// Watch is diagnose.Watch with its type resolved.
type Watch struct {
	Method                             Method
	Type                               *kinds.Type
	Predicate                          func(event string, o *unstructured.Unstructured) (bool, error)
	GenerationChanged, MatchEveryOwner bool
	Map                                func(context.Context, *unstructured.Unstructured, []*unstructured.Unstructured) ([]types.NamespacedName, error)
}

func (w Watch) String() string { return string(w.Method) + "(" + w.Type.Kind + ")" }
