package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/gosource"
	"github.com/kubectl-owners/kubectl-owners/internal/project"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file holds what the source needs against each install.

// reported is a permission that a finding has already asked for.
type reported struct {
	install               *project.Install
	group, resource, verb string
}

// permissions returns the installs that run each unit.
func (c *check) permissions() map[unit][]*project.Install {
	needs := c.needs()
	writes := map[*gosource.Kind][]string{}
	for _, n := range needs {
		if n.isPlainWrite() && !slices.Contains(writes[n.kind], n.verbs[0]) {
			writes[n.kind] = append(writes[n.kind], n.verbs[0])
		}
	}
	installs := c.match(needs)
	type fault struct {
		install *project.Install
		rule    analysis.Rule
		permission
	}
	seen, unserved, hasRoles := map[fault]bool{}, map[unit]bool{}, len(used(installs)) > 0
	for _, n := range needs {
		u := unitOf(n.Site)
		isTold := unserved[u] || !hasRoles && len(unserved) > 0 // With no role at all, once is enough.
		if len(installs[u]) == 0 && !isTold && n.via != gosource.Election && n.via != gosource.Recorder && c.Covers(n.File) {
			unserved[u] = true
			at := n.Position
			if u.controller != nil {
				at = u.controller.Position
			}
			advice := "Give the rendered manifests with -f"
			if slices.ContainsFunc(c.Markers, func(m gosource.Marker) bool { return m.Ignored }) {
				advice = ignoredMarker + " " + advice
			}
			c.unchecked(n.rule, at, "(permissions)", "no role was found that is meant for this code. "+advice)
		}
		for _, install := range installs[u] {
			n := n
			if n.isPlainWrite() && grants(install, permission{kind: n.kind}) == project.Denied {
				n.verbs = writes[n.kind] // One finding then has all that is missing.
			}
			isWanted := c.Covers(n.File) || slices.ContainsFunc(install.Roles, func(role *project.Role) bool { return c.Covers(role.File) })
			if key := (fault{install, n.rule, n.permission(strings.Join(n.verbs, ","))}); !seen[key] && isWanted && !c.silenced(n.rule, n.Position) {
				seen[key] = true
				c.checkNeed(n, install)
			}
		}
	}
	return installs
}

func (n need) isPlainWrite() bool {
	return n.rule == analysis.WriteForbidden && n.subresource == "" && len(n.verbs) == 1
}

// lackedVerbs returns nil if all are granted, or if that cannot be told.
func (c *check) lackedVerbs(n need, install *project.Install) (lacked []string) {
	for _, verb := range n.verbs {
		switch answer := grants(install, n.permission(verb)); {
		case answer == project.Allowed:
		case !n.kind.GroupKnown:
			c.unchecked(n.rule, n.Position, "("+n.kind.Kind+")", "the API group of the kind is not known. Run go mod download, or give its CRD with -f")
			return nil
		case answer == project.Unsure || len(install.Unread) > 0:
			c.unchecked(n.rule, n.Position, "("+verb+" "+n.permission(verb).resource()+")", c.whyUnread(install))
			return nil
		default:
			lacked = append(lacked, verb)
		}
	}
	return lacked
}

func (c *check) whyUnread(install *project.Install) string {
	why := "a template gives some of the rules"
	if len(install.Unread) > 0 {
		why = install.Unread[0].Reason + " at " + c.where(gosource.Position{File: install.Unread[0].File, Line: install.Unread[0].Line})
	}
	return why + ". Give the rendered manifests with -f"
}

func (c *check) checkNeed(n need, install *project.Install) {
	if n.via == gosource.Election {
		// A scaffold has the role for the Lease in a file, and no marker for it.
		n.always = n.always || install.Elects == project.Allowed || c.ElectsByDefault && install.Elects != project.Unsure
		if n.Guessed = n.Guessed || !n.always; !n.always && install.Elects == project.Denied || install.Name == markersName {
			return
		}
	}
	lacked := c.lackedVerbs(n, install)
	if lacked == nil {
		return
	}
	if role := unboundRole(install, n.permission(lacked[0]).spelled()); role != nil {
		c.reportUnbound(n, install, role)
		return
	}
	// A role that never names the kind may be meant for a cluster on which this code is turned off.
	isNamed := grants(install, permission{kind: n.kind, anywhere: n.via == gosource.Informer}) != project.Denied
	n.Guessed = n.Guessed || !isNamed && !c.stopsTheStart(n, install) || n.kind.Inferred && !n.kind.ScopeKnown
	f := c.grant(forbidden(n, lacked), lack{install, n.permission("").spelled(), lacked}, c.markerPlace(n.Site))
	f.Identity, f.Cause = fmt.Sprint(install.Name, " ", n.subresource, lacked), n.kind.String()
	if n.everywhere && install.Allows(project.Permission{Group: n.kind.Group, Resource: n.kind.Resource, Verb: lacked[0]}) == project.Allowed {
		f.Message += ". A rule for one namespace or for some names is not enough, because the manager's cache covers the whole cluster"
	}
	switch {
	case !install.HasGroup(n.kind.Group):
		f.Cause, f.AcrossRules = "group "+n.kind.Group, true
	case n.rule == analysis.FinalizersForbidden:
		f.Cause = "finalizers"
	case !isNamed:
		f.AcrossRules = true
	}
	c.report(n.Site, n.kind, f)
}

func (c *check) reportUnbound(n need, install *project.Install, role *project.Role) {
	key := reported{install: install, resource: fmt.Sprint(role.File, role.Line)}
	if c.reported[key] {
		return
	}
	c.reported[key] = true
	at := gosource.Position{File: role.File, Line: role.Line}
	c.report(n.Site, n.kind, analysis.Finding{
		Rule: n.rule, Severity: analysis.Error, Summary: "A role of the operator has no effect", Identity: install.Name + " unbound", Cause: "unbound", AcrossRules: true,
		Message: "no binding in " + c.Path(install.Name) + " gives it to an account, and the source needs it",
		SeenIn:  c.where(at), Role: analysis.Location{File: c.Path(role.File), Line: role.Line},
		Remedies: []analysis.Remedy{analysis.Advice("bind the role", "Install a binding that has the kind and the name of this role in roleRef, "+
			"and the operator's ServiceAccount in subjects.")},
	})
}

// stopsTheStart reports whether a program that the install runs cannot start without a permission.
func (c *check) stopsTheStart(n need, install *project.Install) bool {
	if !n.always || n.via == gosource.Election {
		return n.always
	}
	isSpelledSo := func(other *project.Install) bool { return grants(other, permission{kind: n.kind}) == project.Allowed }
	isSure := !n.kind.Inferred || slices.ContainsFunc(c.Installs, isSpelledSo) || isSpelledSo(c.markersOf(c.ModuleOf(n.File)))
	runsIt := slices.ContainsFunc(c.Controllers, func(other *gosource.Controller) bool {
		return other.Main == n.Main && isMeantFor(install, other)
	})
	// The Role for leader election may be meant to cover a cache that is kept to the operator's namespace.
	return isSure && runsIt && (n.everywhere || !isSpelledSo(install)) && !install.IsBundle
}

// forbidden describes a need that is not met.
func forbidden(n need, lacking []string) analysis.Finding {
	verbs := text.List(lacking, len(lacking))
	resource := strings.TrimSuffix(n.kind.Resource+"."+n.kind.Group, ".") + strings.TrimSuffix("/"+n.subresource, "/")
	f := analysis.Finding{
		Rule: n.rule, Severity: analysis.Error, Summary: "The operator may not " + verbs + " " + a(n.kind),
		Message: fmt.Sprintf("no role grants %s on %s, and %s", verbs, resource, n.why),
	}
	const onSome = " on a cluster that checks owner permissions, such as OpenShift"
	switch {
	case n.rule == analysis.FinalizersForbidden:
		f.Summary, f.Admission = "The operator may not create the dependents of "+a(n.kind), analysis.Does("refuses the write"+onSome)
	case n.rule == analysis.DeleteForbidden:
		f.Summary, f.Admission = "The operator may not adopt "+a(n.kind), analysis.Does("refuses the update"+onSome)
	case len(n.verbs) > 1 && n.rule == analysis.WatchForbidden:
		f.Summary, f.Controller = "The operator cannot watch "+n.kind.Resource, analysis.Does("waits for a cache that never syncs")
		if lacking[0] == "watch" {
			f.Controller = analysis.Does("logs errors without end, and its cache is often out of date")
		}
	case n.via == gosource.Election:
		f.Summary, f.Controller = "The operator cannot become the leader", analysis.Does("waits for its Lease, and never starts")
	case n.via == gosource.Recorder:
		f.Summary, f.Controller = "The operator's Events are lost", analysis.Does("goes on, and logs an error for each Event")
	case verbs == "deletecollection":
		f.Summary = "The operator may not delete several " + n.kind.Resource + " at once"
	case n.subresource != "":
		f.Summary = "The operator may not " + verbs + " the " + n.subresource + " of " + a(n.kind)
	}
	return f
}
