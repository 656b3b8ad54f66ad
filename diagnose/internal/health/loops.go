package health

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/history"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logs"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// secondLook is how long a short run of reconciles gets to end by itself.
const secondLook = 3 * time.Second

// checkLoop reports a run of reconciles that is still going on. A rollout also gives a run, which ends.
func (e *exam) checkLoop(ctx context.Context) []analysis.Finding {
	log, loop := e.loopIn(e.logs)
	if log == nil || history.Unsettled(e.Pass) { // A watch has then shown what is written.
		return nil
	}
	if log.Where != "" && loop.Span < 5*time.Minute && e.rollingOut(ctx) {
		return nil
	}
	if log.Where != "" && loop.Span < time.Minute && e.Read.Info().Live {
		select {
		case <-time.After(secondLook):
		case <-ctx.Done():
		}
		if log, loop = e.loopIn(e.controller.Reread(ctx, e.Pass)); log == nil {
			return nil
		}
		e.Facts.Note("The log showed a run of reconciles, so it was read again after %s.", secondLook)
	}
	return []analysis.Finding{e.reconciled().Loop(log, loop)}
}

func (e *exam) loopIn(all *workload.Logs) (*workload.Log, logscan.Loop) {
	for _, log := range all.Current {
		for _, h := range log.About(e.Pass, e.status.Object) {
			if h.Loop.Count > 0 && !h.Loose && (log.Where == "" || log.Now.Sub(h.Loop.Time) < secondLook) {
				return log, h.Loop
			}
		}
	}
	return nil, logscan.Loop{}
}

// rollingOut reports whether a workload that the object owns is replacing or starting Pods.
func (e *exam) rollingOut(ctx context.Context) bool {
	for edge := range e.node.Dependents() {
		if d := edge.Dependent; d.Type.Group == "apps" {
			w, err := analysis.GetAs[object.Workload](ctx, e.Read, analysis.Optional, source.KeyOf(d.Object))
			if wanted := w.View.Spec.Replicas; err == nil && wanted != nil && (w.View.Status.ReadyReplicas != *wanted || w.View.Status.Replicas != *wanted) {
				return true
			}
		}
	}
	return false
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
