package project

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
)

// Permission is a verb on a resource, such as "pods/log". The verb "" stands for any.
type Permission struct {
	Group, Resource, Verb string
	// ClusterScoped is whether no Role can give it.
	ClusterScoped bool
	// Anywhere is whether it is needed in each namespace that the operator serves, and so not only in its own.
	Anywhere bool
	// Unnamed is whether the request names no object, so that no rule with resourceNames can give it.
	Unnamed bool
	// EvenUnbound is whether a role counts that nothing binds.
	EvenUnbound bool
}

// Verdict is whether a permission is given.
type Verdict uint8

// The verdicts, from least to most.
const (
	Denied Verdict = iota
	Unsure         // a template may give it
	Allowed
)

// Allows lets a rule for some names or for one namespace count where it can, since the source does not tell which are used.
func (i *Install) Allows(p Permission) (best Verdict) {
	for _, role := range i.Roles {
		if role.Unbound && !p.EvenUnbound || role.Namespaced && (p.ClusterScoped || p.Anywhere && role.isForElection() && !i.Roles[0].Namespaced) {
			continue
		}
		if best = max(best, role.Allows(p)); best == Allowed {
			break
		}
	}
	return best
}

// Allows does not look at scopes.
func (r *Role) Allows(p Permission) (best Verdict) {
	_, subresource, _ := strings.Cut(p.Resource, "/")
	for _, rule := range r.Rules {
		verdict := names(rule.APIGroups, p.Group)
		if p.Unnamed && len(rule.ResourceNames) > 0 && !slices.Contains(rule.ResourceNames, Templated) {
			continue
		}
		if verdict != Denied && (subresource == "" || !slices.Contains(rule.Resources, "*/"+subresource)) {
			verdict = min(verdict, names(rule.Resources, p.Resource))
		}
		if verdict != Denied && p.Verb != "" {
			verdict = min(verdict, names(rule.Verbs, p.Verb))
		}
		best = max(best, verdict)
	}
	return best
}

// HasGroup reports whether any rule may be for an API group.
func (i *Install) HasGroup(group string) bool {
	return slices.ContainsFunc(i.Roles, func(role *Role) bool {
		return slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return names(rule.APIGroups, group) != Denied })
	})
}

// isForElection reports whether it is the small Role that a scaffold makes for the leader's lock and its Events.
func (r *Role) isForElection() bool {
	return strings.Contains(r.Name, "election") && len(r.Rules) <= 4
}

func names(words []string, wanted string) Verdict {
	switch {
	case slices.Contains(words, wanted) || slices.Contains(words, rbacv1.ResourceAll):
		return Allowed
	case slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, Templated) }):
		return Unsure
	}
	return Denied
}

// Permissions returns each that the rules spell out.
func Permissions(rules ...rbacv1.PolicyRule) (all []Permission) {
	for _, rule := range rules {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					if verb != "" && resource != "" && !strings.Contains(group+resource+verb, Templated) {
						all = append(all, Permission{Group: group, Resource: resource, Verb: verb})
					}
				}
			}
		}
	}
	return all
}
