package gather

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/knowledge"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/redact"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// This file follows names backward: from an object to those that name it, and from an input to those that it owns.

// readReferrers finds the operator's objects that name s and are not done, such as a backup that holds up a rollout.
func (g *gatherer) readReferrers(ctx context.Context, s *evidence.Subject) {
	const most = 20
	if !s.HasSymptom() && s.Log.Awaited == nil {
		return
	}
	nodes := slices.DeleteFunc(slices.Clone(g.index().byNamespace[s.Namespace]), func(n *graph.Node) bool {
		return n.Type.Group != s.Type.Group || n.Type == s.Type || !n.Stored() || n.InScope()
	})
	slices.SortFunc(nodes, func(a, b *graph.Node) int { return cmp.Or(cmp.Compare(b.Created, a.Created), graph.Compare(a, b)) })
	for _, o := range g.readOptional(ctx, nodes[:min(len(nodes), most)]) {
		other := g.describe(o, evidence.Sibling)
		isBusy := other.Phase != "" && !other.Ready && !knowledge.FinalPhase.Match(other.Phase) && !knowledge.BadPhase.Match(other.Phase)
		namesIt := slices.ContainsFunc(fieldsOf(other, "spec").all, func(f object.Field) bool { return f.Value == s.Name })
		if isBusy && namesIt && g.Outlasted(time.Unix(o.Created, 0)) {
			s.Facts = append(s.Facts, &evidence.Fact{Kind: evidence.Referrer, About: other.Place.Object, Quote: redact.Message(other.Summary())})
		}
	}
}

// readLosses is for a controller that keeps working on s, and gives what it makes to an owner that s only names.
func (g *gatherer) readLosses(ctx context.Context, s *evidence.Subject) {
	if isBusy := s.Log.Loop != nil || s.Log.Period > 0 && s.Log.Period < time.Minute; !isBusy && !s.HasSymptom() {
		return
	}
	for _, link := range s.Links {
		if link.Relation != evidence.Names || link.To == nil || !link.To.Type.Custom() {
			continue
		}
		if events := status.LostDependents(ctx, g.Pass, link.To.Object); len(events) > 0 {
			lost := events[0].View.InvolvedObject
			s.Facts = append(s.Facts, &evidence.Fact{
				Kind: evidence.Loss, About: analysis.Object{APIVersion: lost.APIVersion, Kind: lost.Kind, Namespace: lost.Namespace, Name: lost.Name},
				Last: time.Unix(events[0].Created, 0), Count: len(events), Field: link.Field, Is: link.To.String(),
			})
		}
	}
}

// settingsOf returns leads to the operator's cluster-scoped objects that report an error. Many operators install
// their controllers from such an object, so it is asked for only if no controller is sure to run.
func (g *gatherer) settingsOf(ctx context.Context, s *evidence.Subject) (leads []lead) {
	const most = 10
	_, domain, _ := strings.Cut(s.Type.Group, ".")
	isServed := s.Controller.Found() && !s.Controller.Guess
	if s.Role != evidence.Named || !s.Untouched() || isServed || !strings.Contains(domain, ".") || knowledge.SharedDomain.Match(domain) {
		return nil
	}
	for _, o := range g.readOptional(ctx, g.nearby("", most, func(n *graph.Node) bool {
		return n.Type != s.Type && strings.HasSuffix("."+n.Type.Group, "."+domain)
	})) {
		if status.Read(o).Fails() {
			leads = append(leads, newLead(evidence.Awaits, "", source.KeyOf(o)))
		}
	}
	return leads
}
