package logs

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/permissions"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

// reconciledType returns the likely owner of what a line's controller writes, or nil.
func reconciledType(p *analysis.Pass, c *logscan.Clue) *kinds.Type {
	if t, err := p.Graph.Catalog.Parse(strings.TrimSuffix(c.Reconciled.Kind+"."+c.Reconciled.Group, ".")); err == nil {
		return t
	}
	if p.Wiring != nil {
		return p.Wiring.For
	}
	if t, err := p.Graph.Catalog.Parse(strings.TrimSuffix(c.Controller, "-controller")); err == nil && c.Reconciled.Kind == "" {
		return t
	}
	return nil
}

// admissionRefusal turns admission's refusal, which names neither subject nor owner, into the missing rule.
func admissionRefusal(ctx context.Context, p *analysis.Pass, c *logscan.Clue) analysis.Finding {
	place, dependent := named(p, c.Resource, c.Reconciled.Namespace, c.Name)
	owner := reconciledType(p, c)
	a := permissions.Attempt{Place: place, AnyName: true, Write: access.Write{Type: dependent, Namespace: c.Reconciled.Namespace, Name: c.Name}}
	rule, purpose, basis, known := analysis.DeleteForbidden, access.ForDelete, analysis.Proved, dependent != nil
	if c.Kind == logscan.DeleteRefused {
		a.Write.Update, a.Write.Refs = true, []*object.Ref{{}}
	} else if rule, purpose, basis, known = analysis.FinalizersForbidden, access.ForFinalizers, analysis.Inferred, owner != nil; known {
		a.Write.Refs = []*object.Ref{permissions.BlockingRef(owner, c.Reconciled.Name)}
		a.Note = "The error does not name the owner, but the controller was reconciling a " + owner.Kind + "."
	}
	f := analysis.Finding{Rule: rule, Place: place, Basis: analysis.Logged, Summary: permissions.Stake(purpose), Admission: analysis.AsUsual("refused the write")}
	if known && p.Subject != nil {
		a.Subject = *p.Subject
		for _, n := range p.Read.Access.Check(ctx, a.Subject, a.Write) {
			switch {
			case n.Purpose != purpose && (n.Purpose != access.ForWildcard || n.Verdict != access.Allowed) || !permissions.Answered(p, n):
			case n.Verdict == access.Allowed:
				return resolved(f, strings.TrimSpace(fmt.Sprintf("%s may %s now. %s", a.Subject, permissions.Describe(n.Permissions()...), a.Note)))
			default:
				f = a.Denied(ctx, p, purpose, n.Permissions())
				f.Basis = basis
				return f
			}
		}
	}
	ask := "--dependent " + cmp.Or(c.Resource, "TYPE") + " --serviceaccount NAMESPACE:NAME"
	if p.Subject != nil {
		ask = "--dependent " + cmp.Or(c.Resource, "TYPE") + " --as " + p.Subject.User
	}
	if c.Reconciled.Namespace != "" {
		ask += " -n " + c.Reconciled.Namespace
	}
	if purpose == access.ForDelete {
		f.Message = fmt.Sprintf("it may not delete %s, which admission requires for that", cmp.Or(c.Resource, "the object"))
		f.Remedies = []analysis.Remedy{analysis.Advice("grant the permission", "Grant delete on the dependent. For the exact rule, run: kubectl owners rbac --adopt "+ask)}
		return f
	}
	f.Message = "it may not update the finalizers of the owner, which the error does not name"
	ownerArg := "TYPE"
	if kind := c.Reconciled.Kind; kind != "" {
		resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Group: c.Reconciled.Group, Kind: kind})
		wanted := access.Permission{Verb: "update", Group: resource.Group, Resource: resource.Resource, Subresource: "finalizers"}
		if owner != nil {
			wanted.Group, wanted.Resource = owner.Group, owner.Resource
		}
		f.Basis, f.Message = analysis.Inferred, fmt.Sprintf("it probably may not update %s. The error does not name the owner, but the controller was reconciling a %s", wanted.Path(), kind)
		f.Remedies, ownerArg = []analysis.Remedy{permissions.Marker(wanted)}, resource.GroupResource().String()
	}
	if dependent != nil && dependent.GroupKind == kinds.PVC {
		f.Message += ". For a PVC from a StatefulSet's volumeClaimTemplates, the writer is kube-system:statefulset-controller"
	}
	f.Remedies = append(f.Remedies, analysis.Advice("grant the permission",
		"Grant update on the finalizers of the owner, not of the dependent. For the exact rule, run: kubectl owners rbac --owner "+ownerArg+" "+ask))
	return f
}

// refusal checks whether what RBAC refused is allowed now.
func refusal(ctx context.Context, p *analysis.Pass, c *logscan.Clue) analysis.Finding {
	path, subresource, _ := strings.Cut(c.Resource, "/")
	resource := schema.ParseGroupResource(path) // Old servers write deployments.apps.
	purpose, rule, verbs := access.ForWrite, analysis.WriteForbidden, []string{c.Detail}
	switch {
	case path == "leases" && c.Kind == logscan.Refused: // Leader election fails at the first of these that it lacks.
		verbs = []string{"get", "create", "update"}
	case c.Kind == logscan.WatchRefused:
		purpose, rule, verbs = access.ForWatch, analysis.WatchForbidden, []string{"list", "watch"}
	case c.Detail == "get":
		purpose, rule = access.ForWatch, analysis.WatchForbidden
	}
	wanted := access.Permission{Group: cmp.Or(c.Group, resource.Group), Resource: resource.Resource, Subresource: subresource, Namespace: c.Namespace}
	a := permissions.Attempt{Subject: access.Subject{User: c.User}, Severity: analysis.Error}
	a.Place, _ = named(p, wanted.Resource+"."+wanted.Group, c.Namespace, "")
	var all, missing []access.Permission
	basis := analysis.Proved
	for _, wanted.Verb = range verbs {
		allowed, err := p.Read.Access.Allowed(ctx, a.Subject, wanted)
		if all = append(all, wanted); err != nil || !p.Graph.Catalog.Complete {
			basis = analysis.Logged
		}
		if !allowed {
			missing = append(missing, wanted)
		}
	}
	if missing == nil {
		return resolved(analysis.Finding{Rule: rule, Place: a.Place}, fmt.Sprintf("%s may %s now", a.Subject, permissions.Describe(all...)))
	}
	f := a.Denied(ctx, p, purpose, missing)
	switch f.Basis = basis; {
	case path == "leases" && c.Kind == logscan.Refused:
		f.Summary, f.Controller = "the controller cannot become the leader", analysis.Does("waits for its Lease, and reconciles nothing")
	case path == "events" && purpose == access.ForWrite:
		f.Summary, f.Severity = "the controller cannot send Events", analysis.Warning
	case subresource == "status":
		f.Summary = "the controller cannot write a status"
	case c.Detail == "get":
		f.Summary, f.Controller = "the controller cannot read an object", analysis.AsUsual("gets a 403 error")
	}
	return f
}
