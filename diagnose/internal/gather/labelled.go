package gather

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/deletion"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// This file finds the objects that an operator ties to a subject by a label, with no owner reference.

func (g *gatherer) readLabelled(ctx context.Context, s *evidence.Subject) {
	const most = 20
	if s.Role != evidence.Named || !s.Type.Custom() || !s.HasSymptom() && s.Log.Replacing == nil || s.Terminating() {
		return
	}
	for _, o := range g.readOptional(ctx, g.nearby(s.Namespace, most, func(n *graph.Node) bool {
		runs := n.Type.GroupKind == kinds.Pod || n.Type.GroupKind == kinds.StatefulSet
		return runs && strings.Contains("-"+n.Name+"-", "-"+s.Name+"-") && !n.InScope() && !n.Terminating()
	})) {
		marks := o.Marks()
		keys := slices.Sorted(maps.Keys(marks))
		if i := slices.IndexFunc(keys, func(key string) bool { return marks[key] == s.Name }); i >= 0 {
			to := g.add(o, evidence.Labelled)
			s.Links = append(s.Links, &evidence.Link{Relation: evidence.Labels, Field: text.Clip(keys[i]), Object: to.Place.Object, Presence: evidence.Present, To: to})
		}
	}
	g.readAwaitedDeletions(ctx, s)
}

// readAwaitedDeletions finds what blocks the deletion of an object that s manages. A GitOps tool waits for such a deletion.
func (g *gatherer) readAwaitedDeletions(ctx context.Context, s *evidence.Subject) {
	const most = 50
	var stuck []*graph.Node
	for n := range g.Graph.Loaded() {
		if n.Terminating() && !n.InScope() && g.Outlasted(time.Unix(n.Deleted, 0)) && len(stuck) < most {
			stuck = append(stuck, n)
		}
	}
	awaited := slices.DeleteFunc(g.readOptional(ctx, stuck), func(o *object.Object) bool { return !manages(s, o) })
	if len(awaited) == 0 {
		return
	}
	need := analysis.Need{Rule: analysis.DeletionBlocked, What: "what blocks " + text.Names(awaited, 3)}
	if below, err := g.Read.Load(ctx, need, graph.Query{Objects: awaited, Direction: graph.Down, Near: true}); err == nil {
		s.Facts = append(s.Facts, &evidence.Fact{
			Kind: evidence.Blockage, About: s.Place.Object, Is: text.Names(awaited, 3), Checked: deletion.Blockers(ctx, g.On(below), 0),
		})
	}
}

// manages reports whether the status of s names o, or o has a label of that API group with the name of s.
func manages(s *evidence.Subject, o *object.Object) bool {
	marks := o.Marks()
	for key, value := range marks {
		domain, _, _ := strings.Cut(key, "/")
		if value == s.Name && domain == s.Type.Group && cmp.Or(marks[domain+"/namespace"], o.Namespace) == s.Namespace {
			return true
		}
	}
	return slices.ContainsFunc(s.Complaints, func(c status.Complaint) bool {
		return strings.Contains(c.Text, o.Type.Kind) && strings.Contains(c.Text, o.Name)
	})
}
