// Package permissions holds the rules about what a controller's account may do.
package permissions

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/action"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Analyzer checks the subject's permissions for the references whose dependent it may write.
var Analyzer = &analysis.Analyzer{
	Name: "permissions", Rules: append(slices.Collect(maps.Values(rules)), analysis.SubjectMissing),
	Run: func(ctx context.Context, p *analysis.Pass) error {
		if p.Subject != nil {
			for _, c := range auditReferences(ctx, p, false) {
				p.Report(c.findings(ctx, p)...)
			}
			p.Report(checkSubject(ctx, p)...)
		}
		return nil
	},
}

var rules = map[access.Purpose]analysis.Rule{
	access.ForWrite: analysis.WriteForbidden, access.ForDelete: analysis.DeleteForbidden,
	access.ForFinalizers: analysis.FinalizersForbidden, access.ForWatch: analysis.WatchForbidden,
}

// Attempt is a write under test.
type Attempt struct {
	Subject  access.Subject
	Write    access.Write
	Place    analysis.Place
	Severity analysis.Severity // if not the rule's own
	// Note is a sentence that says why this write is thought to happen.
	Note string
	// AnyName is whether it stands for many, so that a grant must not name one.
	AnyName bool
	// Shown is whether objects, or the API server's own record, show the need. Otherwise only some text does.
	Shown bool
	// Reconciles is the kind that the subject is thought to reconcile, or nil.
	Reconciles *kinds.Type

	node *graph.Node // nil for a write that has not happened
}

// Check is an attempt with the answer to each of its needs.
type Check struct {
	Attempt
	Needs []access.Need
}

func (a Attempt) check(ctx context.Context, p *analysis.Pass) Check {
	return Check{a, p.Read.Access.Check(ctx, a.Subject, a.Write)}
}

// Answered reports whether n got an answer. If not, the reader records that.
func Answered(p *analysis.Pass, n access.Need) bool {
	need := analysis.Need{Rule: rules[n.Purpose], What: "permission to " + Describe(n.Permission)}
	switch n.Purpose {
	case access.ForWildcard: // The needs that depend on it say so.
		need = analysis.Optional
	case access.ForMapping:
		need.What = "the owner kind " + text.Clip(n.Ref.APIVersion+" "+n.Ref.Kind)
	}
	return p.Read.Answered(need, n.Err)
}

func (c Check) findings(ctx context.Context, p *analysis.Pass) (findings []analysis.Finding) {
	c.Shown = true
	var unwatched []access.Permission
	for _, n := range c.Needs {
		switch {
		case !Answered(p, n) || n.Verdict != access.Denied || n.Purpose == access.ForMapping:
		case n.Purpose == access.ForWatch:
			unwatched = append(unwatched, n.Permission)
		default:
			findings = append(findings, c.Denied(ctx, p, n.Purpose, n.Permissions()))
		}
	}
	// kube-controller-manager watches under its own identity, not under each controller's.
	if unwatched != nil && (c.Severity == "" || c.node == nil) && c.Subject.User != access.StatefulSetController().User {
		findings = append(findings, c.Denied(ctx, p, access.ForWatch, unwatched))
	}
	return findings
}

// Unwatchable returns a finding if the attempt's subject may not list and watch t in a namespace.
func Unwatchable(ctx context.Context, p *analysis.Pass, a Attempt, t *kinds.Type, namespace string) []analysis.Finding {
	return Check{a, p.Read.Access.CheckWatch(ctx, a.Subject, t, namespace)}.findings(ctx, p)
}

// Describe words permissions that differ only in their verb.
func Describe(permissions ...access.Permission) string {
	var verbs []string
	for _, p := range permissions {
		verbs = append(verbs, p.Verb)
	}
	p := permissions[0]
	words := strings.Replace(text.List(verbs, len(verbs)), " and ", " or ", 1) + " " + p.Path()
	if p.Group != "" {
		words += " (" + p.Group + ")"
	}
	if p.Name != "" {
		words += fmt.Sprintf(" named %q", text.Clip(p.Name))
	}
	if p.Namespace == "" {
		return words + " at the cluster scope"
	}
	return words + " in namespace " + p.Namespace
}

// Denied returns the finding for missing permissions, which differ only in their verb.
func (a Attempt) Denied(ctx context.Context, p *analysis.Pass, purpose access.Purpose, missing []access.Permission) analysis.Finding {
	misses := p.Read.Access.NearMisses(ctx, a.Subject, missing[0], a.Write.Type)
	for i := 0; a.AnyName && i < len(missing); i++ {
		missing[i].Name = ""
	}
	first := missing[0]
	f := analysis.Finding{
		Rule: rules[purpose], Severity: a.Severity, Place: a.Place, Summary: Stake(purpose),
		Message: strings.TrimSpace(fmt.Sprintf("%s may not %s. %s", a.Subject, Describe(missing...), a.Note)),
		Key:     fmt.Sprint(a.Subject.User, first), Cause: fmt.Sprint(a.Subject.User, first.Verb, first.Group, first.Path()),
	}
	f.Identity, f.Remedies = f.Cause, a.warrant(ctx, p, missing).remedies(a.Subject, missing)
	for _, miss := range misses {
		f.Message += " " + text.Sentence(miss)
	}
	switch purpose {
	case access.ForWrite:
		f.Controller = analysis.AsUsual("gets a 403 error, on any cluster")
	case access.ForWatch:
		f.Controller = analysis.Does("cannot sync its cache for this type, so it gets no events")
	default:
		f.Admission = analysis.Does(map[access.Enforcement]string{
			access.Enforced:    "refuses the write, because this cluster checks owner permissions",
			access.NotEnforced: "allows the write on this cluster, but refuses it on clusters that check owner permissions, such as OpenShift",
			access.Undetected:  "refuses the write on clusters that check owner permissions, such as OpenShift",
		}[enforcement(ctx, p, a.Subject)])
	}
	return f
}

// Stake says what a controller cannot do without a permission.
func Stake(purpose access.Purpose) string {
	return "the controller cannot " + map[access.Purpose]string{
		access.ForWrite: "write an object", access.ForDelete: "change owner references",
		access.ForFinalizers: "set blockOwnerDeletion", access.ForWatch: "watch a type",
	}[purpose]
}

func grant(s access.Subject, missing []access.Permission) []analysis.Remedy {
	const title = "grant the permission"
	grant := access.NewGrant(s, missing)
	remedies := []analysis.Remedy{{
		Title: title, Summary: "Grant only this permission, in a new role. No existing role or binding changes.", Risk: analysis.Safe,
		Action: &action.Action{Verb: action.Grant, Grants: []access.Grant{grant}},
	}}
	if s.User == access.StatefulSetController().User {
		return remedies
	}
	return append(remedies, Marker(missing...))
}

// Marker returns the remedy that adds permissions to an operator's own role.
func Marker(missing ...access.Permission) analysis.Remedy {
	return analysis.Remedy{
		Title: "grant the permission", Risk: analysis.Safe, Code: access.NewGrant(access.Subject{}, missing).Marker(),
		Summary: "To fix every installation, add the rule to the operator's own role. With kubebuilder, add this marker and run `make manifests`.",
	}
}

func enforcement(ctx context.Context, p *analysis.Pass, s access.Subject) access.Enforcement {
	if p.Facts.Enforcement == "" {
		p.Facts.Enforcement = p.Read.Access.Enforcement(ctx, s)
	}
	return p.Facts.Enforcement
}

// checkSubject says if the subject is probably mistyped.
func checkSubject(ctx context.Context, p *analysis.Pass) []analysis.Finding {
	s := *p.Subject
	enforcement(ctx, p, s)
	f := analysis.Finding{Rule: analysis.SubjectMissing, Summary: "the subject may be mistyped"}
	if namespace, name, _ := s.Account(); p.Read.Access.AccountMissing(ctx, s) {
		f.Object, f.Message = analysis.Named(p.Read.Type(kinds.ServiceAccount), namespace, name), s.String()+" does not exist"
		f.Remedies = []analysis.Remedy{analysis.LookFurther("Compare the name with the accounts that exist.", "get", "serviceaccounts", "-n", namespace)}
	} else if bound := p.Read.Access.BoundInstead(ctx, s); bound != nil {
		f.Message = fmt.Sprintf("no binding in the files names %s. They name %s", s, text.List(bound, 5))
	} else {
		return nil
	}
	return []analysis.Finding{f}
}
