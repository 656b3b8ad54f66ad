package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/auditlog"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logs"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/permissions"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// attempt is a kind of request by one account.
type attempt struct {
	user, verb, subresource, namespace string
	schema.GroupResource
}

// isIn reports whether a refusal is about this attempt.
func (a attempt) isIn(c *logscan.Clue) bool {
	resource, _, _ := strings.Cut(strings.ReplaceAll(c.Resource, "/", "."), ".")
	byRBAC := c.Kind == logscan.Refused || c.Kind == logscan.WatchRefused
	return c.User == a.user && resource == a.Resource && !c.Secondhand && (!byRBAC || c.Namespace == a.namespace && cmp.Or(c.Detail, a.verb) == a.verb)
}

// refusal is the latest of the times that an attempt was refused.
type refusal struct {
	name        string
	message     string
	owners      []metav1.OwnerReference
	count       int
	last, later time.Time // later is when such a request last succeeded
	file        string
	line        int
}

// refusals finds the requests that ServiceAccounts were refused. A person's are no fault of a controller.
type refusals struct {
	refused map[attempt]*refusal
	// watches has the custom resources that each account watches.
	watches map[string][]schema.GroupResource
}

func newRefusals() refusals {
	return refusals{map[attempt]*refusal{}, map[string][]schema.GroupResource{}}
}

func (a *audit) noteAnswer(e *auditlog.Event, n name) {
	const forbidden, invalid, mostWatched = 403, 422, 50
	user := e.Actor()
	if !strings.HasPrefix(user, "system:serviceaccount:") || e.DryRun() || strings.HasSuffix(n.Resource, "reviews") { // Those only ask.
		return
	}
	key := attempt{user, e.Verb, e.Object.Subresource, n.namespace, n.GroupResource}
	switch code, watched := e.Status.Code, a.watches[user]; {
	case (e.Verb == "watch" || e.Object.Subresource == "status") && e.Succeeded() && !kinds.Builtin().HasGroup(n.Group) &&
		len(watched) < mostWatched && len(a.watches) < mostFindings && !slices.Contains(watched, n.GroupResource):
		a.watches[user] = append(watched, n.GroupResource)
	case code != forbidden && (code != invalid || !strings.Contains(e.Status.Message, "ownerReferences")) || !a.inNamespace(n):
	case a.refused[key] != nil || len(a.refused) < logscan.MaxClues:
		r := cmp.Or(a.refused[key], &refusal{file: e.File, line: e.Line})
		if a.refused[key], r.count = r, r.count+1; e.Time.Before(r.last) || a.asked(name{n.GroupResource, n.namespace, r.name}) != nil && a.asked(n) == nil {
			return
		}
		r.name, r.message, r.last = n.name, text.ClipTo(e.Status.Message, 4000), e.Time
		if body := e.Body(); body != nil {
			r.owners = body.Meta.OwnerReferences
		}
	default:
		a.isFull = true
	}
	if r := a.refused[key]; r != nil && e.Succeeded() && (r.name == "" || r.name == n.name || n.name == "") && e.Time.After(r.later) {
		r.later = e.Time
	}
}

// concerns reports whether a refusal may be what is wrong with a target.
func (a *audit) concerns(key attempt, r *refusal) bool {
	n := name{key.GroupResource, key.namespace, r.name}
	if a.covers(n) || len(a.targets) == 0 && strings.HasPrefix(key.user, "system:serviceaccount:"+a.Graph.Query.Namespace+":") {
		return true
	}
	return slices.ContainsFunc(a.targets, func(t *target) bool {
		return t.isOfType(key.GroupResource) && r.name == "" && key.verb == "create" && t.absent ||
			slices.Contains(a.watches[key.user], t.resource) && !strings.HasPrefix(key.user, "system:serviceaccount:kube-system:") &&
				(len(r.owners) == 0 || slices.ContainsFunc(r.owners, func(ref metav1.OwnerReference) bool { return ref.Name == t.Name || t.Name == "" }))
	})
}

func (a *audit) reportRefusals(ctx context.Context) {
	for _, key := range slices.SortedFunc(maps.Keys(a.refused), func(x, y attempt) int { return strings.Compare(fmt.Sprint(x), fmt.Sprint(y)) }) {
		r := a.refused[key]
		if !a.concerns(key, r) {
			continue
		}
		t := a.asked(name{key.GroupResource, key.namespace, r.name})
		for _, f := range a.explain(ctx, key, r, t != nil) {
			if r.later.After(r.last) && t == nil {
				continue
			} else if r.later.After(r.last) {
				f = analysis.Finding{Rule: f.Rule, Severity: analysis.Info, Basis: analysis.Resolved, Place: f.Place, Summary: "a refused request later succeeded", Message: f.Message}
			}
			if f.File, f.Line, f.Count, f.Time = r.file, r.line, r.count, r.last; t != nil && f.Basis != analysis.Resolved {
				t.explained = true
			}
			a.Report(f)
		}
	}
}

func (a *audit) explain(ctx context.Context, key attempt, r *refusal, asked bool) (findings []analysis.Finding) {
	clues := logscan.Parse(r.message)
	for _, c := range clues {
		c.User, c.Reconciled.Namespace = cmp.Or(c.User, key.user), key.namespace
		c.Recorded = key.isIn(c) // A webhook's answer may repeat any words.
		if f, ok := a.finalizersRefused(ctx, key, r); c.Kind == logscan.FinalizersRefused && ok {
			findings = append(findings, f)
		} else if c.Kind != logscan.CreateWhileDeleting || asked { // Every namespace's deletion gives a few of those.
			findings = append(findings, logs.Explain(ctx, a.Pass, c)...)
		}
	}
	if len(clues) > 0 || !asked && r.count < slowWrites {
		return findings
	}
	o := a.object(name{key.GroupResource, key.namespace, r.name})
	f := analysis.Finding{
		Rule: analysis.WriteForbidden, Place: analysis.Place{Object: o}, Basis: analysis.Logged, Summary: "a request for " + o.String() + " is refused",
		Message:  fmt.Sprintf("the API server refused the %s by %s", key.verb, who(key.user, true)),
		Remedies: []analysis.Remedy{analysis.Advice("satisfy the policy", "A quota, a policy or a webhook refused it. Change the object, or ask for an exception.")},
	}
	if r.message == "" {
		f.Message += ". The log does not record why"
		f.Remedies = []analysis.Remedy{analysis.Advice("read its log", "The log of that controller has the reason. Run diagnose on the object that it was reconciling.")}
	} else if key.Resource != "secrets" { // A webhook's answer may repeat what it was sent.
		f.Message += ": " + text.Quote(r.message)
	}
	return []analysis.Finding{f}
}

// finalizersRefused names the owner's type, which admission's error does not: from the request, or else from what the account watches.
func (a *audit) finalizersRefused(ctx context.Context, key attempt, r *refusal) (_ analysis.Finding, ok bool) {
	owners, basis := a.watches[key.user], analysis.Inferred
	if r.owners != nil {
		owners, basis = nil, analysis.Proved
	}
	for _, ref := range r.owners {
		gvk := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
		resource, _ := meta.UnsafeGuessKindToResource(gvk)
		if t := a.Graph.Catalog.Lookup(gvk.GroupKind()); t != nil {
			resource = t.GroupResource().WithVersion("")
		}
		if ref.BlockOwnerDeletion != nil && *ref.BlockOwnerDeletion {
			owners = append(owners, resource.GroupResource())
		}
	}
	subject := access.Subject{User: key.user}
	var missing []access.Permission
	for _, owner := range owners {
		wanted := access.Permission{Verb: "update", Group: owner.Group, Resource: owner.Resource, Subresource: "finalizers", Namespace: key.namespace}
		if t := a.Graph.Catalog.ByResource(owner); t != nil && !t.Namespaced {
			wanted.Namespace = ""
		}
		if allowed, _ := a.Read.Access.Allowed(ctx, subject, wanted); !allowed && owner != key.GroupResource {
			missing = append(missing, wanted)
		}
	}
	if len(missing) == 0 {
		return analysis.Finding{}, false
	}
	o := a.object(name{key.GroupResource, key.namespace, r.name})
	denied := permissions.Attempt{Subject: subject, Place: analysis.Place{Object: o}, AnyName: true, Shown: true, Write: access.Write{Type: a.Graph.Catalog.ByResource(key.GroupResource)}}
	if denied.Note = "Admission refused its " + key.verb + " of " + o.String() + "."; basis == analysis.Inferred {
		denied.Note += " The log does not record the owner, so this is the kind that the account watches."
	}
	f := denied.Denied(ctx, a.Pass, access.ForFinalizers, missing[:1])
	f.Basis, f.Admission = basis, analysis.AsUsual("refused the write")
	return f, true
}
