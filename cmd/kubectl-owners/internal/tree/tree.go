// Package tree picks from a graph what the tree command draws, and reads those objects' readiness.
package tree

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
)

// Tree is the JSON form of the command's output.
type Tree struct {
	Version string `json:"version"`
	// Findings is always empty: it is there so that every command's JSON has the same core.
	Findings  []diagnose.Finding   `json:"findings"`
	Unchecked []diagnose.Unchecked `json:"unchecked"`
	Notes     []string             `json:"notes,omitempty"`
	// Nodes start with the target.
	Nodes []Node `json:"nodes"`
	Edges []Edge `json:"edges"`
	Links []Link `json:"links,omitempty"`
}

// Link is a relation between two of the Nodes that is not ownership. Relation says what To is to From.
type Link struct {
	From     int    `json:"from"`
	To       int    `json:"to"`
	Relation string `json:"relation"`
}

// Node is an object, or an owner that a reference names and that was not seen.
type Node struct {
	Object diagnose.Object `json:"object"`
	Seen   bool            `json:"seen"`
	// Aside marks a further owner of a dependent, which is not itself above or below the target.
	Aside      bool              `json:"aside,omitempty"`
	Created    time.Time         `json:"creationTimestamp,omitzero"`
	Deleted    time.Time         `json:"deletionTimestamp,omitzero"`
	Finalizers []string          `json:"finalizers,omitempty"`
	Labels     map[string]string `json:"labels,omitempty"`
	Ready      string            `json:"ready,omitempty"`
	Reason     string            `json:"reason,omitempty"`
	// Cut counts the owners and dependents that the depth limit left out.
	Cut int `json:"cut,omitempty"`
}

// Edge is a reference between two of the Nodes, by index.
type Edge struct {
	Owner     int `json:"owner"`
	Dependent int `json:"dependent"`
	// State is empty for an object inside a terminating Namespace or CRD.
	State         ownergraph.State `json:"state,omitempty"`
	Controller    bool             `json:"controller"`
	Blocking      bool             `json:"blocking"`
	ClaimTemplate string           `json:"claimTemplate,omitempty"`
}

// Options says what to take.
type Options struct {
	Depth          int // 0 for no limit
	ConditionTypes []string
	Labels         bool
}

type builder struct {
	Tree
	graph   *graph.Graph
	objects []*graph.Node // by index; nil for an owner that was not seen
	index   map[*graph.Node]int
	unseen  map[diagnose.Object]int
	drawn   map[*graph.Edge]bool
}

// Build loads the graph of q's one target, and walks from that.
func Build(ctx context.Context, src source.Source, q graph.Query, opts Options) (*Tree, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	details := &details{src: src, opts: opts, reads: map[source.Key]read{}}
	if opts.Depth == 0 { // Otherwise a relative may not be drawn.
		q.Foresee = func(o *object.Object) { details.start(ctx, o) }
	}
	g, err := graph.Load(ctx, src, q)
	if err != nil {
		return nil, err
	}
	b := builder{graph: g, index: map[*graph.Node]int{}, unseen: map[diagnose.Object]int{}, drawn: map[*graph.Edge]bool{}}
	b.Tree = Tree{Version: "v1", Findings: []diagnose.Finding{}, Unchecked: []diagnose.Unchecked{}, Nodes: []Node{}, Edges: []Edge{}}
	for _, gap := range slices.Concat(g.Gaps, g.TypesNotInFiles()) {
		b.Unchecked = append(b.Unchecked, diagnose.Unchecked(gap))
	}
	if len(g.Targets) > 1 {
		return nil, errors.New("several namespaces have such an object; choose one with -n")
	}
	for _, target := range g.Targets {
		b.node(target)
		if g.Query.Direction != graph.Down {
			b.walk(target, opts.Depth, b.up)
		}
		above := len(b.objects)
		if g.Query.Direction != graph.Up {
			b.walk(target, opts.Depth, b.down)
		}
		b.addAsides(above)
	}
	b.addDetails(ctx, details)
	return &b.Tree, ctx.Err()
}

// walk goes breadth first. step adds a node's neighbours if draw is set, and returns them.
func (b *builder) walk(start *graph.Node, depth int, step func(n *graph.Node, draw bool) []*graph.Node) {
	seen := map[*graph.Node]bool{start: true}
	for level, d := []*graph.Node{start}, 0; len(level) > 0; d++ {
		var next []*graph.Node
		for _, n := range level {
			if depth > 0 && d == depth {
				b.Nodes[b.index[n]].Cut += len(step(n, false))
				continue
			}
			for _, neighbour := range step(n, true) {
				if neighbour != nil && !seen[neighbour] {
					seen[neighbour], next = true, append(next, neighbour)
				}
			}
		}
		level = next
	}
}

func (b *builder) up(n *graph.Node, draw bool) (owners []*graph.Node) {
	for i := range n.Owners {
		if owners = append(owners, n.Owners[i].Owner); draw {
			b.edge(&n.Owners[i])
		}
	}
	return owners
}

func (b *builder) down(n *graph.Node, draw bool) (dependents []*graph.Node) {
	for _, e := range n.SortedDependents() {
		if !e.Dependent.InScope() { // It was read only in the search for a lost owner.
			continue
		}
		if dependents = append(dependents, e.Dependent); draw {
			b.edge(e)
		}
	}
	for _, link := range b.graph.Links(n) {
		if link.Follows() || link.Relation == graph.Needed || !draw {
			dependents = append(dependents, link.To)
		}
		// A PVC and its volume are linked both ways, and drawn once.
		if draw && (link.Relation != graph.Claim || !slices.Contains(b.graph.Links(link.To), graph.Link{Relation: graph.Volume, To: n})) {
			b.Links = append(b.Links, Link{b.node(n), b.node(link.To), string(link.Relation)})
		}
	}
	if !n.Terminating() {
		return dependents
	}
	for _, content := range slices.SortedFunc(slices.Values(b.graph.Contents(n)), graph.Compare) {
		if dependents = append(dependents, content); draw {
			b.Edges = append(b.Edges, Edge{Owner: b.node(n), Dependent: b.node(content)})
		}
	}
	return dependents
}

// addAsides adds the other references of the dependents, which start at index first.
func (b *builder) addAsides(first int) {
	last := len(b.objects)
	for _, n := range b.objects[first:last] {
		if n.InScope() { // The owners of an object that is only linked were not sought.
			b.up(n, true)
		}
	}
	for i := last; i < len(b.Nodes); i++ {
		b.Nodes[i].Aside = true
	}
}

func (b *builder) edge(e *graph.Edge) {
	if b.drawn[e] {
		return
	}
	b.drawn[e] = true
	edge := Edge{Dependent: b.node(e.Dependent), State: ownergraph.State(e.State), Controller: e.Controls(), Blocking: e.Blocks()}
	if t := e.Template(); t != nil {
		edge.ClaimTemplate = t.Name
	}
	if e.Owner != nil {
		edge.Owner = b.node(e.Owner)
	} else {
		o := diagnose.Object{APIVersion: e.APIVersion, Kind: e.Kind, Namespace: e.OwnerNamespace(), Name: e.Name, UID: e.UID}
		if _, ok := b.unseen[o]; !ok {
			b.unseen[o], b.Nodes, b.objects = len(b.Nodes), append(b.Nodes, Node{Object: o}), append(b.objects, nil)
		}
		edge.Owner = b.unseen[o]
	}
	b.Edges = append(b.Edges, edge)
}

func (b *builder) node(n *graph.Node) int {
	if i, ok := b.index[n]; ok {
		return i
	}
	node := Node{Seen: true, Finalizers: n.Finalizers, Created: timestamp(n.Created), Deleted: timestamp(n.Deleted)}
	node.Object = diagnose.Object{APIVersion: n.Type.APIVersion(), Kind: n.Type.Kind, Namespace: n.Namespace, Name: n.Name}
	if !n.IsNew() {
		node.Object.UID = n.UID
	}
	b.index[n], b.Nodes, b.objects = len(b.Nodes), append(b.Nodes, node), append(b.objects, n)
	return b.index[n]
}

func timestamp(unix int64) time.Time {
	if unix == 0 {
		return time.Time{}
	}
	return time.Unix(unix, 0).UTC()
}
