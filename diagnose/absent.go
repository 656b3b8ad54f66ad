package diagnose

import (
	"context"
	"fmt"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/history"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/references"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// explainAbsent looks into each named object that does not exist. If nothing shows that it ever did,
// or why it does not, the name may be mistyped, and that is an error.
func (run *run) explainAbsent(ctx context.Context) error {
	for _, absent := range run.Graph.Absent {
		if run.AuditLogs != nil {
			continue
		}
		traces := history.Vanished(ctx, run.Pass, absent)
		found := func() int { return len(run.results.Findings()) + len(run.hypotheses) }
		before := found()
		if len(traces.Makers) > 0 {
			q := run.Graph.Query
			q.Targets, q.Objects, q.Direction, q.Progress = traces.Makers, nil, graph.Both, nil
			if g, err := run.Read.Load(ctx, analysis.Optional, q); err == nil {
				if err := run.On(g).Run(ctx, references.Analyzer); err != nil {
					return err
				}
				run.explain(ctx, run.On(g))
				run.Facts.Note("%s/%s does not exist. %s names it or has a like name, and may be meant to create it, so that was checked.",
					absent.Served.Kind, text.Clip(absent.Name), text.Names(g.Targets, 3))
			}
		}
		if !traces.Found && found() == before {
			if !run.Read.Info().Live {
				return absent.Err
			}
			return fmt.Errorf("%w, and nothing shows that it existed. %s. If it keeps being deleted, run: kubectl %s",
				absent.Err, traces.Reach, text.Command(history.CatchNext(run.Pass, absent)...))
		}
	}
	return nil
}
