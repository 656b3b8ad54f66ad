package access

import (
	"context"
	"errors"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// Breadth says how closely a rule aims at a type. An operator's role names it, and a backup tool's does not.
type Breadth uint8

// The breadths.
const (
	NotGranted Breadth = iota
	Everything
	WholeGroup
	ByName
)

// Rights are what roles give on one type.
type Rights struct{ Watch, Create, Update, Status, Finalizers Breadth }

// Holder is a ServiceAccount with rights on a type.
type Holder struct {
	Subject
	Rights
	// Namespaces are where its roles apply. It is nil if one applies in all.
	Namespaces []string
}

func (r *Rights) add(rule rbacv1.PolicyRule, t *kinds.Type, widest Breadth) {
	named := slices.Contains(rule.APIGroups, t.Group)
	if len(rule.ResourceNames) > 0 || !named && !slices.Contains(rule.APIGroups, "*") {
		return
	}
	grant := func(right *Breadth, subresource string, verbs ...string) {
		if !slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb == "*" || slices.Contains(verbs, verb) }) {
			return
		}
		switch all := slices.Contains(rule.Resources, "*") || slices.Contains(rule.Resources, "*"+subresource); {
		case slices.Contains(rule.Resources, t.Resource+subresource):
			*right = max(*right, widest)
		case all && named:
			*right = max(*right, min(WholeGroup, widest))
		case all:
			*right = max(*right, Everything)
		}
	}
	grant(&r.Watch, "", "list", "watch")
	grant(&r.Create, "", "create")
	grant(&r.Update, "", "update", "patch")
	grant(&r.Status, "/status", "update", "patch")
	grant(&r.Finalizers, "/finalizers", "update")
}

func (p *policy) addRights(r *Rights, binding *entry, t *kinds.Type) {
	widest := ByName
	if slices.Contains([]string{"admin", "edit", "view"}, binding.RoleRef.Name) { // Operators add their kinds to these, for people.
		widest = Everything
	}
	for _, rule := range p.rules(binding) {
		r.add(rule, t, widest)
	}
}

// Holders returns the accounts that have any right on t, other than Kubernetes' own. An error says
// that there may be more.
func (c *Checker) Holders(ctx context.Context, t *kinds.Type) (holders []*Holder, err error) {
	p := c.policy(ctx, "")
	byUser := map[string]*Holder{}
	for _, b := range p.bindings {
		var rights Rights
		if p.addRights(&rights, b, t); rights == (Rights{}) || strings.HasPrefix(b.Name, "system:controller:") {
			continue
		}
		for _, bound := range b.Subjects {
			s := Subject{User: bound.Name}
			if bound.Kind == rbacv1.ServiceAccountKind {
				s = b.account(bound)
			}
			if _, _, ok := s.Account(); !ok {
				continue
			}
			h := byUser[s.User]
			if h == nil {
				h = &Holder{Subject: s, Namespaces: []string{}}
				byUser[s.User], holders = h, append(holders, h)
			}
			if p.addRights(&h.Rights, b, t); rights.Watch != NotGranted && b.Namespace == "" {
				h.Namespaces = nil
			} else if rights.Watch != NotGranted && h.Namespaces != nil {
				h.Namespaces = append(h.Namespaces, b.Namespace)
			}
		}
	}
	if p.err == nil && (!p.whole["ClusterRoleBinding"] || !p.whole["ClusterRole"]) {
		return holders, errors.New("the files do not hold every role and binding")
	}
	return holders, p.err
}

// RightsOf returns what the roles of s give on t in a namespace, as far as they can be read.
func (c *Checker) RightsOf(ctx context.Context, s Subject, t *kinds.Type, namespace string) (r Rights) {
	p := c.policy(ctx, namespace)
	for _, b := range p.inForce(s, namespace) {
		p.addRights(&r, b, t)
	}
	return r
}

// BoundClusterWide reports whether a ClusterRoleBinding names the account itself, which only an administrator can do.
func (c *Checker) BoundClusterWide(ctx context.Context, s Subject) bool {
	p := c.policy(ctx, "")
	return slices.ContainsFunc(p.inForce(s, ""), func(b *entry) bool {
		return slices.ContainsFunc(b.Subjects, func(bound rbacv1.Subject) bool {
			return bound.Name == s.User || bound.Kind == rbacv1.ServiceAccountKind && b.account(bound).User == s.User
		})
	})
}

// MayDeleteOthers reports whether s may delete anything but objects of t, Leases and Events, or may act as another user.
// It is true if not all roles could be read.
func (c *Checker) MayDeleteOthers(ctx context.Context, s Subject, t *kinds.Type) bool {
	p := c.policy(ctx, "")
	if p.err != nil || !p.whole["ClusterRoleBinding"] || !p.whole["RoleBinding"] || !p.whole["ClusterRole"] || !p.whole["Role"] {
		return true
	}
	reaches := func(rule rbacv1.PolicyRule) bool {
		deletes := slices.ContainsFunc(rule.Verbs, func(verb string) bool {
			return slices.Contains([]string{"*", "delete", "deletecollection", "impersonate", "escalate", "bind"}, verb)
		})
		return deletes && slices.ContainsFunc(rule.Resources, func(path string) bool {
			resource, _, _ := strings.Cut(path, "/")
			return !slices.Contains([]string{t.Resource, "leases", "events"}, resource)
		})
	}
	return slices.ContainsFunc(p.bindings, func(b *entry) bool { return b.binds(s) && slices.ContainsFunc(p.rules(b), reaches) })
}
