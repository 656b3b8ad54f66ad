package gather

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/logscan"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file finds the other objects of an operator that can harm a named one, with no link between them.

func (g *gatherer) readNeighbours(ctx context.Context, s *evidence.Subject) {
	if s.Role == evidence.Named && s.Type.Custom() && !s.Terminating() {
		g.readFailingReader(s)
		g.readTakeovers(ctx, s)
		g.readReferrers(ctx, s)
		g.readLosses(ctx, s)
	}
}

// readFailingReader is for a kind that has no reconcile of its own: the operator reads it while it reconciles another.
func (g *gatherer) readFailingReader(s *evidence.Subject) {
	c := g.controllers[s]
	if c == nil || c.best == nil || c.best.Guess || s.Controller.Start != nil || s.Log.Latest != nil || s.Ready || s.Observed != nil || len(s.Owned) > 0 {
		return
	}
	for _, log := range c.logs.Current {
		if slices.ContainsFunc(log.Histories, func(h *logscan.History) bool { return h.Kind == s.Type.Kind }) {
			return
		}
		for _, h := range log.Histories {
			isAbove := h.Namespace == "" || h.Namespace == s.Namespace || h.Namespace == c.best.Namespace
			t := workload.TypeOf(g.Pass, h.Subject, "")
			if reader := selectorAt(s, h); t == nil && reader != nil {
				t, isAbove = g.Graph.Catalog.Lookup(schema.GroupKind{Group: s.Type.Group, Kind: reader.Object.Kind}), true
			}
			if t == nil || t.Group != s.Type.Group || !isAbove || h.Failure.Count < 3 || h.Failure.Soft || h.Failure.Time.Before(s.Edited) || !log.Stands(h, nil, true) {
				continue
			}
			f := factOf(s, log.Cite(h.Failure.Line))
			f.Kind, f.About, f.Is = evidence.Neighbour, analysis.Named(t, h.Namespace, h.Name), siblingInError(s, h.Failure.Text)
			s.Facts = append(s.Facts, f)
			return
		}
	}
}

// selectorAt returns the link to the object that selects s, if a history that names no kind has its place. It may return nil.
func selectorAt(s *evidence.Subject, h *logscan.History) *evidence.Link {
	for _, link := range s.Links {
		if link.Relation == evidence.SelectedBy && link.Presence == evidence.Present && link.Object.Namespace == h.Namespace && link.Object.Name == h.Name {
			return link
		}
	}
	return nil
}

// siblingInError returns the first object of the subject's kind, the subject included, whose spec has a name that an error has. It may return "".
func siblingInError(s *evidence.Subject, message string) string {
	for _, other := range append([]*evidence.Subject{s}, s.Siblings...) {
		for f := range other.Fields("spec") {
			if strings.ContainsAny(f.Value, "-.") && hasWord(message, f.Value) {
				return other.String() + " in namespace " + text.Clip(other.Namespace)
			}
		}
	}
	return ""
}

// readTakeovers is for a controller that names a cluster-scoped object after a namespaced one, and leaves the namespace out.
func (g *gatherer) readTakeovers(ctx context.Context, s *evidence.Subject) {
	const most, soon = 10, 120 // seconds
	i := slices.IndexFunc(g.index().byName[s.Name], func(n *graph.Node) bool { return n.Type == s.Type && n.Created > s.Created+soon })
	if i < 0 || s.Namespace == "" {
		return
	}
	later := g.index().byName[s.Name][i]
	for _, o := range g.readOptional(ctx, g.nearby("", most, func(n *graph.Node) bool {
		return strings.Contains("-"+n.Name+"-", "-"+s.Name+"-") && n.Created >= s.Created && n.Created < s.Created+soon
	})) {
		isRewritten := slices.ContainsFunc(o.Writers, func(w object.Writer) bool { return w.Time >= later.Created && !object.IsApplier(w.Manager) })
		if isRewritten && o.Has(`"`+later.Namespace+`"`) && !o.Has(`"`+s.Namespace+`"`) {
			s.Facts = append(s.Facts, &evidence.Fact{Kind: evidence.Takeover, About: analysis.ObjectOf(o), Is: later.Namespace})
		}
	}
}
