package references

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/collector"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// rate words the edits, gives them their risk, and makes their action.
func rate(p *analysis.Pass, n *graph.Node, edits []edit) analysis.Remedy {
	owners := ownersAfter(n, edits)
	r := analysis.Remedy{Risk: analysis.Safe}
	r.Title, r.Summary = describe(edits)
	switch first := edits[0]; {
	case mayBeDeleted(p, n, owners):
		r.Risk, r.Summary = analysis.Deletes, r.Summary+" "+whyDeleted(n, owners)
	case slices.ContainsFunc(edits, func(e edit) bool { return e.inTemplate() && e.owner != nil && atRisk(p, e.owner) }):
		r.Risk, r.Summary = analysis.Deletes, r.Summary+" That owner may be deleted, and the garbage collector then DELETES each new PVC."
	case n.Stored() && slices.ContainsFunc(owners, func(o ownerAfter) bool { return restsOnManifest(p, o.node) }):
		r.Risk = analysis.Deletes
		r.Summary += " First apply the files, which change the references of an owner. Until then, the garbage collector may DELETE that owner, and this object with it."
	case adopter(p, n, edits) != "":
		r.Risk = analysis.Deletes
		r.Summary += fmt.Sprintf(" A %s whose selector matches may then adopt it, and DELETE Pods to get to its own number of replicas.", adopter(p, n, edits))
	case len(owners) == 0 && !first.inTemplate():
		r.Summary += " The object stays, and nothing will delete it automatically."
	case first.to == nil:
	case first.to.UID != first.edge.UID:
		r.Summary += " The object is then deleted when that owner is."
	default:
		r.Summary += " Also fix the code or manifest that wrote it, or the fault will return."
	}
	if i := slices.IndexFunc(edits, releasesOwner); i >= 0 && n.Stored() {
		r.Summary += fmt.Sprintf(" The deletion of %s, which waits for it, can then finish.", edits[i].edge.Owner)
	}
	switch {
	case !n.Stored():
		r.Title, r.Summary = "fix the manifest", "Edit the manifest before you apply it. "+r.Summary
		if namesake := edits[0].edge.Namesake; namesake != nil && namesake.IsNew() {
			r.Summary += " Add the reference again when the owner has its new UID."
		}
	case slices.ContainsFunc(edits, edit.inTemplate):
		r.Summary += " volumeClaimTemplates cannot be changed, so this saves the StatefulSet to a file and recreates it. Its Pods and PVCs stay."
		r.Title, r.Action = "recreate it", guarded(action.Recreate, n, edits, owners)
		if harm := harmOfRecreating(p, n); harm != "" {
			r.Risk, r.Summary = analysis.Deletes, r.Summary+" "+harm
		} else {
			r.Action.Preconditions = append(r.Action.Preconditions, action.NotTerminating(n.Object), action.NoFinalizers(n.Object))
		}
	default:
		r.Action = guarded(action.Patch, n, edits, owners)
		r.Action.Rescues = isDoomed(n)
	}
	return r
}

type manifestsAbove map[*graph.Node]bool

// restsOnManifest reports whether n, or an owner above it, has its references from a file that the cluster does not have yet.
func restsOnManifest(p *analysis.Pass, n *graph.Node) bool {
	if n == nil || len(p.Read.Info().Manifests) == 0 {
		return false
	}
	known := analysis.Cache[manifestsAbove](p)
	if rests, seen := known[n]; seen {
		return rests
	}
	known[n] = false // This ends a cycle.
	known[n] = n.ChangesRefs || n.IsNew() || slices.ContainsFunc(n.References(), func(e graph.Edge) bool { return restsOnManifest(p, e.Owner) })
	return known[n]
}

// isDoomed reports whether the garbage collector deletes n with the references that it has.
func isDoomed(n *graph.Node) bool {
	return len(n.Refs) > 0 && !slices.ContainsFunc(n.References(), func(e graph.Edge) bool { return e.Lookup != graph.Dangling })
}

type adopters map[[2]string]string

// adopter returns a kind of workload in n's namespace that may adopt it once the edits have removed its controller
// reference, or "". An object that is being deleted anyway has nothing to lose.
func adopter(p *analysis.Pass, n *graph.Node, edits []edit) string {
	adopting := map[schema.GroupKind][]string{
		kinds.Pod: {"ReplicaSet", "StatefulSet", "DaemonSet", "ReplicationController"}, {Group: "apps", Kind: "ReplicaSet"}: {"Deployment"},
	}[n.Type.GroupKind]
	if adopting == nil || isDoomed(n) || n.Terminating() || !slices.ContainsFunc(edits, func(e edit) bool { return e.to == nil && e.edge.Controls() }) {
		return ""
	}
	return analysis.Memo[adopters](p, [2]string{n.Type.Kind, n.Namespace}, func() string {
		for other := range p.Graph.Loaded() {
			if other.Namespace == n.Namespace && !other.Type.Custom() && !other.Terminating() && slices.Contains(adopting, other.Type.Kind) {
				return other.Type.Kind
			}
		}
		return ""
	})
}

// harmOfRecreating says what else the deletion of n, with its dependents orphaned, would set off.
func harmOfRecreating(p *analysis.Pass, n *graph.Node) string {
	if n.Terminating() {
		return "But it is already being DELETED, and the command may fail halfway."
	}
	if len(n.Finalizers) > 0 {
		return fmt.Sprintf("But the deletion starts the cleanup of the finalizer %s, which may DELETE data, and waits for it.", text.Clip(text.List(n.Finalizers, 2)))
	}
	for _, e := range n.SortedDependents() {
		if d := e.Dependent; e.Template() != nil && d != n {
			return fmt.Sprintf("But the volumeClaimTemplates of %s keep its old UID, so the garbage collector DELETES each new PVC of those.", d)
		} else if e.Template() == nil && len(d.Refs) > 1 && mayBeDeleted(p, d, ownersAfter(d, []edit{{edge: e}})) {
			return fmt.Sprintf("But %s then has only owners that may be deleted, so the garbage collector may DELETE it.", d)
		}
	}
	return ""
}

// mayBeRecreated reports whether a remedy gives n a new UID.
func mayBeRecreated(n *graph.Node) bool {
	return n.Stored() && slices.ContainsFunc(n.Owners[len(n.References()):], func(e graph.Edge) bool { return Faulty(&e) })
}

// ownerAfter is a reference as the garbage collector will find it.
type ownerAfter struct {
	lookup graph.Lookup
	node   *graph.Node // set if lookup is Solid
}

// ownersAfter returns the references that n's metadata has once it is edited.
func ownersAfter(n *graph.Node, edits []edit) []ownerAfter {
	edited := make(map[*graph.Edge]edit, len(edits))
	for _, e := range edits {
		edited[e.edge] = e
	}
	var owners []ownerAfter
	for i := range n.References() {
		e := &n.Owners[i]
		switch change, ok := edited[e]; {
		case ok && change.to == nil:
		case ok && change.owner != nil:
			owners = append(owners, ownerAfter{graph.Solid, change.owner})
		case ok || e.State == graph.Unknown: // An API that is down keeps the object only until it is back.
			owners = append(owners, ownerAfter{lookup: graph.Dangling})
		case e.Lookup == graph.Solid:
			owners = append(owners, ownerAfter{graph.Solid, e.Owner})
		default:
			owners = append(owners, ownerAfter{lookup: e.Lookup})
		}
	}
	return owners
}

// mayBeDeleted takes an owner that was not seen, or is at risk, to be deleted.
func mayBeDeleted(p *analysis.Pass, n *graph.Node, owners []ownerAfter) bool {
	standings := make([]collector.Standing, len(owners))
	for i, o := range owners {
		if standings[i] = standingOf(o.lookup); o.lookup == graph.Unseen || o.node != nil && atRisk(p, o.node) {
			standings[i] = collector.Dangling
		}
	}
	return collector.Judge(standings) == collector.Delete && !n.Terminating() && n.Type.Collected
}

func whyDeleted(n *graph.Node, owners []ownerAfter) string {
	switch owner := owners[0].node; {
	case slices.ContainsFunc(n.References(), func(e graph.Edge) bool { return e.Err != nil }):
		return "An owner could not be checked. If it does not exist, the garbage collector then DELETES the object."
	case owner == nil:
		return "The owner does not exist, so the garbage collector then DELETES the object."
	case owner.Terminating():
		return "The owner is being deleted, so the garbage collector then DELETES the object."
	case mayBeRecreated(owner):
		return "The owner gets a new UID when its own fault is fixed, and the garbage collector then DELETES the object. Fix the owner first, and diagnose again."
	}
	return "The owner may itself be deleted: an owner above it is missing, is being deleted, or could not be read. The garbage collector then DELETES the object."
}

func releasesOwner(e edit) bool {
	return e.to == nil && !e.inTemplate() && e.edge.Blocks() && e.edge.Owner != nil && e.edge.Owner.WaitsInForeground()
}

func describe(edits []edit) (title, summary string) {
	removed := 0
	for _, e := range edits {
		if e.to == nil {
			removed++
		}
	}
	const fix, remove = "fix the reference", "remove the reference"
	switch first := edits[0]; {
	case len(edits) == 1 && removed == 1:
		return remove, "Remove the reference."
	case len(edits) == 1 && first.to.UID != first.edge.UID:
		return fix, fmt.Sprintf("Point the reference at the %s that now has that name.", first.owner.Type.Kind)
	case len(edits) == 1:
		return fix, "Correct the reference."
	case removed == len(edits):
		return remove + "s", fmt.Sprintf("Remove %d references.", removed)
	case removed == 0:
		return fix + "s", fmt.Sprintf("Correct %d references.", len(edits))
	}
	return fix + "s", fmt.Sprintf("Correct %d and remove %d of its references.", len(edits)-removed, removed)
}

// guarded returns the action for edits. It requires each list to be as it was: what the garbage collector does after an edit depends
// on the other references too, and on the owners.
func guarded(verb action.Verb, n *graph.Node, edits []edit, owners []ownerAfter) *action.Action {
	a := &action.Action{Verb: verb, Target: action.TargetOf(n.Object), Preconditions: []action.Precondition{action.SameObject(n.Object)}}
	tested := map[string]bool{}
	// Last first, so that a removal does not move the references still to be edited.
	for _, e := range slices.SortedFunc(slices.Values(edits), func(a, b edit) int { return b.edge.Index() - a.edge.Index() }) {
		list, refs := "/metadata/ownerReferences", n.Refs
		if t := e.edge.Template(); t != nil {
			list, refs = fmt.Sprintf("/spec/volumeClaimTemplates/%d%s", t.Index, list), t.Refs
			owners = append(owners, ownerAfter{node: e.owner})
		}
		if !tested[list] {
			tested[list], a.Preconditions = true, append(a.Preconditions, action.Holds(n.Object, list, object.APIRefs(refs)))
		}
		_, index := e.edge.Siblings()
		path := fmt.Sprintf("%s/%d", list, index)
		if e.to == nil {
			a.Patch = append(a.Patch, action.Operation{Op: "remove", Path: path})
			continue
		}
		for _, field := range [][3]string{
			{"apiVersion", e.edge.APIVersion, e.to.APIVersion}, {"kind", e.edge.Kind, e.to.Kind},
			{"name", e.edge.Name, e.to.Name}, {"uid", string(e.edge.UID), string(e.to.UID)},
		} {
			if field[1] != field[2] {
				a.Patch = append(a.Patch, action.Operation{Op: "replace", Path: path + "/" + field[0], Value: text.JSON(field[2])})
			}
		}
	}
	for _, o := range owners {
		if o.node != nil && o.node != n && !o.node.Terminating() {
			a.Preconditions = append(a.Preconditions, action.SameObject(o.node.Object), action.NotTerminating(o.node.Object))
		}
	}
	return a
}
