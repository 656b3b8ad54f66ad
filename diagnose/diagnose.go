// Package diagnose says why ownership or reconciliation is failing, and how to fix it.
//
// For each fault it gives the cause, what the garbage collector, admission and the controller's
// queue will do about it, and remedies that were checked against a model of the garbage collector.
// It only reads. A finding is never an error, and what could not be read is never a finding.
package diagnose

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/availability"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/controller"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/deletion"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/history"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logs"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/orphans"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/permissions"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/references"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
	"github.com/kubectl-owners/kubectl-owners/rbaccheck"
)

// Options adjusts a diagnosis. The zero value applies every rule that needs only the graph.
type Options struct {
	// Ignore holds the IDs of rules to leave out.
	Ignore []string
	// KubectlFlags, such as "--context=prod", are added to each remedy's kubectl command.
	KubectlFlags []string
	// Subject is the controller's identity. It adds the permission checks, for the references whose
	// dependent it may write.
	Subject *rbaccheck.Subject
	// Controller is what is known of the controller's inside.
	Controller Controller
	// Source gives the watches and the release of controller-runtime, where Controller does not. A
	// finding that [Lint] can explain then also has the line to change.
	Source *Source
	// Logs yields log text, each with a name for findings to cite. [Run] reads each to its end, in
	// constant memory, and checks the errors that it recognises against the graph's source.
	Logs iter.Seq2[string, io.Reader]
	// AuditLogs yields the API server's audit logs, or exports of them, each with a name for findings to cite.
	AuditLogs iter.Seq2[string, io.Reader]
	// NoPodLogs keeps [Run] from reading the logs of a controller's Pods.
	NoPodLogs bool
	// Orphans also looks for what deleted owners left behind.
	Orphans bool
	// StuckAfter is how long a deletion or a reconcile may take before it is a finding. It defaults to five minutes.
	StuckAfter *time.Duration
}

const defaultStuckAfter = 5 * time.Minute

// analyzers are run in this order. Where two report one fault, the first gives its finding.
var analyzers = []*analysis.Analyzer{
	references.Analyzer, references.Cycles, deletion.Analyzer, availability.Analyzer, controller.Analyzer,
	history.Audit, logs.Analyzer, orphans.Analyzer, permissions.Analyzer,
}

// Run applies the rules to g. A rule that has a suspect may read a few more objects from g's source.
func Run(ctx context.Context, g *ownergraph.Graph, opts Options) (*Report, error) {
	run, err := newRun(ctx, g, opts)
	if err != nil {
		return nil, err
	}
	if err := run.explainAbsent(ctx); err != nil {
		return nil, err
	}
	if err := run.Run(ctx, analyzers...); err != nil {
		return nil, err
	}
	if run.explain(ctx, run.Pass); ctx.Err() != nil {
		return nil, ctx.Err()
	}
	r := &Report{Checked: Checked{Objects: len(run.Graph.Scope)}}
	ranked, named := run.report(r), run.Graph.Query.Named()
	flagged := map[*graph.Edge]bool{}
	for _, f := range ranked {
		for _, e := range f.Edges {
			flagged[e] = true
		}
	}
	for i := 0; named && i < len(run.cases); i++ {
		run.addStory(r, run.cases[i], ranked)
	}
	for e := range run.Graph.Edges() {
		if r.Checked.References++; named || flagged[e] {
			r.References = append(r.References, run.reference(e))
		}
	}
	slices.SortStableFunc(r.References, func(a, b Reference) int { return analysis.CompareObjects(a.Dependent, b.Dependent) })
	for i := 0; named && i < len(run.Graph.Targets); i++ {
		r.Targets = append(r.Targets, analysis.ObjectOf(run.Graph.Targets[i].Object))
	}
	r.Verdict = cmp.Or(r.Verdict, noCause(r))
	return redact.All(r).Value(), nil
}

// Write says which write [RBAC] tests. With no Owner and no Dependent, it is that of the graph's
// named targets; if the graph is a sweep, RBAC audits the subject.
type Write struct {
	// Owner and Dependent need not exist. Their reference is a blocking controller reference, as
	// SetControllerReference makes. The namespace is that of the graph's query.
	Owner, Dependent ownergraph.Target
	// Adopt is whether the dependent exists without the references, and is updated.
	Adopt bool
}

// RBAC says which permissions a write needs, and whether opts.Subject has them.
func RBAC(ctx context.Context, g *ownergraph.Graph, w Write, opts Options) (*Report, error) {
	if opts.Subject == nil {
		return nil, errors.New("no subject to test")
	}
	run, err := newRun(ctx, g, opts)
	if err != nil {
		return nil, err
	}
	run.gaps = run.Graph.TargetGaps // Admission does not look for owners, so one that could not be read leaves nothing open.
	checks, err := permissions.Explain(ctx, run.Pass, permissions.Write{Owner: graph.Target(w.Owner), Dependent: graph.Target(w.Dependent), Adopt: w.Adopt})
	if err != nil {
		return nil, err
	}
	return run.finish(ctx, &Report{Checked: Checked{Objects: len(run.Graph.Scope)}, Permissions: permissionRows(checks)})
}

// Controllers finds the controller of each type, which is as kubectl takes it, and says whether it works.
// With no types it takes every custom one. Only the graph's source is used.
func Controllers(ctx context.Context, g *ownergraph.Graph, types []string, opts Options) (*Report, error) {
	run, err := newRun(ctx, g, opts)
	if err != nil {
		return nil, err
	}
	catalog := run.Graph.Catalog
	chosen := slices.DeleteFunc(slices.Clone(catalog.Types), func(t *kinds.Type) bool { return !t.Custom() || !t.Collected || !run.Graph.Query.Filter.Allows(t) })
	if len(types) > 0 {
		if chosen, err = catalog.ParseList(strings.Join(types, ",")); err != nil {
			return nil, err
		}
	}
	for _, gv := range catalog.FailedVersions() {
		if len(types) == 0 {
			run.Unchecked("", "the types of "+gv.String(), catalog.Failed[gv])
		}
	}
	workload.Controllers(ctx, run.Pass, chosen)
	return run.finish(ctx, &Report{})
}
