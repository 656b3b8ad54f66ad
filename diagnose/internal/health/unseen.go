package health

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logs"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file finds faults that leave a named object looking healthy.

// quietFaults is for an object that gave no finding. Its user has a symptom all the same, so what is only suspect becomes a note.
func (e *exam) quietFaults(ctx context.Context) []analysis.Finding {
	if blockers := e.blockers(ctx); len(blockers) > 0 && e.status.Empty {
		for i, f := range blockers {
			if f.Object.Kind != e.node.Type.Kind {
				blockers[i] = f.AtMost(analysis.Warning)
			}
		}
		return blockers
	}
	if len(e.unhealthy) > 0 {
		return nil
	}
	if e.unmarked() { // A controller that does not retry logs its error once.
		if findings := e.reconciled().Explain(ctx, e.Pass, e.logs.LastError(e.Pass, e.status)); len(findings) > 0 && findings[0].Basis != analysis.Resolved {
			return []analysis.Finding{findings[0].AtMost(analysis.Warning)}
		}
	}
	if findings := slices.Concat(e.unnoticed(ctx), e.checkLoggedWrites(ctx), e.checkLostWorkload(ctx)); findings != nil {
		return findings
	}
	if findings := e.failingInputs(ctx); findings != nil {
		return findings
	}
	if said := e.logs.Awaited(e.Pass, e.status.Object); said.Text != "" && !e.status.Ready && e.Now.Sub(e.status.Edited) >= e.StuckAfter {
		return []analysis.Finding{said.On(analysis.Finding{
			Rule: analysis.ReconcileFailing, Severity: analysis.Warning, Place: analysis.At(e.node.Object), Key: logs.Key(analysis.ObjectOf(e.node.Object)),
			Summary: e.node.String() + " waits", Message: "its controller keeps logging " + text.Quote(said.Text),
			Remedies: []analysis.Remedy{analysis.Advice("end that wait", "Look at what the message says that it waits for.")},
		})}
	}
	if said := e.heldBack(ctx); said != "" {
		e.Facts.Note("%s.", said)
	}
	if err := e.logs.Persistent(); err.Text != "" && err.Where != "" {
		e.Facts.Note("The controller keeps logging an error that names no object, and may not concern this one: %s", text.Quote(err.Text))
	}
	return nil
}

// checkLostWorkload reports a workload that the status names, and that does not exist.
func (e *exam) checkLostWorkload(ctx context.Context) []analysis.Finding {
	for f := range e.status.Fields("status") {
		kind := map[string]string{"statefulSetName": "StatefulSet", "deploymentName": "Deployment"}[f.Name]
		if kind == "" || f.Parent != "/status" || f.Value == "" || e.node.Namespace == "" || !e.node.HasDependents() || e.status.Readiness != "" || e.Now.Sub(e.status.Edited) < e.StuckAfter {
			continue
		}
		anywhere := source.Selection{Type: e.Read.Type(schema.GroupKind{Group: "apps", Kind: kind}), Name: f.Value}
		if listing, err := e.Read.List(ctx, analysis.Optional, anywhere); err == nil && listing.Whole && len(listing.Objects) == 0 {
			return []analysis.Finding{{
				Rule: analysis.NotReconciled, Severity: analysis.Warning, Basis: analysis.Inferred, Place: analysis.At(e.node.Object), Key: logs.Key(analysis.ObjectOf(e.node.Object)),
				Summary: "the controller has not recreated " + kind + "/" + text.Clip(f.Value), Message: fmt.Sprintf("status.%s names it, but it does not exist", f.Name),
				Remedies: []analysis.Remedy{e.reconciled().Touch("The controller may not watch for its deletion.")},
			}}
		}
	}
	return nil
}

// checkCopies reports two installations of one operator that both work on the object. Shards and classes do not, so both logs must show it.
func (e *exam) checkCopies(ctx context.Context) []analysis.Finding {
	if len(e.found.Candidates) < 2 || e.Logs != nil || e.controller.Guess {
		return nil
	}
	var active []string
	for _, c := range e.found.Candidates {
		own := c.Logs(ctx, e.Pass)
		if c.SameProgram(e.controller.Workload) && c.State(ctx, e.Pass).Problem == "" && own.Mentions(e.Pass, e.status.Object, e.status.Edited) &&
			own.Skipped(e.Pass, e.status.Object, time.Time{}).Text == "" {
			active = append(active, c.Located())
		}
	}
	if len(active) < 2 {
		return nil
	}
	return []analysis.Finding{{
		Rule: analysis.WritersConflict, Severity: analysis.Warning, Basis: analysis.Inferred, Place: analysis.At(e.node.Object), Key: logs.Key(analysis.ObjectOf(e.node.Object)),
		Summary: "two installations of the operator reconcile " + e.node.String(), Message: text.List(active, 3) + " both run, and both log about it",
		Remedies: []analysis.Remedy{analysis.Advice("keep one", "Scale one of them to zero, or make each watch its own namespaces. A Lease elects one leader only within its namespace.")},
	}}
}

// checkDropped reports a field of the object that the API server drops when the controller writes it.
func (e *exam) checkDropped() []analysis.Finding {
	for _, log := range e.logs.Current {
		d := log.Dropped
		// The warning seldom names the kind, so the object must have the part that the field is in.
		parent := d.Field[:max(strings.LastIndexByte(d.Field, '.'), 0)]
		parent = strings.NewReplacer("[", ".", "]", "").Replace(parent)
		ours := d.Kind == e.node.Type.Kind || d.Kind == "" && strings.Contains(parent, ".") && slices.ContainsFunc(
			slices.AppendSeq(slices.Collect(e.status.Fields("spec")), e.status.Fields("status")), func(f object.Field) bool { return strings.HasPrefix(f.Path(), parent+".") })
		if ours && strings.HasPrefix(d.Field, "status.") && (!d.Dated() || !d.Time.Before(e.status.Written.Add(-time.Minute))) {
			f := logs.Dropped(log)
			f.Place, f.Key = analysis.At(e.node.Object), logs.Key(analysis.ObjectOf(e.node.Object))+d.Field
			return []analysis.Finding{log.Cite(d.Line).On(f)}
		}
	}
	return nil
}
