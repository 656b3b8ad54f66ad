package gather

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file chooses the objects of a case.

// mostStudied bounds the objects of one kind, in a sweep of a cluster, for which more is read than their controller and its log.
const mostStudied = 25

// addNamed adds the named objects, the custom resources that control them, and all that is below them.
func (g *gatherer) addNamed(ctx context.Context) {
	wait := g.warmUp(ctx)
	defer wait()
	roles, nodes := map[*graph.Node]evidence.Role{}, []*graph.Node(nil)
	take := func(n *graph.Node, role evidence.Role) {
		if _, taken := roles[n]; !taken && n.Stored() && !isBookkeeping(n) {
			roles[n], nodes = role, append(nodes, n)
		}
	}
	for _, n := range g.Graph.Targets {
		if n.Stored() {
			roles[n], nodes = evidence.Named, append(nodes, n)
		}
	}
	for i := 0; i < len(nodes); i++ { //nolint:intrange // nodes grows.
		for _, below := range g.below(nodes[i]) {
			take(below, evidence.Dependent)
		}
	}
	for _, n := range g.Graph.Targets {
		for _, above := range ownersUpToCustom(n) {
			take(above, evidence.Owner)
		}
	}
	for i, o := range g.readAll(ctx, nodes) {
		if o != nil {
			g.add(o, roles[nodes[i]])
		}
	}
	g.join()
}

// isBookkeeping reports whether n only records what Kubernetes has worked out.
func isBookkeeping(n *graph.Node) bool {
	return !n.Type.Custom() && (n.Type.Kind == "EndpointSlice" || n.Type.GroupKind == kinds.Lease) && !n.Terminating()
}

// below returns the dependents of n and, if it is being deleted, those of its contents that hold that up.
func (g *gatherer) below(n *graph.Node) (below []*graph.Node) {
	for _, e := range n.SortedDependents() {
		if e.State == graph.Found && e.Dependent.InScope() {
			below = append(below, e.Dependent)
		}
	}
	if n.Terminating() {
		contents := slices.DeleteFunc(g.Graph.Contents(n), func(inside *graph.Node) bool { return !inside.Terminating() })
		below = append(below, slices.SortedFunc(slices.Values(contents), graph.Compare)...)
	}
	return below
}

// ownersUpToCustom returns the controlling owners of a built-in object, up to the first custom resource.
func ownersUpToCustom(n *graph.Node) (owners []*graph.Node) {
	const longest = 5
	for !n.Type.Custom() && len(owners) < longest {
		i := slices.IndexFunc(n.References(), func(e graph.Edge) bool { return e.Controls() && e.State == graph.Found && e.Owner.InScope() })
		if i < 0 {
			break
		}
		n = n.Owners[i].Owner
		owners = append(owners, n)
	}
	return owners
}

// readAll reads the nodes whole. One that could not be read is nil, and is unchecked if its status matters.
func (g *gatherer) readAll(ctx context.Context, nodes []*graph.Node) []*object.Object {
	keys := make([]source.Key, len(nodes))
	for i, n := range nodes {
		keys[i] = source.KeyOf(n.Object)
	}
	objects := make([]*object.Object, len(nodes))
	for i, got := range g.Read.GetAll(ctx, keys) {
		if objects[i] = got.Object; hasHealth(nodes[i].Type) {
			g.Read.Answered(analysis.Need{Rule: analysis.ReconcileFailing, What: "the status of " + nodes[i].String()}, got.Err)
		}
	}
	return objects
}

// hasHealth reports whether the status of an object can say that it does not work.
func hasHealth(t *kinds.Type) bool {
	return t.Custom() || t.GroupKind == kinds.Pod || t.GroupKind == kinds.PVC || evidence.IsWorkload(t)
}

// addChosen adds those targets of a sweep, a type or a label that have a symptom. It reads nothing more for the rest.
func (g *gatherer) addChosen(ctx context.Context) {
	var nodes []*graph.Node
	studied := map[*kinds.Type]int{}
	for _, s := range g.suspects(ctx) {
		if studied[s.Type]++; studied[s.Type] <= mostStudied || !g.Read.Info().Live {
			nodes = append(nodes, g.Graph.Find(s.UID))
			continue
		}
		g.brief[g.add(s.Object, evidence.Chosen)] = true
		if studied[s.Type] == mostStudied+1 {
			g.Unchecked("", "the inputs and the permissions of some "+s.Type.String(),
				fmt.Errorf("they are read only for %d objects of a kind that have a symptom. Name an object to get its cause", mostStudied))
		}
	}
	for _, o := range g.readAll(ctx, nodes) {
		if o != nil {
			g.add(o, evidence.Chosen)
		}
	}
	g.join()
}

// suspects returns the targets whose listed status shows an error, or a wait that has gone on too long.
func (g *gatherer) suspects(ctx context.Context) (suspects []*evidence.Subject) {
	hasStatus := map[*kinds.Type]bool{}
	for _, o := range g.listed(ctx) {
		if !o.Type.Custom() && !mayBeInTrouble(o) {
			continue
		}
		s := g.describe(o, evidence.Chosen)
		hasStatus[o.Type] = hasStatus[o.Type] || !s.Empty
		if !o.Type.Custom() || s.Fails() || s.HasSymptom() && g.Outlasted(s.WaitsSince()) {
			suspects = append(suspects, s)
		}
	}
	suspects = slices.DeleteFunc(suspects, func(s *evidence.Subject) bool { return s.Untouched() && !hasStatus[s.Type] })
	slices.SortFunc(suspects, func(a, b *evidence.Subject) int { return object.Compare(a.Object, b.Object) })
	return suspects
}

// mayBeInTrouble is a quick test of a built-in object, which spares a sweep the decoding of healthy ones.
func mayBeInTrouble(o *object.Object) bool {
	return !o.Terminating() && slices.ContainsFunc([]string{`"waiting"`, `"Pending"`, `"Failed"`, `"ReplicaFailure"`, `"False"`}, o.Has)
}

// listed returns the targets that have a health, with their status.
func (g *gatherer) listed(ctx context.Context) (objects []*object.Object) {
	q, live := g.Graph.Query, g.Read.Info().Live
	var warned []*graph.Node
	unlisted, warnings := map[*kinds.Type]bool{}, g.warnedOf(ctx)
	for _, n := range g.Graph.Targets {
		switch {
		case !n.Stored() || !hasHealth(n.Type):
		case !live || q.Sweeps() && n.Type.Custom() && q.Symptoms:
			objects = append(objects, n.Object)
		case !q.Sweeps() || n.Type.Custom():
			unlisted[n.Type] = true
		case warnings[string(n.UID)]: // A sweep lists only the metadata of built-in kinds.
			warned = append(warned, n)
		}
	}
	objects = append(objects, slices.DeleteFunc(g.readAll(ctx, warned), func(o *object.Object) bool { return o == nil })...)
	types := slices.DeleteFunc(slices.Clone(g.Graph.Catalog.Types), func(t *kinds.Type) bool { return !unlisted[t] })
	for _, listing := range source.Each(types, func(t *kinds.Type) source.Listing {
		need := analysis.Need{Rule: analysis.ReconcileFailing, What: "the status of " + t.String()}
		listing, _ := g.Read.List(ctx, need, source.Selection{Type: t, Namespace: q.Namespace, Labels: q.Selector, Depth: object.Brief})
		return listing
	}) {
		for _, o := range listing.Objects {
			if n := g.Graph.Find(o.UID); n != nil && n.IsTarget() {
				objects = append(objects, o)
			}
		}
	}
	return objects
}

// warnedOf returns the UIDs of the objects that have a Warning Event, in a sweep of a cluster.
func (g *gatherer) warnedOf(ctx context.Context) map[string]bool {
	uids := map[string]bool{}
	if q := g.Graph.Query; q.Sweeps() && g.Read.Info().Live && q.Filter.Allows(g.Read.Type(kinds.Event)) {
		selection := source.Selection{Type: g.Read.Type(kinds.Event), Namespace: q.Namespace, Fields: "type=" + corev1.EventTypeWarning}
		events, _, _ := analysis.ListAs[object.Event](ctx, g.Read, analysis.Optional, selection) // The sweep has said if it may not read Events.
		for _, e := range events {
			uids[string(e.View.InvolvedObject.UID)] = true
		}
	}
	return uids
}

// mostLogged bounds the objects that are read because a log complains of them.
const mostLogged = 200

// addLogged adds the objects for which the caller's logs have a standing error, or a loop.
func (g *gatherer) addLogged(ctx context.Context) {
	log, _ := workload.Given(ctx, g.Pass) // The analyzer of logs returns the error.
	if log == nil {
		return
	}
	guessed, read := map[string]*kinds.Type{}, 0
	for _, h := range log.Histories {
		fails := log.Stands(h, nil, true) && !h.Failure.Soft
		if h.Loose || !fails && h.Loop.Count == 0 || fails && h.Failure.Known { // The analyzer of logs reports what it knows.
			continue
		}
		t := workload.TypeOf(g.Pass, h.Subject, h.Hint)
		if t != nil && t.Resource != "" && read < mostLogged && (h.Namespace != "" || !t.Namespaced) {
			read++
			o, err := g.Read.Get(ctx, analysis.Optional, source.Key{Type: t, Namespace: h.Namespace, Name: h.Name}, object.Full)
			if err == nil {
				g.add(o, evidence.Logged)
				continue
			} else if errors.Is(err, source.ErrAbsent) && fails && h.Kind != "" && g.Graph.Catalog.Complete {
				continue
			}
		}
		g.addUnread(h, t, guessed)
	}
}

func (g *gatherer) addUnread(h *logscan.History, t *kinds.Type, guessed map[string]*kinds.Type) {
	place := analysis.Object{Kind: text.Clip(h.Kind), Namespace: h.Namespace, Name: h.Name}
	if t != nil {
		place = analysis.Named(t, h.Namespace, h.Name)
	} else if t = guessed[h.Kind]; t == nil {
		t = &kinds.Type{GroupKind: schema.GroupKind{Group: h.Group, Kind: h.Kind}, Inferred: true}
		guessed[h.Kind] = t
	}
	o := &object.Object{Type: t, Namespace: h.Namespace, Name: h.Name, Extra: &object.Extra{}}
	if g.byKey[source.KeyOf(o)] == nil {
		s := g.add(o, evidence.Logged)
		s.Unread, s.Place = true, analysis.Place{Object: place}
	}
}
