package gather

import (
	"context"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/permissions"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// This file asks whether a controller has what it needs for an object with a symptom.

// demand is a permission, in one of whose verbs the controller is thought to be refused.
type demand struct {
	purpose                access.Purpose
	typ                    *kinds.Type
	subresource, namespace string
	verbs                  []string
	// note says why it is needed. One that is only inferred gives a warning.
	note     string
	inferred bool
}

var (
	watchVerbs = []string{"list", "watch"}
	writeVerbs = []string{"update", "patch"}
)

func (g *gatherer) readPermissions(ctx context.Context, s *evidence.Subject) {
	c := g.controllers[s]
	if c == nil || c.best == nil || c.best.Guess || !s.Troubled() || c.kind != s.Type || !s.Type.Custom() || len(s.Errors())+len(s.Controller.Blockers) > 0 {
		return
	}
	if g.deny(ctx, s, c.best, essentials(s, c.best)) || s.Controller.HasLog { // A refusal of anything else would be in the log.
		return
	}
	if !g.deny(ctx, s, c.best, g.likelyNeeds(ctx, s, c.best)) && s.Empty && !g.deny(ctx, s, c.best, g.cachedReads(ctx, s, c.best)) {
		g.deny(ctx, s, c.best, g.ownerChecks(ctx, s, c.best))
	}
}

func essentials(s *evidence.Subject, c *workload.Candidate) (needs []demand) {
	if s.HasSymptom() && c.Roles.Watch == access.NotGranted {
		needs = append(needs, demand{purpose: access.ForWatch, typ: s.Type, namespace: s.Namespace, verbs: watchVerbs})
	}
	if s.Cleanup != "" {
		needs = append(
			needs,
			demand{purpose: access.ForWrite, typ: s.Type, namespace: s.Namespace, verbs: writeVerbs, note: "It needs that to remove its finalizer."},
		)
	}
	return needs
}

func (g *gatherer) likelyNeeds(ctx context.Context, s *evidence.Subject, c *workload.Candidate) (needs []demand) {
	if c.State(ctx, g.Pass).Unelected && g.Read.Info().Live {
		needs = append(needs, demand{
			purpose: access.ForWrite, typ: g.Read.Type(kinds.Lease), namespace: c.Namespace, verbs: []string{"get", "create", "update"},
			note: "It runs with leader election, and holds no Lease.",
		})
	}
	if len(c.Roles.Namespaces) > 0 && s.Untouched() && c.WatchesAll() {
		needs = append(needs, demand{
			purpose: access.ForWatch, typ: s.Type, verbs: watchVerbs,
			note: "This is inferred: it has Roles only, and nothing was seen that limits its cache to their namespaces.",
		})
	}
	write := demand{
		purpose:     access.ForWrite,
		typ:         s.Type,
		subresource: "status",
		namespace:   s.Namespace,
		verbs:       writeVerbs,
		note:        "The status is behind the spec.",
	}
	switch {
	case !s.Type.HasStatus():
	case s.Lags():
		needs = append(needs, write)
	case s.Empty && !s.Untouched():
		write.note, write.inferred = "This is inferred: the object has no status.", true
		needs = append(needs, write)
	}
	return needs
}

func (g *gatherer) cachedReads(ctx context.Context, s *evidence.Subject, c *workload.Candidate) (needs []demand) {
	scope := s.Namespace
	if c.Roles.Namespaces == nil && c.WatchesAll() {
		scope = ""
	}
	for _, t := range g.Graph.Catalog.Types {
		r := g.Read.Access.RightsOf(ctx, c.Account(), t, s.Namespace)
		if t.Collected && t.GroupKind != kinds.Lease && r.Create == access.ByName && r.Watch == access.NotGranted {
			needs = append(needs, demand{
				purpose: access.ForWatch, typ: t, namespace: scope, verbs: watchVerbs, inferred: true,
				note: "This is inferred: it may create them, and a cached read needs both verbs.",
			})
		}
	}
	return needs
}

func (g *gatherer) ownerChecks(ctx context.Context, s *evidence.Subject, c *workload.Candidate) []demand {
	if len(s.Owned) > 0 || s.Untouched() || g.Read.Access.Enforcement(ctx, c.Account()) != access.Enforced {
		return nil
	}
	return []demand{{
		purpose: access.ForFinalizers, typ: s.Type, subresource: "finalizers", namespace: s.Namespace, verbs: []string{"update"}, inferred: true,
		note: "This is inferred: the object has no dependents, and a controller reference needs it.",
	}}
}

// deny adds a fact for each need that is not met, and reports whether there is one.
func (g *gatherer) deny(ctx context.Context, s *evidence.Subject, c *workload.Candidate, needs []demand) (denied bool) {
	for _, need := range needs {
		missing := g.lacking(ctx, c.Account(), need)
		if missing == nil {
			continue
		}
		a := permissions.Attempt{Subject: c.Account(), Place: s.Place, Severity: analysis.Error, Note: need.note, AnyName: true, Shown: true, Reconciles: s.Type}
		if need.inferred {
			a.Severity = analysis.Warning
		}
		denied = true
		s.Facts = append(
			s.Facts,
			&evidence.Fact{Kind: evidence.Denial, About: s.Place.Object, Checked: []analysis.Finding{a.Denied(ctx, g.Pass, need.purpose, missing)}},
		)
	}
	return denied
}

func (g *gatherer) lacking(ctx context.Context, account access.Subject, need demand) (missing []access.Permission) {
	for _, verb := range need.verbs {
		wanted := access.Permission{Verb: verb, Group: need.typ.Group, Resource: need.typ.Resource, Subresource: need.subresource}
		if need.typ.Namespaced {
			wanted.Namespace = need.namespace
		}
		switch allowed, err := g.Read.Access.Allowed(ctx, account, wanted); {
		case err != nil, allowed && slices.Contains(need.verbs, "patch"): // Either update or patch will do.
			return nil
		case !allowed:
			missing = append(missing, wanted)
		}
	}
	return missing
}
