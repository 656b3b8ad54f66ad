package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
)

// reconciledType returns the likely owner of what a line's controller writes, or nil.
func (p *pass) reconciledType(c *logscan.Clue) *kinds.Type {
	if t, err := p.Catalog.Parse(strings.TrimSuffix(c.Reconciled.Kind+"."+c.Reconciled.Group, ".")); err == nil {
		return t
	}
	if p.wiring != nil {
		return p.wiring.owner
	}
	if t, err := p.Catalog.Parse(strings.TrimSuffix(c.Controller, "-controller")); err == nil && c.Reconciled.Kind == "" {
		return t
	}
	return nil
}

// loggedRefusal turns admission's refusal, which names neither subject nor owner, into the missing rule.
func (p *pass) loggedRefusal(ctx context.Context, c *logscan.Clue) {
	o, dependent := p.loggedObject(c, c.Reconciled.Namespace)
	owner := p.reconciledType(c)
	f := Finding{Rule: deleteForbidden, Object: o, Summary: "admission refused a reference", Consequences: Consequences{Admission: "refused the write"}}
	a := attempt{about: f, anyName: true, write: access.Write{Type: dependent, Namespace: c.Reconciled.Namespace, Name: c.Name}}
	purpose, known := access.ForDelete, dependent != nil
	if c.Kind == logscan.FinalizersRefused {
		f.Rule, purpose, known = finalizersForbidden, access.ForFinalizers, owner != nil
		if a.about.Basis = inferred; known {
			a.write.Refs, a.note = []*object.Ref{blockingRef(owner, c.Reconciled.Name)}, "the owner is inferred: the controller was reconciling a "+owner.Kind
		}
	} else {
		a.write.Update, a.write.Refs = true, []*object.Ref{{}}
	}
	if known && p.opts.Subject != nil {
		a.subject = p.subject()
		needs := p.access.Check(ctx, a.subject, a.write)
		i := slices.IndexFunc(needs, func(n access.Need) bool {
			return n.Purpose == purpose || purpose == access.ForFinalizers && n.Purpose == access.ForShortCut && n.Verdict == access.Allowed
		})
		if i >= 0 && p.settleLogged(ctx, f, a, needs[i]) {
			return
		}
	}
	f.Basis = logged
	ask := "--dependent " + cmp.Or(c.Resource, "TYPE") + " --serviceaccount NAMESPACE:NAME"
	if p.opts.Subject != nil {
		ask = "--dependent " + cmp.Or(c.Resource, "TYPE") + " --as " + p.opts.Subject.User
	}
	if c.Reconciled.Namespace != "" {
		ask += " -n " + c.Reconciled.Namespace
	}
	if f.Rule == deleteForbidden {
		f.Message = fmt.Sprintf("the writer changed the references of %s that it may not delete", cmp.Or(c.Resource, "an object"))
		f.Remedies = []Remedy{{Summary: "Grant delete on the dependent. For the exact rule, run: kubectl owners rbac --adopt " + ask, Risk: Safe}}
		p.add(f)
		return
	}
	f.Message = "the writer may not update the finalizers of the owner, which the error does not name"
	f.Remedies = []Remedy{{Summary: "Grant update on the owner's finalizers, not the dependent's. For the exact rule, run: kubectl owners rbac --owner TYPE " + ask, Risk: Safe}}
	if dependent != nil && dependent.GroupKind == kinds.Claim {
		f.Message += " (for a claim from a StatefulSet's volumeClaimTemplates, the writer is kube-system:statefulset-controller)"
	}
	if kind := c.Reconciled.Kind; kind != "" {
		resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Group: c.Reconciled.Group, Kind: kind})
		wanted := access.Permission{Verb: "update", Group: resource.Group, Resource: resource.Resource, Subresource: "finalizers"}
		if owner != nil {
			wanted.Group, wanted.Resource = owner.Group, owner.Resource
		}
		f.Basis, f.Message = inferred, fmt.Sprintf("%s; the controller was reconciling a %s, so it probably lacks update on %s", f.Message, kind, wanted.Path())
		f.Remedies[0].Summary = strings.Replace(f.Remedies[0].Summary, "--owner TYPE", "--owner "+resource.GroupResource().String(), 1)
		f.Remedies[0].Code = access.NewGrant(access.Subject{}, []access.Permission{wanted}).Marker()
	}
	p.add(f)
}

// settleLogged reports a logged denial as it stands now, unless that cannot be told.
func (p *pass) settleLogged(ctx context.Context, f Finding, a attempt, n access.Need) bool {
	switch n.Verdict {
	case access.Denied:
		p.deny(ctx, a, n.Purpose, n.Permissions())
	case access.Allowed:
		why := fmt.Sprintf("%s may %s now", a.subject, describe(n.Permissions()))
		if a.note != "" {
			why += " (" + a.note + "; if the error goes on, the owner is another)"
		}
		p.over(f, why)
	default:
		p.unchecked(describe(n.Permissions()), n.Err)
	}
	return n.Verdict != access.Unchecked
}

func (p *pass) loggedWatch(ctx context.Context, c *logscan.Clue) {
	resource := schema.ParseGroupResource(c.Resource) // Old servers write deployments.apps.
	list := access.Permission{Verb: "list", Group: cmp.Or(c.Group, resource.Group), Resource: resource.Resource, Namespace: c.Namespace}
	watch := list
	watch.Verb = "watch"
	c.Resource = list.Resource + "." + list.Group
	o, _ := p.loggedObject(c, c.Namespace)
	a := attempt{subject: access.Subject{User: c.User}, severity: Error, about: Finding{Rule: watchForbidden, Object: o}}
	var missing []access.Permission
	for _, wanted := range []access.Permission{list, watch} {
		allowed, err := p.access.Allowed(ctx, a.subject, wanted)
		if err != nil || !p.Catalog.Complete {
			a.about.Basis = logged
		}
		if !allowed {
			missing = append(missing, wanted)
		}
	}
	if missing == nil {
		p.over(a.about, fmt.Sprintf("%s may %s now", a.subject, describe([]access.Permission{list, watch})))
		return
	}
	p.deny(ctx, a, access.ForWatch, missing)
}
