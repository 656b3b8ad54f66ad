// Package controller follows an event through a controller's predicates, handlers and mapper.
// A diagnosis and a simulation run the same trace, so each cause has one implementation.
package controller

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/references"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// Analyzer applies what is known of the controller's inside to the objects in scope.
var Analyzer = &analysis.Analyzer{
	Name:  "controller",
	Rules: []analysis.Rule{analysis.RequestNotSent, analysis.RequestWrongNamespace, analysis.PredicateBypassed, analysis.MapperStale},
	Run: func(ctx context.Context, p *analysis.Pass) error {
		switch {
		case p.Wiring != nil:
			traceWired(ctx, p)
		case mapperIsStatic(p) || p.Release.KeepsNamespace():
			traceAssumed(ctx, p)
		}
		return nil
	},
}

// The events.
const (
	Create = "create"
	Update = "update"
)

// Trigger is diagnose.Trigger.
type Trigger struct {
	Event           string
	OwnerType       string
	MatchEveryOwner bool
}

// Simulate follows an event on n, reports what is wrong on its way, and returns its steps and requests.
func Simulate(ctx context.Context, p *analysis.Pass, n *graph.Node, trigger Trigger) ([]Step, []references.Request, error) {
	p.Report(references.Findings(p, references.FaultyEdges(n))...)
	wirings, err := wiringsFor(p, n, trigger)
	if err != nil {
		return nil, nil, err
	}
	t := &eventTrace{pass: p, node: n, object: n.Object, event: trigger.Event, bypasses: newBypasses()}
	if p.Wiring != nil {
		if t.object, err = p.Read.Get(ctx, analysis.Need{What: n.String()}, source.KeyOf(n.Object), object.Full); err != nil {
			return nil, nil, nil
		}
	}
	for _, w := range wirings {
		t.follow(ctx, w)
	}
	if len(t.requests) == 0 && !t.uncertain {
		p.Report(t.notSent(cmp.Or(t.stop, stop{remedy: setReference, why: "it has no ownerReferences, so Owns cannot map it to an owner. " +
			"Only a controller of its own type gets the event (--owner-type " + n.Type.String() + ")"})))
	}
	p.Report(t.bypasses.findings()...)
	return t.steps, t.requests, nil
}

func owning(owner, dependent *kinds.Type, everyOwner bool) *analysis.Wiring {
	return &analysis.Wiring{For: owner, Watches: []analysis.Watch{{Method: analysis.Owns, Type: dependent, MatchEveryOwner: everyOwner}}}
}

// wiringsFor returns the described controller, or else one that Owns n for each kind of owner.
func wiringsFor(p *analysis.Pass, n *graph.Node, trigger Trigger) (wirings []*analysis.Wiring, err error) {
	if p.Wiring != nil {
		return []*analysis.Wiring{p.Wiring}, nil
	}
	for i := range n.References() {
		t := references.OwnerType(&n.Owners[i])
		if !slices.ContainsFunc(wirings, func(w *analysis.Wiring) bool { return w.For.GroupKind == t.GroupKind }) {
			wirings = append(wirings, owning(t, n.Type, trigger.MatchEveryOwner))
		}
	}
	if trigger.OwnerType == "" {
		return wirings, nil
	}
	t, err := p.Graph.Catalog.Parse(trigger.OwnerType)
	if t == n.Type && !slices.ContainsFunc(wirings, func(w *analysis.Wiring) bool { return w.For == t }) {
		return []*analysis.Wiring{{For: t, Watches: []analysis.Watch{{Method: analysis.For, Type: t}}}}, nil
	}
	return []*analysis.Wiring{owning(t, n.Type, trigger.MatchEveryOwner)}, err
}

// traceAssumed takes each owner's controller to watch its dependents.
func traceAssumed(ctx context.Context, p *analysis.Pass) {
	for e := range p.Graph.Edges() {
		// In a sweep, built-in owners other than Namespaces have Kubernetes' own controllers.
		if e.State == graph.Found && e.Template() == nil &&
			(p.Graph.Query.Named() || e.Owner.Type.Custom() || e.Dependent.Type.Custom() || e.Owner.Type.GroupKind == kinds.Namespace) {
			t := &eventTrace{pass: p, node: e.Dependent, object: e.Dependent.Object, event: Update}
			t.follow(ctx, owning(e.Owner.Type, e.Dependent.Type, true))
		}
	}
	if p.StaticMapper != nil && *p.StaticMapper && p.Graph.Query.Sweeps() {
		p.Report(unusedLateKinds(ctx, p)...)
	}
}

// traceWired follows an update of every watched object in scope.
func traceWired(ctx context.Context, p *analysis.Pass) {
	var watched []*graph.Node
	for _, n := range p.Graph.Scope {
		if slices.ContainsFunc(p.Wiring.Watches[1:], func(w analysis.Watch) bool { return w.Type == n.Type }) {
			watched = append(watched, n)
		}
	}
	slices.SortFunc(watched, graph.Compare)
	bypasses := newBypasses()
	for _, n := range watched {
		full := readFull(ctx, p, n)
		if full == nil {
			continue
		}
		t := &eventTrace{pass: p, node: n, object: full, event: Update, bypasses: bypasses}
		t.follow(ctx, p.Wiring)
		owned := slices.ContainsFunc(n.References(), func(e graph.Edge) bool { return e.State == graph.Found && e.Owner.Type == p.Wiring.For })
		if owned && len(t.requests) == 0 && !t.uncertain && t.stop.why != "" && !t.stop.intended {
			p.Report(t.notSent(t.stop))
		}
		if t.stop.generation { // Its creation still passes.
			(&eventTrace{pass: p, node: n, object: full, event: Create, bypasses: bypasses}).follow(ctx, p.Wiring)
		}
	}
	p.Report(bypasses.findings()...)
}

// readFull returns all of n, or nil. A sweep lists each type once.
func readFull(ctx context.Context, p *analysis.Pass, n *graph.Node) *object.Object {
	need := analysis.Need{What: "the events of " + n.Type.String()}
	if p.Graph.Query.Named() {
		o, _ := p.Read.Get(ctx, need, source.KeyOf(n.Object), object.Full)
		return o
	}
	return listFull(ctx, p, need, n.Type, p.Graph.Query.Namespace).byKey[source.KeyOf(n.Object)]
}

// fullList is the objects of one type, as predicates and map functions see them.
type fullList struct {
	all   []*unstructured.Unstructured
	byKey map[source.Key]*object.Object
	err   error
}

type fullLists map[source.Key]fullList

func listFull(ctx context.Context, p *analysis.Pass, need analysis.Need, t *kinds.Type, namespace string) fullList {
	if !t.Namespaced {
		namespace = ""
	}
	listing, err := p.Read.List(ctx, need, source.Selection{Type: t, Namespace: namespace, Depth: object.Full})
	return analysis.Memo[fullLists](p, source.Key{Type: t, Namespace: namespace}, func() fullList {
		l := fullList{byKey: map[source.Key]*object.Object{}, err: err}
		for _, o := range listing.Objects {
			u, err := o.Unstructured()
			l.all, l.byKey[source.KeyOf(o)], l.err = append(l.all, u), o, cmp.Or(l.err, err)
		}
		return l
	})
}
