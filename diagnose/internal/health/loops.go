package health

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/history"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logs"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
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
	if e.symptom() && e.logs.Awaited(e.Pass, e.status.Object).Text != "" { // It only polls.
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
	f := e.reconciled().Loop(log, loop)
	if said := e.logs.Repeated(e.Pass, e.status.Object, time.Time{}); said != "" {
		f.Message += ". It keeps logging " + text.Quote(said)
	}
	return []analysis.Finding{f}
}

func (e *exam) loopIn(all *workload.Logs) (*workload.Log, logscan.Loop) {
	for _, log := range all.Current {
		for _, h := range log.About(e.Pass, e.status.Object) {
			// A dump's log may have ended long before the dump was made.
			goesOn := log.Where == "" || log.Now.Sub(h.Loop.Time) < secondLook && (!h.Loop.Dated() || e.Present().Sub(h.Loop.Time) < 10*time.Minute)
			if polls := 2*h.Failure.Count > h.Loop.Count; h.Loop.Count > 0 && !h.Loose && goesOn && !polls {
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

// checkPile reports an object that is not ready, while its controller creates one dependent after another. A loop with a slow
// turn shows in no other way, because each turn resets the age of the object's condition.
func (e *exam) checkPile(ctx context.Context) []analysis.Finding {
	const window, atLeast = 30 * time.Minute, 2 * time.Minute
	if !e.symptom() || e.status.Terminating() || e.status.Ready {
		return nil
	}
	created, now := map[*kinds.Type][]int64{}, e.Present()
	for _, edge := range e.node.SortedDependents() {
		d := edge.Dependent
		if !edge.Controls() || !d.Type.Custom() || now.Sub(time.Unix(d.Created, 0)) > window {
			continue
		}
		created[d.Type] = append(created[d.Type], d.Created)
	}
	for _, t := range slices.SortedFunc(maps.Keys(created), func(a, b *kinds.Type) int { return strings.Compare(a.String(), b.String()) }) {
		times := slices.Compact(slices.Sorted(slices.Values(created[t]))) // A batch counts once.
		first, last := time.Unix(times[0], 0), time.Unix(times[len(times)-1], 0)
		if len(times) < pile || last.Sub(first) < atLeast || now.Sub(last) > atLeast || e.status.Edited.After(first) && e.status.Generation > 1 || e.Now.Sub(e.waitsSince()) > e.Now.Sub(first)/2 {
			continue
		}
		f := analysis.Finding{
			Rule: analysis.ReconcileLoop, Severity: analysis.Warning, Basis: analysis.Inferred, Place: analysis.At(e.node.Object), Key: logs.Key(analysis.ObjectOf(e.node.Object)),
			Summary:  e.node.String() + " never settles",
			Message:  fmt.Sprintf("its controller has created %d objects of kind %s in %s, and its condition keeps changing", len(created[t]), t.Kind, duration.HumanDuration(last.Sub(first))),
			Remedies: []analysis.Remedy{analysis.Advice("find what resets it", "Find what undoes the controller's work each time.")},
		}
		if len(e.status.Complaints) > 0 {
			f.Message += ". It says " + text.Quote(e.status.Complaints[0].Text)
		}
		if other, field := e.rival(ctx); other != nil {
			f.Message += fmt.Sprintf(". %s has the same %s, %s, so each probably undoes the other", other, field.Path(), text.Clip(field.Value))
			f.Remedies[0] = analysis.Advice("use another name", fmt.Sprintf("Give each of the two its own %s.", field.Path()))
		}
		return []analysis.Finding{f}
	}
	return nil
}

// outputField names an object that a controller writes.
var outputField = regexp.MustCompile(`^spec\.(secretName|(target|destination|writeConnectionSecretToRef)\.name)$`)

// rival returns another object of the kind that names the same output.
func (e *exam) rival(ctx context.Context) (*object.Object, object.Field) {
	for field := range e.status.Fields("spec") {
		if !outputField.MatchString(field.Path()) {
			continue
		}
		listing, _ := e.Read.List(ctx, analysis.Optional, source.Selection{Type: e.node.Type, Namespace: e.node.Namespace, Depth: object.Summary})
		for _, other := range slices.SortedFunc(slices.Values(listing.Objects), object.Compare) {
			if other.Name != e.node.Name && slices.Contains(slices.Collect(other.Fields("spec")), field) {
				return other, field
			}
		}
	}
	return nil, object.Field{}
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
		age := e.Now.Unix() - s.Created
		fast := s.Generation >= 20_000 || s.Generation >= 100 && s.Generation*10 >= age
		goesOn := s != e.status && s.Generation >= 1000 && s.Generation*60 >= age && e.Present().Sub(s.Edited) < time.Minute && len(contentWriters(s.Object)) == 1
		if !fast && !goesOn || s == e.status && !s.Type.HasStatus() && s.Generation*2 < age {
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
