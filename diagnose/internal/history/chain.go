package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/auditlog"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/deletion"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logs"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/references"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file follows a deletion in an audit log back to whoever began it.

const (
	// cascade is how long after an owner's deletion that of a dependent is linked to it by order alone.
	cascade      = time.Minute
	longestChain = 10
)

var errNoReferences = errors.New("the audit log does not record them at the Metadata level. Only the order of requests links an object to its owner")

func (r *request) byCollector() bool { return r.controller == auditlog.GarbageCollector }

func (r *request) sender() string {
	switch {
	case r.byCollector():
		return "the garbage collector"
	case r.controller != "":
		return "Kubernetes' " + text.Clip(r.controller)
	}
	return who(r.user, true)
}

// told says who deleted something, and how.
func (r *request) told(what string) string {
	s := fmt.Sprintf("%s %s %s at %s", r.sender(), map[bool]string{true: "evicted", false: "deleted"}[r.evicts], what, clock(r.at))
	if r.controller == "" && r.agent != "" {
		s += ", using " + text.Clip(r.agent)
	}
	if r.policy != "" && !r.byCollector() {
		s += ", with the " + text.Clip(string(r.policy)) + " policy"
	}
	return s
}

// orphans reports whether a deletion leaves the dependents, as that of a Job does by default.
func (r *request) orphans() bool {
	return r.policy == metav1.DeletePropagationOrphan || r.policy == "" && r.hasOptions && (r.Resource == "jobs" && r.Group == "batch" || r.Resource == "replicationcontrollers")
}

func (a *audit) judge(ctx context.Context, r *request) {
	switch {
	case r.act == stripped && a.covers(r.name):
		a.judgeOrphan(r)
	case r.act == deleted && a.covers(r.name):
		a.judgeDeletion(ctx, r)
	}
	for _, t := range a.targets { // Some deletions take objects that they do not name.
		n := name{t.resource, a.Graph.Query.Namespace, t.Name}
		if t.Name != "" && (r.act == deletedAll && t.isOfType(r.GroupResource) && a.inNamespace(r.name) || r.act == deleted && r.Resource == "customresourcedefinitions" && r.name.name == t.resource.String()) {
			if n.GroupResource = t.resource; r.act == deletedAll {
				n.namespace = r.namespace
			}
			a.judgeMass(t, n, r)
		}
	}
}

func (a *audit) newFinding(n name, r *request) analysis.Finding {
	f := deletedFinding(a.object(n), r.at)
	f.File, f.Line, f.Basis = r.file, r.line, analysis.Proved
	return f
}

// keep holds the latest deletion of each object, unless an earlier one was worse.
func (a *audit) keep(n name, f analysis.Finding) {
	old, seen := a.deletions[n]
	if t := a.asked(n); t != nil {
		t.explained = true
	} else if !seen && len(a.deletions) >= mostFindings {
		return
	}
	if seen && old.Worse(f) {
		f = old
	}
	f.Count = old.Count + 1
	a.deletions[n] = f
}

func (a *audit) judgeDeletion(ctx context.Context, r *request) {
	life, asked := a.lifeBefore(r.name, r), a.asked(r.name) != nil
	if life.deleted != nil { // The kubelet and the garbage collector may each repeat a deletion.
		return
	}
	f := a.newFinding(r.name, r)
	f.Object.UID, f.Message = life.uid, r.told("it")
	if !asked {
		f.Cause = r.user + " " + r.Resource
	}
	switch {
	case r.byCollector():
		f = a.explainCollected(ctx, f, r, life, asked)
	case r.controller == "namespace-controller":
		f.Message = a.withNamespace(r, f.Message)
	case life.created != nil && r.controller == "" && a.cycle(r.name).add(r.at):
		loop := cycleFinding(f.Object, *a.cycle(r.name), r.sender())
		loop.Message += " by " + life.created.sender()
		a.noteLoop(r.name, loop, r.file, r.line)
	}
	if f.Severity == "" && !asked && (r.controller != "" && len(a.targets) == 0 || a.Graph.Query.Named()) {
		return
	}
	followers := a.followers(r)
	if followers != "" {
		f.Message += ". " + followers
	}
	// Of objects that were not named, only a fault or the start of a cascade is worth a finding.
	if asked || f.Severity != "" || followers != "" || len(a.targets) > 0 {
		a.keep(r.name, f)
	}
}

func (a *audit) withNamespace(r *request, told string) string {
	if life := a.lifeBefore(name{kindOfNamespaces, "", r.namespace}, r); life.deleted != nil {
		return life.deleted.told("its namespace") + ". Then " + told
	}
	return "its namespace was deleted, by a request that is not in the log. Then " + told
}

// judgeMass is for a request that deletes every object of a type, in a namespace or with its CRD.
func (a *audit) judgeMass(t *target, n name, r *request) {
	life := a.lifeBefore(n, r)
	if life.deleted != nil || !t.absent && r.selective || t.explained && (life.created == nil || !life.created.at.After(a.deletions[n].Time)) || !life.seen && (!t.absent || r.selective) {
		return
	}
	f := a.newFinding(n, r)
	switch {
	case r.act == deleted:
		f.Message = r.told("its CustomResourceDefinition") + ". That deletes every object of the kind"
	case r.selective:
		f.Basis, f.Message = analysis.Inferred, r.told("some of the "+n.Resource)+". The request chose them by a selector, and may have taken this one"
	case r.controller == "namespace-controller":
		f.Message = a.withNamespace(r, r.told("all "+n.Resource+" in the namespace"))
	default:
		f.Message = r.told("all " + n.Resource + " in one request")
	}
	if !life.seen {
		f.Basis, f.Summary = analysis.Inferred, f.Object.String()+" was deleted, if it existed"
		a.Unchecked("", "whether "+f.Object.String()+" existed", errors.New("the audit log, "+a.span()+", never mentions it"))
	}
	a.keep(n, f)
}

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
		for _, earlier := range slices.Concat(a.byUID[ref.UID], a.before(r, memory)) {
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

// chain tells how the deletion of an owner came about.
func (a *audit) chain(cause *request, sure bool) (told string) {
	var through []string
	for range longestChain {
		if !cause.byCollector() {
			break
		}
		above, alsoSure := a.ownerDeletion(cause, a.lifeBefore(cause.name, cause))
		if above == nil {
			break
		}
		through, cause, sure = append(through, a.object(cause.name).String()), above, sure && alsoSure
	}
	what := a.object(cause.name).String()
	if sure && through == nil {
		what = "its owner " + what
	}
	if told = cause.told(what); through != nil {
		slices.Reverse(through)
		told += ", which took " + text.List(through, longestChain) + " with it"
	}
	return told
}

func (a *audit) explainCollected(ctx context.Context, f analysis.Finding, r *request, life life, asked bool) analysis.Finding {
	cause, sure := a.ownerDeletion(r, life)
	f.Summary = "the garbage collector deleted " + f.Object.String()
	when := "It was deleted at " + clock(r.at)
	if lost := a.livingOwner(r, life); lost.Message != "" && (cause == nil || cause.at.Before(life.since)) {
		f.Severity, f.Message, f.Remedies, f.Cause = analysis.Error, lost.Message+". "+when, lost.Remedies, lost.Cause
		return f
	}
	if slices.ContainsFunc(a.byName[name{namespace: r.namespace, name: r.name.name}], func(event *request) bool { return event.at.Sub(r.at).Abs() < cascade }) {
		f.Severity, f.Cause, f.Remedies = analysis.Error, "cross "+r.Resource, []analysis.Remedy{references.UseFinalizer}
		f.Message = "its owner was in another namespace. The garbage collector sent an Event about it, which it does for no other reason. " + when
		return f
	}
	if cause == nil && life.hasRefs && asked {
		if found, ok := a.ownerNow(ctx, f, r, life); ok {
			found.Message += ". " + when
			return found
		}
	}
	switch young := life.created != nil && r.at.Sub(life.created.at) < soon; {
	case cause != nil && sure:
		f.Cause = a.chain(cause, true)
		f.Message = a.chain(cause, true) + ". The garbage collector followed " + lasted(r.at.Sub(cause.at)) + " later"
	case cause != nil:
		f.Cause = a.chain(cause, false)
		f.Basis, f.Message = analysis.Inferred, a.chain(cause, false)+". The garbage collector followed "+lasted(r.at.Sub(cause.at))+" later, so that was probably its owner, or an owner above it"
	case young && (asked || r.Resource != "pods"):
		f.Severity, f.Basis, f.Cause = analysis.Warning, analysis.Inferred, "young "+r.Resource
		f.Message = fmt.Sprintf("it lasted %s, and no owner was deleted in that time. Its reference probably had an old UID, as after a restore, or named an owner in another namespace. It was created by %s",
			lasted(r.at.Sub(life.created.at)), life.created.sender())
		f.Remedies = []analysis.Remedy{restoreWithoutUID}
	case life.hasRefs:
		f.Message = fmt.Sprintf("it did not find the owner %s. That owner's deletion is not in the log. %s", ownerNames(life.refs), when)
	default:
		f.Message = "it found none of the object's owners. The log shows no deletion just before. " + when
	}
	if !life.hasRefs && asked {
		a.Unchecked(analysis.ObjectDeleted, "the owner references of "+f.Object.String(), errNoReferences)
	}
	return f
}

// livingOwner says, in a Message, how the log shows that an owner existed when its dependent was collected.
func (a *audit) livingOwner(r *request, dependent life) (f analysis.Finding) {
	for _, ref := range dependent.refs {
		for _, holder := range a.byUID[ref.UID] {
			if holder.namespace != r.namespace && holder.namespace != "" && a.lifeBefore(holder.name, r).deleted == nil {
				f.Message = fmt.Sprintf("its owner %s was in namespace %s, not in %s. An owner reference cannot cross namespaces", ref, text.Clip(holder.namespace), text.Clip(r.namespace))
				f.Remedies, f.Cause = []analysis.Remedy{references.UseFinalizer}, "cross "+ref.Kind
				return f
			}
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

// followers says what the garbage collector removed because of a deletion.
func (a *audit) followers(root *request) string {
	const mostLooked = 500
	causes, all, sure := map[*request]bool{root: true}, a.removals[root.namespace], true
	start, _ := slices.BinarySearchFunc(all, root.at, func(r *request, at time.Time) int { return r.at.Compare(at) })
	if root.namespace == "" {
		all, start = a.requests, slices.Index(a.requests, root)
	}
	var names []string
	for i, looked := start, 0; i < len(all) && looked < mostLooked && all[i].at.Sub(root.at) < cascade; i++ {
		r := all[i]
		if r.act != deleted || !r.byCollector() || r == root {
			continue
		}
		looked++
		if life := a.lifeBefore(r.name, r); life.deleted == nil {
			if cause, certain := a.ownerDeletion(r, life); causes[cause] {
				causes[r], names, sure = true, append(names, a.object(r.name).String()), sure && certain
			}
		}
	}
	if names == nil {
		return ""
	}
	return "The garbage collector then removed " + text.List(names, 5) + map[bool]string{false: ", probably because of it"}[sure]
}

// judgeOrphan is for an object from which the garbage collector removed a reference.
func (a *audit) judgeOrphan(r *request) {
	life, t := a.lifeBefore(r.name, r), a.asked(r.name)
	cause, sure := a.ownerDeletion(r, life)
	// The garbage collector ends an orphaning by taking its finalizer from the owner.
	released := cause != nil && slices.ContainsFunc(a.byName[cause.name], func(later *request) bool { return later.act == stripped && later.at.After(r.at) })
	if cause == nil || life.deleted != nil || len(r.refs) > 0 || t != nil && t.node != nil && len(t.node.Refs) > 0 || !cause.orphans() && (cause.hasOptions || !released) {
		return
	}
	o := a.object(r.name)
	if t != nil && t.node != nil {
		o, t.explained = analysis.ObjectOf(t.node.Object), true
	}
	f := analysis.Finding{
		Rule: analysis.Orphaned, Place: analysis.Place{Object: o, File: r.file, Line: r.line}, Key: logs.Key(o), Time: r.at, Basis: analysis.Proved, Cause: cause.user + cause.Resource,
		Summary: o.String() + " will never be garbage collected", Message: a.chain(cause, sure) + ". The garbage collector then removed the reference, and kept the object",
		Remedies: []analysis.Remedy{{Title: "delete it", Risk: analysis.Deletes, Summary: "If you no longer need it, delete it."}},
	}
	if !sure {
		f.Basis = analysis.Inferred
	}
	if cause.Resource == "jobs" {
		f.Message += ". Orphan is the default for a Job, if a client gives no policy"
		f.Remedies = slices.Insert(f.Remedies, 0, deletion.PropagateDeletion)
	}
	if a.orphans++; a.orphans <= mostFindings {
		a.Report(f)
	}
}
