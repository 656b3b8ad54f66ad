package health

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/controller"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logs"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// checkWatches reports the dependents whose changes trigger no reconcile of the object.
func (e *exam) checkWatches() (findings []analysis.Finding) {
	started := e.logs.Controller(e.node.Type)
	known := started != nil && started.Started && !started.Opaque && slices.Contains(started.Watches, e.node.Type.Kind)
	for _, edge := range e.node.SortedDependents() {
		d := edge.Dependent
		// Operators own these only to have them deleted.
		if edge.State != graph.Found || edge.Template() != nil || d.Type.GroupKind == kinds.PVC || d.Type.Kind == "ControllerRevision" || e.Wiring != nil {
			continue
		}
		f := analysis.Finding{Place: analysis.At(d.Object), Cause: d.Type.String(), Summary: fmt.Sprintf("a change to %s triggers no reconcile", d)}
		switch watched := known && slices.Contains(started.Watches, d.Type.Kind); {
		case known && !watched && edge.Controls():
			f.Rule, f.Key, f.Remedies = analysis.WatchMissing, fmt.Sprint(e.node.Type, d.Type), []analysis.Remedy{controller.AddWatch(d.Type)}
			f.Message = fmt.Sprintf("the controller of %s does not watch %s. At its start it logged watches for %s", e.node.Type.Kind, d.Type.Kind, text.List(started.Watches, 8))
		case len(d.Refs) == 1 && !edge.Controls() && (watched || !known && e.controller != nil):
			f.Rule, f.Remedies = analysis.OwnerNotController, []analysis.Remedy{controller.MatchEveryOwner(e.Pass, e.node.Type, d.Type)}
			f.Summary = fmt.Sprintf("a change to %s may trigger no reconcile", d)
			f.Message = fmt.Sprintf("its reference to %s is not a controller reference, and by default Owns follows only that", e.node)
		default:
			continue
		}
		findings = append(findings, f)
	}
	return findings
}

// checkRewrites looks for a generation that only a loop explains, in the object and in what it controls.
func (e *exam) checkRewrites(ctx context.Context) (findings []analysis.Finding) {
	var nodes []*graph.Node
	for _, edge := range e.node.SortedDependents() {
		if t := edge.Dependent.Type; edge.Controls() && (t.Custom() || t.Group != "") && len(nodes) < mostRead {
			nodes = append(nodes, edge.Dependent)
		}
	}
	for _, s := range append(readAll(ctx, e.Pass, nodes), e.status) {
		if s == nil || s != e.status && s.Generation < 100*e.status.Generation {
			continue
		}
		// An autoscaler also raises it, but at most every 15 seconds, and seldom that often.
		if age := e.Now.Unix() - s.Created; s.Generation < 20_000 && (s.Generation < 100 || s.Generation*10 < age) || s == e.status && !s.Type.HasStatus() && s.Generation*2 < age {
			continue
		}
		f := analysis.Finding{
			Rule: analysis.ReconcileLoop, Severity: analysis.Warning, Basis: analysis.Inferred, Place: analysis.At(s.Object), Key: logs.Key(analysis.ObjectOf(s.Object)),
			Summary: "something keeps rewriting " + s.String(), Remedies: []analysis.Remedy{logs.StopTheLoop},
			Message: fmt.Sprintf("its generation is %d after %s", s.Generation, e.Age(time.Unix(s.Created, 0))),
		}
		if s != e.status {
			f.Message += fmt.Sprintf(", and that of %s is only %d", e.node, e.status.Generation)
		}
		if writers := contentWriters(s.Object); writers != nil {
			f.Message += ". Its spec is written by " + text.List(writers, 4)
		}
		findings = append(findings, f)
	}
	return findings
}

func contentWriters(o *object.Object) (managers []string) {
	for _, w := range o.Writers {
		if name := text.Clip(w.Manager); w.Content && !slices.Contains(managers, name) {
			managers = append(managers, name)
		}
	}
	return managers
}
