package health

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logs"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

var autoscaler = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}

// checkAutoscalers reports a workload whose replicas were set back after its autoscaler last scaled it. The two take turns only
// every 15 seconds, which a short watch would miss.
func checkAutoscalers(ctx context.Context, p *analysis.Pass, nodes []*graph.Node) {
	const recent = 10 * time.Minute
	scaled := map[string]bool{}
	for n := range p.Graph.Loaded() {
		scaled[n.Namespace] = scaled[n.Namespace] || n.Type.GroupKind == autoscaler
	}
	for _, n := range nodes {
		if n.Type.Group != "apps" || !scaled[n.Namespace] || !n.Stored() {
			continue
		}
		all, _, _ := analysis.ListAs[object.Autoscaler](ctx, p.Read, analysis.Optional, source.Selection{Type: p.Read.Type(autoscaler), Namespace: n.Namespace})
		for _, a := range all {
			target, last := a.View.Spec.Target, a.View.Status.LastScale
			if target.Kind != n.Type.Kind || target.Name != n.Name || last.IsZero() || p.Present().Sub(last) > recent {
				continue
			}
			w, err := analysis.GetAs[object.Workload](ctx, p.Read, analysis.Optional, source.KeyOf(n.Object))
			if err != nil || w.View.Spec.Replicas == nil || *w.View.Spec.Replicas == a.View.Status.Desired {
				continue
			}
			// The autoscaler's write took the field over, so whoever has it now wrote later.
			if i := slices.IndexFunc(w.Writers, func(w object.Writer) bool { return w.Replicas && w.Time >= last.Unix() }); i >= 0 {
				p.Report(analysis.Finding{
					Rule: analysis.WritersConflict, Place: analysis.At(n.Object), Key: logs.Key(analysis.ObjectOf(n.Object)), Basis: analysis.Inferred,
					Summary: "two writers set the replicas of " + n.String(),
					Message: fmt.Sprintf("%s scaled it to %d, and the field manager %q set spec.replicas back to %d",
						a, a.View.Status.Desired, text.Clip(w.Writers[i].Manager), *w.View.Spec.Replicas),
					Remedies: []analysis.Remedy{analysis.Advice("choose one writer", "Leave replicas out of what that writer applies. "+
						"Or point the autoscaler at the custom resource, if that has a scale subresource.")},
				})
			}
		}
	}
}
