package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/mod/semver"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// Controller describes the inside of a controller, which cannot be seen from a cluster. The zero
// value is a controller on the newest controller-runtime that Owns each dependent.
type Controller struct {
	// Release is the version of controller-runtime, such as "v0.14.6".
	Release string
	// Mapper is the kind of its RESTMapper. The zero value is the manager's default in Release.
	Mapper Mapper
	// For, Owns and Watches are as in controller-runtime's builder. For is required with the other two.
	For     Watch
	Owns    []Watch
	Watches []Watch
}

// Mapper is a kind of RESTMapper.
type Mapper string

// The kinds.
const (
	DynamicMapper Mapper = "dynamic" // it looks again for a kind that it does not know
	StaticMapper  Mapper = "static"  // it knows only what was served when the controller started
)

// Watch is one source of events.
type Watch struct {
	// Type is as kubectl takes it.
	Type string
	// Predicate is nil to pass every event. An error leaves the answer unchecked.
	Predicate func(Event) (bool, error)
	// GenerationChanged adds GenerationChangedPredicate.
	GenerationChanged bool
	// MatchEveryOwner is for Owns.
	MatchEveryOwner bool
	// Map is for Watches. candidates are the objects of the For type, in the object's namespace if
	// both are namespaced. Requests that come with an error count, and the rest is unchecked.
	Map func(ctx context.Context, object *unstructured.Unstructured, candidates []*unstructured.Unstructured) ([]types.NamespacedName, error)
}

// EventType is what happened to an object.
type EventType string

// The types.
const (
	Create EventType = "create"
	Update EventType = "update"
	Delete EventType = "delete"
)

// Event is what a predicate sees.
type Event struct {
	Type EventType
	// Object must not be changed. It has no managedFields and, if a Secret, no body and no annotations.
	Object *unstructured.Unstructured
}

// wiring checks c and resolves its types. It returns nil if c has no For.
func (c Controller) wiring(catalog *kinds.Catalog) (*analysis.Wiring, error) {
	switch {
	case c.Release != "" && !semver.IsValid(c.Release):
		return nil, fmt.Errorf("%q is not a version of controller-runtime, such as v0.14.6", c.Release)
	case c.Mapper != "" && c.Mapper != DynamicMapper && c.Mapper != StaticMapper:
		return nil, fmt.Errorf("unknown mapper %q", c.Mapper)
	case c.For.Type == "" && len(c.Owns)+len(c.Watches) > 0:
		return nil, errors.New("a controller with Owns or Watches needs For")
	case c.For.Type == "":
		return nil, nil
	}
	w := &analysis.Wiring{}
	add := func(method analysis.Method, watches ...Watch) error {
		for _, watch := range watches {
			t, err := catalog.Parse(watch.Type)
			if err == nil && method == analysis.Watches && watch.Map == nil {
				err = fmt.Errorf("%s has no map function", watch.Type)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", method, err)
			}
			resolved := analysis.Watch{Method: method, Type: t, GenerationChanged: watch.GenerationChanged, MatchEveryOwner: watch.MatchEveryOwner, Map: watch.Map}
			if watch.Predicate != nil {
				resolved.Predicate = func(event string, o *unstructured.Unstructured) (bool, error) {
					return watch.Predicate(Event{EventType(event), o})
				}
			}
			w.For, w.Watches = cmp.Or(w.For, t), append(w.Watches, resolved)
		}
		return nil
	}
	return w, cmp.Or(add(analysis.For, c.For), add(analysis.Owns, c.Owns...), add(analysis.Watches, c.Watches...))
}
