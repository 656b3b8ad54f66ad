package workload

import (
	"context"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// Controllers records the controller of each type, and reports those that do not work.
func Controllers(ctx context.Context, p *analysis.Pass, types []*kinds.Type) {
	for _, t := range types {
		if !t.Custom() {
			builtIn(ctx, p, t)
			continue
		}
		found := OfKind(ctx, p, t, "")
		found.Record(ctx, p, t)
		c := found.Best(ctx, p)
		if c == nil || c.Guess {
			p.Read.Answered(analysis.Need{Rule: analysis.ControllerDown, What: "the controller of " + t.Kind}, found.Err)
		}
		if c == nil {
			continue
		}
		state := c.State(ctx, p)
		if p.Read.Answered(analysis.Need{Rule: analysis.ControllerDown, What: "the Pods of " + c.Located()}, state.Err); state.Problem != "" {
			p.Report(c.Finding(state, t))
		}
	}
}

func builtIn(ctx context.Context, p *analysis.Pass, t *kinds.Type) {
	row := analysis.Controller{For: t.GroupKind, State: "unknown", Basis: "it is a built-in kind, which belongs to kube-controller-manager"}
	if down := ControlPlane(ctx, p); down != nil {
		row.State = "down"
		p.Report(down...)
	}
	p.Facts.Controllers = append(p.Facts.Controllers, row)
}
