package lint

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/gosource"
	"github.com/kubectl-owners/kubectl-owners/internal/project"
)

// This file reads kubebuilder's RBAC markers as controller-gen does, and words the fix for a permission.

const markersName = "the RBAC markers"

func ruleOf(m gosource.Marker) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: m.Groups, Resources: m.Resources, Verbs: m.Verbs}
}

// markersOf returns the role that controller-gen would make for a module.
func (c *check) markersOf(module string) *project.Install {
	if c.markers[module] == nil {
		c.markers[module] = &project.Install{Name: markersName, Module: module}
		for _, m := range c.Markers {
			if !m.Ignored && c.ModuleOf(m.File) == module {
				role := &project.Role{File: m.File, Line: m.Line, Namespaced: m.Namespace != "", Rules: []rbacv1.PolicyRule{ruleOf(m)}}
				c.markers[module].Roles = append(c.markers[module].Roles, role)
			}
		}
	}
	return c.markers[module]
}

// isGenerated reports whether controller-gen writes a role.
func (c *check) isGenerated(install *project.Install, role *project.Role, module string) bool {
	hasMarkers := slices.ContainsFunc(c.Markers, func(m gosource.Marker) bool { return c.ModuleOf(m.File) == module })
	return install.Name == markersName || hasMarkers && path.Base(role.File) == "role.yaml" && strings.Contains(role.File, "config/rbac/")
}

// lack is the verbs on one resource that an install does not grant.
type lack struct {
	install *project.Install
	project.Permission
	verbs []string
}

func (l lack) role() *project.Role { return roleFor(l.install, l.Permission) }

func (l lack) isGrantedBy(other *project.Install) bool {
	return !slices.ContainsFunc(l.verbs, func(verb string) bool {
		p := l.Permission
		p.Verb = verb
		return other.Allows(p) != project.Allowed
	})
}

const ignoredMarker = "controller-gen ignores a marker that touches a declaration, or is inside a function."

// grant returns f with the role that lacks a permission, and the ways to add it. A new marker goes above the declaration at a position.
func (c *check) grant(f analysis.Finding, l lack, at gosource.Position) analysis.Finding {
	role, module := l.role(), c.ModuleOf(at.File)
	f.Role, f.SeenIn = analysis.Location{File: c.Path(role.File), Line: role.Line}, c.where(gosource.Position{File: role.File, Line: role.Line})
	if l.install.Name == markersName {
		f.Role, f.SeenIn = analysis.Location{}, markersName
	}
	for _, verb := range l.verbs {
		c.reported[reported{l.install, l.Group, l.Resource, verb}] = true
	}
	marker := analysis.Remedy{
		Title:   "grant the permission",
		Risk:    analysis.Safe,
		At:      analysis.Location{File: c.Path(at.File), Line: at.Line},
		Summary: "Add this marker above Reconcile, with an empty line after it, and run make manifests:",
		Code: fmt.Sprintf(
			"// %sgroups=%s,resources=%s,verbs=%s",
			gosource.RBACMarker,
			cmp.Or(l.Group, `""`),
			quoted(l.Resource),
			quoted(strings.Join(l.verbs, ";")),
		),
	}
	if i := slices.IndexFunc(
		c.Markers,
		func(m gosource.Marker) bool { return c.ModuleOf(m.File) == module },
	); i >= 0 && role.Namespaced && !l.ClusterScoped &&
		c.Markers[i].Namespace != "" {
		marker.Code += ",namespace=" + c.Markers[i].Namespace // Without it, the marker makes a ClusterRole that nothing binds.
	}
	ignored := slices.IndexFunc(c.Markers, func(m gosource.Marker) bool {
		return m.Ignored && l.isGrantedBy(&project.Install{Roles: []*project.Role{{Rules: []rbacv1.PolicyRule{ruleOf(m)}}}})
	})
	switch {
	case !c.isGenerated(l.install, role, module):
		f.Remedies = []analysis.Remedy{{
			Title: "grant the permission", Risk: analysis.Safe, Summary: "Add this rule to the role:", At: f.Role,
			Code: fmt.Sprintf("- apiGroups: [%q]\n  resources: [%s]\n  verbs: [%s]", l.Group, quoted(l.Resource), quoted(strings.Join(l.verbs, ", "))),
		}}
	case l.isGrantedBy(c.markersOf(module)):
		f.Remedies = []analysis.Remedy{analysis.Advice("make the manifests", "A marker grants it, and the role is out of date. Run make manifests. "+
			"If that changes nothing, a patch removes the rule.")}
	case ignored >= 0:
		marker.Summary = fmt.Sprintf(
			"%s Put an empty line below the markers at %s, and run make manifests. Or add this one:",
			ignoredMarker,
			c.where(c.Markers[ignored].Position),
		)
		fallthrough
	default:
		f.Remedies = []analysis.Remedy{marker}
	}
	return f
}

// quoted keeps a wildcard from being an alias in YAML.
func quoted(word string) string {
	if strings.HasPrefix(word, "*") && !strings.ContainsAny(word, ";,") {
		return `"` + word + `"`
	}
	return word
}

// staleRoles reports what a generated role has, and would lose when it is generated again.
func (c *check) staleRoles(installs []*project.Install) {
	for _, install := range installs {
		if install.Name == markersName || len(install.Roles) == 0 || install.Variant || !c.isGenerated(install, install.Roles[0], install.Module) {
			continue
		}
		role, markers := install.Roles[0], *c.markersOf(install.Module)
		markers.Roles = append(slices.Clip(markers.Roles), &project.Role{}) // So that cluster-scoped kinds are compared.
		for _, n := range c.needs() {
			p := n.permission(n.verbs[0]).spelled()
			l := lack{install, p, n.verbs}
			if n.Guessed || n.via == gosource.Election || c.ModuleOf(n.File) != install.Module || !n.kind.GroupKnown || role.Allows(p) != project.Allowed ||
				l.isGrantedBy(&markers) {
				continue
			}
			if key := (reported{c.markersOf(install.Module), p.Group, p.Resource, ""}); !c.reported[key] && l.isGrantedBy(install) {
				c.reported[key] = true
				f := c.grant(lacking(l, "The role loses a permission when it is generated again", markersName), l, c.markerPlace(n.Site))
				f.Message, f.Cause, f.AcrossRules = strings.Replace(f.Message, "no role", "no marker", 1)+", and "+n.why, "stale", true
				c.report(n.Site, n.kind, f)
			}
		}
	}
}

// markerPlace returns the declaration above which the marker for a place belongs.
func (c *check) markerPlace(at gosource.Site) gosource.Position {
	if at.Controller != nil && at.Controller.Traced {
		return at.Controller.ReconcileAt
	}
	return at.Position
}

// ignoredMarkers reports those whose permissions the generated role lacks, unless the code's own need has been reported.
func (c *check) ignoredMarkers(installs []*project.Install) {
	for _, m := range c.Markers {
		module := c.ModuleOf(m.File)
		i := slices.IndexFunc(installs, func(install *project.Install) bool {
			return install.Module == module && slices.ContainsFunc(install.Roles, func(role *project.Role) bool { return c.isGenerated(install, role, module) })
		})
		if !m.Ignored || i < 0 {
			continue
		}
		for _, l := range c.lacksOf(installs[i], project.Permissions(ruleOf(m))) {
			f := c.grant(lacking(l, "A marker has no effect", ""), l, m.Position)
			f.Message, f.Cause, f.AcrossRules = strings.TrimSuffix(ignoredMarker, "."), "ignored "+m.File, true
			c.report(sure(m.Position), c.kindOf(l.Permission), f)
		}
	}
}
