package references

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/enqueue"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Request is a reconcile request, and the kind whose controller gets it.
type Request struct{ Kind, Namespace, Name string }

func (r Request) String() string { return r.Namespace + "/" + text.Clip(r.Name) }

// Delivery is what EnqueueRequestForOwner does with one reference.
type Delivery struct {
	Verdict enqueue.Verdict
	Request *Request // nil if none is sent
}

// OwnerType returns the type whose controller e should trigger. For a kind that is not known it is a
// stand-in, which has no served version unless the files leave that open.
func OwnerType(e *graph.Edge) *kinds.Type {
	if t := e.OwnerType(); t != nil {
		return t
	}
	written := e.Mapping.Written
	t := &kinds.Type{GroupKind: written.GroupKind(), Version: written.Version, Namespaced: true}
	if e.Mapping.Fit == kinds.Undecided {
		t.Versions = []string{written.Version}
	}
	return t
}

// handling is one run of a handler, over the list of references that starts with first.
type handling struct {
	first          *graph.Edge
	owner          schema.GroupVersionKind
	controllerOnly bool
}

type handlings map[handling][]enqueue.Step

// Deliver returns what the handler of a controller for owner does with e.
func Deliver(p *analysis.Pass, e *graph.Edge, owner *kinds.Type, controllerOnly bool) Delivery {
	siblings, index := e.Siblings()
	handle := func() []enqueue.Step {
		refs := make([]metav1.OwnerReference, len(siblings))
		for i := range siblings {
			refs[i] = siblings[i].API()
		}
		mapper := func(version string) (namespaced, ok bool) {
			return owner.Namespaced, version == "" && owner.Versions != nil || slices.Contains(owner.Versions, version) || owner.Inferred && !p.Graph.Catalog.Complete
		}
		return enqueue.Handler{Release: p.Release, Owner: owner.GroupKind, ControllerOnly: controllerOnly, Map: mapper}.Handle(e.Dependent.Namespace, refs)
	}
	var step enqueue.Step
	if len(siblings) == 1 { // Most lists are not worth remembering.
		step = handle()[0]
	} else {
		step = analysis.Memo[handlings](p, handling{&siblings[0], owner.WithVersion(owner.Version), controllerOnly}, handle)[index]
	}
	if step.Verdict != enqueue.Sent {
		return Delivery{Verdict: step.Verdict}
	}
	return Delivery{Request: &Request{owner.Kind, step.Request.Namespace, step.Request.Name}}
}
