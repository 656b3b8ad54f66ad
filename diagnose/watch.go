package diagnose

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/history"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
)

// Watching says what [WatchChanges] follows, and whom it tells.
type Watching struct {
	// Targets are types, or objects with their dependents. The objects need not exist. With none, every
	// type in the namespace of the graph's query is watched.
	Targets []ownergraph.Target
	// For is how long to watch. With 0, only the context ends it.
	For time.Duration
	// Started, if set, is called when the watches are open. Found, if set, gets each finding when it first appears.
	Started func(types int)
	Found   func(Finding)
}

// WatchChanges follows a cluster, and reports deletions, loops and conflicts. Only the graph's source and its
// query's namespace, selector and filter are used. It returns a report even if the context has ended.
func WatchChanges(ctx context.Context, g *ownergraph.Graph, w Watching, opts Options) (*Report, error) {
	run, err := newRun(ctx, g, opts)
	if err != nil {
		return nil, err
	}
	if run.Read.Info().Watch == nil {
		return nil, errors.New("only a cluster can be watched")
	}
	plan, err := run.plan(ctx, w.Targets)
	if err != nil {
		return nil, err
	}
	if plan.For, plan.Started = w.For, w.Started; w.Found != nil {
		plan.Found = func(f analysis.Finding) { w.Found(*redact.All(new(run.finding(f.Settled()))).Value()) }
	}
	watched := history.Watch(ctx, run.Pass, plan)
	r := &Report{Checked: Checked{Types: watched.Types, Changes: watched.Changes, Seconds: int(watched.Lasted.Round(time.Second).Seconds())}}
	run.report(r)
	return redact.All(r).Value(), nil
}

// plan chooses the watches. For named targets, it also loads their dependents into the run's graph.
func (run *run) plan(ctx context.Context, targets []ownergraph.Target) (plan history.Plan, err error) {
	q, catalog := run.Graph.Query, run.Graph.Catalog
	q.Targets = nil
	for _, target := range targets {
		types, err := catalog.ParseList(target.Type)
		if err != nil {
			return plan, err
		}
		for _, t := range types {
			plan.Selections = append(plan.Selections, source.Selection{Type: t, Namespace: q.Namespace, Name: target.Name, Labels: q.Selector})
			if !t.Namespaced {
				plan.Selections[len(plan.Selections)-1].Namespace = ""
			}
		}
		q.Targets = append(q.Targets, graph.Target(target))
	}
	choose := func(t *kinds.Type) (source.Selection, bool) {
		return source.Selection{Type: t, Namespace: q.Namespace, Labels: q.Selector}, t.Collected && q.Filter.Allows(t) && (t.Namespaced || q.Namespace == "")
	}
	var all []source.Selection
	for _, t := range catalog.Types {
		if s, wanted := choose(t); wanted {
			all = append(all, s)
		}
	}
	if err := run.checkNamespace(ctx); err != nil || len(targets) > 0 && !q.Named() {
		return plan, err
	}
	if len(targets) == 0 {
		plan.Selections, plan.Select = all, choose
		for _, gv := range catalog.FailedVersions() {
			run.Unchecked("", "the types of "+gv.String(), catalog.Failed[gv])
		}
		return plan, nil
	}
	if plan.Around = all; q.Namespace != "" {
		plan.Around = append(plan.Around, source.Selection{Type: catalog.Lookup(kinds.Namespace), Name: q.Namespace})
	}
	q.AllowAbsent, q.Near, q.Past, q.Direction = true, true, true, graph.Down
	below, err := run.Read.Load(ctx, analysis.Optional, q)
	if err != nil {
		return plan, err
	}
	for _, absent := range below.Absent {
		run.Facts.Note("%s/%s did not exist when the watch began.", absent.Served.Kind, absent.Name)
	}
	run.Pass = run.On(below)
	return plan, nil
}

// checkNamespace keeps a mistyped name from passing for a quiet namespace.
func (run *run) checkNamespace(ctx context.Context) error {
	name := run.Graph.Query.Namespace
	if name == "" {
		return nil
	}
	if _, err := run.Read.Get(ctx, analysis.Optional, run.Read.Key(kinds.Namespace, "", name), object.Metadata); errors.Is(err, source.ErrAbsent) {
		return fmt.Errorf("namespace %q %w", name, err)
	}
	return nil
}
