package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/gosource"
	"github.com/kubectl-owners/kubectl-owners/internal/project"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// need is a place in the source that needs permissions.
type need struct {
	gosource.Site
	rule        analysis.Rule
	kind        *gosource.Kind
	subresource string
	verbs       []string
	// why says what the place does.
	why string
}

func (n need) permission(verb string) permission { return permission{n.kind, n.subresource, verb} }

// needs lists what the source does with its own identity.
func (c *check) needs() (all []need) {
	listAndWatch := []string{"list", "watch"}
	for _, controller := range c.Controllers {
		for _, w := range controller.Watches {
			at := gosource.Site{Position: w.Position, Controller: controller, Live: true}
			all = append(all, need{at, analysis.WatchForbidden, w.Kind, "", listAndWatch, "the controller watches the kind"})
		}
	}
	kindsAt := map[gosource.Position]map[*gosource.Kind]bool{}
	for _, call := range c.Calls {
		if kindsAt[call.Position] == nil {
			kindsAt[call.Position] = map[*gosource.Kind]bool{}
		}
		kindsAt[call.Position][call.Kind] = true
	}
	for _, call := range c.Calls {
		n := need{call.Site, analysis.WriteForbidden, call.Kind, call.Subresource, []string{call.Verb}, "the source sends such requests"}
		// A helper that serves many kinds may take this branch for only some.
		n.Guessed = n.Guessed || !call.OwnClient || len(kindsAt[call.Position]) > 2
		switch isRead := call.Verb == "get" || call.Verb == "list" || call.Verb == "watch"; {
		case !call.Live || !call.OwnClient && !call.Typed:
			continue
		case call.Cached:
			n.Guessed = n.Guessed || call.MayBypassCache
			n.rule, n.verbs, n.why = analysis.WatchForbidden, listAndWatch, "a read through the manager's client starts a watch of the kind"
		case isRead:
			n.rule = analysis.WatchForbidden
		}
		all = append(all, n)
	}
	for _, r := range c.References {
		r.Guessed = r.Guessed || r.Controller == nil && len(c.Controllers) > 0 // It may be a command for people.
		if r.Owner != nil && r.Blocks == gosource.Yes && (r.Helper != "" || r.Attached || r.Controller != nil) {
			all = append(all, need{r.Site, analysis.FinalizersForbidden, r.Owner, "finalizers", []string{"update"}, "the reference sets blockOwnerDeletion"})
		}
		if r.Live && r.Existing && r.Dependent != nil {
			r.Guessed = true // It is needed only if the object exists without the reference.
			all = append(all, need{r.Site, analysis.DeleteForbidden, r.Dependent, "", []string{"delete"}, "the reference can be added to an object that exists"})
		}
	}
	slices.SortStableFunc(all, func(a, b need) int { return btoi(a.Guessed) - btoi(b.Guessed) })
	return all
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (c *check) permissions() {
	needs, markers := c.needs(), markerInstall(c.Markers)
	byUnit := map[unit][]need{}
	writes := map[*gosource.Kind][]string{}
	for _, n := range needs {
		byUnit[unitOf(n)] = append(byUnit[unitOf(n)], n)
		if n.rule == analysis.WriteForbidden && n.subresource == "" && !slices.Contains(writes[n.kind], n.verbs[0]) {
			writes[n.kind] = append(writes[n.kind], n.verbs[0])
		}
	}
	installs := c.match(byUnit, needs, markers)
	type fault struct {
		install *project.Install
		rule    analysis.Rule
		permission
	}
	seen, unserved := map[fault]bool{}, map[unit]bool{}
	for _, n := range needs {
		u := unitOf(n)
		if len(installs[u]) == 0 && !unserved[u] {
			unserved[u] = true
			at := n.Position
			if u.controller != nil {
				at = u.controller.Position
			}
			c.unchecked(n.rule, at, "(permissions)", "no role was found that is meant for this code. Give the rendered manifests with -f")
		}
		for _, install := range installs[u] {
			n := n
			if grants(install, permission{kind: n.kind}) == gosource.No && n.rule == analysis.WriteForbidden && n.subresource == "" {
				n.verbs = writes[n.kind] // One finding then has all that is missing.
			}
			if key := (fault{install, n.rule, n.permission(strings.Join(n.verbs, ","))}); !seen[key] && c.Covers(n.File) && !c.silenced(n.rule, n.Position) {
				seen[key] = true
				c.checkNeed(n, install, markers)
			}
		}
	}
}

func (c *check) checkNeed(n need, install, markers *project.Install) {
	var lacking []string
	for _, verb := range n.verbs {
		switch answer := grants(install, n.permission(verb)); {
		case answer == gosource.Yes:
		case !n.kind.GroupKnown:
			c.unchecked(n.rule, n.Position, "("+n.kind.Kind+")", "the API group of the kind is not known. Run go mod download, or give its CRD with -f")
			return
		case answer == gosource.Unknown || len(install.Unread) > 0:
			why := "a template gives some of the rules"
			if len(install.Unread) > 0 {
				why = install.Unread[0].Reason + " at " + c.where(gosource.Position{File: install.Unread[0].File, Line: install.Unread[0].Line})
			}
			c.unchecked(n.rule, n.Position, "("+verb+" "+n.permission(verb).resource()+")", why+". Give the rendered manifests with -f")
			return
		default:
			lacking = append(lacking, verb)
		}
	}
	if lacking == nil {
		return
	}
	p := n.permission(lacking[0])
	f := forbidden(n, lacking)
	// A role that never names the kind may be meant for a cluster on which this code is turned off.
	if n.Guessed = n.Guessed || grants(install, permission{kind: n.kind}) == gosource.No; n.kind.Inferred && !n.kind.ScopeKnown {
		n.Guessed = true
	}
	marker := fmt.Sprintf("// +kubebuilder:rbac:groups=%s,resources=%s,verbs=%s", cmp.Or(n.kind.Group, `""`), p.resource(), strings.Join(lacking, ";"))
	role := roleFor(install, p)
	f.SeenIn = c.where(gosource.Position{File: role.File, Line: role.Line})
	switch generated := install == markers || len(markers.Roles) > 0 && strings.HasSuffix(role.File, "config/rbac/role.yaml"); {
	case !generated:
		f.Remedies = []analysis.Remedy{{Title: "grant the permission", Risk: analysis.Safe, Summary: "Add this rule to the role:",
			Code: fmt.Sprintf("- apiGroups: [%q]\n  resources: [%s]\n  verbs: [%s]", n.kind.Group, p.resource(), strings.Join(lacking, ", "))}}
	case slices.ContainsFunc(lacking, func(verb string) bool { return grants(markers, n.permission(verb)) != gosource.Yes }):
		f.Remedies = []analysis.Remedy{{Title: "grant the permission", Risk: analysis.Safe, Summary: "Add this marker above Reconcile, and run make manifests:", Code: marker}}
	default:
		f.Remedies = []analysis.Remedy{analysis.Advice("make the manifests", "A marker grants it, and the role is out of date. Run make manifests.")}
	}
	if install == markers {
		f.SeenIn = install.Name
	}
	f.Identity = fmt.Sprint(install.Name, " ", n.subresource, lacking)
	c.report(n.Site, n.kind, f)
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
	case n.subresource != "":
		f.Summary = "The operator may not " + verbs + " the " + n.subresource + " of " + a(n.kind)
	}
	return f
}
