package references

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

// edit changes one reference.
type edit struct {
	edge  *graph.Edge
	to    *object.Ref // nil removes it
	owner *graph.Node // what to names; nil if that does not exist or was not seen
}

func (e edit) inTemplate() bool { return e.edge.Template() != nil }

// Remedies returns the ways to fix all of n's faulty references at once, safest first.
func Remedies(p *analysis.Pass, n *graph.Node) []analysis.Remedy {
	faults := FaultyEdges(n)
	if slices.ContainsFunc(faults, func(e *graph.Edge) bool { return e.State == graph.Invalid }) && (n.File != "" || len(n.Templates) == 0) {
		return []analysis.Remedy{analysis.Advice("fix the manifest", "Fix the manifest, or the code that writes it. Take apiVersion, kind, "+
			"name and uid from an owner that exists, and make only one reference the controller.")}
	}
	repairs := repairAll(n, faults)
	repaired := slices.ContainsFunc(repairs, func(e edit) bool { return e.to != nil })
	remedies := []analysis.Remedy{rate(p, n, repairs)}
	guessed := slices.ContainsFunc(repairs, func(e edit) bool { return e.to != nil && isGuess(e.edge, e.owner) })
	if repaired && (remedies[0].Risk != analysis.Safe || guessed) {
		removal := Removal(p, faults...)
		if above := brokenAbove(p, repairs); above != nil && !guessed && removal.Action != nil && removal.Action.Verb == action.Patch {
			removal.Summary += fmt.Sprintf(" To keep its owner instead, fix %s first and diagnose again. The command fix does both.", above)
			removal.Action.Instead, removal.Action.After = remedies[0].Action, action.TargetOf(above.Object)
		}
		remedies = slices.Insert(remedies, 0, removal)
	}
	if !slices.ContainsFunc(remedies, isSafe) && len(faults) < len(n.Owners) {
		all := slices.Clone(faults)
		for i := range n.References() {
			if e := &n.Owners[i]; !Faulty(e) {
				all = append(all, e)
			}
		}
		remedies = append(remedies, Removal(p, all...))
	}
	if !repaired {
		remedies = append(remedies, letDelete(p, n, faults[0])...)
	}
	slices.SortStableFunc(remedies, func(a, b analysis.Remedy) int { return cmp.Compare(b.Risk, a.Risk) }) // "safe" before "deletes"
	return remedies
}

// brokenAbove returns an object whose faulty references are all that puts a repaired owner at risk, or nil.
// After a restore, each level of a chain has one.
func brokenAbove(p *analysis.Pass, repairs []edit) *graph.Node {
	const deepest = 32
	for _, repair := range repairs {
		for n, depth := repair.owner, 0; n != nil && depth < deepest && !goesAnyway(p, n); depth++ {
			if len(FaultyEdges(n)) > 0 {
				return n
			} else if len(n.Owners) != 1 || n.Owners[0].Lookup != graph.Solid {
				break
			}
			n = n.Owners[0].Owner
		}
	}
	return nil
}

func isSafe(r analysis.Remedy) bool { return r.Risk == analysis.Safe }

// Removal returns the remedy that removes references of one dependent.
func Removal(p *analysis.Pass, edges ...*graph.Edge) analysis.Remedy {
	edits := make([]edit, len(edges))
	for i, e := range edges {
		edits[i].edge = e
	}
	return rate(p, edges[0].Dependent, edits)
}

// repairOwner returns the object that a faulty reference can be pointed at, or nil. A StatefulSet
// cannot be that for its own volumeClaimTemplates, because it gets a new UID when they are changed.
func repairOwner(e *graph.Edge) *graph.Node {
	owner := e.Namesake
	if e.Owner != nil && e.Dependent.CanReach(e.Owner) {
		owner = e.Owner
	}
	if owner == nil || owner == e.Dependent || owner.IsNew() || e.State == graph.Invalid {
		return nil
	}
	return owner
}

// isGuess reports whether only a name links the reference to owner, which is in another group.
func isGuess(e *graph.Edge, owner *graph.Node) bool {
	return owner.UID != e.UID && owner.Type.Group != e.Mapping.Written.Group
}

// repairAll points each reference at its owner, and removes it where there is none or its list
// already names that owner.
func repairAll(n *graph.Node, faults []*graph.Edge) []edit {
	type entry struct {
		list  *object.ClaimTemplate
		owner *graph.Node
	}
	named := map[entry]bool{}
	for i := range n.Owners {
		if e := &n.Owners[i]; !Faulty(e) {
			named[entry{e.Template(), e.Owner}] = true
		}
	}
	edits := make([]edit, len(faults))
	for i, e := range faults {
		owner := repairOwner(e)
		if edits[i].edge = e; owner == nil || named[entry{e.Template(), owner}] {
			continue
		}
		to := *e.Ref
		to.Kind, to.Name, to.UID = owner.Type.Kind, owner.Name, owner.UID
		if written := e.Mapping.Written; written.Group != owner.Type.Group || !slices.Contains(owner.Type.Versions, written.Version) {
			to.APIVersion = owner.Type.APIVersion()
		}
		edits[i].to, edits[i].owner, named[entry{e.Template(), owner}] = &to, owner, true
	}
	return edits
}

// letDelete is for a dependent that is no longer needed.
func letDelete(p *analysis.Pass, n *graph.Node, e *graph.Edge) []analysis.Remedy {
	if len(n.Owners) > 1 || e.Template() != nil || !n.Stored() || n.Terminating() || e.Owner != nil {
		return nil
	}
	advise := func(how string) []analysis.Remedy {
		return []analysis.Remedy{{Title: "delete it", Summary: "If you no longer need the object, " + how, Risk: analysis.Deletes}}
	}
	switch t := e.OwnerType(); {
	case e.Lookup == graph.Dangling:
		return advise("let the garbage collector delete it. If it stays, the garbage collector is not working: delete it yourself.")
	case e.State == graph.KindUnknown:
		return advise("delete it. Installing the CRD again has the same effect.")
	case t != nil && !e.Mapping.Maps() && (n.Namespace != "" || !t.Namespaced):
		to := *e.Ref
		to.APIVersion, to.Kind = t.APIVersion(), t.Kind
		return []analysis.Remedy{rate(p, n, []edit{{edge: e, to: &to}})}
	}
	return nil
}
