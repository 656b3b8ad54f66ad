package graph

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// validate returns why the API server would refuse the reference, or nil.
func validate(e *Edge) error {
	var empty []string
	gv, err := schema.ParseGroupVersion(e.APIVersion)
	for _, field := range [...]struct{ name, value string }{{"apiVersion", e.APIVersion}, {"kind", e.Kind}, {"name", e.Name}, {"uid", string(e.UID)}} {
		if field.value == "" {
			empty = append(empty, field.name)
		}
	}
	switch {
	case empty != nil:
		return fmt.Errorf("%s must not be empty", text.List(empty, len(empty)))
	case err != nil || gv.Version == "":
		return fmt.Errorf("apiVersion %q must be VERSION or GROUP/VERSION", text.Clip(e.APIVersion))
	case gv.WithKind(e.Kind) == kinds.Event.WithVersion("v1"):
		return errors.New("a v1 Event may not be an owner")
	}
	if len(e.Dependent.Owners) == 1 || !e.Controls() {
		return nil
	}
	for i := range e.Index() {
		// The server merges identical references before it validates.
		if other := &e.Dependent.Owners[i]; other.Controls() && *other.Ref != *e.Ref && other.Template() == e.Template() {
			return fmt.Errorf("only one reference may be the controller, and %s already is", other.Ref)
		}
	}
	return nil
}

// route is where a reference's name leads. The garbage collector joins it to a URL path unchecked.
type route uint8

const (
	toObject    route = iota
	toNothing         // a 404
	toError           // any other failure
	toElsewhere       // another endpoint, which we will not call
)

// routeOf also returns the name of the object that is reached.
func routeOf(name string, t *kinds.Type) (string, route) {
	rest, inside := strings.CutPrefix(path.Join("/type", name), "/type/")
	object, subresource, _ := strings.Cut(rest, "/")
	switch {
	case rest == "/type" || strings.Contains(object, "%"):
		return "", toError
	case !inside:
		return "", toElsewhere
	case subresource == "" || subresource == "status" && slices.Contains(t.Subresources, subresource):
		return object, toObject
	case slices.Contains(t.Subresources, subresource):
		return "", toElsewhere
	}
	return "", toNothing
}
