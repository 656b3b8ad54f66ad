package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/permissions"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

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
	a := permissions.Attempt{Subject: access.Subject{User: c.User}, Severity: analysis.Error, Shown: c.Recorded, Reconciles: workload.TypeOf(p, c.Reconciled, c.Controller)}
	a.Place, _ = named(p, wanted.Resource+"."+wanted.Group, c.Namespace, "")
	var all, missing []access.Permission
	basis := analysis.Proved
	for _, wanted.Verb = range verbs {
		allowed, err := p.Read.Access.Allowed(ctx, a.Subject, wanted)
		isAssumed := allowed && p.Read.Access.Assumed(ctx, a.Subject, wanted) // The refusal shows that this cluster may differ.
		if all = append(all, wanted); err != nil || !p.Graph.Catalog.Complete || isAssumed {
			basis = analysis.Logged
		}
		if !allowed || isAssumed {
			missing = append(missing, wanted)
		}
	}
	if missing == nil {
		return resolved(analysis.Finding{Rule: rule, Place: a.Place}, fmt.Sprintf("%s may %s now", a.Subject, permissions.Describe(all...)))
	}
	f := a.Denied(ctx, p, purpose, missing)
	f = withReason(f, c)
	if home, _, isAccount := a.Subject.Account(); isAccount && c.Kind == logscan.WatchRefused && wanted.Namespace == "" {
		f = orNarrow(ctx, p, f, a.Subject, wanted, home)
	}
	switch f.Basis = basis; {
	case ForLock(c):
		f.Summary, f.Controller = "the controller cannot become the leader", analysis.Does("waits for its lock, and reconciles nothing")
	case path == "events" && purpose == access.ForWrite:
		f.Summary, f.Severity = "the controller cannot send Events", analysis.Warning
	case subresource == "status":
		f.Summary = "the controller cannot write a status"
	case c.Detail == "get":
		f.Summary, f.Controller = "the controller cannot read an object", analysis.AsUsual("gets a 403 error")
	}
	return f
}

var (
	lockWords = regexp.MustCompile(`(?i)leader election|resource lock`)
	// An authorizer's reason follows the refusal. Those of most clouds only say that they grant nothing either.
	missingRole = regexp.MustCompile(`RBAC: \[?(cluster)?role\.rbac\.authorization\.k8s\.io \\*"([^"\\]+)\\*" not found`)
	deniedFirst = regexp.MustCompile(`(?:cluster scope|in the namespace \\*"[^"]*"): ([^:]*(?:authz|[Aa]uthoriz)[^:]*: .*\bdenied\b.*)`)
)

// ForLock reports whether the refused request was one of leader election.
func ForLock(c *logscan.Clue) bool {
	return c.Kind == logscan.Refused && (c.Resource == "leases" || lockWords.MatchString(c.Text))
}

// withReason adds what the authorizer said. No role overrides one that denies a request.
func withReason(f analysis.Finding, c *logscan.Clue) analysis.Finding {
	if m := missingRole.FindStringSubmatch(c.Text); m != nil {
		f.Message += fmt.Sprintf(" One of its bindings names the %s %s, which did not exist.", map[string]string{"": "Role", "cluster": "ClusterRole"}[m[1]], text.Clip(m[2]))
	} else if m := deniedFirst.FindStringSubmatch(c.Text); m != nil {
		f.Message += " An authorizer other than RBAC denies it, so no role helps: " + text.Quote(m[1])
		f.Remedies = []analysis.Remedy{analysis.Advice("avoid the request", "Configure the controller so that it does not need this, for example with another namespace.")}
		if ForLock(c) {
			f.Remedies[0] = analysis.Advice("move the lock", "Set the namespace of the controller's leader election to its own.")
		}
	}
	return f
}

var remoteField = regexp.MustCompile(`(?i)kubeconfig|^spec\.destination\.|\.server$|providerConfigRef`)

// impersonated rewords a refusal of another account than the controller's own, as when it applies a tenant's objects.
func (r Reconciled) impersonated(ctx context.Context, p *analysis.Pass, f analysis.Finding, user string) analysis.Finding {
	subject := access.Subject{User: user}
	namespace, name, isAccount := subject.Account()
	f.Summary, f.Basis, f.Controller = "the controller acts as an account that lacks a permission", analysis.Inferred, analysis.AsUsual("gets a 403 error")
	f.Remedies = []analysis.Remedy{analysis.Advice("check the account", "No command is given, because the spec chooses this account. "+
		"Decide whether it should have the permission, or name another account.")}
	if r.Status != nil && slices.ContainsFunc(slices.Collect(r.Status.Fields("spec")), func(f object.Field) bool { return remoteField.MatchString(f.Path()) }) {
		f.Remedies = []analysis.Remedy{analysis.Advice("grant the permission", "The spec names a cluster or a server. Give that account the permission in the cluster that refused the request.")}
		return f
	}
	if _, err := p.Read.Get(ctx, analysis.Optional, p.Read.Key(kinds.ServiceAccount, namespace, name), object.Metadata); isAccount && errors.Is(err, source.ErrAbsent) {
		f.Summary = "the controller acts as an account that this cluster does not have"
		f.Remedies = []analysis.Remedy{analysis.Advice("name an account", fmt.Sprintf("Correct the name of the account in the spec, or create %s with the roles that it needs.", subject))}
	}
	return f
}

// orNarrow offers to watch one namespace, to an account that was given the permission only there.
func orNarrow(ctx context.Context, p *analysis.Pass, f analysis.Finding, s access.Subject, wanted access.Permission, home string) analysis.Finding {
	wanted.Namespace = home
	if t, err := p.Graph.Catalog.Parse(wanted.Resource + "." + wanted.Group); err == nil && t.Namespaced {
		if allowed, err := p.Read.Access.Allowed(ctx, s, wanted); err == nil && allowed {
			f.Remedies = slices.Insert(f.Remedies, 1, analysis.Advice("watch one namespace", fmt.Sprintf("If it was installed for namespace %s alone, "+
				"make it watch only that, with WATCH_NAMESPACE or its own flag.", home)))
		}
	}
	return f
}

var (
	escalatingUser = regexp.MustCompile(`(?i)user \\*"([^"\\]+)`)
	unheldRule     = regexp.MustCompile(`APIGroups:\[\\*"([a-z0-9.*-]*)\\*"\], Resources:\[\\*"([a-z0-9./*-]+)\\*"\],(?: ResourceNames:\[[^\]]*\],)? Verbs:\[([a-z*" \\]+)\]`)
)

// escalation is RBAC's refusal to let a subject hand out a permission that it does not have. It gets no
// command, because an administrator should decide what an operator may pass on.
func escalation(c *logscan.Clue) analysis.Finding {
	who := "it"
	if m := escalatingUser.FindStringSubmatch(c.Text); m != nil {
		who = access.Subject{User: text.Clip(m[1])}.String()
	}
	var unheld, markers []string
	for _, m := range unheldRule.FindAllStringSubmatch(c.Text, 20) {
		var permissions []access.Permission
		for _, verb := range strings.FieldsFunc(m[3], func(r rune) bool { return strings.ContainsRune(`" \`, r) }) {
			permissions = append(permissions, access.Permission{Verb: verb, Group: m[1], Resource: m[2]})
		}
		if permissions != nil {
			unheld, markers = append(unheld, m[2]), append(markers, access.NewGrant(access.Subject{}, permissions).Marker())
		}
	}
	if c.Secondhand {
		markers = nil
	}
	return analysis.Finding{
		Rule: analysis.WriteForbidden, Place: reconciled(c), Basis: analysis.Logged, Summary: "the controller cannot create a role or a binding",
		Message: strings.TrimSuffix(who+" may grant only what it has itself, and it lacks permissions on "+text.List(unheld, 5), " on "),
		Remedies: []analysis.Remedy{{
			Title: "grant the permission", Risk: analysis.Safe, Code: strings.Join(markers, "\n"),
			Summary: "Add the permissions that the error lists to the operator's own role. With kubebuilder, add the markers and run `make manifests`.",
		}},
	}
}
