package health

import (
	"context"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/permissions"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// checkPermissions asks what the controller needs for an object with a symptom. A refusal would be in
// its log, so what it only may need is asked only where no log was read.
func (e *exam) checkPermissions(ctx context.Context) (findings []analysis.Finding) {
	c, n := e.controller, e.node
	if c == nil || c.Guess || !e.troubled() || e.kind != n.Type {
		return nil
	}
	a := permissions.Attempt{Subject: c.Account(), Place: analysis.At(n.Object), Severity: analysis.Error, AnyName: true, Shown: true, Reconciles: n.Type}
	demand := func(purpose access.Purpose, t *kinds.Type, subresource, namespace string, verbs ...string) {
		var missing []access.Permission
		for _, verb := range verbs {
			wanted := access.Permission{Verb: verb, Group: t.Group, Resource: t.Resource, Subresource: subresource}
			if t.Namespaced {
				wanted.Namespace = namespace
			}
			allowed, err := e.Read.Access.Allowed(ctx, a.Subject, wanted)
			if err != nil || allowed && slices.Contains(verbs, "patch") { // Either update or patch will do.
				return
			} else if !allowed {
				missing = append(missing, wanted)
			}
		}
		if missing != nil {
			findings = append(findings, a.Denied(ctx, e.Pass, purpose, missing))
		}
	}
	scope := n.Namespace
	if c.Roles.Namespaces == nil && c.WatchesAll() {
		scope = ""
	}
	if e.symptom() && c.Roles.Watch == access.NotGranted {
		demand(access.ForWatch, n.Type, "", n.Namespace, "list", "watch")
	}
	if e.symptom() && n.Terminating() {
		a.Note = "It needs that to remove its finalizer."
		demand(access.ForWrite, n.Type, "", n.Namespace, "update", "patch")
	}
	if findings != nil || len(e.logs.Current) > 0 {
		return findings
	}
	if c.State(ctx, e.Pass).Unelected && e.Read.Info().Live {
		a.Note = "It runs with leader election, and holds no Lease."
		demand(access.ForWrite, e.Read.Type(kinds.Lease), "", c.Namespace, "get", "create", "update")
	}
	if len(c.Roles.Namespaces) > 0 && e.untouched() && c.WatchesAll() {
		a.Note = "This is inferred: it has Roles only, and nothing was seen that limits its cache to their namespaces."
		demand(access.ForWatch, n.Type, "", "", "list", "watch")
	}
	if a.Note = "The status is behind the spec."; !e.status.Lags() {
		a.Severity, a.Note = analysis.Warning, "This is inferred: the object has no status."
	}
	if n.Type.HasStatus() && (e.status.Lags() || e.status.Empty && !e.untouched()) {
		demand(access.ForWrite, n.Type, "status", n.Namespace, "update", "patch")
	}
	if findings != nil || !e.status.Empty {
		return findings
	}
	a.Note = "This is inferred: it may create them, and a cached read needs both verbs."
	for _, t := range e.Graph.Catalog.Types {
		if r := e.Read.Access.RightsOf(ctx, a.Subject, t, n.Namespace); t.Collected && t.GroupKind != kinds.Lease && r.Create == access.ByName && r.Watch == access.NotGranted {
			demand(access.ForWatch, t, "", scope, "list", "watch")
		}
	}
	if findings == nil && !n.HasDependents() && !e.untouched() && e.Read.Access.Enforcement(ctx, a.Subject) == access.Enforced {
		a.Note = "This is inferred: the object has no dependents, and a controller reference needs it."
		demand(access.ForFinalizers, n.Type, "finalizers", n.Namespace, "update")
	}
	return findings
}
