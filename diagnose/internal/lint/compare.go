package lint

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/gosource"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/project"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file compares the installs of one operator with one another. It needs no Go.

// model is what one install says that the operator needs: its markers, or its largest role. Its other roles may be for helpers.
type model struct {
	install *project.Install
	// name is for people.
	name        string
	permissions []project.Permission
	// leads is whether the others are made from it.
	leads bool
}

func (c *check) modelsOf(installs []*project.Install) (models []model) {
	for _, install := range installs {
		markers := c.markersOf(install.Module)
		if len(markers.Roles) > 0 && !slices.ContainsFunc(models, func(m model) bool { return m.install == markers }) {
			m := model{install: markers, name: markersName, leads: true}
			for _, role := range markers.Roles {
				if at := (gosource.Position{File: role.File, Line: role.Line}); len(c.Silenced[at]) == 0 {
					m.permissions = append(m.permissions, project.Permissions(role.Rules...)...)
				}
			}
			models = append(models, m)
		}
	}
	hasMarkers := len(models) > 0
	for _, install := range installs {
		if len(install.Roles) > 0 && install.Name != markersName && !install.Roles[0].Builtin {
			leads := !hasMarkers || path.Base(install.Name) == "config"
			models = append(models, model{install, c.Path(install.Name), project.Permissions(install.Roles[0].Rules...), leads})
		}
	}
	slices.SortStableFunc(models, func(a, b model) int { return btoi(b.leads) - btoi(a.leads) })
	return models
}

// isSameOperator reports whether an install grants most of what a model has, and is not in the module of another operator.
func (c *check) isSameOperator(m model, other *project.Install) bool {
	const most, fewest = 0.6, 3
	isApart := m.install.Module != other.Module && len(c.markersOf(other.Module).Roles) > 0 ||
		m.install.Module != other.Module && other.Module != "" && other.Module != "." && m.install.Module != "" && m.install.Module != "."
	granted, custom, customGranted := 0, 0, 0
	for _, p := range m.permissions {
		p.EvenUnbound = true
		has, isCustom := btoi(other.Allows(p) != project.Denied), btoi(!kinds.Builtin().HasGroup(p.Group))
		granted, custom, customGranted = granted+has, custom+isCustom, customGranted+has*isCustom
	}
	return m.install != other && !isApart && granted >= fewest && float64(granted) >= most*float64(len(m.permissions)) && 2*customGranted >= custom
}

// compare reports whether any two were compared.
func (c *check) compare(installs []*project.Install) (compared bool) {
	for _, m := range c.modelsOf(installs) {
		for _, other := range installs {
			if other.Name == markersName || !c.isSameOperator(m, other) {
				continue
			}
			compared = true
			lacks := c.lacksOf(other, m.permissions)
			if len(other.Unread) > 0 {
				if len(lacks) > 0 && len(c.Calls) == 0 { // Otherwise what the code needs has been looked at.
					c.unchecked("", gosource.Position{File: other.Name}, "(permissions)", c.whyUnread(other))
				}
				continue
			}
			for _, l := range lacks {
				c.reportDifference(m, l)
			}
		}
	}
	return compared
}

func (c *check) reportDifference(m model, l lack) {
	role, name := l.role(), c.Path(l.install.Name)
	f := c.grant(lacking(l, fmt.Sprintf("The roles in %s grant less than %s", name, m.name), name), l, gosource.Position{File: role.File})
	if f.Cause, f.AcrossRules = name+" differs", true; !m.leads {
		f.Severity, f.Cause = analysis.Info, name+" has less"
	}
	if m.install.Name != markersName && c.isGenerated(l.install, role, c.ModuleOf(role.File)) {
		f.Remedies = []analysis.Remedy{
			analysis.Advice("make them agree", "If the operator needs it, add a marker, and run make manifests. If not, remove it from "+m.name+"."),
		}
	}
	f.Summary = strings.Replace(f.Summary, "The roles in .", "The roles at the top", 1)
	c.report(sure(gosource.Position{File: role.File, Line: role.Line}), c.kindOf(l.Permission), f)
}

// lacksOf returns what an install denies of some permissions, by resource. It leaves out what has been reported.
func (c *check) lacksOf(install *project.Install, wanted []project.Permission) (lacks []lack) {
	isNamespaced := !slices.ContainsFunc(install.Roles, func(role *project.Role) bool { return !role.Namespaced })
	for _, p := range wanted {
		p.EvenUnbound = true // That has a finding of its own.
		kind := c.kindOf(p)
		isLeftOut := strings.Contains(p.Group+p.Resource+p.Verb, "*") || isNamespaced && kind != nil && kind.ClusterScoped() || isUnused(p)
		// A rule with several groups and several resources also names pairs that do not exist.
		isNoResource := kind == nil &&
			(kinds.Builtin().HasGroup(p.Group) || slices.ContainsFunc(c.Kinds, func(k *gosource.Kind) bool { return k.Own && k.Group == p.Group }))
		if isLeftOut || isNoResource || install.Allows(p) != project.Denied || c.reported[reported{install, p.Group, p.Resource, p.Verb}] {
			continue
		}
		i := slices.IndexFunc(lacks, func(l lack) bool { return l.Group == p.Group && l.Resource == p.Resource })
		if i < 0 {
			i, lacks = len(lacks), append(lacks, lack{install: install, Permission: p})
		}
		if !slices.Contains(lacks[i].verbs, p.Verb) {
			lacks[i].verbs = append(lacks[i].verbs, p.Verb)
		}
	}
	return lacks
}

// isUnused reports whether no request ever needs a permission. Lists of verbs are often copied whole to a subresource.
func isUnused(p project.Permission) bool {
	_, subresource, _ := strings.Cut(p.Resource, "/")
	used, isKnown := map[string][]string{
		"finalizers": {"update"}, "status": {"update", "patch"}, "log": {"get"}, "exec": {"create", "get"}, "eviction": {"create"}, "token": {"create"},
	}[subresource]
	return isKnown && !slices.Contains(used, p.Verb)
}

// kindOf returns nil if the kind of a resource is not known.
func (c *check) kindOf(p project.Permission) *gosource.Kind {
	resource, _, _ := strings.Cut(p.Resource, "/")
	wanted := schema.GroupResource{Group: p.Group, Resource: resource}
	if t := kinds.Builtin().ByResource(wanted); t != nil {
		return &gosource.Kind{Type: *t, GroupKnown: true, ScopeKnown: true}
	}
	if i := slices.IndexFunc(c.Kinds, func(k *gosource.Kind) bool { return k.GroupKnown && k.GroupResource() == wanted }); i >= 0 {
		return c.Kinds[i]
	}
	if i := slices.IndexFunc(c.CRDs, func(crd project.CRD) bool { return crd.GroupResource() == wanted }); i >= 0 {
		return &gosource.Kind{Type: c.CRDs[i].Type, GroupKnown: true, ScopeKnown: true}
	}
	return nil
}

// lacking starts the warning about a permission that the code is not seen to need.
func lacking(l lack, summary, identity string) analysis.Finding {
	rule := analysis.WatchForbidden
	if slices.ContainsFunc(l.verbs, func(verb string) bool { return ruleFor(verb) != rule }) {
		rule = analysis.WriteForbidden
	}
	if strings.HasSuffix(l.Resource, "/finalizers") {
		rule = analysis.FinalizersForbidden
	}
	return analysis.Finding{
		Rule: rule, Severity: analysis.Warning, Summary: summary, Identity: fmt.Sprint(identity, " ", l.Group, " ", l.Resource),
		Message: fmt.Sprintf("no role grants %s on %s", text.List(l.verbs, len(l.verbs)), l.resourceName()),
	}
}

// resourceName returns "deployments.apps/scale".
func (l lack) resourceName() string {
	resource, subresource, _ := strings.Cut(l.Resource, "/")
	return strings.TrimSuffix(strings.TrimSuffix(resource+"."+l.Group, ".")+"/"+subresource, "/")
}
