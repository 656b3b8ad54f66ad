package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/controller"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/references"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// refusedReference returns the finding for a message that leaves nothing in a cluster to check.
func refusedReference(p *analysis.Pass, c *logscan.Clue) analysis.Finding {
	f := analysis.Finding{Place: reconciled(c), Basis: analysis.Logged, Summary: "the controller cannot set an owner reference"}
	remedy := references.UseFinalizer
	switch c.Kind {
	case logscan.CrossNamespace:
		f.Rule, f.Message = analysis.OwnerCrossNamespace, fmt.Sprintf("the owner is in namespace %s and the dependent is in %s", c.Detail, c.Namespace)
	case logscan.WrongScope:
		f.Rule, f.Message = analysis.OwnerScope, "the owner is namespaced, and the dependent is cluster-scoped or has no namespace yet"
		f.Remedies = []analysis.Remedy{analysis.CodeChange("If the dependent is namespaced, set its namespace before the reference.", "")}
	case logscan.InvalidReference:
		if f.Rule, f.Message = analysis.ReferenceInvalid, c.Detail; c.Name != "" {
			f.Place, _ = named(p, c.Resource, c.Reconciled.Namespace, c.Name)
			f.Summary = "the API server refuses " + f.Object.String()
		}
		if c.Other != "" {
			f.Message += fmt.Sprintf(", those to %s and %s. An object that was copied with its metadata keeps its old controller", c.Owner, c.Other)
		}
		remedy = analysis.CodeChange("Build the reference with controllerutil.SetControllerReference, from an owner that was read from the API server.", "")
	case logscan.EmptyNamespace:
		f.Rule, f.Summary = analysis.RequestWrongNamespace, "the controller cannot read or write a namespaced object"
		f.Message = "it uses a key with no namespace. The request for a cluster-scoped object has no namespace to pass on"
		remedy = analysis.CodeChange("Take the namespace from the dependent or from the owner's spec, not from the request.", "")
	}
	f.Remedies = append(f.Remedies, remedy)
	return f
}

// notFound reports only on proof: most such lines are ordinary.
func notFound(ctx context.Context, p *analysis.Pass, c *logscan.Clue) []analysis.Finding {
	place, t := named(p, c.Resource, "", c.Name)
	if t == nil {
		p.Unchecked(analysis.RequestWrongNamespace, fmt.Sprintf("whether %s/%s is the wrong key for %s %q", c.Namespace, c.Name, c.Resource, c.Name),
			errors.New("it is, if that kind is cluster-scoped and the object exists. If the object was deleted, Reconcile should return client.IgnoreNotFound(err). Run this with the cluster, or add the CRD and the object with -f"))
	}
	if t == nil || c.Reconciled.Kind != "" && c.Reconciled.Kind != t.Kind {
		return nil
	}
	need := analysis.Need{Rule: analysis.RequestWrongNamespace, What: fmt.Sprintf("whether %s, logged as not found, exists", place.Object)}
	if _, err := p.Read.Get(ctx, need, source.Key{Type: t, Name: c.Name}, object.Metadata); err != nil {
		return nil
	}
	f := controller.WrongKey(p, references.Request{Kind: t.Kind, Namespace: c.Namespace, Name: c.Name})
	f.Place = place
	return one(f)
}

// invalidNamespace is the garbage collector's Event.
func invalidNamespace(ctx context.Context, p *analysis.Pass, c *logscan.Clue) analysis.Finding {
	place, t := named(p, c.Resource, c.Namespace, c.Name)
	owner, dependent := c.TypeKind+"/"+c.Owner, cmp.Or(place.Object.String(), "an object")
	f := analysis.Finding{
		Rule: analysis.OwnerCrossNamespace, Basis: analysis.Logged, Place: place, Summary: "the garbage collector deletes " + dependent,
		Message:  fmt.Sprintf("its owner %s is not in namespace %s", owner, c.Namespace),
		Remedies: []analysis.Remedy{references.UseFinalizer, sweep("Find such references, and their fixes.")},
	}
	if c.Namespace == "" {
		f.Rule, f.Summary, f.Collector = analysis.OwnerScope, dependent+" will never be garbage collected", references.NeverDeletes
		f.Message = fmt.Sprintf("it is cluster-scoped, but its owner %s is namespaced", owner)
	}
	if t == nil {
		return f
	}
	switch now, err := p.Read.Get(ctx, analysis.Optional, source.Key{Type: t, Namespace: c.Namespace, Name: c.Name}, object.Metadata); {
	case errors.Is(err, source.ErrAbsent):
		f.Message += ". The object no longer exists"
	case err != nil || c.Count > 1:
	case slices.ContainsFunc(now.Refs, func(ref *object.Ref) bool { return string(ref.UID) == c.UID }):
		f.Basis = analysis.Proved
	default:
		return resolved(f, fmt.Sprintf("%s no longer has the reference to %s", dependent, owner))
	}
	return f
}

// alreadyOwned checks whether the other owner still has the object. The message does not give its type.
func alreadyOwned(ctx context.Context, p *analysis.Pass, c *logscan.Clue) analysis.Finding {
	f := analysis.Finding{
		Rule: analysis.OwnerConflict, Place: analysis.Place{Object: analysis.Object{Namespace: c.Namespace, Name: c.Name}}, Basis: analysis.Logged,
		Summary: "the controller cannot set an owner reference", Message: fmt.Sprintf("%s/%s is already the controller of %s/%s", c.TypeKind, c.Owner, c.Namespace, c.Name),
		Remedies: []analysis.Remedy{analysis.CodeChange("Give each owner's dependent its own name. To share the object, use controllerutil.SetOwnerReference.", "")},
	}
	loads := analysis.Cache[ownersLoaded](p)
	if loads[c.Owner] = true; len(loads) > 10 || c.Name == "" {
		return f
	}
	g, err := p.Read.Load(ctx, analysis.Optional, graph.Query{Targets: []graph.Target{{Type: c.TypeKind, Name: c.Owner}}, Namespace: c.Namespace, Direction: graph.Down, Near: true})
	if err != nil || len(g.Targets) == 0 {
		return f
	}
	for e := range g.Targets[0].Dependents() {
		if e.Controls() && e.Dependent.Name == c.Name {
			f.Basis = analysis.Proved
			return f
		}
	}
	if g.Exhaustive {
		f = resolved(f, fmt.Sprintf("%s no longer controls an object named %s", g.Targets[0], c.Name))
		if c.Reconciled.Name != "" {
			f.Remedies = []analysis.Remedy{analysis.Advice("trigger a reconcile", fmt.Sprintf("The end of the conflict is no event for the other owner. "+
				"To trigger a reconcile of %s, %s.", reconciled(c).Object, knowledge.Trigger(c.Reconciled.Kind+"."+c.Reconciled.Group)))}
		}
	}
	return f
}

// ownersLoaded bounds the graphs that conflicts make us read.
type ownersLoaded map[string]bool
