package gather

import (
	"context"
	"errors"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// readQueue asks the controller what it is doing, for a named object that waits with no error to say why.
func (g *gatherer) readQueue(ctx context.Context, s *evidence.Subject) {
	c, k := g.controllers[s], s.Controller
	isAskedAbout := g.Graph.Query.Named() && (s.Role == evidence.Named || s.Role == evidence.Owner || s.Cleanup != "")
	if c == nil || c.best == nil || !isAskedAbout || !s.HasSymptom() || len(s.Errors()) > 0 || s.Paused != "" || !k.Runs || k.Guess {
		return
	}
	name := ""
	if k.Start != nil {
		name = k.Start.Name
	}
	switch q, err := c.best.Queue(ctx, g.Pass, c.kind.Kind, name); {
	case err == nil:
		k.Queue = new(evidence.Queue(q))
	case !errors.Is(err, workload.ErrNoMetrics):
		k.QueueUnread = source.Reason(err)
	}
}
