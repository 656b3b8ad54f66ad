package references

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
)

// Cycles reports each set of objects that own each other once.
var Cycles = &analysis.Analyzer{Name: "cycles", Rules: []analysis.Rule{analysis.OwnerCycle}, Run: func(_ context.Context, p *analysis.Pass) error {
	for _, members := range cycles(p.Graph.Scope, soundOwners) {
		if members = slices.DeleteFunc(members, func(n *graph.Node) bool { return !n.Checked() }); len(members) > 0 {
			slices.SortFunc(members, graph.Compare)
			p.Report(cycleThrough(p, members[max(0, slices.IndexFunc(members, (*graph.Node).IsTarget))]))
		}
	}
	return nil
}}

func cycleThrough(p *analysis.Pass, n *graph.Node) analysis.Finding {
	path := shortestCycle(n)
	f := analysis.Finding{
		Rule: analysis.OwnerCycle, Place: analysis.At(n.Object), Summary: n.String() + " is in an ownership cycle", Message: "it owns itself",
		Collector: analysis.Does("never deletes it"), Remedies: []analysis.Remedy{Removal(p, path[0])}, Cause: fmt.Sprint(n.Type, len(path)), Edges: path,
	}
	if len(path) > 1 {
		f.Message = "it is owned by " + chain(path, func(e *graph.Edge) string { return e.Owner.String() }, ", which is owned by ")
		f.Collector.Text = "keeps every member until you delete one, and then deletes them all"
	} else if path[0].Blocks() {
		f.Collector.Text += ". A foreground deletion never finishes"
	}
	if len(FaultyEdges(n)) > 0 { // An object gets one command.
		f.Remedies = []analysis.Remedy{analysis.Advice("fix the references", "Fix its broken references first, and then diagnose it again.")}
	}
	return f
}

// chain joins the names of a path, leaving out the middle of a long one.
func chain[T any](path []T, name func(T) string, joint string) string {
	const ends = 3
	var names []string
	for i, step := range path {
		if i < ends || i >= len(path)-ends || len(path) == 2*ends+1 {
			names = append(names, name(step))
		} else if i == ends {
			names = append(names, fmt.Sprintf("(%d more)", len(path)-2*ends))
		}
	}
	return strings.Join(names, joint)
}

func soundOwners(n *graph.Node) []*graph.Node {
	if !n.HasDependents() { // Most objects are leaves, and no leaf is in a cycle.
		return nil
	}
	var owners []*graph.Node
	for _, e := range n.References() {
		if e.Lookup == graph.Solid {
			owners = append(owners, e.Owner)
		}
	}
	return owners
}

// cycles returns the strongly connected components that hold a cycle (Tarjan's algorithm).
func cycles(roots []*graph.Node, next func(*graph.Node) []*graph.Node) [][]*graph.Node {
	const done = -1
	var (
		found [][]*graph.Node
		stack []*graph.Node
		place = map[*graph.Node]int{} // on the stack, or done
		visit func(*graph.Node) int
	)
	// visit returns the lowest place on the stack that n reaches, or done.
	visit = func(n *graph.Node) int {
		if at, seen := place[n]; seen {
			return at
		}
		successors := next(n)
		if len(successors) == 0 {
			return done
		}
		own := len(stack)
		place[n], stack = own, append(stack, n)
		lowest := own
		for _, successor := range successors {
			if at := visit(successor); at != done {
				lowest = min(lowest, at)
			}
		}
		if lowest < own {
			return lowest
		}
		if len(stack) > own+1 || slices.Contains(successors, n) {
			found = append(found, slices.Clone(stack[own:]))
		}
		for _, member := range stack[own:] {
			place[member] = done
		}
		stack = stack[:own]
		return done
	}
	for _, root := range roots {
		visit(root)
	}
	return found
}

// shortestCycle returns the references that lead from start, which is in a cycle, back to it.
func shortestCycle(start *graph.Node) []*graph.Edge {
	via := map[*graph.Node]*graph.Edge{}
	for queue := []*graph.Node{start}; via[start] == nil; queue = queue[1:] {
		n := queue[0]
		for i := range n.References() {
			if e := &n.Owners[i]; e.Lookup == graph.Solid && via[e.Owner] == nil {
				via[e.Owner], queue = e, append(queue, e.Owner)
			}
		}
	}
	path := []*graph.Edge{via[start]}
	for at := via[start].Dependent; at != start; at = via[at].Dependent {
		path = append(path, via[at])
	}
	slices.Reverse(path)
	return path
}
