package analysis

import (
	"context"
	"errors"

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
	// Open is whether it may have more watches, or is not the only controller of For.
	Open bool
}

// ErrUnsure is what a predicate from source returns if its answer depends on more than the object.
var ErrUnsure = errors.New("its answer depends on more than this object")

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
	// SkipsFilter marks a map function that was seen not to repeat the test of For.
	SkipsFilter bool
	// Map is nil for a handler from source, which is not run.
	Map func(context.Context, *unstructured.Unstructured, []*unstructured.Unstructured) ([]types.NamespacedName, error)
}

func (w Watch) String() string { return string(w.Method) + "(" + w.Type.Kind + ")" }

// Followed reports whether the requests of the watch can be worked out.
func (w Watch) Followed() bool { return w.Method != Watches || w.Map != nil }
