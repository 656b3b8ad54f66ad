package graph

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

type loader struct {
	*Graph
	linker
	early        *prefetcher
	linked       int                      // nodes[:linked] have their edges' Owner set
	waiting      map[types.UID]*Edge      // lists of the edges whose UID no node holds yet
	unindexed    map[*object.Object]*Node // objects of files with no UID, or with another's
	listed       map[scope]answer
	fetched      map[source.Key]fetchResult
	mappings     map[typeName]*Resolution
	witnesses    map[*Resolution]source.Key
	noted        map[source.Gap]bool
	sweptCluster bool
	refused      []*kinds.Type   // those that may not be listed in all namespaces
	sweptBelow   map[string]bool // by namespace
	progress     struct{ done, total int }
}

// Load reads what q asks for. It fails only if it cannot start, a named target does not exist, or
// ctx ends; whatever else it cannot read is in Gaps.
func Load(ctx context.Context, src source.Source, q Query) (*Graph, error) {
	callers := ctx
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	catalog, early, err := discover(ctx, src, q)
	if err != nil {
		return nil, err
	}
	if info := src.Info(); info.Live && info.Version != nil && q.Symptoms {
		go info.Version(callers) // The caller's first list waits for it, so it shares a round trip with the walk.
	}
	if err := q.Filter.Check(catalog); err != nil {
		return nil, err
	}
	l := &loader{
		Graph: &Graph{
			Source: src, Catalog: catalog, Query: q, Gaps: slices.Clone(src.Info().Gaps), Exhaustive: !q.Filter.Narrows(),
			Unlisted: map[*kinds.Type]error{}, byUID: map[types.UID]*Node{}, links: map[*Node][]Link{}, volumes: map[*Node]object.Volume{},
			retained: map[*Node]bool{},
		},
		linker: linker{tied: map[tie]bool{}, lists: map[source.Selection][]*object.Object{}, byName: map[*kinds.Type]map[source.Key]*Node{}},
		early:  early, waiting: map[types.UID]*Edge{}, unindexed: map[*object.Object]*Node{}, listed: map[scope]answer{},
		fetched: map[source.Key]fetchResult{}, mappings: map[typeName]*Resolution{},
		witnesses: map[*Resolution]source.Key{}, noted: map[source.Gap]bool{}, sweptBelow: map[string]bool{},
	}
	targets, err := l.findTargets(ctx)
	if err != nil {
		return nil, err
	}
	l.TargetGaps = slices.Clone(l.Gaps)
	for _, o := range targets {
		if t := catalog.Lookup(kinds.Namespace); t != nil && o.Type.GroupKind == kinds.Project {
			twin := *o // It has the Namespace's metadata, and its deletion is the Namespace's.
			twin.Type, o = t, &twin
		}
		l.target(l.add(o))
	}
	l.link()
	if q.Direction != Up && !q.Sweeps() {
		l.walkDown(ctx, l.Targets, l.include)
		if q.Links {
			l.findWaitingPVCs(ctx)
			l.findUsers(ctx)
		}
		if q.Needs {
			l.findNeeded(ctx)
		}
		if q.Symptoms && q.Named() {
			l.findFormerDependents(ctx)
		}
	}
	l.walkUp(ctx)
	l.followDeletions(ctx)
	l.settle(ctx)
	l.noteUnknownOwners()
	if !q.Sweeps() {
		slices.SortFunc(l.Targets, Compare)
	}
	return l.Graph, ctx.Err()
}

// add returns o's node, making it if need be. Call link before following its edges.
func (l *loader) add(o *object.Object) *Node {
	holder := l.byUID[o.UID]
	// Two groups may serve one object, but under one name.
	if holder != nil && holder.Name == o.Name && holder.Namespace == o.Namespace && (o.File == "" || holder.Type.Kind == o.Type.Kind || o.Type.GroupKind == kinds.Project) {
		return holder
	}
	if n := l.unindexed[o]; n != nil {
		return n
	}
	n := &Node{Object: o}
	refs := o.Refs
	for _, template := range o.Templates {
		refs = slices.Concat(refs, template.Refs)
	}
	n.Owners = make([]Edge, len(refs))
	for i, ref := range refs {
		n.Owners[i] = Edge{Ref: ref, Dependent: n, Resolution: &unresolved, index: i}
	}
	if o.UID == "" || holder != nil {
		l.unindexed[o] = n
	} else {
		l.byUID[o.UID] = n
	}
	l.nodes = append(l.nodes, n)
	l.contained = nil
	return n
}

// unresolved is the read-only resolution of edges that no query has needed.
var unresolved = Resolution{State: Unknown}

// link joins the new nodes to their owners and dependents, by UID alone as the garbage collector's graph does.
func (l *loader) link() {
	var owner *Node // Neighbours in a list often share one.
	for _, n := range l.nodes[l.linked:] {
		if first := l.waiting[n.UID]; first != nil && l.byUID[n.UID] == n {
			for e := first; e != nil; {
				next := e.next
				e.attach(n)
				e = next
			}
			delete(l.waiting, n.UID)
		}
		for i := range n.Owners {
			e := &n.Owners[i]
			if owner == nil || owner.UID != e.UID {
				owner = l.byUID[e.UID]
			}
			if owner != nil {
				e.attach(owner)
			} else {
				e.next, l.waiting[e.UID] = l.waiting[e.UID], e
			}
		}
	}
	l.linked = len(l.nodes)
}

func (e *Edge) attach(owner *Node) { e.Owner, e.next, owner.first = owner, owner.first, e }

func (l *loader) target(n *Node) {
	if n.IsTarget() {
		return
	}
	n.marks |= markTarget | markScope
	l.Targets, l.Scope = append(l.Targets, n), append(l.Scope, n)
	if l.Query.Direction != Down || l.Query.Sweeps() {
		n.marks |= markChecked
	}
}

func (l *loader) include(n *Node) {
	if !n.InScope() {
		l.Scope = append(l.Scope, n)
	}
	n.marks |= markScope | markChecked
}

// walkDown lists what could depend on roots, and visits each dependent and theirs.
func (l *loader) walkDown(ctx context.Context, roots []*Node, visit func(*Node)) {
	for level := roots; len(level) > 0 && ctx.Err() == nil; {
		level = slices.DeleteFunc(slices.Clone(level), func(n *Node) bool {
			walked := n.marks&markBelow != 0
			n.marks |= markBelow
			return walked
		})
		l.listBelow(ctx, level)
		var next []*Node
		for _, n := range level {
			for e := range n.Dependents() {
				next = append(next, e.Dependent)
			}
			if l.Query.Links {
				next = append(next, l.followers(ctx, n)...)
			}
			if l.Query.Contents || n.Terminating() {
				next = append(next, l.contents(n)...)
			}
		}
		for _, n := range next {
			visit(n)
		}
		level = next
	}
}

func (l *loader) contents(n *Node) []*Node {
	if n.IsContainer() && l.contained == nil {
		l.indexContents()
	}
	return l.Contents(n)
}

func (l *loader) indexContents() {
	l.contained = map[scope][]*Node{}
	for _, n := range l.nodes {
		for _, s := range [...]scope{{namespace: n.Namespace}, {typ: n.Type}} {
			l.contained[s] = append(l.contained[s], n)
		}
	}
}

// Defines returns the type that a CRD's node defines, or nil.
func (g *Graph) Defines(crd *Node) *kinds.Type {
	resource, group, _ := strings.Cut(crd.Name, ".")
	return g.Catalog.ByResource(schema.GroupResource{Group: group, Resource: resource})
}

// walkUp resolves the references in scope, and takes in the targets' owners and theirs.
func (l *loader) walkUp(ctx context.Context) {
	l.resolve(ctx, l.Scope)
	if l.Query.Direction == Down {
		return
	}
	above := map[*Node]bool{}
	for stack := slices.Clone(l.Targets); len(stack) > 0; {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		for i := range n.Owners {
			if owner := n.Owners[i].Owner; owner != nil && !owner.IsTarget() && !above[owner] {
				above[owner] = true
				l.include(owner)
				stack = append(stack, owner)
			}
		}
	}
}

// WaitsForOthers reports whether n is being deleted and its deletion depends on other objects.
func (n *Node) WaitsForOthers() bool {
	return n.WaitsInForeground() || n.Terminating() && n.IsContainer()
}

// followDeletions loads what the deletions in scope wait for, which may be outside the scope.
func (l *loader) followDeletions(ctx context.Context) {
	var roots, below []*Node
	for _, n := range l.Scope {
		if n.WaitsForOthers() {
			roots = append(roots, n)
		}
	}
	l.walkDown(ctx, roots, func(n *Node) { below = append(below, n) })
	l.resolve(ctx, below)
	if len(roots) > 0 || l.Query.Contents {
		l.indexContents()
	}
}

func (l *loader) gap(what string, err error) {
	if gap := (source.Gap{What: what, Reason: source.Reason(err)}); !l.noted[gap] {
		l.noted[gap] = true
		l.Gaps = append(l.Gaps, gap)
	}
}
