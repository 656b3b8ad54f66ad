package lint

import (
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/gosource"
	"github.com/kubectl-owners/kubectl-owners/internal/project"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file checks the roles and the bindings that the operator creates. It can grant only what it holds itself.

func (c *check) escalations(matched map[unit][]*project.Install) {
	for _, g := range c.Grants {
		verb, rules, kinds := "escalate", []rbacv1.PolicyRule{g.Rule}, []string{"Role", "ClusterRole"}
		if g.ClusterRole != "" {
			verb, rules, kinds = "bind", access.BuiltinRules(g.ClusterRole), []string{"RoleBinding", "ClusterRoleBinding"}
		}
		write := slices.IndexFunc(c.Calls, func(call gosource.Call) bool {
			isWrite := call.Verb == "create" || call.Via == gosource.Apply
			return isWrite && call.Live && call.Own == gosource.Yes && unitOf(call.Site) == unitOf(g.Site) && slices.Contains(kinds, call.Kind.Kind) &&
				!call.Kind.Custom()
		})
		if write < 0 {
			continue
		}
		for _, install := range matched[unitOf(g.Site)] {
			isExempt := slices.ContainsFunc([]string{"roles", "clusterroles"}, func(resource string) bool {
				return install.Allows(project.Permission{Group: rbacv1.GroupName, Resource: resource, Verb: verb}) != project.Denied
			})
			if !isExempt && len(install.Unread) == 0 {
				c.escalation(g, c.Calls[write].Kind, install, unheld(install, rules))
			}
		}
	}
}

// unheld returns what an install denies of the rules, by resource.
func unheld(install *project.Install, rules []rbacv1.PolicyRule) (all []lack) {
	for _, p := range project.Permissions(rules...) {
		if install.Allows(p) != project.Denied {
			continue
		}
		if last := len(all) - 1; last < 0 || all[last].Group != p.Group || all[last].Resource != p.Resource {
			all = append(all, lack{install: install, Permission: p})
		}
		all[len(all)-1].verbs = append(all[len(all)-1].verbs, p.Verb)
	}
	return all
}

func (c *check) escalation(g gosource.Grant, kind *gosource.Kind, install *project.Install, lacks []lack) {
	for _, l := range lacks {
		f := c.grant(analysis.Finding{
			Rule: analysis.WriteForbidden, Summary: "The operator may not grant what it does not hold", Cause: "escalation",
			Message:  fmt.Sprintf("it puts %s on %s into a role, and no role of its own grants that", text.List(l.verbs, len(l.verbs)), l.resourceName()),
			Identity: fmt.Sprint(install.Name, " ", l.resourceName()),
		}, l, g.Position)
		// No marker is offered, so that --fix adds none. The rule may be for some names only, or a wildcard.
		f.Remedies = []analysis.Remedy{analysis.Advice("narrow or hold it",
			"Take it out of that role, or give the operator the same rule. Keep its resourceNames, and spell out a wildcard.")}
		if g.ClusterRole != "" {
			f.Message = fmt.Sprintf(
				"it binds the ClusterRole %s, and holds neither bind on it nor all its rules, such as %s on %s",
				g.ClusterRole,
				l.verbs[0],
				l.resourceName(),
			)
			f.Remedies = []analysis.Remedy{{
				Title: "grant bind", Risk: analysis.Safe, Summary: "Let it bind that one role. It can then give that role to any account, its own included:",
				Code: fmt.Sprintf("- apiGroups: [%s]\n  resources: [clusterroles]\n  resourceNames: [%q]\n  verbs: [bind]", rbacv1.GroupName, g.ClusterRole),
			}}
			c.report(g.Site, kind, f)
			return
		}
		site := g.Site
		// A rule for a resource that no role names may be for a feature that is turned off.
		site.Guessed = site.Guessed || install.Allows(project.Permission{Group: l.Group, Resource: l.Resource}) == project.Denied
		c.report(site, kind, f)
	}
}
