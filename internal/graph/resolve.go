package graph

import (
	"context"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

type fetchResult struct {
	node *Node
	err  error
}

// resolve gives a state to each reference of the nodes, of their owners, and so on upward.
func (l *loader) resolve(ctx context.Context, nodes []*Node) {
	for len(nodes) > 0 && ctx.Err() == nil {
		var doubtful []*Edge
		var owners []*Node
		var last *Edge // the last that needed no request
		for _, n := range nodes {
			if n.marks&markResolved != 0 {
				continue
			}
			n.marks |= markResolved
			for i := range n.Owners {
				switch e := &n.Owners[i]; {
				case last != nil && last.Ref == e.Ref && last.Owner == e.Owner && len(n.Owners) == 1 && n.CanReach(e.Owner):
					e.Resolution = last.Resolution // Neighbours in a list often share a reference.
				case !l.resolveListed(e):
					doubtful = append(doubtful, e)
				default:
					if last = e; e.Owner.marks&markResolved == 0 && !e.Owner.InScope() {
						owners = append(owners, e.Owner)
					}
				}
			}
		}
		l.fetchByName(ctx, doubtful)
		l.searchByUID(ctx, doubtful)
		for _, e := range doubtful {
			l.classify(e)
			for _, n := range []*Node{e.Owner, e.Namesake} {
				if n != nil {
					owners = append(owners, n)
				}
			}
		}
		nodes = owners
	}
}

// sound returns the resolution that e has if it is sound.
func (l *loader) sound(e *Edge) *Resolution {
	key := typeName{e.APIVersion, e.Kind}
	r := l.mappings[key]
	if r == nil {
		r = &Resolution{State: Found, Lookup: Solid, Mapping: l.Catalog.Map(e.APIVersion, e.Kind)}
		l.mappings[key] = r
	}
	return r
}

type typeName struct{ apiVersion, kind string }

// resolveListed settles, with no request, a reference that names the holder of its UID exactly.
// Any other gets a resolution of its own, to be filled in.
func (l *loader) resolveListed(e *Edge) bool {
	sound, invalid := l.sound(e), validate(e)
	if m := sound.Mapping; invalid == nil && m.Fit == kinds.Exact && e.namesOwner(m.Types[0]) && m.Written.Version == m.Types[0].Version {
		e.Resolution = sound
		return true
	}
	e.Resolution = &Resolution{State: Unknown, Mapping: sound.Mapping}
	if invalid != nil {
		e.State, e.Err = Invalid, invalid
	}
	return false
}

// namesOwner reports whether fetching the reference's name as type t finds its Owner.
func (e *Edge) namesOwner(t *kinds.Type) bool {
	return e.Owner != nil && e.Owner.Type == t && e.Owner.Name == e.Name && e.Dependent.CanReach(e.Owner)
}

// CanReach reports whether a reference on n can resolve to owner.
func (n *Node) CanReach(owner *Node) bool {
	return owner.Namespace == "" || owner.Namespace == n.Namespace
}

// keys returns the GETs that settle e: the garbage collector's own if its kind maps, and otherwise one for
// each type that it may have meant.
func (l *loader) keys(e *Edge) []source.Key {
	var keys []source.Key
	for _, t := range e.Mapping.Types {
		name, route := routeOf(e.Name, t)
		if e.State == Invalid || route != toObject || t.Namespaced && e.Dependent.Namespace == "" {
			continue
		}
		key := source.Key{Type: t, Name: name}
		if t.Namespaced {
			key.Namespace = e.Dependent.Namespace
		}
		if version := e.Mapping.Written.Version; e.Mapping.Maps() && version != t.Version {
			key.Version = version
		}
		// The owner is in hand, and only the version is in doubt: its conversion webhook may be
		// down. One GET answers for every such reference.
		if key.Version != "" && e.namesOwner(t) {
			if _, ok := l.witnesses[l.sound(e)]; !ok {
				l.witnesses[l.sound(e)] = key
			}
			key = l.witnesses[l.sound(e)]
		}
		if key.Version != "" || !e.namesOwner(t) {
			keys = append(keys, key)
		}
	}
	return keys
}

// fetchByName reads each key once. An owner is reported absent only on such a fresh read, never on a sweep's list.
func (l *loader) fetchByName(ctx context.Context, edges []*Edge) {
	var keys []source.Key
	vacant := l.vacancies(edges)
	for _, e := range edges {
		for _, key := range l.keys(e) {
			if _, ok := l.fetched[key]; !ok && (e.Owner == nil || !vacant[key]) {
				l.fetched[key] = fetchResult{}
				keys = append(keys, key)
			}
		}
	}
	for i, got := range source.GetAll(ctx, l.Source, keys, object.Metadata, l.early.get) {
		result := fetchResult{err: got.Err}
		if got.Err == nil {
			result.node = l.add(got.Object)
		}
		l.fetched[keys[i]] = result
	}
	l.link()
	// An owner that has just been linked may have changed which GET an edge relies on.
	if len(keys) > 0 {
		l.fetchByName(ctx, edges)
	}
}

// vacancies returns the keys that a whole list lacks, for edges whose owner is in hand elsewhere.
// A UID cannot move, so a GET could find only a namesake, and the list has shown that there is none.
func (l *loader) vacancies(edges []*Edge) map[source.Key]bool {
	if !l.Source.Info().Live { // Reading files is quicker than this search.
		return nil
	}
	vacant, types := map[source.Key]bool{}, map[*kinds.Type]bool{}
	for _, e := range edges {
		for _, key := range l.keys(e) {
			if e.Owner != nil && e.Owner.Type == key.Type && key.Version == "" && l.listResult(scope{key.Type, key.Namespace}).Whole {
				vacant[key], types[key.Type] = true, true
			}
		}
	}
	for i := 0; len(vacant) > 0 && i < len(l.nodes); i++ {
		if n := l.nodes[i]; types[n.Type] {
			delete(vacant, source.KeyOf(n.Object))
		}
	}
	return vacant
}

// searchByUID looks for owners that are not where their references say: first among their type in
// every namespace, then among every type within the dependent's reach.
func (l *loader) searchByUID(ctx context.Context, edges []*Edge) {
	var lost []*Edge
	for _, e := range edges {
		if l.classify(e); e.State != Invalid && (e.State.Broken() || e.Mapping.Fit == kinds.Undecided || !l.Source.Info().Live) {
			lost = append(lost, e)
		}
	}
	search := func(place func(*Edge) searchKey, scopesOf func(*Edge) []scope) {
		lost = slices.DeleteFunc(lost, func(e *Edge) bool { return e.Owner != nil })
		var scopes []scope
		seen := map[searchKey]bool{}
		for _, e := range lost {
			if key := place(e); !seen[key] {
				seen[key], scopes = true, append(scopes, scopesOf(e)...)
			}
		}
		l.tryList(ctx, scopes)
		l.noteSearchGaps(lost, scopes)
	}
	search(func(e *Edge) searchKey { return searchKey{typ: l.sound(e)} }, l.ofItsType)
	if l.Source.Info().Live {
		search(func(e *Edge) searchKey { return searchKey{namespace: e.Dependent.Namespace} }, l.withinReach)
	} else { // Files cost nothing to search whole.
		search(func(*Edge) searchKey { return searchKey{} }, func(*Edge) []scope { return l.everywhere() })
	}
}

type searchKey struct {
	typ       *Resolution
	namespace string
}

func (l *loader) ofItsType(e *Edge) []scope {
	var scopes []scope
	for _, t := range e.Mapping.Types {
		if t.Collected {
			scopes = append(scopes, scope{typ: t})
		}
	}
	return scopes
}

func (l *loader) withinReach(e *Edge) []scope {
	return slices.Concat(l.inNamespace(e.Dependent.Namespace), l.inNamespace(""))
}

// noteSearchGaps says that a cause may be other than reported, if a place could not be searched.
func (l *loader) noteSearchGaps(lost []*Edge, scopes []scope) {
	if !slices.ContainsFunc(lost, func(e *Edge) bool { return e.Owner == nil && e.Dependent.Checked() }) {
		return
	}
	for _, s := range scopes {
		if err := l.listResult(s).err; err != nil {
			l.gap(describe(s.selection()), err)
		}
	}
}

// noteUnknownOwners lists each owner in question that could not be read, once.
func (l *loader) noteUnknownOwners() {
	for e := range l.Edges() {
		if e.Err == nil || e.State == Invalid {
			continue
		}
		what := "owner " + e.String()
		if namespace := e.OwnerNamespace(); namespace != "" {
			what += " in namespace " + namespace
		}
		l.gap(what, e.Err)
	}
}
