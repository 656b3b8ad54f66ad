package permissions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// This file decides whether a grant may be offered. Anyone can write the words of a refusal into an Event, a
// condition or a spec. So the account must be a controller's, and the need must have a source that others cannot write.

// warrant is what speaks for a grant. It needs both.
type warrant struct{ account, need bool }

func (a Attempt) warrant(ctx context.Context, p *analysis.Pass, missing []access.Permission) warrant {
	if slices.ContainsFunc(missing, escalates) {
		return warrant{}
	}
	if a.Subject.User == access.StatefulSetController().User {
		return warrant{account: true, need: a.Shown}
	}
	named := p.Subject != nil && p.Subject.User == a.Subject.User
	if named && a.Shown {
		return warrant{true, true}
	}
	wanted := missing[0]
	c, reconciled := a.controller(ctx, p, wanted)
	w := warrant{account: named || c != nil && mayReach(ctx, p, c, wanted), need: a.Shown}
	var runs *workload.Workload
	if c != nil {
		runs = c.Workload
		w.need = w.need || isOwn(wanted, reconciled, c.Namespace)
	} else if a.Reconciles != nil {
		w.need = w.need || isOwn(wanted, a.Reconciles, "")
	}
	w.need = w.need || slices.ContainsFunc(runs.Logs(ctx, p).All(), func(log *workload.Log) bool {
		return slices.ContainsFunc(log.Clues, func(clue *logscan.Clue) bool { return a.isOwnRefusal(ctx, p, clue, missing) })
	})
	return w
}

// escalates reports whether a permission lets its holder take others.
func escalates(p access.Permission) bool {
	return slices.Contains([]string{"escalate", "bind", "impersonate"}, p.Verb) || strings.Contains(p.Verb+p.Group+p.Path(), "*")
}

// controller returns the workload that runs as the subject and surely reconciles a kind, and that kind. Otherwise it returns nil.
func (a Attempt) controller(ctx context.Context, p *analysis.Pass, wanted access.Permission) (*workload.Candidate, *kinds.Type) {
	home, _, isAccount := a.Subject.Account()
	if !isAccount {
		return nil, nil
	}
	refused := p.Graph.Catalog.ByResource(schema.GroupResource{Group: wanted.Group, Resource: wanted.Resource})
	for i, t := range slices.Concat([]*kinds.Type{refused, a.Reconciles}, p.Graph.Catalog.Types) {
		if t == nil || !t.Custom() {
			continue
		}
		if r := p.Read.Access.RightsOf(ctx, a.Subject, t, home); i > 1 && max(r.Status, r.Update, r.Finalizers) <= access.Everything {
			continue
		}
		for _, c := range workload.OfKind(ctx, p, t, "").Candidates {
			if !c.Guess && c.Account().User == a.Subject.User && !hasWiderRival(ctx, p, c, t) {
				return c, t
			}
		}
	}
	return nil, nil
}

// hasWiderRival reports whether c has roles only in some namespaces, while another account reconciles the kind in all.
// A tenant can run a look-alike in its own namespace, but cannot bind it at the cluster scope.
func hasWiderRival(ctx context.Context, p *analysis.Pass, c *workload.Candidate, t *kinds.Type) bool {
	everywhere := func(r access.Rights) bool { return max(r.Status, r.Update) > access.Everything }
	if everywhere(p.Read.Access.RightsOf(ctx, c.Account(), t, "")) {
		return false
	}
	holders, _ := p.Read.Access.Holders(ctx, t) // Those that could not be read are no rivals.
	return slices.ContainsFunc(holders, func(h *access.Holder) bool {
		return h.User != c.Account().User && p.Read.Access.RightsOf(ctx, h.Subject, t, "").Status > access.Everything
	})
}

// mayReach reports whether an administrator has already trusted the controller where the permission applies.
func mayReach(ctx context.Context, p *analysis.Pass, c *workload.Candidate, wanted access.Permission) bool {
	return wanted.Namespace == c.Namespace || slices.Contains(c.Roles.Namespaces, wanted.Namespace) || p.Read.Access.BoundClusterWide(ctx, c.Account())
}

// isOwn reports whether every controller of t needs the permission. home is the controller's namespace.
func isOwn(wanted access.Permission, t *kinds.Type, home string) bool {
	if wanted.Group == kinds.Lease.Group {
		return home != "" && wanted.Namespace == home
	}
	ownKind := wanted.Group == t.Group && wanted.Resource == t.Resource
	return ownKind && slices.Contains([]string{"get", "list", "watch", "update", "patch"}, wanted.Verb)
}

// isOwnRefusal reports whether a line of a controller's log is the API server's answer to its own request.
func (a Attempt) isOwnRefusal(ctx context.Context, p *analysis.Pass, c *logscan.Clue, missing []access.Permission) bool {
	wanted := missing[0]
	home, _, _ := a.Subject.Account()
	path, subresource, _ := strings.Cut(c.Resource, "/")
	resource := schema.ParseGroupResource(path) // Old servers write deployments.apps.
	asks := func(verb string) bool {
		return slices.ContainsFunc(missing, func(m access.Permission) bool { return m.Verb == verb })
	}
	switch {
	case c.Secondhand || isOfAnotherPod(c.File, home):
		return false
	case c.Kind == logscan.FinalizersRefused:
		return wanted.Subresource == "finalizers"
	case resource.Resource != wanted.Resource || subresource != wanted.Subresource || cmp.Or(c.Group, resource.Group) != wanted.Group:
		return false
	case c.Kind == logscan.DeleteRefused:
		return asks("delete") && !repeatsSpec(ctx, p, c)
	case c.User != a.Subject.User || c.Namespace != wanted.Namespace:
		return false
	case c.Reconciled.Namespace != "" && !slices.Contains([]string{"", home, c.Reconciled.Namespace}, c.Namespace):
		return false // A spec can point a controller at any namespace.
	}
	matches := c.Kind == logscan.WatchRefused && (asks("list") || asks("watch")) ||
		c.Kind == logscan.Refused && (asks(c.Detail) || wanted.Group == kinds.Lease.Group)
	return matches && !repeatsSpec(ctx, p, c)
}

// isOfAnotherPod reports whether a file is a Pod's log in a dump, and of another namespace than the account's.
func isOfAnotherPod(file, namespace string) bool {
	inDump := strings.Contains(file, "/pods/") || strings.HasSuffix(file, "/logs.txt")
	return inDump && !strings.Contains("/"+file, "/"+namespace+"/")
}

// repeatsSpec reports whether the reconciled object holds the words of a refusal itself.
func repeatsSpec(ctx context.Context, p *analysis.Pass, c *logscan.Clue) bool {
	t := workload.TypeOf(p, c.Reconciled, c.Controller)
	if t == nil || c.Reconciled.Name == "" {
		return false
	}
	o, err := p.Read.Get(ctx, analysis.Optional, source.Key{Type: t, Namespace: c.Reconciled.Namespace, Name: c.Reconciled.Name}, object.Summary)
	if err != nil {
		return false
	}
	for f := range o.Fields("spec") {
		if strings.Contains(f.Value, "cannot") && len(logscan.Parse(f.Value)) > 0 {
			return true
		}
	}
	return false
}

// remedies returns the grant if it is warranted, and otherwise says how to confirm it.
func (w warrant) remedies(s access.Subject, missing []access.Permission) []analysis.Remedy {
	namespace, name, _ := s.Account()
	switch {
	case w.account && w.need:
		return grant(s, missing)
	case w.need && name != "":
		return []analysis.Remedy{analysis.Advice("confirm the account", fmt.Sprintf("No command is given, because nothing shows that this account is a "+
			"controller's, and should have access there. If it is, run this again with --serviceaccount %s:%s.", namespace, name)), Marker(missing...)}
	}
	return []analysis.Remedy{analysis.Advice("confirm the need", "No command is given, because others can write the text that shows this refusal. "+
		"Look for it in the controller's own log. Grant the permission only if the operator's manual asks for it.")}
}
