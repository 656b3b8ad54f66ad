package references

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/collector"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

func standingOf(l graph.Lookup) collector.Standing {
	return [...]collector.Standing{
		graph.Unseen: collector.Unseen, graph.Solid: collector.Solid, graph.Dangling: collector.Dangling, graph.Unresolvable: collector.Unresolvable,
	}[l]
}

// Snapshot translates nodes for the model of the garbage collector. Owners that are not among them are never deleted.
func Snapshot(nodes []*graph.Node) (collector.Snapshot, map[*graph.Node]int) {
	index := make(map[*graph.Node]int, len(nodes))
	for i, n := range nodes {
		index[n] = i
	}
	snapshot := make(collector.Snapshot, len(nodes))
	for i, n := range nodes {
		o := collector.Object{
			Terminating: n.Terminating(),
			Foreground:  n.HasFinalizer(metav1.FinalizerDeleteDependents),
			Orphan:      n.HasFinalizer(metav1.FinalizerOrphanDependents),
		}
		for j := 0; n.Type.Collected && j < len(n.Refs); j++ {
			e := &n.Owners[j]
			ref := collector.Ref{Owner: collector.Outside, Standing: standingOf(e.Lookup), Blocking: e.Blocks()}
			if at, ok := index[e.Owner]; ok {
				ref.Owner = at
			}
			o.Refs = append(o.Refs, ref)
		}
		snapshot[i] = o
	}
	return snapshot, index
}

type (
	risks            map[*graph.Node]bool
	terminatingTypes map[*graph.Graph]map[*kinds.Type]bool
)

// atRisk reports whether owner may be deleted with no further request: as things stand, after any
// remedy of this report, or because of an object above it that could not be read.
func atRisk(p *analysis.Pass, owner *graph.Node) bool {
	known := analysis.Cache[risks](p)
	if risk, ok := known[owner]; ok {
		return risk
	}
	above := []*graph.Node{owner}
	known[owner] = false
	for i := 0; i < len(above); i++ {
		for j := range above[i].References() {
			next := worstOwner(&above[i].Owners[j])
			if _, seen := known[next]; !seen && next != nil {
				known[next], above = false, append(above, next)
			}
		}
	}
	snapshot, index := Snapshot(above)
	for i, n := range above {
		snapshot[i].Terminating = goesAnyway(p, n)
		for j := range snapshot[i].Refs {
			ref, next := &snapshot[i].Refs[j], worstOwner(&n.Owners[j])
			ref.Owner, ref.Standing = collector.Outside, collector.Solid
			if at, ok := index[next]; ok {
				ref.Owner = at
			} else if next == nil || known[next] {
				ref.Standing = collector.Dangling
			}
		}
	}
	for i, doomed := range snapshot.Doomed() {
		known[above[i]] = doomed
	}
	return known[owner]
}

// goesAnyway reports whether n may be deleted whatever its references are.
func goesAnyway(p *analysis.Pass, n *graph.Node) bool {
	return n.Terminating() || analysis.Memo[terminatingTypes](p, p.Graph, p.Graph.TerminatingTypes)[n.Type] || mayBeRecreated(n)
}

// worstOwner returns the owner that keeps e's dependent whichever remedy is chosen, or nil if e may come to dangle.
func worstOwner(e *graph.Edge) *graph.Node {
	if e.Lookup == graph.Solid {
		return e.Owner
	}
	if owner := repairOwner(e); e.Lookup == graph.Unresolvable && e.State != graph.Unknown && owner != nil && !isGuess(e, owner) {
		return owner
	}
	return nil
}
