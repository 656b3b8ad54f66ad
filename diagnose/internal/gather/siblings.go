package gather

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/deletion"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// This file reads a few other objects of a subject's kind.

// mostSiblings bounds those that are read whole. The rest are known by their metadata.
const mostSiblings = 6

// siblingsOf chooses by metadata: first those that a controller has worked on, and those of the same namespace.
func (g *gatherer) siblingsOf(o *object.Object) []*graph.Node {
	isHandled := func(n *graph.Node) bool {
		return slices.ContainsFunc(n.Finalizers, deletion.IsOperators) || o.Type.Custom() && n.HasDependents()
	}
	distance := func(n *graph.Node) (d int) {
		if !isHandled(n) {
			d += 2
		}
		if n.Namespace != o.Namespace {
			d++
		}
		return d
	}
	var nodes []*graph.Node
	for _, n := range g.index().byType[o.Type] {
		// Objects of a built-in kind have little in common, unless one operator has marked them.
		isComparable := o.Type.Custom() || o.Type.GroupKind == kinds.Ingress || isHandled(n) && len(o.Refs) == 0
		if n.UID != o.UID && n.Stored() && !n.Terminating() && isComparable {
			nodes = append(nodes, n)
		}
	}
	slices.SortFunc(nodes, func(a, b *graph.Node) int { return cmp.Or(distance(a)-distance(b), graph.Compare(a, b)) })
	return nodes[:min(len(nodes), mostSiblings)]
}

func (g *gatherer) readSiblings(ctx context.Context, s *evidence.Subject) {
	if s.Role != evidence.Named && !s.Untouched() {
		return
	}
	for _, o := range g.readOptional(ctx, g.siblingsOf(s.Object)) {
		s.Siblings = append(s.Siblings, g.describe(o, evidence.Sibling))
	}
	if finalizer, _ := s.FinalizerOfSiblings(); finalizer != "" && s.Controller == nil {
		if found, kind, ok := workload.OfFinalizer(ctx, g.Pass, s.Siblings[0].Object, finalizer); ok && len(found.Candidates) > 0 {
			c := &controller{found: found, kind: kind, best: found.Best(ctx, g.Pass)}
			c.logs = c.best.Logs(ctx, g.Pass)
			s.Controller, s.Log = g.describeController(ctx, s, c), g.rhythm(ctx, s, c.logs)
		}
	}
}

// readCounterparts reads what a working sibling names in place of the first few inputs of a named object.
func (g *gatherer) readCounterparts(ctx context.Context, s *evidence.Subject) {
	const most = 3
	if s.Role != evidence.Named || !s.Type.Custom() || s.Ready && !s.HasSymptom() && len(s.Errors()) == 0 && s.Log.Loop == nil {
		return
	}
	var links []*evidence.Link
	var keys []source.Key
	for _, link := range s.Links {
		if link.Relation != evidence.Names || link.To == nil || len(links) == most {
			continue
		}
		for _, other := range s.Siblings {
			key := source.Key{Type: link.To.Type, Name: other.Value(link.Field)}
			if key.Type.Namespaced {
				key.Namespace = other.Namespace
			}
			isName := len(validation.IsDNS1123Subdomain(key.Name)) == 0
			if other.Works() && isName && key != source.KeyOf(link.To.Object) {
				links, keys = append(links, link), append(keys, key)
				break
			}
		}
	}
	for i, got := range g.Read.GetAll(ctx, keys) {
		if got.Err == nil {
			links[i].Counterpart = g.describe(got.Object, evidence.Sibling)
		}
	}
}

// readOptional returns those of the nodes that could be read whole. They only add to what is known.
func (g *gatherer) readOptional(ctx context.Context, nodes []*graph.Node) (objects []*object.Object) {
	keys := make([]source.Key, len(nodes))
	for i, n := range nodes {
		keys[i] = source.KeyOf(n.Object)
	}
	for _, got := range g.Read.GetAll(ctx, keys) {
		if got.Err == nil {
			objects = append(objects, got.Object)
		}
	}
	return objects
}
