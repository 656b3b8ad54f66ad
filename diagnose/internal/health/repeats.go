package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/history"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logs"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file finds loops that turn too slowly for a count of reconciles to show them.

// checkRecreations reports the first young object under an old owner whose name has had many UIDs. Events outlive their object.
// A Job is left out, because it runs again only if it is created again.
func checkRecreations(ctx context.Context, p *analysis.Pass, nodes []*graph.Node) {
	const young, window, lives = 3 * time.Minute, 30 * time.Minute, 5
	for _, n := range nodes {
		created, owner := time.Unix(n.Created, 0), controllerOf(n)
		if !n.Stored() || p.Present().Sub(created) > young || owner == nil || n.Type.Kind == "Job" || owner.Type.Kind == "Job" || created.Sub(time.Unix(owner.Created, 0)) < time.Minute {
			continue
		}
		count := status.Lives(ctx, p, n.Object, p.Present().Add(-window))
		if count < lives {
			continue
		}
		f := analysis.Finding{
			Rule: analysis.ReconcileLoop, Severity: analysis.Warning, Place: analysis.At(n.Object), Key: logs.Key(analysis.ObjectOf(n.Object)), SeenIn: "its Events",
			Summary: n.String() + " keeps being deleted and created again",
			Message: fmt.Sprintf("%d objects have had this name in the last %s", count, duration.HumanDuration(window)),
			Remedies: []analysis.Remedy{analysis.Advice("find what deletes it", "A controller recreates an object when it sees a difference that it cannot update. "+
				"Compare the spec of its owner with what the API server stores, which has defaults and the changes of webhooks.")},
		}
		for _, above := range controllersOf([]*graph.Node{n}) {
			if said := lastWords(ctx, p, above); said != "" {
				f.Message += ". " + said
			}
		}
		p.Report(f)
		return
	}
}

// checkScaling reports a named Deployment that is scaled up and down all the time. An autoscaler alone waits five minutes before it scales down.
func checkScaling(ctx context.Context, p *analysis.Pass, n *graph.Node) {
	const often, recent = 10, 2 * time.Minute
	if n.Type.Group != "apps" || n.Type.Kind != "Deployment" || !n.Stored() {
		return
	}
	s := readAll(ctx, p, []*graph.Node{n})[0]
	if s == nil || s.Generation < 2*often || p.Present().Sub(s.Edited) > recent {
		return
	}
	events := status.Normals(ctx, p, s.Object)
	repeated := func(start string) status.Event {
		return cmp.Or(slices.DeleteFunc(slices.Clone(events), func(e status.Event) bool {
			return !strings.HasPrefix(e.Text, start) || e.Count < often || p.Present().Sub(e.Time) > 3*recent || e.Time.Sub(e.First) > time.Duration(e.Count)*recent
		})...)
	}
	if up, down := repeated("Scaled up"), repeated("Scaled down"); up.Count > 0 && down.Count > 0 {
		p.Report(analysis.Finding{
			Rule: analysis.WritersConflict, Severity: analysis.Warning, Basis: analysis.Inferred, Place: analysis.At(n.Object), Key: logs.Key(analysis.ObjectOf(n.Object)), SeenIn: "its Events",
			Summary: n.String() + " keeps being scaled up and down",
			Message: strings.TrimSuffix(fmt.Sprintf("it was scaled down %d times in %s. Its spec is written by %s", down.Count, duration.HumanDuration(down.Time.Sub(down.First)),
				text.List(contentWriters(s.Object), 4)), ". Its spec is written by "),
			Remedies: []analysis.Remedy{analysis.Advice("choose one writer", "Let only one program set its replicas. Two Pods of one controller share a field manager, so check its leader election too.")},
		})
	}
}

// checkLoggedWrites reports a write that the controller logs every few seconds. Many log one that changes nothing, so an object must show it.
func (e *exam) checkLoggedWrites(ctx context.Context) []analysis.Finding {
	for _, log := range e.logs.Current {
		for _, h := range log.About(e.Pass, e.status.Object) {
			run := h.Writes(log.Now)
			if run.Count == 0 || history.Unsettled(e.Pass) || run.Span < 5*time.Minute && e.rollingOut(ctx) {
				continue
			}
			said := fmt.Sprintf("has logged %s %d times in %s", text.Quote(run.Text), run.Count, duration.HumanDuration(run.Span))
			written := e.writtenSince(ctx, e.Present().Add(-2*run.Span/time.Duration(run.Count)-time.Second))
			if written == nil {
				e.Facts.Note("The controller %s. If those writes change something, it is in a loop: kubectl owners watch shows that.", said)
				return nil
			}
			return []analysis.Finding{log.Cite(run.Line).On(analysis.Finding{
				Rule: analysis.ReconcileLoop, Severity: analysis.Warning, Basis: analysis.Inferred, Place: analysis.At(e.node.Object), Key: logs.Key(analysis.ObjectOf(e.node.Object)),
				Summary: e.node.String() + " never settles", Remedies: []analysis.Remedy{logs.StopTheLoop},
				Message: fmt.Sprintf("its controller %s, and %s has just changed again", said, written),
			})}
		}
	}
	return nil
}

// writtenSince returns a dependent that was created or changed since a time, other than in its status, or nil.
func (e *exam) writtenSince(ctx context.Context, since time.Time) *object.Object {
	var nodes []*graph.Node
	for _, edge := range e.node.SortedDependents() {
		nodes = append(nodes, edge.Dependent)
	}
	statuses := readAll(ctx, e.Pass, nodes[:min(len(nodes), mostRead)])
	if i := slices.IndexFunc(statuses, func(s *status.Status) bool {
		return s != nil && !s.Edited.Before(since) && !history.IsChatty(s.Type.Group, s.Type.Resource)
	}); i >= 0 {
		return statuses[i].Object
	}
	return nil
}
