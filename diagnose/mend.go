package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/collector"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

// edit changes one reference.
type edit struct {
	edge  *graph.Edge
	to    *object.Ref // nil removes it
	owner *graph.Node // what to names; nil if that is gone or unseen
}

// mend returns the remedies for all of n's faulty references at once, safest first.
func (p *pass) mend(n *graph.Node) []Remedy {
	faults := faultyEdges(n)
	if slices.ContainsFunc(faults, func(e *graph.Edge) bool { return e.State == graph.Invalid }) && (n.File != "" || len(n.Templates) == 0) {
		return []Remedy{{Risk: Safe, Summary: "Correct the manifest or the code that writes it: fill in all four fields " +
			"from an owner that exists, and make only one reference the controller."}}
	}
	repairs := repairAll(n, faults)
	repaired := slices.ContainsFunc(repairs, func(e edit) bool { return e.to != nil })
	repair := p.remedy(n, repairs)
	remedies := []Remedy{repair}
	if repaired && (repair.Risk != Safe || slices.ContainsFunc(repairs, isGuess)) {
		remedies = slices.Insert(remedies, 0, p.remedy(n, removals(faults)))
	}
	if !slices.ContainsFunc(remedies, func(r Remedy) bool { return r.Risk == Safe }) {
		all := slices.Clone(faults)
		for i := range n.References() {
			if e := &n.Owners[i]; !faulty(e) {
				all = append(all, e)
			}
		}
		remedies = append(remedies, p.remedy(n, removals(all)))
	}
	if !repaired {
		remedies = append(remedies, p.letGo(n, faults)...)
	}
	slices.SortStableFunc(remedies, func(a, b Remedy) int { return cmp.Compare(b.Risk, a.Risk) }) // "safe" before "deletes"
	return remedies
}

func removals(edges []*graph.Edge) []edit {
	edits := make([]edit, len(edges))
	for i, e := range edges {
		edits[i].edge = e
	}
	return edits
}

// repairAll points each reference at its owner, and removes it where there is none or the
// dependent already names that owner.
func repairAll(n *graph.Node, faults []*graph.Edge) []edit {
	edits := removals(faults)
	for i, e := range faults {
		owner := e.Namesake
		if e.Owner != nil && n.CanReach(e.Owner) {
			owner = e.Owner
		}
		named := slices.ContainsFunc(siblings(e), func(other *graph.Edge) bool { return !faulty(other) && other.Owner == owner }) ||
			slices.ContainsFunc(edits[:i], func(other edit) bool { return other.owner == owner && other.edge.Template() == e.Template() })
		if owner == nil || owner == n && e.Template() == nil || named || owner.IsNew() || e.State == graph.Invalid {
			continue
		}
		to := *e.Ref
		to.Kind, to.Name, to.UID = owner.Type.Kind, owner.Name, owner.UID
		if written := e.Mapping.Written; written.Group != owner.Type.Group || !slices.Contains(owner.Type.Versions, written.Version) {
			to.APIVersion = owner.Type.APIVersion()
		}
		edits[i].to, edits[i].owner = &to, owner
	}
	return edits
}

// isGuess reports whether only a name links the reference to its new owner, in another group.
func isGuess(e edit) bool {
	return e.to != nil && e.to.UID != e.edge.UID && e.owner.Type.Group != e.edge.Mapping.Written.Group
}

// letGo is for a dependent that is garbage after all.
func (p *pass) letGo(n *graph.Node, faults []*graph.Edge) []Remedy {
	e := faults[0]
	if len(n.Owners) > 1 || e.Template() != nil || !n.Stored() || n.Terminating() || e.Owner != nil {
		return nil
	}
	switch t := meantType(e); {
	case e.Lookup == graph.Dangling:
		return []Remedy{{Summary: "If it is garbage, do nothing: the collector deletes it.", Risk: Deletes}}
	case e.State == graph.KindUnknown:
		return []Remedy{{Summary: "If it is garbage, delete it. Installing the CRD again has the same effect.", Risk: Deletes}}
	case t != nil && !e.Mapping.Maps() && (n.Namespace != "" || !t.Namespaced):
		to := *e.Ref
		to.APIVersion, to.Kind = t.APIVersion(), t.Kind
		return []Remedy{p.remedy(n, []edit{{edge: e, to: &to}})}
	}
	return nil
}

// after returns what the collector does to n once edited. An owner that is on its way out counts as gone.
func (p *pass) after(n *graph.Node, edits []edit) (action collector.Action, remaining int) {
	var standings []collector.Standing
	for i := range n.References() {
		e := &n.Owners[i]
		standing, owner := lookupStanding(e.Lookup), e.Owner
		if e.State == graph.Unknown { // A dead API freezes it only until that is back.
			standing = collector.Unseen
		}
		if at := slices.IndexFunc(edits, func(change edit) bool { return change.edge == e }); at >= 0 {
			if edits[at].to == nil {
				continue
			}
			standing, owner = collector.Solid, edits[at].owner
		}
		if standing == collector.Solid && (owner == nil || p.doomed[owner]) {
			standing = collector.Dangling
		}
		standings = append(standings, standing)
	}
	// An owner that we could not see may be gone.
	for i, standing := range standings {
		if standing == collector.Unseen {
			standings[i] = collector.Dangling
		}
	}
	return collector.Judge(standings), len(standings)
}

// remedy words the edits, rates them and makes their command.
func (p *pass) remedy(n *graph.Node, edits []edit) Remedy {
	action, remaining := p.after(n, edits)
	r := Remedy{Summary: describeEdits(edits), Risk: Safe}
	first := edits[0]
	switch {
	case action == collector.Delete && !n.Terminating() && n.Type.Collected:
		r.Risk = Deletes
		r.Summary += ". " + p.whyDeleted(n, edits)
	case slices.ContainsFunc(edits, func(e edit) bool { return e.edge.Template() != nil && p.doomed[e.owner] }):
		r.Risk = Deletes
		r.Summary += ". That owner is being deleted or collected, so the collector then DELETES each new claim."
	case remaining == 0 && first.edge.Template() == nil:
		r.Summary += ". The object stays, and nothing will collect it."
	case first.to == nil:
		r.Summary += "."
	case first.to.UID != first.edge.UID:
		r.Summary += ". The object will then go when that owner does."
	default:
		r.Summary += "; the owner exists. Mend whatever wrote it too, or it will do so again."
	}
	if i := slices.IndexFunc(edits, releasesOwner); i >= 0 && n.Stored() {
		r.Summary += fmt.Sprintf(" The deletion of %s, which waits for it, can then finish.", edits[i].edge.Owner)
	}
	switch {
	case !n.Stored():
		r.Summary = "In the manifest, before applying it: " + lowerFirst(r.Summary)
		if namesake := first.edge.Namesake; namesake != nil && namesake.IsNew() {
			r.Summary += " Add the reference again once the owner has its new UID."
		}
	case slices.ContainsFunc(edits, func(e edit) bool { return e.edge.Template() != nil }):
		r.Summary += " Claim templates cannot be changed, so this saves the StatefulSet to a file and " +
			"makes it again; its Pods and claims stay."
		r.Command = p.recreateCommand(n, referencePatch(n, edits))
	default:
		r.Command = p.patchCommand(n, referencePatch(n, edits))
	}
	return r
}

func releasesOwner(e edit) bool {
	return e.to == nil && e.edge.Template() == nil && e.edge.Blocks() && e.edge.Owner != nil && waitsInForeground(e.edge.Owner)
}

func (p *pass) whyDeleted(n *graph.Node, edits []edit) string {
	switch {
	case slices.ContainsFunc(n.References(), func(e graph.Edge) bool { return e.Err != nil }):
		return "An owner could not be checked: if it is gone, the collector then DELETES the object."
	case slices.ContainsFunc(edits, func(e edit) bool { return e.to != nil && e.owner == nil }):
		return "The owner is gone, so the collector then DELETES the object."
	}
	return "Its owner is itself being deleted or collected, so the collector then DELETES the object."
}

func describeEdits(edits []edit) string {
	removed := 0
	for _, e := range edits {
		if e.to == nil {
			removed++
		}
	}
	switch first := edits[0]; {
	case len(edits) == 1 && removed == 1:
		return "Remove the reference"
	case len(edits) == 1 && first.to.UID != first.edge.UID:
		return fmt.Sprintf("Point the reference at the %s that now has that name", first.owner.Type.Kind)
	case len(edits) == 1:
		return "Correct the reference"
	case removed == len(edits):
		return fmt.Sprintf("Remove %d references", removed)
	case removed == 0:
		return fmt.Sprintf("Correct %d references", len(edits))
	}
	return fmt.Sprintf("Correct %d and remove %d of its references", len(edits)-removed, removed)
}

func lowerFirst(sentence string) string { return string(sentence[0]|' ') + sentence[1:] }
