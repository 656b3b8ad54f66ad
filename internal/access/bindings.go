package access

import (
	"cmp"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
)

// holder is a key to bindings: whom they name, and where they apply.
type holder struct{ kind, name, namespace string }

// anywhere is the namespace of the holders that lead to all bindings of a name.
const anywhere = "*"

func compareEntries(a, b *entry) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (p *policy) index(binding *entry) {
	p.bindings = append(p.bindings, binding)
	add := func(h holder) { p.byHolder[h] = append(p.byHolder[h], binding) }
	for _, bound := range binding.Subjects {
		if bound.Kind == rbacv1.ServiceAccountKind {
			add(holder{bound.Kind, bound.Name, anywhere})
			bound.Kind, bound.Name = rbacv1.UserKind, binding.account(bound).User
		}
		add(holder{bound.Kind, bound.Name, binding.Namespace})
		add(holder{bound.Kind, bound.Name, anywhere})
	}
}

func (e *entry) account(bound rbacv1.Subject) Subject {
	return ServiceAccount(cmp.Or(bound.Namespace, e.Namespace), bound.Name)
}

// inForce returns the bindings that give s something in a namespace or, for "", at the cluster scope.
func (p *policy) inForce(s Subject, namespace string) (bindings []*entry) {
	for _, namespace := range slices.Compact([]string{"", namespace}) {
		bindings = append(bindings, p.byHolder[holder{rbacv1.UserKind, s.User, namespace}]...)
		for _, group := range s.allGroups() {
			bindings = append(bindings, p.byHolder[holder{rbacv1.GroupKind, group, namespace}]...)
		}
	}
	return bindings
}

// nearby returns the bindings in force, and a few that name s elsewhere or name an account like it.
func (p *policy) nearby(s Subject, namespace string) []*entry {
	const few = 20
	bindings := p.inForce(s, namespace)
	_, account, _ := s.Account()
	holders := []holder{{rbacv1.UserKind, s.User, anywhere}, {rbacv1.ServiceAccountKind, account, anywhere}}
	for _, group := range s.allGroups() {
		holders = append(holders, holder{rbacv1.GroupKind, group, anywhere})
	}
	for _, h := range holders {
		bindings = append(bindings, p.byHolder[h][:min(len(p.byHolder[h]), few)]...)
	}
	slices.SortFunc(bindings, compareEntries)
	return slices.Compact(bindings)
}

func (e *entry) binds(s Subject) bool {
	groups := s.allGroups()
	return slices.ContainsFunc(e.Subjects, func(bound rbacv1.Subject) bool {
		switch bound.Kind {
		case rbacv1.UserKind:
			return bound.Name == s.User
		case rbacv1.GroupKind:
			return slices.Contains(groups, bound.Name)
		}
		return bound.Kind == rbacv1.ServiceAccountKind && e.account(bound).User == s.User
	})
}

func (e *entry) appliesIn(namespace string) bool {
	return e.Namespace == "" || e.Namespace == namespace
}
