package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/auditlog"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/deletion"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/references"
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
	} else if !seen && f.Severity == "" {
		if a.ordinary++; a.ordinary > mostFindings {
			a.Facts.Note("Of the deletions that are no fault, only the first %d are listed.", mostFindings)
			return
		}
	} else if !seen && len(a.deletions) >= 2*mostFindings {
		a.isFull = true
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
		Rule: analysis.Orphaned, Place: analysis.Place{Object: o, File: r.file, Line: r.line}, Key: analysis.Key(o), Time: r.at, Basis: analysis.Proved, Cause: cause.user + cause.Resource,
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
