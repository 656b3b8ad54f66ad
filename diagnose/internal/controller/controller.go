// Package controller follows an event through a controller's predicates, handlers and mapper.
// A diagnosis and a simulation run the same trace, so each cause has one implementation.
package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"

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
		wired := p.Wired()
		for _, one := range wired {
			traceWired(ctx, one)
		}
		if len(wired) == 0 && (mapperIsStatic(p) || p.Release.KeepsNamespace()) {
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
	// Refusal, if set, says why the controller's account may not watch the object.
	Refusal string
}

// Simulate follows an event on n, reports what is wrong on its way, and returns its steps and requests.
func Simulate(ctx context.Context, p *analysis.Pass, n *graph.Node, trigger Trigger) ([]Step, []references.Request, error) {
	p.Report(references.Findings(p, references.FaultyEdges(n))...)
	wirings, err := wiringsFor(p, n, trigger)
	if err != nil {
		return nil, nil, err
	}
	passes := slices.DeleteFunc(p.Wired(), func(one *analysis.Pass) bool { return !slices.Contains(wirings, one.Wiring) })
	described := len(passes) > 0
	t := &eventTrace{pass: p, simulated: true, node: n, object: n.Object, event: trigger.Event, refusal: trigger.Refusal, bypasses: newBypasses()}
	if described {
		if t.object, err = p.Read.Get(ctx, analysis.Need{What: n.String()}, source.KeyOf(n.Object), object.Full); err != nil {
			return nil, nil, nil
		}
	}
	for i, w := range wirings {
		if described {
			t.pass = passes[i]
		}
		t.follow(ctx, w)
	}
	if !described && len(wirings) > 0 {
		p.Facts.Notes = append(p.Facts.Notes, fmt.Sprintf("This assumes that the controller calls %s, with no predicate. "+
			"A cluster does not show that. Give --source to read its watches.", wirings[0].Watches[0]))
	}
	if len(t.requests) == 0 && !t.uncertain && t.refusal == "" {
		p.Report(t.notSent(cmp.Or(t.stop, stop{remedy: mapToReaders(n.Type), unowned: true, why: "it has no ownerReferences, so Owns cannot map it to an owner. " +
			"Only a controller of its own type gets the event (--owner-type " + n.Type.String() + ")"})))
	}
	p.Report(t.bypasses.findings()...)
	return t.steps, t.requests, nil
}

func owning(owner, dependent *kinds.Type, everyOwner bool) *analysis.Wiring {
	return &analysis.Wiring{For: owner, Watches: []analysis.Watch{{Method: analysis.Owns, Type: dependent, MatchEveryOwner: everyOwner}}}
}

func reconciling(t *kinds.Type) *analysis.Wiring {
	return &analysis.Wiring{For: t, Watches: []analysis.Watch{{Method: analysis.For, Type: t}}}
}

// hasOwnController reports whether objects of t are as a rule reconciled for their own sake.
func hasOwnController(t *kinds.Type) bool {
	return t.Custom() || t.Group == "apps" || t.Group == "batch"
}

// wiringsFor returns the described controller, or else one that Owns n for each kind of owner, or else n's own.
func wiringsFor(p *analysis.Pass, n *graph.Node, trigger Trigger) (wirings []*analysis.Wiring, err error) {
	if p.Wiring != nil {
		return []*analysis.Wiring{p.Wiring}, nil
	}
	if len(p.Wirings) > 0 {
		return concerned(p, n, trigger)
	}
	for i := range n.References() {
		t := references.OwnerType(&n.Owners[i])
		if !slices.ContainsFunc(wirings, func(w *analysis.Wiring) bool { return w.For.GroupKind == t.GroupKind }) {
			wirings = append(wirings, owning(t, n.Type, trigger.MatchEveryOwner))
		}
	}
	if trigger.OwnerType == "" {
		if wirings == nil && hasOwnController(n.Type) {
			return []*analysis.Wiring{reconciling(n.Type)}, nil
		}
		return wirings, nil
	}
	t, err := p.Graph.Catalog.Parse(trigger.OwnerType)
	if t == n.Type && !slices.ContainsFunc(wirings, func(w *analysis.Wiring) bool { return w.For == t }) {
		return []*analysis.Wiring{reconciling(t)}, nil
	}
	return []*analysis.Wiring{owning(t, n.Type, trigger.MatchEveryOwner)}, err
}

// concerned returns the controllers of a source that watch n's type, or that reconcile one of its owners.
func concerned(p *analysis.Pass, n *graph.Node, trigger Trigger) ([]*analysis.Wiring, error) {
	var only *kinds.Type
	if trigger.OwnerType != "" {
		var err error
		if only, err = p.Graph.Catalog.Parse(trigger.OwnerType); err != nil {
			return nil, err
		}
	}
	owns := func(w *analysis.Wiring) bool {
		return slices.ContainsFunc(n.References(), func(e graph.Edge) bool { return references.OwnerType(&e).GroupKind == w.For.GroupKind })
	}
	hasOwner := slices.ContainsFunc(p.Wirings, owns)
	found := slices.DeleteFunc(slices.Clone(p.Wirings), func(w *analysis.Wiring) bool {
		if only != nil {
			return w.For != only
		}
		return !owns(w) && !slices.ContainsFunc(w.Watches, func(watch analysis.Watch) bool {
			return watch.Type == n.Type && (watch.Method != analysis.Owns || !hasOwner)
		})
	})
	switch {
	case len(found) > 0:
		return found, nil
	case only != nil:
		return nil, fmt.Errorf("no controller in the source reconciles %s", only)
	}
	return p.Wirings, nil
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

// manyWatched is the number of objects above which map functions first see only the objects that For
// excludes, because the work grows with the product of the two.
const manyWatched = 100

// traceWired follows an update of every object in scope that is watched, or that should be.
func traceWired(ctx context.Context, p *analysis.Pass) {
	ownedBy := func(n *graph.Node, controls bool) bool {
		return slices.ContainsFunc(n.References(), func(e graph.Edge) bool {
			return e.State == graph.Found && e.Owner.Type == p.Wiring.For && (e.Controls() || !controls)
		})
	}
	var watched []*graph.Node
	for _, n := range p.Graph.Scope {
		switch {
		case slices.ContainsFunc(p.Wiring.Watches[1:], func(w analysis.Watch) bool { return w.Type == n.Type && w.Followed() }):
			watched = append(watched, n)
		case n.Type == p.Wiring.For:
			p.Report(mayBeBypassed(ctx, p, n)...)
		case !p.Wiring.Open && ownedBy(n, true):
			t := &eventTrace{pass: p, node: n, object: n.Object, event: Update}
			if t.follow(ctx, p.Wiring); !t.uncertain {
				p.Report(t.notSent(t.stop))
			}
		}
	}
	slices.SortFunc(watched, graph.Compare)
	bypasses := newBypasses()
	for _, n := range watched {
		full := readFull(ctx, p, n)
		if full == nil {
			continue
		}
		follow := func(event string, onlyExcluded bool) *eventTrace {
			t := &eventTrace{pass: p, node: n, object: full, event: event, bypasses: bypasses, onlyExcluded: onlyExcluded}
			t.follow(ctx, p.Wiring)
			return t
		}
		owned := ownedBy(n, false)
		for _, event := range []string{Update, Create} {
			t := follow(event, len(watched) > manyWatched && !owned)
			if t.onlyExcluded && len(t.requests) > 0 {
				t = follow(event, false)
			}
			if event == Update && owned && len(t.requests) == 0 && !t.uncertain && t.stop.why != "" && !t.stop.intended && !p.Wiring.Open {
				p.Report(t.notSent(t.stop))
			}
			if !t.stop.generation { // Otherwise its creation still passes.
				break
			}
		}
	}
	p.Report(bypasses.findings()...)
}
