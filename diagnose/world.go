package diagnose

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/collector"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
)

// standingOf returns the collector's view of e now.
func standingOf(e *graph.Edge) collector.Standing {
	if e.Lookup == graph.Solid && waitsInForeground(e.Owner) {
		return collector.Waiting
	}
	return lookupStanding(e.Lookup)
}

func lookupStanding(l graph.Lookup) collector.Standing {
	switch l {
	case graph.Solid:
		return collector.Solid
	case graph.Dangling:
		return collector.Dangling
	case graph.Unresolvable:
		return collector.Unresolvable
	}
	return collector.Unseen
}

func waitsInForeground(n *graph.Node) bool {
	return n.Terminating() && n.HasFinalizer(metav1.FinalizerDeleteDependents)
}

// worldOf translates nodes for the collector's model. Owners that are not among them live for ever.
func worldOf(nodes []*graph.Node) (collector.World, map[*graph.Node]int) {
	index := make(map[*graph.Node]int, len(nodes))
	for i, n := range nodes {
		index[n] = i
	}
	world := make(collector.World, len(nodes))
	for i, n := range nodes {
		o := collector.Object{
			Terminating: n.Terminating(),
			Foreground:  n.HasFinalizer(metav1.FinalizerDeleteDependents),
			Orphan:      n.HasFinalizer(metav1.FinalizerOrphanDependents),
		}
		for j := 0; n.Type.Collected && j < len(n.Refs); j++ {
			e := &n.Owners[j]
			ref := collector.Ref{Owner: collector.Outside, Standing: lookupStanding(e.Lookup), Blocking: e.Blocks()}
			if at, ok := index[e.Owner]; ok {
				ref.Owner = at
			}
			o.Refs = append(o.Refs, ref)
		}
		world[i] = o
	}
	return world, index
}

// foresee finds which owners of the nodes, present or proposed, are on their way out.
func (p *pass) foresee(nodes []*graph.Node) {
	if len(nodes) == 0 {
		return
	}
	seen := map[*graph.Node]bool{}
	var above []*graph.Node
	for stack := slices.Clone(nodes); len(stack) > 0; {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if n == nil || seen[n] {
			continue
		}
		seen[n], above = true, append(above, n)
		for _, e := range n.Owners {
			stack = append(stack, e.Owner, e.Namesake)
		}
	}
	world, _ := worldOf(above)
	dying := p.TerminatingTypes()
	for i, n := range above {
		o := &world[i]
		o.Terminating = o.Terminating || dying[n.Type]
		// With one owner gone and the rest unseen, it may be about to go.
		if slices.ContainsFunc(o.Refs, func(r collector.Ref) bool { return r.Standing == collector.Dangling }) {
			o.Refs = slices.DeleteFunc(o.Refs, func(r collector.Ref) bool { return r.Standing == collector.Unseen })
		}
	}
	for i, doomed := range world.Doomed() {
		p.doomed[above[i]] = doomed
	}
}
