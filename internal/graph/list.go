package graph

import (
	"context"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// scope is a type in one namespace, or in all.
type scope struct {
	typ       *kinds.Type
	namespace string
}

func (s scope) selection() source.Selection {
	return source.Selection{Type: s.typ, Namespace: s.namespace}
}

// types returns the types that can have working references and pass both the filter and keep.
func (l *loader) types(keep func(*kinds.Type) bool) []*kinds.Type {
	var kept []*kinds.Type
	for _, t := range l.Catalog.Types {
		if t.Collected && l.Query.Filter.Allows(t) && keep(t) {
			kept = append(kept, t)
		}
	}
	return kept
}

// inNamespace returns the scopes of one namespace or, for "", of the cluster-scoped types.
func (l *loader) inNamespace(namespace string) []scope {
	var scopes []scope
	for _, t := range l.types(func(t *kinds.Type) bool { return t.Namespaced == (namespace != "") }) {
		scopes = append(scopes, scope{t, namespace})
	}
	return scopes
}

func (l *loader) listEverything(ctx context.Context) {
	if l.sweptCluster {
		return
	}
	l.sweptCluster = true
	l.list(ctx, l.everywhere())
	l.refused = l.types(func(t *kinds.Type) bool { return apierrors.IsForbidden(l.Unlisted[t]) })
}

func (l *loader) everywhere() []scope {
	var scopes []scope
	for _, t := range l.types(func(*kinds.Type) bool { return true }) {
		scopes = append(scopes, scope{typ: t})
	}
	return scopes
}

// listBelow lists every place where a dependent of the nodes could be.
func (l *loader) listBelow(ctx context.Context, nodes []*Node) {
	namespaces := map[string]bool{}
	for _, n := range nodes {
		namespaces[n.Namespace] = true
		if n.Type.GroupKind == kinds.Namespace {
			namespaces[n.Name] = true
		}
	}
	if len(nodes) > 0 && (!l.Query.Near || namespaces[""]) {
		l.listEverything(ctx)
	}

	var scopes []scope
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		if !l.sweptBelow[namespace] {
			l.sweptBelow[namespace] = true
			scopes = append(scopes, l.refusedIn(namespace)...)
		}
	}
	if len(scopes) > 0 && !l.sweptCluster {
		scopes = append(scopes, l.inNamespace("")...)
	}
	l.list(ctx, scopes)
}

// refusedIn returns the scopes of a namespace that are still to be listed. A caller who was refused
// the whole cluster may still read one namespace.
func (l *loader) refusedIn(namespace string) (scopes []scope) {
	if !l.sweptCluster {
		return l.inNamespace(namespace)
	}
	for _, t := range l.refused {
		if t.Namespaced && namespace != "" {
			scopes = append(scopes, scope{t, namespace})
		}
	}
	return scopes
}

// list is tryList for scopes that the query needs: a failure is a gap.
func (l *loader) list(ctx context.Context, scopes []scope) {
	if len(scopes) == 0 {
		return
	}
	l.noteFailedGroups()
	l.tryList(ctx, scopes)
	for _, s := range scopes {
		result := l.listResult(s)
		if l.Exhaustive = l.Exhaustive && result.Whole; result.err != nil {
			l.Unlisted[s.typ] = result.err
			l.gap(describe(s.selection()), result.err)
		}
	}
}

// listResult returns how the list that settled s ended. It holds no objects.
func (l *loader) listResult(s scope) answer {
	if result, tried := l.listed[s]; tried {
		return result
	}
	return l.listed[scope{typ: s.typ}]
}

// tryList adds the objects of each scope that no earlier list has settled.
func (l *loader) tryList(ctx context.Context, scopes []scope) {
	scopes = slices.DeleteFunc(slices.Clone(scopes), func(s scope) bool {
		_, tried := l.listed[s]
		if wide, triedWide := l.listed[scope{typ: s.typ}]; tried || triedWide && !apierrors.IsForbidden(wide.err) {
			return true
		}
		l.listed[s] = answer{}
		return false
	})
	answers := l.request(ctx, scopes)
	// Lists are taken in a fixed order, so that timing never shapes the graph. A cluster's Pods are
	// as a rule the last to arrive, and the rest is built meanwhile.
	if i := slices.Index(scopes, scope{typ: l.Catalog.Lookup(kinds.Pod)}); i >= 0 && l.Source.Info().Live {
		scopes = slices.Concat(scopes[:i], scopes[i+1:], scopes[i:i+1])
	}
	for _, s := range scopes {
		a := <-answers[s]
		l.listed[s] = answer{Listing: source.Listing{Whole: a.Whole}, err: a.err}
		l.nodes = slices.Grow(l.nodes, len(a.Objects))
		for _, o := range a.Objects {
			l.add(o)
		}
		if l.link(); len(a.Objects) > 0 {
			l.foresee()
		}
	}
}

// request starts the lists. Each channel gets one answer, after Progress has been told of it.
func (l *loader) request(ctx context.Context, scopes []scope) map[scope]chan answer {
	answers := make(map[scope]chan answer, len(scopes))
	for _, s := range scopes {
		answers[s] = make(chan answer, 1)
	}
	var mu sync.Mutex
	l.progress.total += len(scopes)
	go source.Each(scopes, func(s scope) (none struct{}) {
		depth := object.Metadata
		if l.Query.Symptoms && l.Query.Sweeps() && s.typ.Custom() && s.typ.HasStatus() {
			depth = object.Brief
		}
		listing, err := l.early.list(ctx, s, depth)
		mu.Lock()
		defer mu.Unlock()
		if l.progress.done++; l.Query.Progress != nil {
			l.Query.Progress(l.progress.done, l.progress.total)
		}
		answers[s] <- answer{Listing: listing, err: err}
		return none
	})
	return answers
}

func (l *loader) noteFailedGroups() {
	for _, gv := range l.Catalog.FailedVersions() {
		if l.Query.Filter.AllowsGroup(gv.Group) {
			l.Exhaustive = false
			l.gap("the types of "+gv.String(), l.Catalog.Failed[gv])
		}
	}
}
