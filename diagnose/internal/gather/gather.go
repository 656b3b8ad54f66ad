// Package gather does the reads of a diagnosis, and gives a frozen [evidence.Case]. It chooses no cause.
// Each file is one source of facts.
package gather

import (
	"context"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/deletion"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/evidence"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/history"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/status"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/workload"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
)

// gatherer is a case in the making.
type gatherer struct {
	*analysis.Pass
	subjects []*evidence.Subject
	byKey    map[source.Key]*evidence.Subject
	// brief are the subjects past the limit of a sweep. Nothing is read for them alone.
	brief       map[*evidence.Subject]bool
	controllers map[*evidence.Subject]*controller
	blockers    map[blockersOf][]*evidence.Fact
	loaded      *index
}

// Case reads what is needed to explain the graph's targets, and the objects that the caller's logs complain of.
func Case(ctx context.Context, p *analysis.Pass) *evidence.Case {
	g := &gatherer{
		Pass: p, byKey: map[source.Key]*evidence.Subject{}, brief: map[*evidence.Subject]bool{},
		controllers: map[*evidence.Subject]*controller{}, blockers: map[blockersOf][]*evidence.Fact{},
	}
	if p.Graph.Query.Named() {
		g.addNamed(ctx)
		g.recallEarly(ctx)
	} else {
		g.addChosen(ctx)
		g.addLogged(ctx)
	}
	// A link can lead to another subject, whose errors can name more.
	const mostRounds = 4
	for done, round := 0, 0; done < len(g.subjects); round++ {
		fresh := g.subjects[done:]
		done = len(g.subjects)
		g.study(ctx, fresh, round < mostRounds)
	}
	watched := g.readHistory(ctx) || history.Unsettled(p)
	for _, s := range g.subjects {
		if !watched {
			g.confirmLoop(ctx, s)
		}
		g.readConfinement(ctx, s)
		g.readBalancedNodes(ctx, s)
		g.readPrunedInputs(ctx, s)
		if g.isStudied(s) {
			g.readQueue(ctx, s)
			g.readSiblings(ctx, s)
			g.readCounterparts(ctx, s)
			g.readPermissions(ctx, s)
			g.readOutages(ctx, s)
			g.readNeighbours(ctx, s)
			g.noteGaps(ctx, s)
		}
	}
	return &evidence.Case{Clock: g.clock(), Live: p.Read.Info().Live, Subjects: g.subjects, Watched: watched}
}

// study gives the subjects their facts and, if asked to follow, their links.
func (g *gatherer) study(ctx context.Context, subjects []*evidence.Subject, follow bool) {
	g.findControllers(ctx, subjects)
	for _, s := range subjects {
		g.readWriters(s)
		g.readLog(ctx, s)
		g.readErrors(ctx, s)
		g.readEvents(ctx, s)
		g.readMutators(ctx, s)
		if g.isStudied(s) {
			g.readDefinition(ctx, s)
			g.readWebhooks(ctx, s)
		}
	}
	if follow {
		g.readLinks(ctx, slices.DeleteFunc(slices.Clone(subjects), func(s *evidence.Subject) bool { return g.brief[s] || s.Unread }))
	}
}

// isStudied reports whether s gets the reads that only an object of interest is worth.
func (g *gatherer) isStudied(s *evidence.Subject) bool {
	if g.brief[s] || s.Unread {
		return false
	}
	return s.Role == evidence.Named || s.Role == evidence.Owner || s.Cleanup != "" || s.Type.Custom() && (s.Troubled() || len(s.Errors()) > 0)
}

// add returns the subject for o, which was read at least in brief. It keeps the role of one that is already in the case.
func (g *gatherer) add(o *object.Object, role evidence.Role) *evidence.Subject {
	key := source.KeyOf(o)
	if g.byKey[key] == nil {
		g.byKey[key] = g.describe(o, role)
		g.subjects = append(g.subjects, g.byKey[key])
	}
	return g.byKey[key]
}

func (g *gatherer) describe(o *object.Object, role evidence.Role) *evidence.Subject {
	s := &evidence.Subject{Status: status.Read(o), Place: analysis.At(o), Role: role, SawAll: g.Graph.Exhaustive}
	if i := slices.IndexFunc(o.Finalizers, deletion.IsOperators); i >= 0 && o.Terminating() {
		s.Cleanup = o.Finalizers[i]
	}
	if n := g.Graph.Find(o.UID); n != nil {
		for _, e := range n.SortedDependents() {
			s.Owned = append(s.Owned, analysis.ObjectOf(e.Dependent.Object))
		}
	}
	return s
}

// join sets the owners and the dependents of the subjects so far.
func (g *gatherer) join() {
	for _, s := range g.subjects {
		n := g.Graph.Find(s.UID)
		if n == nil {
			continue
		}
		for _, e := range n.References() {
			if e.State != graph.Found || g.byKey[source.KeyOf(e.Owner.Object)] == nil {
				continue
			}
			owner := g.byKey[source.KeyOf(e.Owner.Object)]
			if owner.Dependents = append(owner.Dependents, s); e.Controls() {
				s.Owner = owner
			}
		}
	}
}

// clock also takes the end of a log for the time of a dump, if that is after every object's.
func (g *gatherer) clock() analysis.Clock {
	clock := g.Clock
	for _, c := range g.controllers {
		for _, log := range c.logs.Current {
			if log.Where != "" && g.Read.Info().Now == nil && log.End.Time.Unix() > g.Now.Unix()+2 {
				clock = clock.Ticked(log.End.Time)
			}
		}
	}
	return clock
}

// controller is what was found for one subject, before it is turned into evidence.
type controller struct {
	found workload.Found
	// kind is what it is known by: the subject's own, or that of a finalizer's API group.
	kind *kinds.Type
	best *workload.Candidate // nil if none was found
	logs *workload.Logs
}
