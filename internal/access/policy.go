package access

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

const rbacGroup = rbacv1.GroupName

// builtinJSON is the ClusterRoles and ClusterRoleBindings of a new API server. `make generate` rewrites it.
//
//go:embed builtin.json
var builtinJSON []byte

// entry is a role or a binding, of either scope.
type entry struct {
	name
	object.RBAC
	Labels map[string]string `json:"labels"`

	builtin bool
	stored  bool // its rules are as a server aggregated them
}

type name struct {
	Kind      string `json:"kind"`
	Namespace string `json:"-"`
	Name      string `json:"name"`
}

func (n name) String() string {
	if n.Namespace == "" {
		return n.Kind + " " + text.Clip(n.Name)
	}
	return n.Kind + " " + n.Namespace + "/" + text.Clip(n.Name)
}

// role returns the name of a binding's role.
func (e *entry) role() name {
	if e.RoleRef.Kind == "Role" {
		return name{"Role", e.Namespace, e.RoleRef.Name}
	}
	return name{"ClusterRole", "", e.RoleRef.Name}
}

// policy is as much of RBAC as could be read.
type policy struct {
	entries  map[name]*entry
	bindings []*entry        // sorted
	whole    map[string]bool // by kind: whether one that is not here does not exist
	empty    bool            // the source showed no RBAC at all
	err      error           // the first failure to read
}

func (c *Checker) loadPolicy(ctx context.Context, namespace string) *policy {
	p := &policy{entries: map[name]*entry{}, whole: map[string]bool{}}
	kinds := []string{"Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"}
	type answer struct {
		source.Listing
		err error
	}
	for i, a := range source.Each(kinds, func(kind string) (a answer) {
		if t := c.catalog.Lookup(schema.GroupKind{Group: rbacGroup, Kind: kind}); t != nil {
			a.Listing, a.err = c.src.List(ctx, source.Selection{Type: t, Namespace: namespace, Depth: object.Summary})
		}
		return a
	}) {
		p.err, p.whole[kinds[i]] = cmp.Or(p.err, a.err), a.Whole
		for _, o := range a.Objects {
			body, err := object.Body[object.RBAC](o)
			set, labelErr := o.Labels()
			e := &entry{name: name{kinds[i], o.Namespace, o.Name}, RBAC: body, Labels: set, stored: o.Stored()}
			p.entries[e.name], p.err = e, cmp.Or(p.err, err, labelErr)
		}
	}
	p.empty = len(p.entries) == 0
	if c.ask == nil {
		p.addBuiltin()
	}
	if c.ask == nil || c.planned { // A cluster's own roles are aggregated already, or not in force.
		p.aggregate()
	}
	for _, n := range slices.SortedFunc(maps.Keys(p.entries), func(a, b name) int { return cmp.Compare(a.String(), b.String()) }) {
		if e := p.entries[n]; e.RoleRef.Name != "" {
			p.bindings = append(p.bindings, e)
		}
	}
	return p
}

// addBuiltin adds what every cluster starts with, unless the files are a dump that has its own.
func (p *policy) addBuiltin() {
	var builtin []*entry
	if err := json.Unmarshal(builtinJSON, &builtin); err != nil {
		panic(err)
	}
	dumped := map[string]bool{}
	for _, kind := range []string{"ClusterRole", "ClusterRoleBinding"} {
		dumped[kind] = p.entries[name{Kind: kind, Name: "cluster-admin"}] != nil && p.entries[name{Kind: kind, Name: "system:discovery"}] != nil
	}
	for _, e := range builtin {
		if p.entries[e.name] == nil && !dumped[e.Kind] {
			e.builtin, p.entries[e.name] = true, e
		}
	}
}

// aggregate replaces the rules of each aggregated ClusterRole, as its controller does.
func (p *policy) aggregate() {
	var plain, aggregated []*entry
	for _, e := range p.entries {
		if e.Kind == "ClusterRole" && e.Aggregation != nil {
			aggregated = append(aggregated, e)
		} else if e.Kind == "ClusterRole" {
			plain = append(plain, e)
		}
	}
	slices.SortFunc(plain, func(a, b *entry) int { return cmp.Compare(a.Name, b.Name) })
	selects := func(role, part *entry) bool {
		return slices.ContainsFunc(role.Aggregation.ClusterRoleSelectors, func(s metav1.LabelSelector) bool {
			selector, err := metav1.LabelSelectorAsSelector(&s)
			return err == nil && selector.Matches(labels.Set(part.Labels))
		})
	}
	for _, role := range aggregated {
		reached := []*entry{role}
		for i := 0; i < len(reached); i++ {
			for _, part := range aggregated {
				if selects(reached[i], part) && !slices.Contains(reached, part) {
					reached = append(reached, part)
				}
			}
		}
		if !role.stored { // The parts of a stored one may not be in the files.
			role.Rules = nil
		}
		for _, part := range plain {
			if slices.ContainsFunc(reached, func(through *entry) bool { return selects(through, part) }) {
				role.Rules = append(role.Rules, part.Rules...)
			}
		}
	}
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
		return bound.Kind == rbacv1.ServiceAccountKind && ServiceAccount(cmp.Or(bound.Namespace, e.Namespace), bound.Name).User == s.User
	})
}

func (e *entry) appliesIn(namespace string) bool {
	return e.Namespace == "" || e.Namespace == namespace
}

func covers(rules []rbacv1.PolicyRule, p Permission) bool {
	covered, _ := validation.Covers(rules, []rbacv1.PolicyRule{p.Rule()})
	return covered
}

func (p *policy) rules(binding *entry) []rbacv1.PolicyRule {
	if role := p.entries[binding.role()]; role != nil {
		return role.Rules
	}
	return nil
}

func (p *policy) allows(s Subject, wanted Permission) bool {
	return slices.Contains(s.Groups, "system:masters") || slices.ContainsFunc(p.bindings, func(b *entry) bool {
		return b.appliesIn(wanted.Namespace) && b.binds(s) && covers(p.rules(b), wanted)
	})
}

// decide is allows, except that it does not deny on evidence that is plainly incomplete.
func (p *policy) decide(s Subject, wanted Permission) (bool, error) {
	switch {
	case p.allows(s, wanted):
		return true, nil
	case p.err != nil:
		return false, p.err
	case p.empty && !p.whole["ClusterRoleBinding"]:
		return false, errors.New("the files hold no roles or bindings")
	}
	for _, b := range p.bindings {
		if role := b.role(); b.appliesIn(wanted.Namespace) && b.binds(s) && p.entries[role] == nil && !p.whole[role.Kind] {
			return false, fmt.Errorf("%s binds the subject to %s, which is not in the files", b.name, role)
		}
	}
	return false, nil
}
