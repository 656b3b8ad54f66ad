package lint

import (
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/gosource"
)

// This file lists the permissions that the source needs.

// need is a place in the source that needs permissions.
type need struct {
	gosource.Site
	rule        analysis.Rule
	kind        *gosource.Kind
	subresource string
	verbs       []string
	// why says what the place does.
	why string
	via gosource.Via
	// always is whether the operator needs it at each start, whatever its flags.
	always bool
	// everywhere is whether it is a watch of the manager's cache, and that covers the whole cluster.
	everywhere bool
}

func (n need) permission(verb string) permission {
	isUnnamed := n.everywhere || verb == "deletecollection" || verb == "create" && n.subresource == "" && n.via != gosource.Apply
	return permission{
		kind: n.kind, subresource: n.subresource, verb: verb,
		anywhere: n.via == gosource.Recorder || n.via == gosource.Informer, everywhere: n.everywhere, unnamed: isUnnamed,
	}
}

var listAndWatch = []string{"list", "watch"}

// needs lists what the source does with its own identity, the sure ones first.
func (c *check) needs() (all []need) {
	for _, controller := range c.Controllers {
		for _, w := range controller.Watches {
			all = append(all, need{
				Site: gosource.Site{Position: w.Position, Controller: controller, Main: controller.Main, Live: true}, rule: analysis.WatchForbidden,
				kind: w.Kind, verbs: listAndWatch, why: "the controller watches the kind", via: gosource.Informer, always: w.Always, everywhere: c.CachesEverywhere,
			})
		}
	}
	kindsAt := map[gosource.Position]map[*gosource.Kind]bool{}
	uncached := map[gosource.Position]bool{}
	for _, call := range c.Calls {
		uncached[call.Position] = uncached[call.Position] || !call.Cached && ruleFor(call.Verb) == analysis.WatchForbidden
		if kindsAt[call.Position] == nil {
			kindsAt[call.Position] = map[*gosource.Kind]bool{}
		}
		kindsAt[call.Position][call.Kind] = true
	}
	for _, call := range c.Calls {
		if isForEveryone := strings.HasPrefix(call.Kind.Kind, "SelfSubject"); call.Live && call.Own != gosource.No && !isForEveryone {
			call.MayBypassCache = call.MayBypassCache || uncached[call.Position] // One client may be only a fallback for the other.
			// A helper that serves many kinds may take this branch for only some.
			call.Guessed = call.Guessed || call.Own != gosource.Yes || len(kindsAt[call.Position]) > 2
			all = append(all, c.needsOf(call)...)
		}
	}
	for _, r := range c.References {
		r.Guessed = r.Guessed || r.Controller == nil && len(c.Controllers) > 0 // It may be a command for people.
		if r.Owner != nil && r.Blocks == gosource.Yes && (r.Helper != "" || r.Attached || r.Controller != nil) {
			all = append(all, need{
				Site:        r.Site,
				rule:        analysis.FinalizersForbidden,
				kind:        r.Owner,
				subresource: "finalizers",
				verbs:       []string{"update"},
				why:         "the reference sets blockOwnerDeletion",
			})
		}
		if r.Live && r.Existing && r.Dependent != nil {
			r.Guessed = true // It is needed only if the object exists without the reference.
			all = append(all, need{
				Site: r.Site, rule: analysis.DeleteForbidden, kind: r.Dependent, verbs: []string{"delete"}, why: "the reference can be added to an object that exists",
			})
		}
	}
	slices.SortStableFunc(all, func(a, b need) int { return btoi(a.Guessed) - btoi(b.Guessed) })
	return all
}

func (c *check) needsOf(call gosource.Call) []need {
	n := need{
		Site: call.Site, rule: ruleFor(call.Verb), kind: call.Kind, subresource: call.Subresource, verbs: []string{call.Verb},
		why: "the source sends such requests", via: call.Via, always: call.Always,
	}
	switch {
	case call.Cached:
		n.Guessed, n.everywhere = n.Guessed || call.MayBypassCache, c.CachesEverywhere
		n.verbs, n.via, n.why = listAndWatch, gosource.Informer, "a read through the manager's client starts a watch of the kind"
	case call.Via == gosource.Informer:
		n.verbs, n.why = listAndWatch, "the source starts an informer for the kind"
	case call.Via == gosource.Election:
		n.verbs, n.why = []string{"get", "create", "update"}, "leader election is on"
	case call.Via == gosource.Recorder:
		n.Guessed, n.verbs, n.why = true, []string{"create", "patch"}, "the source records Events in the namespaces of its objects"
	case call.Via == gosource.Apply && call.Subresource == "" && c.mayCreate(call):
		create := n
		create.verbs, create.why = []string{"create"}, "a server-side apply needs that for an object that does not exist yet"
		create.Guessed = n.Guessed || !slices.ContainsFunc(c.References, func(r gosource.Reference) bool { return r.Dependent == call.Kind })
		return []need{n, create}
	}
	return []need{n}
}

// mayCreate is false for an apply that only adds fields to an object of somebody else's making.
func (c *check) mayCreate(call gosource.Call) bool {
	isReconciled := slices.ContainsFunc(c.Controllers, func(other *gosource.Controller) bool { return other.For == call.Kind })
	isDependent := slices.ContainsFunc(c.References, func(r gosource.Reference) bool { return r.Dependent == call.Kind })
	return isDependent || !isReconciled && call.Kind.Kind != "Node"
}

func ruleFor(verb string) analysis.Rule {
	if verb == "get" || verb == "list" || verb == "watch" {
		return analysis.WatchForbidden
	}
	return analysis.WriteForbidden
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}
