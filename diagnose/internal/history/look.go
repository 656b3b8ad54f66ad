package history

import (
	"context"
	"slices"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// SecondLook watches the named objects and their dependents for a few seconds, if one was written just now.
var SecondLook = &analysis.Analyzer{Name: "second look", Rules: []analysis.Rule{analysis.ReconcileLoop, analysis.WritersConflict}, Run: lookAgain}

type unsettled map[struct{}]bool

// Unsettled reports whether a second look or an audit log has shown a loop or a conflict.
func Unsettled(p *analysis.Pass) bool { return analysis.Cache[unsettled](p)[struct{}{}] }

func lookAgain(ctx context.Context, p *analysis.Pass) error {
	const mostRead, longest = 20, slowSpan + 3*time.Second
	if p.Read.Info().Watch == nil || !p.Graph.Query.Named() || p.AuditLogs != nil {
		return nil
	}
	nodes := slices.Clone(p.Graph.Targets)
	for _, n := range p.Graph.Targets {
		for _, e := range n.SortedDependents() {
			if n.Type.Custom() && e.Controls() && e.State == graph.Found && e.Dependent.Type.GroupKind != kinds.Pod {
				nodes = append(nodes, e.Dependent)
			}
		}
	}
	nodes = nodes[:min(len(nodes), mostRead)]
	plan := Plan{For: longest}
	for i, suspect := range source.Each(nodes, func(n *graph.Node) bool { return justWritten(ctx, p, n) }) {
		if n := nodes[i]; suspect {
			plan.Selections = append(plan.Selections, source.Selection{Type: n.Type, Namespace: n.Namespace, Name: n.Name})
		}
	}
	if len(plan.Selections) == 0 {
		return nil
	}
	found, changes, quietSince := false, 0, time.Now()
	plan.Found = func(f analysis.Finding) { found = found || f.Severity == "" && f.Rule != analysis.ObjectDeleted }
	plan.enough = func(m *monitor) bool {
		if m.changes > changes {
			changes, quietSince = m.changes, time.Now()
		}
		return found && time.Since(m.started) > fastSpan || time.Since(quietSince) > slowest
	}
	if watched := Watch(ctx, p, plan); watched.Changes > 0 {
		p.Facts.Note("An object had just been written, so it was watched for %s.", lasted(watched.Lasted))
	}
	analysis.Cache[unsettled](p)[struct{}{}] = found
	return nil
}

// justWritten reports whether something other than Kubernetes or a person wrote to an object in the last moments, after its creation.
func justWritten(ctx context.Context, p *analysis.Pass, n *graph.Node) bool {
	if !n.Stored() || n.Terminating() || IsChatty(n.Type.Group, n.Type.Resource) {
		return false
	}
	o, err := p.Read.Get(ctx, analysis.Optional, source.KeyOf(n.Object), object.Summary)
	return err == nil && slices.ContainsFunc(o.Writers, func(w object.Writer) bool {
		return p.Read.Info().Now().Sub(time.Unix(w.Time, 0)).Abs() <= longestPause+time.Second/2 && (w.Time > o.Created || o.Generation > slowWrites || len(o.Writers) > 1) &&
			!isKubernetes(w.Manager) && !object.IsApplier(w.Manager)
	})
}
