package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
)

// Trigger is the event that [SimulateReconcile] follows.
type Trigger struct {
	// Event defaults to Update.
	Event EventType
	// OwnerType and MatchEveryOwner describe a controller that Owns the object, where
	// Options.Controller has no For. With no OwnerType, there is one for each kind of owner.
	OwnerType       string
	MatchEveryOwner bool
}

// SimulateReconcile follows an event on the graph's one target through predicate, handler and
// mapper to the requests that it causes. It also reports the faults of that object's references.
func SimulateReconcile(ctx context.Context, g *ownergraph.Graph, trigger Trigger, opts Options) (*Report, error) {
	p, err := newPass(g, opts)
	if err != nil {
		return nil, err
	}
	trigger.Event = cmp.Or(trigger.Event, Update)
	switch {
	case !slices.Contains([]EventType{Create, Update, Delete}, trigger.Event):
		return nil, fmt.Errorf("unknown event %q", trigger.Event)
	case p.wiring != nil && (trigger.OwnerType != "" || trigger.MatchEveryOwner):
		return nil, errors.New("the wiring already gives the owner's type and matchEveryOwner")
	}
	p.report.Requests, p.report.Steps = []Request{}, []Step{}
	n, err := p.onlyTarget()
	if n == nil {
		return p.finishWith(ctx, err)
	}
	p.report.Checked = Checked{Objects: 1, References: len(n.Owners)}
	if faults := faultyEdges(n); len(faults) > 0 {
		p.foresee([]*graph.Node{n})
		p.reportReferences(n, faults)
	}
	wirings, err := p.wiringsFor(n, trigger)
	if err != nil {
		return nil, err
	}
	whole := n.Object
	if p.wiring != nil {
		if whole, err = p.Source.Get(ctx, source.KeyOf(n.Object), object.Whole); err != nil {
			p.unchecked(n.String(), err)
			return p.finish(ctx)
		}
	}
	j := &journey{pass: p, node: n, object: whole, event: trigger.Event}
	for _, w := range wirings {
		j.follow(ctx, w)
	}
	p.report.Requests, p.report.Steps = append(p.report.Requests, j.requests...), append(p.report.Steps, j.steps...)
	if len(j.requests) == 0 && !j.uncertain {
		j.reportNotSent(cmp.Or(j.stop, stop{why: "it has no ownerReferences, so no Owns handler can map it to an owner. " +
			"Only a controller of its own type gets the event (--owner-type " + n.Type.String() + ")", remedy: setReference}))
	}
	p.reportBypasses()
	return p.finish(ctx)
}

// onlyTarget returns nil and no error if the target could not be read, which is then unchecked.
func (p *pass) onlyTarget() (*graph.Node, error) {
	switch {
	case len(p.Targets) == 1:
		p.report.Targets = []Object{objectOf(p.Targets[0])}
		return p.Targets[0], nil
	case len(p.Targets) == 0 && len(p.Gaps) > 0:
		return nil, nil
	}
	return nil, fmt.Errorf("%d objects match, and a simulation takes one; name it and its namespace", len(p.Targets))
}

func (p *pass) finishWith(ctx context.Context, err error) (*Report, error) {
	if err != nil {
		return nil, err
	}
	return p.finish(ctx)
}

// wiringsFor returns the described controller, or else one that Owns n for each kind of owner.
func (p *pass) wiringsFor(n *graph.Node, trigger Trigger) ([]*wiring, error) {
	if p.wiring != nil {
		return []*wiring{p.wiring}, nil
	}
	var owners []*kinds.Type
	for i := range n.References() {
		t := p.ownerType(&n.Owners[i])
		if !slices.ContainsFunc(owners, func(other *kinds.Type) bool { return other.GroupKind == t.GroupKind }) {
			owners = append(owners, t)
		}
	}
	if trigger.OwnerType != "" {
		t, err := p.Catalog.Parse(trigger.OwnerType)
		if err != nil {
			return nil, err
		}
		if t == n.Type && !slices.Contains(owners, t) {
			return []*wiring{{owner: t, sources: []eventSource{{verb: "For", typ: t}}}}, nil
		}
		owners = []*kinds.Type{t}
	}
	var wirings []*wiring
	for _, t := range owners {
		wirings = append(wirings, &wiring{owner: t, sources: []eventSource{{Watch{MatchEveryOwner: trigger.MatchEveryOwner}, "Owns", n.Type}}})
	}
	return wirings, nil
}

// checkController applies what is known of the controller's inside to the objects in scope.
func (p *pass) checkController(ctx context.Context) {
	if p.wiring != nil {
		p.checkWiring(ctx)
		return
	}
	static := p.mapperIsStatic()
	if !static && !p.release().KeepsNamespace() {
		return
	}
	for e := range p.Edges() {
		if e.State != graph.Found || e.Template() != nil {
			continue
		}
		if static {
			p.checkMapper(ctx, e.Owner.Type)
			p.checkMapper(ctx, e.Dependent.Type)
		}
		// In a sweep, built-in owners other than Namespaces have Kubernetes' own controllers.
		ours := p.Query.Named() || !kinds.Builtin().HasGroup(e.Owner.Type.Group) || e.Owner.Type.GroupKind == kinds.Namespace
		if _, request := p.step(e); ours && request != nil && request.Namespace != e.Owner.Namespace {
			p.reportWrongKey(e.Dependent, *request)
			p.flagged[e] = true
		}
	}
	if p.opts.Controller.Mapper == StaticMapper && p.Query.Sweeps() {
		p.checkOtherCRDs(ctx)
	}
}

// checkWiring follows an update of every watched object in scope.
func (p *pass) checkWiring(ctx context.Context) {
	var watched []*graph.Node
	for _, n := range p.Scope {
		if slices.ContainsFunc(p.wiring.sources[1:], func(s eventSource) bool { return s.typ == n.Type }) {
			watched = append(watched, n)
		}
	}
	slices.SortFunc(watched, graph.Compare)
	for _, n := range watched {
		whole, err := p.whole(ctx, n)
		if err != nil {
			p.unchecked("the events of "+n.Type.String(), err)
		}
		if whole == nil {
			continue
		}
		j := &journey{pass: p, node: n, object: whole, event: Update}
		j.follow(ctx, p.wiring)
		owned := slices.ContainsFunc(n.References(), func(e graph.Edge) bool { return e.State == graph.Found && e.Owner.Type == p.wiring.owner })
		if owned && len(j.requests) == 0 && !j.uncertain && j.stop.why != "" && !j.stop.intended {
			j.reportNotSent(j.stop)
		}
		if j.stop.generation { // Its creation still passes.
			j = &journey{pass: p, node: n, object: whole, event: Create}
			j.follow(ctx, p.wiring)
		}
	}
	p.reportBypasses()
}

// whole returns all of n, or nil if it has gone. A sweep lists each type once.
func (p *pass) whole(ctx context.Context, n *graph.Node) (*object.Object, error) {
	if p.Query.Named() {
		return p.Source.Get(ctx, source.KeyOf(n.Object), object.Whole)
	}
	l := p.listWhole(ctx, n.Type, p.Query.Namespace)
	return l.byKey[source.KeyOf(n.Object)], l.err
}
