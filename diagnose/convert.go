package diagnose

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/enqueue"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/permissions"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/rank"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/references"
	"github.com/kubectl-owners/kubectl-owners/internal/access"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
)

// run is one call of an entry point.
type run struct {
	*analysis.Pass
	results *analysis.Results
	flags   []string
	// gaps are those of the graph that matter to this call.
	gaps []source.Gap
	// inSource is what lint finds in the source, if one is given.
	inSource []analysis.Finding
	// cases are the evidence that was gathered, and hypotheses what it supports.
	cases      []*evidence.Case
	hypotheses []evidence.Hypothesis
}

func newRun(ctx context.Context, handle *ownergraph.Graph, opts Options) (*run, error) {
	g := (*graph.Handle)(handle).Graph()
	options := analysis.Options{
		StuckAfter: *cmp.Or(opts.StuckAfter, new(defaultStuckAfter)), Logs: opts.Logs, AuditLogs: opts.AuditLogs, NoPodLogs: opts.NoPodLogs, Orphans: opts.Orphans,
		Subject: (*access.Subject)(opts.Subject), Release: enqueue.Release(opts.Controller.Release),
	}
	var err error
	if options.Ignore, err = ruleIDs(opts.Ignore); err != nil {
		return nil, err
	}
	if opts.Subject != nil {
		if err := options.Subject.Validate(); err != nil {
			return nil, err
		}
	}
	if mapper := opts.Controller.Mapper; mapper != "" {
		options.StaticMapper = new(mapper == StaticMapper)
	}
	options.Wiring, err = opts.Controller.wiring(g.Catalog)
	pass, results := analysis.NewPass(ctx, g, options)
	run := &run{Pass: pass, results: results, flags: opts.KubectlFlags, gaps: g.Gaps}
	if opts.Source != nil {
		run.inSource = opts.Source.describe(ctx, pass)
	}
	return run, err
}

func ruleIDs(ids []string) (rules []analysis.Rule, err error) {
	for _, id := range ids {
		if _, ok := analysis.Pages()[analysis.Rule(id)]; !ok {
			return nil, fmt.Errorf("no rule %q", id)
		}
		rules = append(rules, analysis.Rule(id))
	}
	return rules, nil
}

// report adds to r what the run found, and returns the findings in rank.
func (run *run) report(r *Report) []*rank.Ranked {
	facts := run.results.Facts
	r.Version, r.Terminating, r.Enforcement = "v1", facts.Terminating, string(facts.Enforcement)
	r.Checked.Logs, r.Checked.AuditEvents, r.Notes = facts.Logs, facts.AuditEvents, facts.Notes
	for _, c := range facts.Controllers {
		status := ControllerStatus{For: Kind(c.For), Workload: c.Workload, ServiceAccount: c.Account, State: c.State, Detail: c.Detail, Basis: c.Basis, LogBytes: c.LogBytes}
		for _, kind := range c.Watches {
			watched := Kind{Kind: kind}
			if t, err := run.Graph.Catalog.Parse(kind); err == nil { // A log gives no group.
				watched.Group = t.Group
			}
			status.Watches = append(status.Watches, watched)
		}
		r.Controllers = append(r.Controllers, status)
	}
	slices.SortStableFunc(r.Controllers, func(a, b ControllerStatus) int {
		return cmp.Or(cmp.Compare(a.For.Group, b.For.Group), cmp.Compare(a.For.Kind, b.For.Kind))
	})
	r.Unchecked = []Unchecked{}
	for _, gap := range slices.Concat(run.gaps, run.results.Gaps()) {
		r.Unchecked = append(r.Unchecked, Unchecked(gap))
	}
	// An unread controller or owner comes before the many unread types that share its reason.
	first := strings.NewReplacer("the ", "\x00", "owner ", "\x01")
	order := func(u Unchecked) string { return first.Replace(u.What) }
	slices.SortFunc(r.Unchecked, func(a, b Unchecked) int {
		return cmp.Or(cmp.Compare(a.Reason, b.Reason), cmp.Compare(order(a), order(b)))
	})
	r.Unchecked = slices.Compact(r.Unchecked)
	return run.addFindings(r)
}

func (run *run) finish(ctx context.Context, r *Report) (*Report, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	run.report(r)
	return redact.All(r).Value(), nil
}

// idOf leaves out what changes while a fault stays: the UID, the API version, lines and words.
func idOf(f analysis.Finding) string {
	group := path.Dir(f.Object.APIVersion)
	name, _, _ := strings.Cut(cmp.Or(f.StableName, f.Object.Name), "<line ") // A manifest with generateName is named after its line.
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join([]string{string(f.Rule), group, f.Object.Kind, f.Object.Namespace, name, f.Identity}, "\x00"))))
}

func causeOf(f analysis.Finding) string {
	if f.AcrossRules {
		f.Rule = ""
	}
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(string(f.Rule)+" "+cmp.Or(f.Cause, f.Message))))
}

func (run *run) finding(f analysis.Finding) Finding {
	out := Finding{
		ID: idOf(f), Rule: string(f.Rule), Severity: Severity(f.Severity), Object: f.Object, File: f.File, Line: f.Line, Count: f.Count, Time: f.Time.UTC(), Basis: string(f.Basis), SeenIn: f.SeenIn,
		Summary: f.Summary, Message: strings.TrimSuffix(f.Message, "."), Because: f.Because, Remedies: make([]Remedy, len(f.Remedies)),
		Consequences: Consequences{f.Collector.Text, f.Controller.Text, f.Admission.Text},
		Cause:        causeOf(f), Role: Location(f.Role),
	}
	for i, effect := range []analysis.Effect{f.Collector, f.Controller, f.Admission} {
		if effect.Usual {
			out.Usual = append(out.Usual, [...]string{"collector", "controller", "admission"}[i])
		}
	}
	for i, r := range f.Remedies {
		if out.Remedies[i] = (Remedy{Title: r.Title, Summary: r.Summary, Risk: Risk(r.Risk), Code: r.Code, At: Location(r.At)}); r.Action != nil {
			out.Remedies[i].Command, out.Remedies[i].Manifest = r.Action.Command(run.flags), r.Action.Manifest()
			out.Remedies[i].Change = (*Change)(r.Action.Handle())
		}
	}
	return out
}

func (run *run) reference(e *graph.Edge) Reference {
	r := Reference{
		Owner:     Object{APIVersion: text.Clip(e.APIVersion), Kind: e.Kind, Namespace: e.OwnerNamespace(), Name: e.Name, UID: e.UID},
		Dependent: analysis.ObjectOf(e.Dependent.Object), State: ownergraph.State(e.State), Controller: e.Controls(), Blocking: e.Blocks(),
	}
	if e.State != graph.Invalid { // The API server refuses such an object, so it has no events.
		r.Request = (*Request)(references.Deliver(run.Pass, e, references.OwnerType(e), false).Request)
	}
	if e.Owner != nil {
		r.Owner = analysis.ObjectOf(e.Owner.Object)
	}
	if t := e.Template(); t != nil {
		r.ClaimTemplate = t.Name
	}
	return r
}

// permissionRows returns each distinct need of the checks.
func permissionRows(checks []permissions.Check) (rows []Permission) {
	seen := map[Permission]bool{}
	for _, c := range checks {
		for _, n := range c.Needs {
			row := Permission{
				Subject: c.Subject.User, Check: string(n.Purpose), Why: n.Why(), Result: string(n.Verdict),
				Verb: n.Verb, Group: n.Group, Resource: n.Path(), Namespace: n.Namespace, Name: n.Name,
			}
			if n.Purpose == access.ForMapping {
				row.APIVersion, row.Kind = n.Ref.APIVersion, n.Ref.Kind
			}
			if !seen[row] {
				seen[row], rows = true, append(rows, row)
			}
		}
	}
	return rows
}
