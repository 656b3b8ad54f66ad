package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// attempt is a write under test.
type attempt struct {
	subject  access.Subject
	write    access.Write
	about    Finding     // the object and position that findings get
	node     *graph.Node // nil for a write that has not happened
	severity Severity    // if not the rule's own
	note     string      // why this write is thought to happen
	anyName  bool        // it stands for many, so a grant must not name one
}

// denial is a missing permission. It is reported once, however many writes need it.
type denial struct {
	user       string
	permission access.Permission
	inferred   bool // such a warning must not stand in for an error
}

// judge turns the answers for a write into rows, findings and unchecked items.
func (p *pass) judge(ctx context.Context, a attempt, needs []access.Need) {
	var unmapped []*graph.Edge
	var unwatched []access.Permission
	for _, n := range needs {
		if p.rbacOnly {
			p.report.Permissions = append(p.report.Permissions, permissionOf(a.subject, n))
		}
		switch {
		case n.Verdict == access.Unchecked && n.Purpose == access.ForMapping:
			p.unchecked("the owner kind "+text.Clip(n.Ref.APIVersion+" "+n.Ref.Kind), n.Err)
		case n.Verdict == access.Unchecked && n.Purpose != access.ForShortCut:
			p.unchecked(describe([]access.Permission{n.Permission}), n.Err)
		case n.Verdict != access.Denied:
		case n.Purpose == access.ForWatch:
			unwatched = append(unwatched, n.Permission)
		case n.Purpose != access.ForMapping:
			p.deny(ctx, a, n.Purpose, n.Permissions())
		case a.node != nil:
			for _, e := range faultyEdges(a.node) {
				if e.APIVersion == n.Ref.APIVersion && e.Kind == n.Ref.Kind && e.UID == n.Ref.UID {
					unmapped = append(unmapped, e)
				}
			}
		}
	}
	// kube-controller-manager watches under its own identity, not under each controller's.
	if unwatched != nil && a.severity == "" && a.subject.User != access.StatefulSetController().User {
		p.deny(ctx, a, access.ForWatch, unwatched)
	}
	if p.rbacOnly && a.node != nil && len(needs) > 0 {
		p.reportRefusedReferences(a.node, unmapped)
	}
}

// reportRefusedReferences reports the faults that stop a write: no mapping, or failed validation.
func (p *pass) reportRefusedReferences(n *graph.Node, unmapped []*graph.Edge) {
	edges := slices.DeleteFunc(faultyEdges(n), func(e *graph.Edge) bool {
		return p.flagged[e] || e.State != graph.Invalid && !slices.Contains(unmapped, e)
	})
	if len(edges) > 0 {
		p.foresee([]*graph.Node{n})
		p.reportReferences(n, edges)
	}
}

func permissionOf(s access.Subject, n access.Need) Permission {
	row := Permission{
		Subject: s.User, Check: string(n.Purpose), Why: n.Why(), Result: string(n.Verdict),
		Verb: n.Verb, Group: n.Group, Resource: n.Path(), Namespace: n.Namespace, Name: n.Name,
	}
	if n.Purpose == access.ForMapping {
		row.APIVersion, row.Kind = n.Ref.APIVersion, n.Ref.Kind
	}
	return row
}

// describe words permissions that differ only in their verb.
func describe(permissions []access.Permission) string {
	var verbs []string
	for _, p := range permissions {
		verbs = append(verbs, p.Verb)
	}
	p := permissions[0]
	words := strings.Join(verbs, " or ") + " " + p.Path()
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

func (p *pass) deny(ctx context.Context, a attempt, purpose access.Purpose, missing []access.Permission) {
	misses := p.access.NearMisses(ctx, a.subject, missing[0], a.write.Type)
	for i := 0; a.anyName && i < len(missing); i++ {
		missing[i].Name = ""
	}
	key := denial{a.subject.User, missing[0], a.severity == Warning}
	if p.denials[key] || p.denials[denial{user: key.user, permission: key.permission}] {
		return
	}
	p.denials[key] = true

	f := a.about
	f.Rule = map[access.Purpose]string{
		access.ForWrite: writeForbidden, access.ForDelete: deleteForbidden, access.ForFinalizers: finalizersForbidden, access.ForWatch: watchForbidden,
	}[purpose]
	f.Severity, f.Summary = a.severity, fmt.Sprintf("%s may not %s %s", a.subject, missing[0].Verb, missing[0].Path())
	f.Message = fmt.Sprintf("%s may not %s", a.subject, describe(missing))
	if a.note != "" {
		f.Message += " (" + a.note + ")"
	}
	if len(misses) > 0 {
		f.Message += ". Near miss: " + strings.Join(misses, "; ")
	}
	switch purpose {
	case access.ForWrite:
		f.Consequences.Controller = "its write fails with 403, on any cluster"
	case access.ForWatch:
		f.Consequences.Controller = "its cache for this type never syncs, so it gets no events"
	}
	f.Cause, f.Remedies = fmt.Sprint(a.subject.User, missing[0].Verb, missing[0].Group, missing[0].Path()), p.grant(a.subject, missing)
	p.add(f)
}

func (p *pass) grant(s access.Subject, missing []access.Permission) []Remedy {
	grant := access.NewGrant(s, missing)
	summary := "Grant only that, in a new role. It is safe to run twice, and changes no other role or binding."
	if missing[0].Name != "" {
		summary = "Grant only that, for this one name, in a new role. It is safe to run twice, and changes no other role or binding."
	}
	// auth reconcile only ever adds rules and subjects.
	command := text.Command(append([]string{"printf", `%s\n`}, grant.JSON()...)...) + " | " + p.kubectl("auth", "reconcile", "-f", "-")
	remedies := []Remedy{{Summary: summary, Command: command, Risk: Safe, Manifest: grant.YAML()}}
	if s.User == access.StatefulSetController().User {
		return remedies
	}
	return append(remedies, Remedy{Summary: "For every name and every installation, add the rule to the operator's own ClusterRole.", Code: grant.Marker(), Risk: Safe})
}

// concludePermissions adds what holds for all checks: whether the account exists, and whether this
// cluster enforces them.
func (p *pass) concludePermissions(ctx context.Context) {
	s := p.subject()
	if namespace, name, _ := s.Account(); p.access.AccountMissing(ctx, s) {
		p.add(Finding{
			Rule: subjectMissing, Object: Object{APIVersion: "v1", Kind: "ServiceAccount", Namespace: namespace, Name: name},
			Summary: s.String() + " does not exist", Message: "there is no such ServiceAccount; check the name against the controller's Pod",
			Remedies: []Remedy{{Summary: "List the accounts that exist.", Command: p.kubectl("get", "serviceaccounts", "-n", namespace), Risk: Safe}},
		})
	}
	if bound := p.access.BoundInstead(ctx, s); bound != nil && !p.access.AccountMissing(ctx, s) {
		p.add(Finding{
			Rule: subjectMissing, Summary: "nothing in the files names " + s.String(),
			Message: fmt.Sprintf("no binding in the files names %s; they name %s", s, text.List(bound, 5)),
		})
	}
	enforcement := p.access.Enforcement(ctx, s)
	p.report.Enforcement = string(enforcement)
	for i, f := range p.report.Findings {
		if (f.Rule == finalizersForbidden || f.Rule == deleteForbidden) && f.Basis != resolved {
			p.report.Findings[i].Consequences.Admission = cmp.Or(f.Consequences.Admission, map[access.Enforcement]string{
				access.Enforced:    "refuses the write: this cluster enforces the check",
				access.NotEnforced: "allows the write here, where the check is off; clusters that enforce it, such as OpenShift, refuse it",
				access.Undetected:  "refuses the write on clusters that enforce the check, such as OpenShift",
			}[enforcement])
		}
	}
	seen := map[Permission]bool{}
	p.report.Permissions = slices.DeleteFunc(p.report.Permissions, func(row Permission) bool {
		repeat := seen[row]
		seen[row] = true
		return repeat
	})
}
