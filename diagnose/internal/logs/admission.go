package logs

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/availability"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/permissions"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// refusedWrite is what can be worked out about a write that admission refused. Its error names neither
// the writer nor the owner.
type refusedWrite struct {
	subject *access.Subject
	// owners are the likely types of the owner, and note says why.
	owners          []*kinds.Type
	ownerName, note string
	namespace       string
	// shown is whether an object holds the reference that was refused.
	shown bool
}

var statefulSetEvent = regexp.MustCompile(`in StatefulSet (\S+) failed`)

func workOut(ctx context.Context, p *analysis.Pass, c *logscan.Clue, dependent *kinds.Type) refusedWrite {
	w := refusedWrite{subject: p.Subject, namespace: c.Reconciled.Namespace}
	if m := statefulSetEvent.FindStringSubmatch(c.Text); m != nil {
		return fromTemplate(ctx, p, m[1], w.namespace)
	}
	owner := workload.TypeOf(p, c.Reconciled, c.Controller)
	if owner == nil && p.Wiring != nil {
		owner = p.Wiring.For
	}
	if w.subject == nil && c.User != "" {
		w.subject = &access.Subject{User: c.User}
	} else if w.subject == nil && owner != nil && owner.Custom() {
		if found := workload.OfKind(ctx, p, owner, w.namespace); len(found.Candidates) > 0 && !found.Candidates[0].Guess {
			w.subject = new(found.Candidates[0].Account())
		}
	}
	switch {
	case owner != nil:
		w.owners, w.ownerName = []*kinds.Type{owner}, c.Reconciled.Name
		w.note = "The error does not name the owner, but the controller was reconciling a " + owner.Kind + "."
	case w.subject != nil && c.Reconciled.Kind == "":
		for _, t := range p.Graph.Catalog.Types {
			if t.Custom() && t != dependent {
				if r := p.Read.Access.RightsOf(ctx, *w.subject, t, w.namespace); r.Watch > access.Everything && r.Finalizers == access.NotGranted {
					w.owners = append(w.owners, t)
				}
			}
		}
		w.note = "The error does not name the owner. This is a guess: the account watches " + text.Names(w.owners, 5) + ", and may not update their finalizers."
	case c.Reconciled.Kind == "":
		w = byName(ctx, p, c, w)
	}
	return w
}

// byName takes the custom resource that the dependent is named after for its owner.
func byName(ctx context.Context, p *analysis.Pass, c *logscan.Clue, w refusedWrite) refusedWrite {
	types := slices.DeleteFunc(slices.Clone(p.Graph.Catalog.Types), func(t *kinds.Type) bool { return !t.Custom() })
	var owner *object.Object
	for _, o := range slices.Concat(source.Each(types, func(t *kinds.Type) []*object.Object {
		listing, _ := p.Read.List(ctx, analysis.Optional, source.Selection{Type: t, Namespace: w.namespace}) // It only adds a guess.
		return listing.Objects
	})...) {
		if strings.HasPrefix(c.Name+"-", o.Name+"-") && (owner == nil || len(o.Name) > len(owner.Name)) {
			owner = o
		}
	}
	if owner != nil {
		w.owners, w.ownerName, w.namespace = []*kinds.Type{owner.Type}, owner.Name, cmp.Or(w.namespace, owner.Namespace)
		w.note = fmt.Sprintf("The error does not name the owner. This is a guess: the dependent is named after %s.", owner)
	}
	return w
}

// fromTemplate is for a PVC of a StatefulSet, which the StatefulSet controller writes and not the operator.
func fromTemplate(ctx context.Context, p *analysis.Pass, name, namespace string) refusedWrite {
	w := refusedWrite{subject: new(access.StatefulSetController()), note: "The StatefulSet controller writes the references in volumeClaimTemplates."}
	sets, _ := p.Read.List(ctx, analysis.Optional, source.Selection{Type: p.Read.Type(kinds.StatefulSet), Namespace: namespace, Name: name})
	for _, set := range sets.Objects {
		for _, template := range set.Templates {
			for _, ref := range template.Refs {
				if m := p.Graph.Catalog.Map(ref.APIVersion, ref.Kind); m.Maps() && ref.Blocks() {
					w.owners, w.ownerName, w.namespace, w.shown = m.Types, ref.Name, set.Namespace, true
					return w
				}
			}
		}
	}
	hooks, _ := availability.Webhooks(ctx, p)
	for _, hook := range hooks {
		if hook.Mutating && len(sets.Objects) > 0 && hook.Matches(p.Read.Type(kinds.PVC), admissionv1.Create) {
			w.note = fmt.Sprintf("The StatefulSet controller is the writer. Its templates have no reference, so the mutating webhook %s probably adds one.", text.Clip(hook.Name))
		}
	}
	return w
}

// admissionRefusal turns admission's refusal into the missing rule.
func admissionRefusal(ctx context.Context, p *analysis.Pass, c *logscan.Clue) analysis.Finding {
	_, dependent := named(p, c.Resource, "", "")
	w := workOut(ctx, p, c, dependent)
	place, _ := named(p, c.Resource, w.namespace, c.Name)
	a := permissions.Attempt{Place: place, AnyName: true, Write: access.Write{Type: dependent, Namespace: w.namespace, Name: c.Name}}
	a.Shown, a.Reconciles = c.Recorded || w.shown && c.Kind == logscan.FinalizersRefused, cmp.Or(w.owners...)
	rule, purpose, basis, known := analysis.DeleteForbidden, access.ForDelete, analysis.Proved, dependent != nil
	if c.Kind == logscan.DeleteRefused {
		a.Write.Update, a.Write.Refs = true, []*object.Ref{{}}
	} else if rule, purpose, basis, known = analysis.FinalizersForbidden, access.ForFinalizers, analysis.Inferred, w.owners != nil; known {
		a.Write.Refs, a.Note = []*object.Ref{permissions.BlockingRef(w.owners[0], w.ownerName)}, w.note
	}
	f := analysis.Finding{Rule: rule, Place: place, Basis: analysis.Logged, Summary: permissions.Stake(purpose), Admission: analysis.AsUsual("refused the write")}
	if known && w.subject != nil {
		a.Subject = *w.subject
		for _, n := range p.Read.Access.Check(ctx, a.Subject, a.Write) {
			switch {
			case n.Purpose != purpose && (n.Purpose != access.ForWildcard || n.Verdict != access.Allowed) || !permissions.Answered(p, n):
			case n.Verdict == access.Allowed && p.Read.Access.Assumed(ctx, a.Subject, n.Permission):
			case n.Verdict == access.Allowed:
				return resolved(f, strings.TrimSpace(fmt.Sprintf("%s may %s now. %s", a.Subject, permissions.Describe(n.Permissions()...), a.Note)))
			default:
				f = a.Denied(ctx, p, purpose, n.Permissions())
				f.Basis = basis
				return f
			}
		}
	}
	return w.unconfirmed(c, f, dependent)
}

// unconfirmed says what is missing where that cannot be checked, and how to find out.
func (w refusedWrite) unconfirmed(c *logscan.Clue, f analysis.Finding, dependent *kinds.Type) analysis.Finding {
	ask := "--dependent " + cmp.Or(c.Resource, "TYPE") + " --serviceaccount NAMESPACE:NAME"
	if w.subject != nil {
		ask = "--dependent " + cmp.Or(c.Resource, "TYPE") + " --as " + w.subject.User
	}
	if w.namespace != "" {
		ask += " -n " + w.namespace
	}
	if f.Rule == analysis.DeleteForbidden {
		f.Message = fmt.Sprintf("it may not delete %s, which admission requires for that", cmp.Or(c.Resource, "the object"))
		f.Remedies = []analysis.Remedy{analysis.Advice("grant the permission", "Grant delete on the dependent. For the exact rule, run: kubectl owners rbac --adopt "+ask)}
		return f
	}
	f.Message = "it may not update the finalizers of the owner, which the error does not name"
	resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Group: c.Reconciled.Group, Kind: c.Reconciled.Kind})
	owner, fromSet := resource.GroupResource(), statefulSetEvent.MatchString(c.Text)
	switch {
	case w.owners != nil:
		owner = w.owners[0].GroupResource()
	case fromSet:
		owner = schema.GroupResource{}
	default:
		w.note = "The error does not name the owner, but the controller was reconciling a " + c.Reconciled.Kind + "."
	}
	if owner.Resource != "" {
		wanted := access.Permission{Verb: "update", Group: owner.Group, Resource: owner.Resource, Subresource: "finalizers"}
		f.Basis, f.Message = analysis.Inferred, fmt.Sprintf("it probably may not update %s", wanted.Path())
		if !fromSet {
			f.Remedies = []analysis.Remedy{permissions.Marker(wanted)}
		}
	}
	if owner.Resource != "" || fromSet {
		f.Message += ". " + w.note
	} else if dependent != nil && dependent.GroupKind == kinds.PVC {
		f.Message += ". For a PVC from a StatefulSet's volumeClaimTemplates, the writer is kube-system:statefulset-controller"
	}
	f.Remedies = append(f.Remedies, analysis.Advice("grant the permission",
		"Grant update on the finalizers of the owner, not of the dependent. For the exact rule, run: kubectl owners rbac --owner "+cmp.Or(owner.String(), "TYPE")+" "+ask))
	return f
}
