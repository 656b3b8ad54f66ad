package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/gosource"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

const useHelper = "err := ctrl.SetControllerReference(owner, dependent, scheme)"

func (c *check) references() {
	for _, r := range c.References {
		built := r.Site
		built.Position = r.Built
		if r.Helper == "" && !c.invalid(built, r) {
			c.misspelled(built, r)
		}
		c.scope(r)
	}
}

// invalid reports a reference that the API server refuses. One that is not seen on an object may be only a pattern to look for.
func (c *check) invalid(at gosource.Site, r gosource.Reference) bool {
	f := analysis.Finding{Rule: analysis.ReferenceInvalid, Summary: "The API server refuses an owner reference"}
	if r.Owner != nil {
		f.Summary = "The API server refuses the reference to " + a(r.Owner)
	}
	switch {
	case r.Emptied != nil:
		f.Message = fmt.Sprintf("it copies %s from an object that a typed client returned. Such a client leaves TypeMeta empty.", text.List(r.Emptied, 2))
		f.Remedies = change(spelled(r.Owner), "Spell them out in the reference.")
	case r.Missing != nil && r.Attached:
		f.Message = fmt.Sprintf("it has no %s. A reference needs APIVersion, Kind, Name and UID.", text.List(r.Missing, 4))
		var lines []string
		for _, field := range r.Missing {
			lines = append(lines, map[string]string{"Name": "Name: owner.GetName(),", "UID": "UID: owner.GetUID(),"}[field])
		}
		if slices.Contains(lines, "") {
			lines = append(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), spelled(r.Owner))
		}
		f.Remedies = change(strings.Join(lines, "\n"), "Add to the reference:")
	default:
		return false
	}
	c.report(at, r.Owner, f)
	return true
}

// spelled returns the fields that name a kind in a reference.
func spelled(owner *gosource.Kind) string {
	if owner == nil || !owner.GroupKnown {
		return "APIVersion: gvk.GroupVersion().String(),\nKind: gvk.Kind,"
	}
	return fmt.Sprintf("APIVersion: %q,\nKind: %q,", owner.APIVersion(), owner.Kind)
}

// misspelled compares what a reference spells out with the kind of the object whose UID it takes.
func (c *check) misspelled(at gosource.Site, r gosource.Reference) {
	owner := r.Owner
	// Where one literal serves several kinds, its strings and its UID are not known to belong together.
	if owner == nil || slices.ContainsFunc(c.References, func(other gosource.Reference) bool {
		return other.Built == r.Built && other.Owner != nil && other.Owner != owner && other.APIVersion == r.APIVersion && other.Kind == r.Kind
	}) {
		return
	}
	f := analysis.Finding{
		Summary:    "The dependents of " + a(owner) + " are never deleted",
		Collector:  analysis.Does("cannot resolve the reference, so it never deletes the dependent"),
		Controller: analysis.Does("gets no request when the dependent changes"),
		Remedies:   change(spelled(owner), "Correct the reference. Objects that exist keep the wrong one; kubectl owners diagnose finds them."),
	}
	gv, err := schema.ParseGroupVersion(r.APIVersion)
	switch word := strings.ToLower(r.Kind[strings.LastIndex(r.Kind, ".")+1:]); {
	case r.Kind != "" && r.Kind != owner.Kind && (word == strings.ToLower(owner.Kind) || word == owner.Resource):
		f.Rule, f.Message = analysis.OwnerKindMisspelled, fmt.Sprintf("the reference has the kind %q, and the owner is %s", r.Kind, a(owner))
		if r.Kind == strings.ToLower(owner.Kind) {
			f.Severity, f.Collector, f.Summary = analysis.Warning, analysis.Effect{}, a(owner)+" is not reconciled when its dependents change"
		}
	case r.Kind != "" && r.Kind != owner.Kind:
		f.Rule, f.Message = analysis.OwnerMisnamed, fmt.Sprintf("the reference has the kind %q, and the UID of %s", r.Kind, a(owner))
		f.Summary, f.Collector = "The dependents of "+a(owner)+" are deleted or left behind", analysis.Does("finds no such owner. If the kind exists, it deletes the dependent at once")
	case r.APIVersion != "" && owner.GroupKnown && (err != nil || gv.Group != owner.Group):
		f.Rule, f.Message = analysis.OwnerWrongGroup, fmt.Sprintf("the reference has the apiVersion %q, and %s is in %s", r.APIVersion, owner.Kind, cmp.Or(owner.Group, "the core group"))
	default:
		return
	}
	if !r.Attached {
		f = f.AtMost(analysis.Warning)
	}
	c.report(at, owner, f)
}

func (c *check) scope(r gosource.Reference) {
	switch {
	case r.Owner == nil || r.Dependent == nil || r.Guarded || r.Owner.ClusterScoped() || r.Dependent.ScopeKnown && r.Dependent.Namespaced:
		return
	case !r.Dependent.ScopeKnown || !r.Owner.ScopeKnown:
		if unknown := map[bool]*gosource.Kind{true: r.Owner, false: r.Dependent}[r.Dependent.ScopeKnown]; r.Live && (r.Dependent.ScopeKnown || !r.HasNamespace) {
			c.unchecked(analysis.OwnerScope, r.Position, "("+unknown.Kind+")", "the scope of the kind is not known. Run go mod download, or give its CRD with -f")
		}
		return
	}
	f := analysis.Finding{
		Rule: analysis.OwnerScope, Summary: a(r.Dependent) + " is never deleted with its " + r.Owner.Kind,
		Message:   fmt.Sprintf("%s is cluster-scoped, and is given a namespaced owner", r.Dependent.Kind),
		Collector: analysis.Does("cannot resolve such a reference"),
		Remedies: change("if dependent.GetNamespace() != \"\" {\n\t"+useHelper+"\n}",
			"Set no reference on it, and no namespace. Label it, and delete it in a finalizer of the %s.", r.Owner.Kind),
		Cause: r.String() + r.Owner.Kind,
	}
	if r.Helper != "" && !r.HasNamespace && !c.release.Before("v0.5.0") {
		f.Summary, f.Collector = a(r.Dependent)+" gets no owner", analysis.Effect{}
		f.Controller = analysis.Does("gets an error from " + r.Helper)
	}
	c.report(r.Site, r.Dependent, f)
}

// dependents checks that a controller hears of the objects that it owns, and stops making them when their owner is deleted.
func (c *check) dependents(controller *gosource.Controller) {
	var first *gosource.Reference
	seen := map[*gosource.Kind]bool{}
	for _, r := range c.References {
		if r.Controller != controller || r.Owner == nil || r.Owner != controller.For || r.Dependent == nil || r.Dependent.ClusterScoped() && !r.Owner.ClusterScoped() {
			continue
		}
		if r.Controls == gosource.No {
			c.notController(r)
		}
		if r.Controls == gosource.Yes && !r.Guessed && !seen[r.Dependent] {
			seen[r.Dependent] = true
			c.unwatched(r)
		}
		if r.Blocks == gosource.Yes && first == nil {
			first = &r
		}
	}
	if first != nil && !controller.SeesDeletion {
		kind := controller.For.Kind
		c.report(sure(controller.ReconcileAt), controller.For, analysis.Finding{
			Rule: analysis.DeletionIgnored, Severity: analysis.Warning, Summary: "A foreground deletion of " + a(controller.For) + " may never finish",
			Message:   fmt.Sprintf("Reconcile makes dependents, and never looks at the deletionTimestamp of the %s. One is the %s at %s.", kind, first.Dependent.Kind, c.where(first.Position)),
			Collector: analysis.Does("deletes the dependents while the controller makes them again. Argo CD deletes in the foreground by default"),
			Remedies:  change("if !obj.GetDeletionTimestamp().IsZero() {\n\treturn ctrl.Result{}, nil\n}", "Return after the %s is read:", kind),
		})
	}
}

// watchesOf returns the watches of a kind in all controllers of an owner, and whether they may have more.
func (c *check) watchesOf(owner, kind *gosource.Kind) (found []*gosource.Watch, open bool) {
	for _, controller := range c.Controllers {
		if controller.For != owner {
			continue
		}
		open = open || controller.Open
		for _, w := range controller.Watches {
			if alike(w.Kind, kind) {
				found = append(found, w)
			}
		}
	}
	return found, open
}

func (c *check) unwatched(r gosource.Reference) {
	byHand := slices.ContainsFunc(c.Calls, func(call gosource.Call) bool {
		return call.Verb == "watch" && call.Via == gosource.Client && call.Kind == r.Dependent
	})
	// A Reconcile that never reads the kind cannot miss an object with a generated name, and has no use for its events.
	isForgotten := r.Generated && !slices.ContainsFunc(c.Calls, func(call gosource.Call) bool {
		return call.Controller == r.Controller && call.Kind == r.Dependent && ruleFor(call.Verb) == analysis.WatchForbidden
	})
	if watches, open := c.watchesOf(r.Owner, r.Dependent); len(watches) > 0 || open || byHand || isForgotten || c.silenced(analysis.WatchMissing, r.Controller.Position) {
		return
	}
	c.report(r.Site, r.Dependent, analysis.Finding{
		Rule: analysis.WatchMissing, Summary: a(r.Owner) + " is not reconciled when a dependent changes",
		Message:  fmt.Sprintf("its controller, at %s, controls objects of a kind that it does not watch", c.where(r.Controller.Position)),
		Remedies: change("Owns(&"+r.Dependent.GoType+"{}).", "Add the watch. It needs the permissions list and watch, and the kind must exist in every cluster."),
	})
}

func (c *check) notController(r gosource.Reference) {
	watches, _ := c.watchesOf(r.Owner, r.Dependent)
	if len(watches) == 0 || slices.ContainsFunc(watches, func(w *gosource.Watch) bool { return w.Handler != gosource.ForController }) ||
		slices.ContainsFunc(c.References, func(other gosource.Reference) bool { // Then the watch is for those.
			return other.Owner == r.Owner && other.Dependent == r.Dependent && other.Controls != gosource.No
		}) {
		return
	}
	fix := change(useHelper, "Make it the controller reference:")
	if r.Helper == "" {
		fix = change("Controller: ptr.To(true),", "Add to the reference at %s:", c.where(r.Built))
	}
	c.report(r.Site, r.Dependent, analysis.Finding{
		Rule: analysis.OwnerNotController, Summary: a(r.Owner) + " is not reconciled when a dependent changes",
		Message: "the reference is not a controller reference, and Owns follows no other",
		Remedies: append(fix, analysis.CodeChange("If the object has several owners, follow them all at "+c.where(watches[0].Position)+":",
			"Owns(&"+r.Dependent.GoType+"{}, builder.MatchEveryOwner).")),
		Cause: r.Owner.Kind,
	})
}
