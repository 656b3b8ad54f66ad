package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/references"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file links the garbage collector's deletions in an audit log to the objects' owners.

// isOwner reports whether a request is about the object that a reference names. Without a UID it goes by the name.
func (a *audit) isOwner(r *request, ref *object.Ref) bool {
	if r.uid != "" {
		return r.uid == ref.UID
	}
	return a.isNamed(r.name, ref)
}

func (a *audit) isNamed(n name, ref *object.Ref) bool {
	return n.name == ref.Name && (a.object(n).Kind == ref.Kind || strings.HasPrefix(n.Resource, strings.TrimSuffix(strings.ToLower(ref.Kind), "y")))
}

// likelyOwner rates a deleted object as the owner of another, by their names and types. 0 is not at all.
func likelyOwner(owner, dependent *request) (fit int) {
	makesObjects := !kinds.Builtin().HasGroup(owner.Group) || owner.Group == "apps" || owner.Group == "batch"
	switch named := strings.HasPrefix(dependent.name.name, owner.name.name); {
	case owner.act != deleted || owner.name == dependent.name || owner.user == "system:apiserver" || strings.HasPrefix(owner.user, "system:node:"):
		return 0
	case named && makesObjects && (!owner.byCollector() || dependent.Resource == "pods" || dependent.Resource == "replicasets" || dependent.Resource == "jobs"):
		return 10 + len(owner.name.name)*2 + btoi(owner.byCollector()) // The longest name is the nearest owner.
	case owner.byCollector() || dependent.Resource == "pods" && owner.Group == "apps":
		return 0
	case makesObjects:
		return 3 + btoi(owner.namespace != "")
	case owner.namespace != "" && owner.Resource != "pods" && owner.controller == "":
		return 1 + btoi(named)
	}
	return 0
}

func btoi(b bool) int { return map[bool]int{true: 1}[b] }

// ownerDeletion returns the deletion that led to a request of the garbage collector, or nil. sure is whether a reference shows that.
func (a *audit) ownerDeletion(r *request, life life) (cause *request, sure bool) {
	if !life.hasRefs {
		best := 0
		for _, earlier := range a.before(r, cascade) {
			if fit := likelyOwner(earlier, r); fit > best && (life.created == nil || earlier.at.After(life.created.at)) {
				cause, best = earlier, fit
			}
		}
		return cause, false
	}
	for _, ref := range life.refs {
		candidates := []*request{a.deletedUID[ref.UID]}
		if candidates[0] == nil {
			candidates = a.before(r, memory)
		}
		for _, earlier := range candidates {
			if earlier.act == deleted && earlier.at.Before(r.at) && a.isOwner(earlier, ref) && (earlier.namespace == r.namespace || earlier.namespace == "") {
				if cause == nil || earlier.at.After(cause.at) {
					cause = earlier
				}
				break
			}
		}
	}
	return cause, true
}

// livingOwner says, in a Message, how the log shows that an owner existed when its dependent was collected.
func (a *audit) livingOwner(r *request, dependent life) (f analysis.Finding) {
	for _, ref := range dependent.refs {
		if holder := a.holder[ref.UID]; holder != nil && holder.namespace != r.namespace && holder.namespace != "" && a.lifeBefore(holder.name, r).deleted == nil {
			f.Message = fmt.Sprintf("its owner %s was in namespace %s, not in %s. An owner reference cannot cross namespaces", ref, text.Clip(holder.namespace), text.Clip(r.namespace))
			f.Remedies, f.Cause = []analysis.Remedy{references.UseFinalizer}, "cross "+ref.Kind
			return f
		}
		for _, n := range a.namesakes(ref, r.namespace) {
			if owner := a.lifeBefore(n, r); owner.uid != "" && owner.uid != ref.UID && owner.deleted == nil && !owner.since.After(dependent.since) {
				f.Message = fmt.Sprintf("its owner %s had been recreated with a new UID. The reference had %s, and the owner had %s", ref, text.Clip(string(ref.UID)), text.Clip(string(owner.uid)))
				f.Remedies, f.Cause = []analysis.Remedy{restoreWithoutUID}, "recreated "+ref.Kind
				return f
			}
		}
	}
	return f
}

// namesakes returns the names in the log that a reference may mean.
func (a *audit) namesakes(ref *object.Ref, namespace string) (found []name) {
	for resource, kind := range a.kinds {
		if kind == ref.Kind && strings.HasPrefix(ref.APIVersion, resource.Group) {
			found = append(found, name{resource, namespace, ref.Name}, name{resource, "", ref.Name})
		}
	}
	return found
}

// ownerNow asks the cluster, or the files, about an owner that the log does not show.
func (a *audit) ownerNow(ctx context.Context, f analysis.Finding, r *request, life life) (_ analysis.Finding, found bool) {
	t := a.Graph.Catalog.ByResource(r.GroupResource)
	if t == nil || len(life.refs) == 0 || a.deletions[r.name].Count > mostKept {
		return f, false
	}
	p, nodes := looked(ctx, a.Pass, []*object.Object{{Type: t, Namespace: r.namespace, Name: r.name.name, UID: cmp.Or(life.uid, "unknown"), Refs: life.refs, Extra: &object.Extra{}}})
	if len(nodes) == 0 || nodes[0] == nil || !isDoomed(nodes[0]) || survivor(nodes[0], life.since.Unix()) == nil {
		return f, false
	}
	return lostFinding(p, f, survivor(nodes[0], life.since.Unix()), true), true
}

// link finds the cause of each of the garbage collector's deletions.
func (a *audit) link() {
	a.took = map[*request][]*request{}
	for _, r := range a.requests {
		if r.act != deleted || !r.byCollector() {
			continue
		}
		if life := a.lifeBefore(r.name, r); life.deleted == nil {
			var cause *request
			if cause, r.linkIsSure = a.ownerDeletion(r, life); cause != nil {
				a.took[cause] = append(a.took[cause], r)
			}
		}
	}
}

// followers says what the garbage collector removed because of a deletion.
func (a *audit) followers(root *request) string {
	var names []string
	sure := true
	for queue := slices.Clone(a.took[root]); len(queue) > 0; queue = queue[1:] {
		r := queue[0]
		names, sure, queue = append(names, a.object(r.name).String()), sure && r.linkIsSure, append(queue, a.took[r]...)
	}
	if names == nil {
		return ""
	}
	return "The garbage collector then removed " + text.List(names, 5) + map[bool]string{false: ", probably because of it"}[sure]
}
