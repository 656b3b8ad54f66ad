package access

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

const mostNearMisses = 4

// NearMisses says how the subject's roles come close to a denied permission. dependent may be nil.
// Roles that cannot be read only make the answer shorter.
func (c *Checker) NearMisses(ctx context.Context, s Subject, wanted Permission, dependent *kinds.Type) []string {
	p := c.policy(ctx, wanted.Namespace)
	var misses, plain []string
	for _, b := range p.nearby(s, wanted.Namespace) {
		role, rules := b.role(), p.rules(b)
		switch {
		case !b.binds(s):
			if other := b.namesakeOf(s); other != "" && covers(rules, wanted) && !c.twoAccounts(ctx, s, other) {
				misses = append(misses, fmt.Sprintf("%s grants it, but %s names the account in namespace %s", role, b.name, other))
			}
		case p.entries[role] == nil && p.whole[role.Kind] && b.appliesIn(wanted.Namespace):
			misses = append(misses, fmt.Sprintf("%s refers to %s, which does not exist", b.name, role))
		case covers(rules, wanted) && wanted.Namespace == "":
			misses = append(misses, fmt.Sprintf("%s grants it through %s, but this check has no namespace: only a ClusterRole with a ClusterRoleBinding counts", role, b.name))
		case covers(rules, wanted):
			misses = append(misses, fmt.Sprintf("%s grants it through %s, but not in namespace %s", role, b.name, wanted.Namespace))
		case b.appliesIn(wanted.Namespace):
			for _, rule := range rules {
				if miss := nearRule(rule, wanted, dependent); miss != "" {
					misses = append(misses, role.String()+" "+miss)
				} else if parent := wanted.on(wanted.Resource); wanted.Subresource != "" && covers([]rbacv1.PolicyRule{rule}, parent) {
					plain = append(plain, fmt.Sprintf("%s grants %s on %s, which does not extend to %s", role, wanted.Verb, wanted.Resource, wanted.Path()))
				}
			}
		}
	}
	misses = slices.Compact(append(misses, plain...))
	return misses[:min(len(misses), mostNearMisses)]
}

// twoAccounts reports whether the subject has roles, and its namesake exists too. Many operators give their account the same name.
func (c *Checker) twoAccounts(ctx context.Context, s Subject, namespace string) bool {
	_, name, _ := s.Account()
	t := c.catalog.Lookup(kinds.ServiceAccount)
	if t == nil || len(c.policy(ctx, "").byHolder[holder{rbacv1.UserKind, s.User, anywhere}]) == 0 {
		return false
	}
	_, err := c.src.Get(ctx, source.Key{Type: t, Namespace: namespace, Name: name}, object.Metadata)
	return err == nil
}

// namesakeOf returns the namespace of another account with the subject's name that e binds.
func (e *entry) namesakeOf(s Subject) string {
	_, account, _ := s.Account()
	for _, bound := range e.Subjects {
		if bound.Kind == rbacv1.ServiceAccountKind && bound.Name == account {
			return cmp.Or(bound.Namespace, e.Namespace)
		}
	}
	return ""
}

// on returns p for another resource, as a rule spells it.
func (p Permission) on(path string) Permission {
	p.Resource, p.Subresource, _ = strings.Cut(path, "/")
	return p
}

// nearRule describes a rule that one change would make grant the permission, or returns "".
func nearRule(rule rbacv1.PolicyRule, wanted Permission, dependent *kinds.Type) string {
	with := func(edit func(*rbacv1.PolicyRule)) bool {
		edited := rule
		edit(&edited)
		return covers([]rbacv1.PolicyRule{edited}, wanted)
	}
	list := func(items []string) string { return text.List(items, 6) }
	names := slices.Contains(rule.Resources, wanted.Path())
	if dependent != nil && wanted.Subresource != "" {
		onDependent := Permission{Verb: wanted.Verb, Group: dependent.Group, Resource: dependent.Resource, Subresource: wanted.Subresource}
		if slices.Contains(rule.Resources, onDependent.Path()) && onDependent.Path() != wanted.Path() && covers([]rbacv1.PolicyRule{rule}, onDependent) {
			return fmt.Sprintf("grants %s, which is on the dependent; admission asks for the owner's", onDependent.Path())
		}
	}
	switch {
	case with(func(r *rbacv1.PolicyRule) { r.ResourceNames = nil }):
		return fmt.Sprintf("grants it only for the resourceNames %s (which take no wildcard)", list(rule.ResourceNames))
	case with(func(r *rbacv1.PolicyRule) { r.Verbs = []string{wanted.Verb} }):
		return fmt.Sprintf("grants %s on %s, but not %s", list(rule.Verbs), wanted.Path(), wanted.Verb)
	case names && with(func(r *rbacv1.PolicyRule) { r.APIGroups = []string{wanted.Group} }):
		return fmt.Sprintf("grants %s in the API group %q, not %q", wanted.Path(), strings.Join(rule.APIGroups, ","), wanted.Group)
	case !with(func(r *rbacv1.PolicyRule) { r.Resources = []string{wanted.Path()} }):
		return ""
	}
	for _, path := range rule.Resources {
		resource, sub, _ := strings.Cut(path, "/")
		switch ours := resource == wanted.Resource || resource == "*"; {
		case ours && sub == "*":
			return fmt.Sprintf("grants %s, but RBAC has no wildcard for subresources", path)
		case ours && wanted.Subresource != "" && (sub == "finalize" || sub == "finalizer"):
			return fmt.Sprintf("grants %s, which is not %s", path, wanted.Path())
		case sub == wanted.Subresource && resource != "" && slices.Contains([]string{"", "s", "es"}, strings.TrimPrefix(wanted.Resource, strings.ToLower(resource))):
			return fmt.Sprintf("grants %s, but the resource is spelled %s", path, wanted.Resource)
		}
	}
	return ""
}

// StatusWriters returns permissions on the status of custom resources that the subject's roles name,
// and the namespaces in which it has any binding. They tell an audit where to look.
func (c *Checker) StatusWriters(ctx context.Context, s Subject) (named []Permission, namespaces []string) {
	p := c.policy(ctx, "")
	for _, b := range p.bindings {
		if !b.binds(s) {
			continue
		}
		namespaces = append(namespaces, b.Namespace)
		for _, rule := range p.rules(b) {
			for _, path := range rule.Resources {
				for _, group := range rule.APIGroups {
					if status := (Permission{Group: group}).on(path); status.Subresource == "status" && status.Resource != "*" && group != "*" {
						named = append(named, status)
					}
				}
			}
		}
	}
	slices.Sort(namespaces)
	return named, slices.Compact(namespaces)
}
