package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/mod/semver"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/enqueue"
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

// wiring is a Controller with its types resolved.
type wiring struct {
	owner   *kinds.Type
	sources []eventSource // For comes first
}

type eventSource struct {
	Watch
	verb string // "For", "Owns" or "Watches"
	typ  *kinds.Type
}

func (s eventSource) String() string { return s.verb + "(" + s.typ.Kind + ")" }

// wire checks c, and returns nil if it names no For type.
func wire(c Controller, catalog *kinds.Catalog) (*wiring, error) {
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
	w := &wiring{}
	add := func(verb string, watches ...Watch) error {
		for _, watch := range watches {
			t, err := catalog.Parse(watch.Type)
			if err == nil && verb == "Watches" && watch.Map == nil {
				err = fmt.Errorf("%s has no map function", watch.Type)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", verb, err)
			}
			w.sources = append(w.sources, eventSource{watch, verb, t})
		}
		return nil
	}
	if err := cmp.Or(add("For", c.For), add("Owns", c.Owns...), add("Watches", c.Watches...)); err != nil {
		return nil, err
	}
	w.owner = w.sources[0].typ
	return w, nil
}

func (p *pass) release() enqueue.Release { return enqueue.Release(p.opts.Controller.Release) }
