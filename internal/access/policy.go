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
	"sync"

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
	// aggregated, if set, replaces Rules.
	aggregated func() []rbacv1.PolicyRule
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
	bindings []*entry // sorted
	byHolder map[holder][]*entry
	whole    map[string]bool // by kind: whether one that is not here does not exist
	empty    bool            // the source showed no RBAC at all
	err      error           // the first failure to read
}

func (c *Checker) loadPolicy(ctx context.Context, namespace string) *policy {
	p := &policy{entries: map[name]*entry{}, byHolder: map[holder][]*entry{}, whole: map[string]bool{}}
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
	for _, e := range slices.SortedFunc(maps.Values(p.entries), compareEntries) {
		if e.RoleRef.Name != "" {
			p.index(e)
		}
	}
	return p
}

func builtinEntries() (all []*entry) {
	if err := json.Unmarshal(builtinJSON, &all); err != nil {
		panic(err)
	}
	return all
}

var builtinRules = sync.OnceValue(func() map[string][]rbacv1.PolicyRule {
	rules := map[string][]rbacv1.PolicyRule{}
	for _, e := range builtinEntries() {
		if e.Kind == "ClusterRole" {
			rules[e.Name] = e.Rules
		}
	}
	for role, parts := range map[string][]string{"view": {"view"}, "edit": {"view", "edit"}, "admin": {"view", "edit", "admin"}} {
		rules[role] = nil
		for _, part := range parts {
			rules[role] = append(rules[role], rules["system:aggregate-to-"+part]...)
		}
	}
	return rules
})

// BuiltinRules returns those of a ClusterRole that every cluster starts with, or nil.
func BuiltinRules(role string) []rbacv1.PolicyRule { return builtinRules()[role] }

// addBuiltin adds what every cluster starts with, unless the files are a dump that has its own.
func (p *policy) addBuiltin() {
	builtin := builtinEntries()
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

// aggregate replaces the rules of each aggregated ClusterRole as its controller does, when they are first needed.
func (p *policy) aggregate() {
	var roles []*entry
	for _, e := range p.entries {
		if e.Kind == "ClusterRole" {
			roles = append(roles, e)
		}
	}
	slices.SortFunc(roles, compareEntries)
	for _, role := range roles {
		if role.Aggregation != nil {
			role.aggregated = sync.OnceValue(func() []rbacv1.PolicyRule { return gather(role, roles) })
		}
	}
}

func gather(role *entry, roles []*entry) (rules []rbacv1.PolicyRule) {
	if role.stored { // Its parts may not be in the files.
		rules = slices.Clone(role.Rules)
	}
	seen := map[*entry]bool{role: true}
	for queue := []*entry{role}; len(queue) > 0; queue = queue[1:] {
		for _, s := range queue[0].Aggregation.ClusterRoleSelectors {
			selector, err := metav1.LabelSelectorAsSelector(&s)
			for _, part := range roles {
				if err != nil || seen[part] || !selector.Matches(labels.Set(part.Labels)) {
					continue
				}
				if seen[part] = true; part.Aggregation != nil {
					queue = append(queue, part)
				} else {
					rules = append(rules, part.Rules...)
				}
			}
		}
	}
	return rules
}

func covers(rules []rbacv1.PolicyRule, p Permission) bool {
	covered, _ := validation.Covers(rules, []rbacv1.PolicyRule{p.Rule()})
	return covered
}

func (p *policy) rules(binding *entry) []rbacv1.PolicyRule {
	switch role := p.entries[binding.role()]; {
	case role == nil:
		return nil
	case role.aggregated != nil:
		return role.aggregated()
	default:
		return role.Rules
	}
}

func (p *policy) allows(s Subject, wanted Permission) bool {
	return slices.Contains(s.Groups, "system:masters") ||
		slices.ContainsFunc(p.inForce(s, wanted.Namespace), func(b *entry) bool { return covers(p.rules(b), wanted) })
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
	for _, b := range p.inForce(s, wanted.Namespace) {
		if role := b.role(); p.entries[role] == nil && !p.whole[role.Kind] {
			return false, fmt.Errorf("%s binds the subject to %s, which is not in the files", b.name, role)
		}
	}
	return false, nil
}
