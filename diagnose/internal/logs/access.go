package logs

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/permissions"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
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
	return analysis.Finding{
		Rule: analysis.WriteForbidden, Place: reconciled(c), Basis: analysis.Logged, Summary: "the controller cannot create a role or a binding",
		Message: strings.TrimSuffix(who+" may grant only what it has itself, and it lacks permissions on "+text.List(unheld, 5), " on "),
		Remedies: []analysis.Remedy{{
			Title: "grant the permission", Risk: analysis.Safe, Code: strings.Join(markers, "\n"),
			Summary: "Add the permissions that the error lists to the operator's own role. With kubebuilder, add the markers and run `make manifests`.",
		}},
	}
}
