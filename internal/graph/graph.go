// Package graph loads an owner graph from a source, and settles the state of each reference.
// Package ownergraph is its public face.
package graph

import (
	"iter"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// Graph is read-only once loaded.
type Graph struct {
	Source  source.Source
	Catalog *kinds.Catalog
	Query   Query

	// Targets are the objects that the query chose, sorted unless it is a sweep.
	Targets []*Node
	// Absent are the named targets that were not found, if the query allows that.
	Absent []Absent
	// Scope is the targets, with the owners and dependents that the query's direction takes in.
	Scope []*Node
	// Gaps is what the query needed and could not read.
	Gaps []source.Gap
	// TargetGaps is the part of Gaps that may hide targets.
	TargetGaps []source.Gap
	// Unlisted holds the types whose list failed.
	Unlisted map[*kinds.Type]error
	// Exhaustive is whether every type that could hold a dependent was listed whole.
	Exhaustive bool
	// NamespaceEvents are the OwnerRefInvalidNamespace Events about objects that no longer exist.
	NamespaceEvents []NamespaceEvent

	// HelmKeeps are the objects of the query's release that Helm does not delete.
	HelmKeeps []*object.Object

	links     map[*Node][]Link
	volumes   map[*Node]object.Volume
	retained  map[*Node]bool // of snapshots
	nodes     []*Node
	byUID     map[types.UID]*Node
	contained map[scope][]*Node // by namespace alone, and by type alone
}

// Handle underlies ownergraph.Graph. A type defined from it has no visible field or method, yet
// this module's packages can convert it back: so the public API stays small.
type Handle struct{ graph *Graph }

// Handle wraps g.
func (g *Graph) Handle() *Handle { return &Handle{g} }

// Graph unwraps h.
func (h *Handle) Graph() *Graph { return h.graph }

// Node is an object with its edges.
type Node struct {
	*object.Object
	// Owners has an edge for each reference, then for each reference in a volumeClaimTemplate.
	Owners []Edge
	first  *Edge // the list of edges that hold this node's UID
	marks  mark
}

type mark uint8

const (
	markTarget   mark = 1 << iota
	markScope         // in Graph.Scope
	markChecked       // its own references are in question
	markResolved      // its edges have their State
	markBelow         // its dependents were walked
	markGone          // it went while we looked
)

// IsTarget reports whether n is one of Graph.Targets.
func (n *Node) IsTarget() bool { return n.marks&markTarget != 0 }

// InScope reports whether n is one of Graph.Scope.
func (n *Node) InScope() bool { return n.marks&markScope != 0 }

// Checked reports whether the query asks about n's own references.
func (n *Node) Checked() bool { return n.marks&markChecked != 0 }

// References returns the edges of metadata.ownerReferences, which are all that the garbage collector reads.
func (n *Node) References() []Edge { return n.Owners[:min(len(n.Refs), len(n.Owners))] }

// Dependents yields the edges that hold n's UID, sound or not, in no particular order.
func (n *Node) Dependents() iter.Seq[*Edge] {
	return func(yield func(*Edge) bool) {
		for e := n.first; e != nil; e = e.next {
			if e.Dependent.marks&markGone == 0 && !yield(e) {
				return
			}
		}
	}
}

// HasDependents reports whether any reference holds n's UID.
func (n *Node) HasDependents() bool { return n.first != nil }

// SortedDependents returns Dependents by namespace, kind and name.
func (n *Node) SortedDependents() []*Edge {
	return slices.SortedFunc(n.Dependents(), func(a, b *Edge) int {
		if a.Dependent == b.Dependent {
			return a.Index() - b.Index()
		}
		return Compare(a.Dependent, b.Dependent)
	})
}

// WaitsInForeground reports whether n is being deleted, and waits for its blocking dependents.
func (n *Node) WaitsInForeground() bool {
	return n.Terminating() && n.HasFinalizer(metav1.FinalizerDeleteDependents)
}

// IsContainer reports whether the API server deletes other objects with n.
func (n *Node) IsContainer() bool {
	return n.Type.GroupKind == kinds.Namespace || n.Type.GroupKind == kinds.CRD
}

// Compare orders nodes as object.Compare does.
func Compare(a, b *Node) int { return object.Compare(a.Object, b.Object) }

// Edge is one reference.
type Edge struct {
	*object.Ref
	Dependent *Node
	// Owner holds the reference's UID, wherever it is and whatever it is called. It is nil if no
	// such object was seen.
	Owner *Node
	*Resolution
	next  *Edge
	index int
}

// Index returns the edge's place in its dependent's Owners.
func (e *Edge) Index() int { return e.index }

// Template returns the volumeClaimTemplate that holds the reference, or nil.
func (e *Edge) Template() *object.ClaimTemplate {
	_, _, template := e.place()
	return template
}

// Siblings returns the list that holds the reference, which is metadata's or one volumeClaimTemplate's,
// and the reference's index in it.
func (e *Edge) Siblings() (edges []Edge, index int) {
	start, end, _ := e.place()
	return e.Dependent.Owners[start:end], e.index - start
}

func (e *Edge) place() (start, end int, template *object.ClaimTemplate) {
	end = len(e.Dependent.Refs)
	for i := 0; e.index >= end; i++ {
		template = &e.Dependent.Templates[i]
		start, end = end, end+len(template.Refs)
	}
	return start, end, template
}

// OwnerType returns the type that the author of the reference most likely meant, or nil.
func (e *Edge) OwnerType() *kinds.Type {
	switch {
	case e.State == Found:
		return e.Mapping.Types[0]
	case e.Owner != nil:
		return e.Owner.Type
	case e.Namesake != nil:
		return e.Namesake.Type
	case len(e.Mapping.Types) > 0 && e.Mapping.Fit != kinds.Undecided:
		return e.Mapping.Types[0]
	}
	return nil
}

// OwnerNamespace returns the namespace in which the reference's owner is sought.
func (e *Edge) OwnerNamespace() string {
	if t := e.OwnerType(); t != nil && !t.Namespaced {
		return ""
	}
	return e.Dependent.Namespace
}

// Resolution is what looking for an owner established. Sound edges of one type share it.
type Resolution struct {
	State   State
	Lookup  Lookup
	Mapping kinds.Mapping
	// Namesake has the reference's name and likely type in the dependent's reach, but another UID.
	Namesake *Node
	// Err says why the state is Unknown or Invalid, or why an unmapped kind's owner could not be sought.
	Err error
}

// Lookup is the result of the garbage collector's own check: map the kind, fetch by name, compare UIDs.
type Lookup uint8

// The results of a lookup.
const (
	Unseen       Lookup = iota // we could not repeat it
	Solid                      // the owner answers
	Dangling                   // not found, or another UID
	Unresolvable               // an error, after which the garbage collector leaves the dependent alone
)

// State names the cause of a reference's fault.
type State string

// The states. Package ownergraph documents them.
const (
	Unknown         State = "unknown"
	Found           State = "found"
	WrongGroup      State = "wrong-group"
	VersionUnserved State = "version-unserved"
	KindMisspelled  State = "kind-misspelled"
	KindUnknown     State = "kind-unknown"
	Missing         State = "missing"
	Recreated       State = "recreated"
	Misnamed        State = "misnamed"
	CrossNamespace  State = "cross-namespace"
	WrongScope      State = "wrong-scope"
	Invalid         State = "invalid"
)

// Broken reports whether the state is a proven fault.
func (s State) Broken() bool { return s != Found && s != Unknown }

// TerminatingTypes returns the types whose CRD is known to be terminating.
func (g *Graph) TerminatingTypes() map[*kinds.Type]bool {
	dying := map[*kinds.Type]bool{}
	for _, n := range g.nodes {
		if n.Terminating() && n.Type.GroupKind == kinds.CRD {
			dying[g.Defines(n)] = true
		}
	}
	return dying
}

// TypesNotInFiles returns a gap if dependents may be among types that the files lack. Objects with a
// creation time were saved from a cluster, even if no list says so.
func (g *Graph) TypesNotInFiles() []source.Gap {
	if info := g.Source.Info(); g.Exhaustive || g.Query.Direction == Up || info.Live || !info.Sample && info.Latest == 0 {
		return nil
	}
	return []source.Gap{{What: "dependents of other types", Reason: "the files do not hold every type"}}
}

// Loaded yields every object that was read, in scope or not.
func (g *Graph) Loaded() iter.Seq[*Node] { return slices.Values(g.nodes) }

// Find returns the loaded object with a UID, or nil.
func (g *Graph) Find(uid types.UID) *Node { return g.byUID[uid] }

// Edges yields the references that the query asks about, in the order of Scope.
func (g *Graph) Edges() iter.Seq[*Edge] {
	return func(yield func(*Edge) bool) {
		for _, n := range g.Scope {
			for i := 0; n.Checked() && i < len(n.Owners); i++ {
				if !yield(&n.Owners[i]) {
					return
				}
			}
		}
	}
}

// Contents returns the loaded objects that the API server deletes with n: those in a Namespace,
// or of a CRD's type.
func (g *Graph) Contents(n *Node) []*Node {
	var contents []*Node
	switch n.Type.GroupKind {
	case kinds.Namespace:
		contents = slices.Clone(g.contained[scope{namespace: n.Name}])
	case kinds.CRD:
		if t := g.Defines(n); t != nil {
			contents = slices.Clone(g.contained[scope{typ: t}])
		}
	}
	return slices.DeleteFunc(contents, func(n *Node) bool { return n.marks&markGone != 0 })
}
