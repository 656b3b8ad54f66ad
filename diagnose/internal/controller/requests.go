package controller

import (
	"fmt"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/enqueue"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/references"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// cacheIgnoresNamespace is the release from which a cached Get of a cluster-scoped kind finds it under any namespace.
const cacheIgnoresNamespace = "v0.8.0"

// setReference is not safe: it would get an object deleted that a person or another controller made.
var setReference = analysis.Remedy{
	Title: "change the code", Risk: analysis.Deletes, Code: "err := controllerutil.SetControllerReference(\n\towner, dependent, r.Scheme)",
	Summary: "Only if the controller creates this object, make its owner the controller. The object is then DELETED with that owner.",
}

// mapToReaders is the remedy for an object that a controller reads and does not own.
func mapToReaders(t *kinds.Type) analysis.Remedy {
	return analysis.CodeChange("If a controller only reads this object, map its events to the objects that name it.",
		fmt.Sprintf("Watches(&%s{},\n\thandler.EnqueueRequestsFromMapFunc(mapFunc))", t.Kind))
}

// AddWatch is the remedy for a type that the controller does not watch.
func AddWatch(t *kinds.Type) analysis.Remedy {
	return analysis.CodeChange("Watch the type.", fmt.Sprintf("Owns(&%s{})", t.Kind))
}

func dropGenerationPredicate(w analysis.Watch) analysis.Remedy {
	return analysis.CodeChange("Do not use GenerationChangedPredicate on this watch. WithEventFilter puts it on every watch.",
		fmt.Sprintf("%s(&%s{}, builder.WithPredicates(\n\tpredicate.ResourceVersionChangedPredicate{}))", w.Method, w.Type.Kind))
}

// MatchEveryOwner is the remedy for a reference that is not the controller reference.
func MatchEveryOwner(release enqueue.Release, owner, dependent *kinds.Type) analysis.Remedy {
	code := fmt.Sprintf("Owns(&%s{}, builder.MatchEveryOwner)", dependent.Kind)
	if release.Before("v0.15.0") {
		code = fmt.Sprintf("Watches(&source.Kind{Type: &%s{}},\n\t&handler.EnqueueRequestForOwner{OwnerType: &%s{}})", dependent.Kind, owner.Kind)
	}
	return analysis.CodeChange("Use SetControllerReference for it, or make the watch follow every owner.", code)
}

func (t *eventTrace) notSent(s stop) analysis.Finding {
	f := analysis.Finding{
		Rule: analysis.RequestNotSent, Place: analysis.At(t.node.Object), Message: s.why, Cause: fmt.Sprint(t.node.Type, s.remedy),
		Summary:    fmt.Sprintf("the %s event of %s triggers no reconcile", t.event, t.node),
		Controller: analysis.AsUsual("gets no request"),
	}
	if s.remedy.Summary != "" {
		f.Remedies = []analysis.Remedy{s.remedy}
	}
	if s.unowned && t.watch.Method == analysis.Owns && !hasOwnController(t.node.Type) && !t.node.HasDependents() {
		f.Remedies = append(f.Remedies, setReference)
	}
	return f
}

// WrongKey returns the finding for a request that has a namespace where its object has none, or the reverse.
func WrongKey(p *analysis.Pass, request references.Request) analysis.Finding {
	f := analysis.Finding{
		Rule: analysis.RequestWrongNamespace, Summary: fmt.Sprintf("the controller looks for %s/%s under the wrong key", request.Kind, text.Clip(request.Name)),
		Message:    fmt.Sprintf("the request is %s, but %s is cluster-scoped, so its key is /%s", request, request.Kind, text.Clip(request.Name)),
		Controller: analysis.Does(`logs "not found", and does not reconcile the object`), Cause: request.Kind,
		Remedies: []analysis.Remedy{analysis.CodeChange("Leave the namespace out of the request. EnqueueRequestForOwner does that from controller-runtime v0.2.0.",
			"reconcile.Request{\n\tNamespacedName: types.NamespacedName{Name: ref.Name},\n}")},
	}
	switch {
	case request.Namespace == "":
		f.Message = fmt.Sprintf("the request is %s, but %s is namespaced", request, request.Kind)
		f.Remedies = []analysis.Remedy{analysis.CodeChange("Make the map function set the namespace of the request.", "")}
	case p.Release.KeepsNamespace():
		f.Remedies = slices.Insert(f.Remedies, 0, analysis.Advice("upgrade the library", "Upgrade controller-runtime to v0.2.0 or later."))
	}
	return f
}

func (t *eventTrace) wrongKey(request references.Request) analysis.Finding {
	f := WrongKey(t.pass, request)
	f.Place, f.Key = analysis.At(t.node.Object), fmt.Sprint(source.KeyOf(t.node.Object), request)
	for i, e := range t.node.References() {
		if e.Name == request.Name && e.Kind == request.Kind {
			f.Edges = append(f.Edges, &t.node.Owners[i])
		}
	}
	if request.Namespace != "" && !t.pass.Release.Before(cacheIgnoresNamespace) {
		f.Severity, f.Controller = analysis.Warning, analysis.Does("still finds the object in its cache, but may reconcile it under two keys at once")
	}
	return f
}
