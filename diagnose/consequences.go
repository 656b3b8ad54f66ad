package diagnose

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/collector"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/enqueue"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
)

// siblings returns the edges of the list that holds e: metadata's, or one claim template's.
func siblings(e *graph.Edge) []*graph.Edge {
	edges, template := make([]*graph.Edge, 0, len(e.Dependent.Owners)), e.Template()
	for i := range e.Dependent.Owners {
		if other := &e.Dependent.Owners[i]; other.Template() == template {
			edges = append(edges, other)
		}
	}
	return edges
}

// fate returns what is at stake for e's dependent, and what the collector does.
func (p *pass) fate(e *graph.Edge) (fate, action string) {
	n, edges := e.Dependent, siblings(e)
	it := "it"
	if e.Template() != nil {
		it = "each new claim"
	}
	switch {
	case slices.ContainsFunc(edges, func(e *graph.Edge) bool { return e.State == graph.Invalid }):
		return "would be refused by the API server", "never sees " + it
	case !n.Type.Collected:
		return "has a reference that has no effect", "ignores objects of this type"
	case n.Terminating() && e.Template() == nil:
		return "is terminating with a broken reference", "leaves it alone: it is already terminating"
	}
	var standings []collector.Standing
	for _, sibling := range edges {
		standings = append(standings, standingOf(sibling))
	}
	fate, action = describeAction(collector.Judge(standings), e, it)
	if e.Template() != nil {
		fate = "makes claims that " + fate
	}
	return fate, action
}

func describeAction(action collector.Action, e *graph.Edge, it string) (string, string) {
	switch action {
	case collector.Freeze:
		if e.Lookup != graph.Unresolvable {
			return "will never be collected", "would act, but another reference keeps " + it + " frozen"
		}
		does := "never collects " + it + " (frozen)"
		if slices.ContainsFunc(siblings(e), func(other *graph.Edge) bool { return other.Blocks() && other.Owner != nil }) {
			does += "; a foreground deletion of its owner never ends"
		}
		return "will never be collected", does
	case collector.Delete:
		return "will be deleted by the collector", "deletes " + it
	case collector.Strip:
		if e.Lookup == graph.Solid {
			break
		}
		if slices.ContainsFunc(siblings(e), func(other *graph.Edge) bool { return other.Lookup == graph.Solid && other.UID == e.UID }) {
			return "will lose its owner", "strips this reference and the correct one with the same UID, and keeps " + it
		}
		return "will lose a reference", "strips the reference; another owner keeps " + it
	case collector.Undecided:
		return "may be deleted by the collector", "deletes " + it + ", unless an owner that could not be checked exists"
	}
	if e.Lookup == graph.Unseen {
		return "may be deleted by the collector", "asks another URL for the owner, and may delete or freeze " + it
	}
	return "will not wake the owner's controller", "resolves the reference, and treats " + it + " normally"
}

// ownerType returns the type whose controller e should wake. For a kind that is not known it is a
// stand-in, which has no served version unless that is only our blindness.
func (p *pass) ownerType(e *graph.Edge) *kinds.Type {
	if t := meantType(e); t != nil {
		return t
	}
	written := e.Mapping.Written
	t := &kinds.Type{GroupKind: written.GroupKind(), Version: written.Version, Namespaced: true}
	if e.Mapping.Fit == kinds.Undecided {
		t.Versions = []string{written.Version}
	}
	return t
}

// handler returns a bare EnqueueRequestForOwner for t.
func (p *pass) handler(t *kinds.Type) enqueue.Handler {
	return enqueue.Handler{Release: p.release(), Owner: t.GroupKind, Map: func(version string) (bool, bool) {
		return t.Namespaced, version == "" && t.Versions != nil || slices.Contains(t.Versions, version) || t.Inferred && !p.Catalog.Complete
	}}
}

// handling is one run of a handler: over the list of references that starts with first.
type handling struct {
	first   *graph.Edge
	owner   schema.GroupKind
	version string
}

// step returns what the owner's controller does with e.
func (p *pass) step(e *graph.Edge) (enqueue.Step, *Request) {
	edges, t := siblings(e), p.ownerType(e)
	key := handling{edges[0], t.GroupKind, t.Version}
	steps := p.handled[key]
	if steps == nil {
		refs := make([]metav1.OwnerReference, len(edges))
		for i, sibling := range edges {
			refs[i] = sibling.API()
		}
		if steps = p.handler(t).Handle(e.Dependent.Namespace, refs); len(steps) > 1 { // Its siblings will ask too.
			p.handled[key] = steps
		}
	}
	step := steps[slices.Index(edges, e)]
	if step.Verdict != enqueue.Sent || e.State == graph.Invalid {
		return step, nil
	}
	return step, &Request{Kind: t.Kind, Namespace: step.Request.Namespace, Name: step.Request.Name}
}

func (p *pass) controllerDoes(e *graph.Edge) string {
	step, request := p.step(e)
	switch {
	case e.State == graph.Invalid:
		return "its write fails with 422"
	case request == nil:
		return "gets no request: " + whyNotSent(step.Verdict)
	case e.Owner != nil && e.Owner.Name == request.Name && e.Owner.Namespace == request.Namespace:
		return fmt.Sprintf("gets the request %s as usual", request)
	case e.Namesake != nil && e.State == graph.Recreated:
		return fmt.Sprintf("gets the request %s as usual, because it ignores UIDs", request)
	case e.Namesake != nil:
		return fmt.Sprintf("gets the request %s, which is another object", request)
	}
	return fmt.Sprintf("gets the request %s, which finds nothing", request)
}

func whyNotSent(v enqueue.Verdict) string {
	switch v {
	case enqueue.NotController:
		return "Owns follows only the controller reference"
	case enqueue.OtherKind:
		return "the kind differs from the one it watches for"
	case enqueue.OtherGroup:
		return "the group differs from the one it watches for"
	case enqueue.Dropped:
		return "the handler gave up at another reference, which it could not map"
	}
	return "the handler cannot map the reference"
}

func admissionDoes(e *graph.Edge) string {
	switch {
	case e.State == graph.Invalid:
		return "validation refuses it from everyone"
	case !e.Blocks():
		return "accepts it: only blocking references are mapped"
	case !e.Mapping.Maps():
		return `refuses it from non-admins, where enforced ("cannot find RESTMapping")`
	}
	return "accepts it: it does not look for the owner"
}

// drawGraph lists the references of named objects, and otherwise those with a finding.
func (p *pass) drawGraph() {
	named := p.Query.Named()
	for e := range p.Edges() {
		if named || p.flagged[e] {
			p.report.References = append(p.report.References, p.referenceOf(e))
		}
	}
	slices.SortStableFunc(p.report.References, func(a, b Reference) int { return compareObjects(a.Dependent, b.Dependent) })
	for i := 0; named && i < len(p.Targets); i++ {
		p.report.Targets = append(p.report.Targets, objectOf(p.Targets[i]))
	}
}

func (p *pass) referenceOf(e *graph.Edge) Reference {
	r := Reference{Dependent: objectOf(e.Dependent), State: ownergraph.State(e.State), Controller: e.Controls(), Blocking: e.Blocks()}
	if e.Owner != nil {
		r.Owner = objectOf(e.Owner)
	} else {
		r.Owner = Object{APIVersion: text.Clip(e.APIVersion), Kind: e.Kind, Name: e.Name, UID: e.UID}
		if t := meantType(e); t == nil || t.Namespaced {
			r.Owner.Namespace = e.Dependent.Namespace
		}
	}
	if t := e.Template(); t != nil {
		r.ClaimTemplate = t.Name
	}
	_, r.Request = p.step(e)
	return r
}
