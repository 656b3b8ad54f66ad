package permissions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/references"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Write is diagnose.Write.
type Write struct {
	Owner, Dependent graph.Target
	Adopt            bool
}

// Explain checks a write, the graph's targets or, in a sweep, all that the subject may write.
// It reports the findings, and returns every check that it made.
func Explain(ctx context.Context, p *analysis.Pass, w Write) (checks []Check, err error) {
	switch {
	case w.Owner.Type != "" || w.Dependent.Type != "":
		a, err := pairAttempt(ctx, p, w)
		if err != nil {
			return nil, err
		}
		checks = []Check{a.check(ctx, p)}
	case p.Graph.Query.Sweeps():
		checks = append(auditReferences(ctx, p, true), auditStatusWriters(ctx, p)...)
	default:
		checks = source.Each(targetAttempts(ctx, p, w.Adopt), func(a Attempt) Check { return a.check(ctx, p) })
	}
	for _, c := range checks {
		p.Report(c.findings(ctx, p)...)
		p.Report(references.Findings(p, c.refusedEdges())...)
	}
	p.Report(checkSubject(ctx, p)...)
	if !slices.ContainsFunc(checks, func(c Check) bool { return len(c.Needs) > 0 }) {
		p.Unchecked("", "the permissions of "+p.Subject.String(), errors.New("no owner reference was found that it writes, and no custom "+
			"resource whose status it may update. To test a write that has not happened, give --owner and --dependent"))
	}
	noteApply(ctx, p, checks)
	return checks, nil
}

// noteApply says where a create is allowed, but a server-side apply is not.
func noteApply(ctx context.Context, p *analysis.Pass, checks []Check) {
	var resources []string
	for _, c := range checks {
		if len(c.Needs) == 0 || c.Needs[0].Verb != "create" || c.Needs[0].Verdict != access.Allowed || c.Subject.User != p.Subject.User {
			continue
		}
		patch := c.Needs[0].Permission
		patch.Verb, patch.Name = "patch", c.Write.Name
		if slices.Contains(resources, patch.Resource) {
			continue
		}
		if allowed, err := p.Read.Access.Allowed(ctx, c.Subject, patch); !allowed && err == nil {
			resources = append(resources, patch.Resource)
		}
	}
	if resources != nil {
		p.Facts.Notes = append(p.Facts.Notes, fmt.Sprintf("It may create %s, but not patch them. Server-side apply needs patch, even to create an object.", text.List(resources, 5)))
	}
}

// refusedEdges returns the references that stop the write: they do not map, or fail validation.
func (c Check) refusedEdges() []*graph.Edge {
	if c.node == nil {
		return nil
	}
	return slices.DeleteFunc(references.FaultyEdges(c.node), func(e *graph.Edge) bool {
		return e.State != graph.Invalid && !slices.ContainsFunc(c.Needs, func(n access.Need) bool {
			return n.Purpose == access.ForMapping && n.Verdict == access.Denied && e.APIVersion == n.Ref.APIVersion && e.Kind == n.Ref.Kind && e.UID == n.Ref.UID
		})
	})
}

// BlockingRef returns the reference that SetControllerReference would make.
func BlockingRef(t *kinds.Type, name string) *object.Ref {
	return &object.Ref{APIVersion: t.APIVersion(), Kind: t.Kind, Name: name, UID: "new", Controller: object.True, Block: object.True}
}

func parseType(p *analysis.Pass, arg string) (*kinds.Type, error) {
	if arg == "" {
		return nil, nil
	}
	t, err := p.Graph.Catalog.Parse(arg)
	if err != nil && !p.Read.Info().Live {
		err = fmt.Errorf("%w in the files; add its CRD (helm template --include-crds)", err)
	}
	return t, err
}

// pairAttempt returns a write that has not happened.
func pairAttempt(ctx context.Context, p *analysis.Pass, w Write) (Attempt, error) {
	namespace := p.Graph.Query.Namespace
	owner, ownerErr := parseType(p, w.Owner.Type)
	dependent, err := parseType(p, w.Dependent.Type)
	// Without an owner, some reference is added, and only what the dependent needs is known.
	a := Attempt{Subject: *p.Subject, Write: access.Write{Type: dependent, Namespace: namespace, Name: w.Dependent.Name, Update: w.Adopt, Refs: []*object.Ref{{}}}}
	if owner != nil {
		a.Write.Refs, a.Place.Object = []*object.Ref{BlockingRef(owner, w.Owner.Name)}, analysis.Named(owner, namespace, w.Owner.Name)
	}
	if dependent != nil {
		a.Place.Object = analysis.Named(dependent, namespace, w.Dependent.Name)
	}
	if owner == nil || dependent == nil {
		return a, cmp.Or(ownerErr, err)
	}
	if owner.Namespaced && !dependent.Namespaced {
		p.Report(analysis.Finding{
			Rule: analysis.OwnerScope, Place: a.Place, Summary: fmt.Sprintf("a %s cannot own a %s", owner.Kind, dependent.Kind),
			Message:   fmt.Sprintf("%s is cluster-scoped, but %s is namespaced", dependent.Kind, owner.Kind),
			Collector: references.NeverDeletes, Controller: analysis.Does("gets an error from SetControllerReference"),
			Remedies: []analysis.Remedy{references.UseFinalizer},
		})
	}
	if w.Adopt && w.Dependent.Name != "" {
		a.Write.Before = storedRefs(ctx, p, source.Key{Type: dependent, Namespace: namespace, Name: w.Dependent.Name})
		a.Write.Refs = slices.Concat(a.Write.Before, a.Write.Refs)
	}
	return a, nil
}

// storedRefs returns the references that an update would replace. Without them, more is checked, never less.
func storedRefs(ctx context.Context, p *analysis.Pass, key source.Key) []*object.Ref {
	if o, err := p.Read.Stored(ctx, analysis.Optional, key); err == nil {
		return o.Refs
	}
	return nil
}

// targetAttempts returns each target as the subject would write it.
func targetAttempts(ctx context.Context, p *analysis.Pass, adopt bool) (attempts []Attempt) {
	for _, n := range p.Graph.Targets {
		attempts = append(attempts, templateAttempts(p, n)...)
		a := attemptOn(*p.Subject, n)
		switch {
		case len(n.Owners) == 0 && p.Graph.Query.Named():
			a.Write = access.Write{Namespace: n.Namespace, Refs: []*object.Ref{BlockingRef(n.Type, n.Name)}}
		case len(n.Refs) == 0:
			continue
		case n.Planned && !n.IsNew():
			a.Write.Update, a.Write.Before = true, storedRefs(ctx, p, source.KeyOf(n.Object))
		default:
			a.Write.Update = adopt
		}
		attempts = append(attempts, a)
	}
	return attempts
}

func attemptOn(s access.Subject, n *graph.Node) Attempt {
	return Attempt{Subject: s, Place: analysis.At(n.Object), node: n, Write: access.Write{Type: n.Type, Namespace: n.Namespace, Name: n.Name, Refs: n.Refs}}
}

// templateAttempts returns the writes that the StatefulSet controller makes from n's volumeClaimTemplates.
func templateAttempts(p *analysis.Pass, n *graph.Node) (attempts []Attempt) {
	for _, t := range n.Templates {
		a := attemptOn(access.StatefulSetController(), n)
		a.Note = "The StatefulSet controller writes the references in volumeClaimTemplates."
		a.Write = access.Write{Type: p.Read.Type(kinds.PVC), Namespace: n.Namespace, Refs: t.Refs}
		attempts = append(attempts, a)
	}
	return attempts
}
