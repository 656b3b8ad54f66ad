package gather

import (
	"context"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/availability"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
)

// readOutages looks at kube-controller-manager if a named object waits for the garbage collector, or for a built-in controller.
func (g *gatherer) readOutages(ctx context.Context, s *evidence.Subject) {
	n := g.Graph.Find(s.UID)
	if s.Role != evidence.Named || n == nil {
		return
	}
	var found []analysis.Finding
	awaitsCollector := n.WaitsForOthers() || slices.ContainsFunc(n.References(), func(e graph.Edge) bool { return e.State == graph.Missing })
	if awaitsCollector {
		found = availability.OfCollector(ctx, g.Pass)
	}
	if awaitsCollector || slices.ContainsFunc(append(s.Below(), s), func(d *evidence.Subject) bool { return d.IsWorkload() && (d.Lags() || d.Empty) }) {
		found = append(found, workload.ControlPlane(ctx, g.Pass)...)
	}
	if found != nil {
		s.Facts = append(s.Facts, &evidence.Fact{Kind: evidence.Outage, About: s.Place.Object, Checked: found})
	}
}
