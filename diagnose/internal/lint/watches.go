package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/gosource"
)

func (c *check) watches(controller *gosource.Controller) {
	if controller.For == nil {
		return
	}
	for _, w := range controller.Watches {
		c.updates(controller, w)
		for _, r := range w.Requests {
			c.request(controller, w, r)
		}
		if w.Method == gosource.Owns && c.release.KeepsNamespace() && controller.For.ClusterScoped() && w.Kind.Namespaced && controller.GetsByRequest {
			c.wrongNamespace(w.Position, controller, w, "the owner handler of controller-runtime before v0.2.0")
		}
		if w.SkipsFilter {
			c.report(sure(w.Position), w.Kind, analysis.Finding{
				Rule: analysis.PredicateBypassed, Severity: analysis.Warning, Summary: a(controller.For) + " that For leaves out can be reconciled",
				Message:  "the predicate of For does not apply to the requests of a map function. Neither this one nor Reconcile repeats its test.",
				Remedies: change("if !wanted(obj) {\n\treturn ctrl.Result{}, nil\n}", "Repeat the test in Reconcile, at %s, after the %s is read:", c.where(controller.ReconcileAt), controller.For.Kind),
				Cause:    controller.String() + controller.For.Kind,
			})
		}
	}
}

// updates leaves out a handler of the source's own, which may want no updates.
func (c *check) updates(controller *gosource.Controller, w *gosource.Watch) {
	if w.Updates == gosource.NoneDropped || w.Handler == gosource.OtherHandler || slices.ContainsFunc(controller.Watches, func(other *gosource.Watch) bool {
		return other.Kind == w.Kind && other.Updates == gosource.NoneDropped && other.Method == w.Method
	}) {
		return
	}
	f := analysis.Finding{
		Rule: analysis.UpdatesFiltered, Summary: a(controller.For) + " is not reconciled when a watched object is edited",
		Message:    "a predicate compares generations, and objects of this kind have none",
		Controller: analysis.Does("hears only of creations and deletions"),
		Remedies:   change("builder.WithPredicates(\n\tpredicate.ResourceVersionChangedPredicate{})", "Remove the predicate from this watch, or replace it with:"),
		Cause:      fmt.Sprint(controller.Position, controller.For.Kind, w.Updates, w.Filtered),
	}
	if !w.Filtered {
		f.Message = "the predicate of WithEventFilter compares generations, and objects of this kind have none"
		f.Remedies = change("For(&"+controller.For.GoType+"{}, builder.WithPredicates(p)).", "WithEventFilter applies to every watch. Remove it, and give its predicate to For alone:")
	}
	if w.Updates == gosource.ContentDropped {
		if w.Method == gosource.Watches && !c.ReadsContent[w.Kind] {
			return
		}
		f.Severity, f.Controller = analysis.Warning, analysis.Does("hears of changes to the metadata, and of no other")
	}
	// A Namespace or a ServiceAccount has little to edit, so its creation and deletion may be all that is wanted.
	if w.Kind.Kind == "Namespace" || w.Kind.Kind == "ServiceAccount" {
		if f = f.AtMost(analysis.Warning); w.Updates == gosource.ContentDropped {
			return
		}
	}
	c.report(sure(w.Position), w.Kind, f)
}

// inputs reports a kind of the operator's own that Reconcile reads, and of whose changes it never hears.
func (c *check) inputs(controller *gosource.Controller) {
	if controller.For == nil || controller.Requeues || c.silenced(analysis.WatchMissing, controller.Position) {
		return
	}
	seen := map[*gosource.Kind]bool{controller.For: true}
	for _, call := range c.Calls { // What it writes is no input.
		seen[call.Kind] = seen[call.Kind] || call.Controller == controller && ruleFor(call.Verb) == analysis.WriteForbidden
	}
	for _, call := range c.Calls {
		if call.Controller != controller || call.Verb != "get" || !call.Kind.Own || call.Guessed || seen[call.Kind] || !c.ReadsContent[call.Kind] {
			continue
		}
		seen[call.Kind] = true
		if watches, open := c.watchesOf(controller.For, call.Kind); len(watches) == 0 && !open {
			c.report(call.Site, call.Kind, analysis.Finding{
				Rule: analysis.WatchMissing, Severity: analysis.Warning, Summary: a(controller.For) + " is not reconciled when an input changes",
				Message:  fmt.Sprintf("its controller, at %s, reads objects of a kind that it does not watch, and never requeues", c.where(controller.Position)),
				Remedies: change("Watches(&"+call.Kind.GoType+"{},\n\thandler.EnqueueRequestsFromMapFunc(r.usersOf)).", "Add a watch, with a function that returns each %s that uses the object:", controller.For.Kind),
			})
		}
	}
}

func (c *check) request(controller *gosource.Controller, w *gosource.Watch, r gosource.Request) {
	kind := controller.For.Kind
	switch {
	case !r.HasName && controller.UsesName:
		c.report(sure(r.Position), w.Kind, analysis.Finding{
			Rule: analysis.RequestEmpty, Summary: "A change of " + a(w.Kind) + " reconciles no " + kind,
			Message:  "the map function returns a request with no name, and Reconcile reads its object by that name",
			Remedies: change("reconcile.Request{\n\tNamespacedName: client.ObjectKeyFromObject(&item),\n}", "Return a request for each %s that is concerned, or none:", kind),
		})
	case !r.HasName || !controller.GetsByRequest:
	case controller.For.ClusterScoped() && r.FromObject && w.Kind.Namespaced:
		c.wrongNamespace(r.Position, controller, w, "the map function")
	case controller.For.ScopeKnown && controller.For.Namespaced && (!r.HasNamespace || r.FromObject && w.Kind.ClusterScoped()):
		c.report(sure(r.Position), w.Kind, analysis.Finding{
			Rule: analysis.RequestWrongNamespace, Summary: "A change of " + a(w.Kind) + " reconciles no " + kind,
			Message:  "the map function returns a request with no namespace, and " + kind + " is namespaced",
			Remedies: change("Namespace: item.Namespace,", "Give the request the namespace of the %s:", kind),
		})
	}
}

// wrongNamespace reports a request for a cluster-scoped kind that has the namespace of the watched object.
func (c *check) wrongNamespace(at gosource.Position, controller *gosource.Controller, w *gosource.Watch, culprit string) {
	kind := controller.For.Kind
	f := analysis.Finding{
		Rule: analysis.RequestWrongNamespace, Summary: "A change of " + a(w.Kind) + " reconciles no " + kind,
		Message:    fmt.Sprintf("%s puts the namespace of the %s into the request, and %s is cluster-scoped", culprit, w.Kind.Kind, kind),
		Controller: analysis.Does("does not find an object that exists"),
		Remedies:   change(`req.Namespace = ""`, "Clear the namespace at the start of Reconcile, at %s:", c.where(controller.ReconcileAt)),
	}
	if w.Method == gosource.Watches {
		f.Remedies = change("types.NamespacedName{Name: name}", "Leave the namespace out:")
	}
	if !c.release.Before("v0.8.0") {
		f.Severity, f.Summary = analysis.Warning, a(controller.For)+" can be reconciled twice at once"
		f.Controller = analysis.Does("finds the object, but its queue takes the two keys for two objects")
	}
	c.report(sure(at), w.Kind, f)
}

func (c *check) mappers() {
	for _, m := range c.Mappers {
		var who, fix string
		switch known := c.release != ""; {
		case m.Call == "NewDiscoveryRESTMapper":
			who, fix = "MapperProvider gives a static RESTMapper", "MapperProvider: apiutil.NewDynamicRESTMapper,"
		case m.Call == "NewManager" && known && c.release.Before("v0.3.0"):
			who, fix = "the manager of controller-runtime "+c.Release+" has a static RESTMapper", ""
		case m.Call == "BuilderWithOptions" && known && !c.release.Before("v0.14.0") && c.release.Before("v0.14.7"):
			who, fix = "cache.BuilderWithOptions with no Mapper makes a static one in controller-runtime "+c.Release, "Mapper: mapper, // from apiutil.NewDynamicRESTMapper"
		case m.Call == "New" && known && c.release.Before("v0.17.0"):
			who, fix = "cache.New with no Mapper makes a static one in controller-runtime "+c.Release, "Mapper: mgr.GetRESTMapper(),"
		default:
			continue
		}
		f := analysis.Finding{
			Rule: analysis.MapperStale, Severity: analysis.Warning, Summary: "A CRD that is installed after the operator starts stays unknown to it",
			Message: who, Controller: analysis.Does(`fails with "no matches for kind" until it is restarted`),
			Remedies: change(fix, "Give it a mapper that looks again:"),
		}
		if fix == "" {
			f.Remedies = change("", "Upgrade controller-runtime to v0.3.0 or later.")
		}
		c.report(sure(m.Position), nil, f)
	}
}

func (c *check) finalizers() {
	for _, f := range c.Finalizers {
		if f.Kind == nil || f.Controller == nil || f.Kind != f.Controller.For {
			continue
		}
		kind := f.Kind.Kind
		finding := analysis.Finding{Rule: analysis.FinalizerNotRemoved, Summary: a(f.Kind) + " can stay terminating for ever"}
		switch {
		case f.Unsaved.Line > 0:
			finding.Severity = analysis.Warning
			finding.Message = fmt.Sprintf("the finalizer is removed only in memory. Reconcile can return at %s with no update of the %s.", c.where(f.Unsaved), kind)
			finding.Remedies = change("err := r.Update(ctx, obj)", "Save the object right after the removal:")
		case f.Early && f.Controller.SeesDeletion && c.removed(f):
			finding = analysis.Finding{
				Rule: analysis.DeletionIgnored, Severity: analysis.Warning, Summary: "Reconcile fails for " + a(f.Kind) + " that another finalizer holds", Identity: "finalizer",
				Message:   "it adds its finalizer before it looks at the deletionTimestamp, and so also after it has removed it",
				Admission: analysis.Does("refuses a new finalizer on an object that is being deleted"),
				Remedies:  change("if obj.GetDeletionTimestamp().IsZero() {\n\tcontrollerutil.AddFinalizer(obj, finalizer)\n}", "Add it only to an object that is not being deleted:"),
			}
		case !f.Removes && !c.removed(f):
			finding.Message = strings.Replace(fmt.Sprintf("the finalizer %q is added, and nothing in the source removes it", f.Name), ` ""`, "", 1)
			finding.Remedies = change("controllerutil.RemoveFinalizer(obj, finalizer)\nerr := r.Update(ctx, obj)", "When deletionTimestamp is set, clean up, and then remove it:")
		default:
			continue
		}
		c.report(f.Site, f.Kind, finding)
	}
}

// removed reports whether the source, or Kubernetes, may remove a finalizer.
func (c *check) removed(added gosource.Finalizer) bool {
	if added.Name == "foregroundDeletion" || added.Name == "orphan" || strings.Contains(added.Name, "kubernetes.io/") || c.PatchesFinalizers {
		return true
	}
	return slices.ContainsFunc(c.Finalizers, func(f gosource.Finalizer) bool {
		return f.Removes && (f.Kind == nil || f.Kind == added.Kind) && (f.Name == "" || added.Name == "" || f.Name == added.Name)
	})
}
