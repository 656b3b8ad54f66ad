package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

const defaultStuckAfter = 5 * time.Minute

// wait is an object on the way from a stuck deletion to what blocks it.
type wait struct {
	node  *graph.Node
	from  *wait // nil at the stuck deletion itself
	root  *graph.Node
	depth int
	open  bool // it is on the path being followed
}

// obstacle is what a wait ends in.
type obstacle uint8

const (
	heldByFinalizer obstacle = iota
	heldByKubelet
	frozenDependent
	waitingCycle
	refilled      // dependents were made after the deletion began
	idleCollector // nothing is left to wait for, or the collector has not acted on it
	idleContainer // the same, for a Namespace's or a CRD's controller
)

type blocker struct {
	*wait
	obstacle  obstacle
	finalizer string
	edge      *graph.Edge   // the reference that closes a cycle
	others    []*graph.Node // the dependents or contents concerned
}

// search follows waits to their ends, visiting each object once.
type search struct {
	*pass
	visited  map[*graph.Node]*wait
	blockers []blocker
}

func (p *pass) checkDeletions(ctx context.Context) {
	limit := p.now.Add(-*cmp.Or(p.opts.StuckAfter, new(defaultStuckAfter))).Unix()
	var stuck []*graph.Node
	bystanders := p.bystanders()
	for _, n := range p.Scope {
		if n.Terminating() && n.Deleted <= limit && !bystanders[n] {
			stuck = append(stuck, n)
		}
	}
	for _, n := range p.Targets {
		if p.Query.Named() && n.Deleted > limit && n.Deleted <= p.now.Unix() && !p.ignores(deletionBlocked) {
			p.report.Terminating = append(p.report.Terminating, objectOf(n))
		}
	}
	// Start from the top, so that a chain is told whole: containers, then what no owner waits for.
	rank := func(n *graph.Node) int {
		switch {
		case isContainer(n):
			return 0
		case slices.ContainsFunc(n.References(), func(e graph.Edge) bool { return e.Blocks() && e.Owner != nil && waitsInForeground(e.Owner) }):
			return 2
		}
		return 1
	}
	slices.SortFunc(stuck, func(a, b *graph.Node) int { return cmp.Or(rank(a)-rank(b), graph.Compare(a, b)) })
	s := search{pass: p, visited: map[*graph.Node]*wait{}}
	for _, n := range stuck {
		s.follow(ctx, nil, n)
	}
	p.reportBlockers(ctx, s.blockers)
}

// bystanders returns what hangs from a named object's foreground deletion by a reference that does
// not block. It may be stuck too, but it is not why that deletion is. A sweep reports it.
func (p *pass) bystanders() map[*graph.Node]bool {
	found := map[*graph.Node]bool{}
	var visit func(n *graph.Node, all bool)
	visit = func(n *graph.Node, all bool) {
		for e := range n.Dependents() {
			if d := e.Dependent; (all || !e.Blocks()) && !found[d] && !d.IsTarget() {
				found[d] = true
				visit(d, true)
			}
		}
	}
	for _, n := range p.Scope {
		if waitsInForeground(n) && p.Query.Named() {
			visit(n, false)
		}
	}
	return found
}

func isContainer(n *graph.Node) bool {
	return n.Type.GroupKind == kinds.Namespace || n.Type.GroupKind == kinds.CRD
}

// blockersIn adds the blockers of every deletion in another graph, and reports whether there were any.
func (p *pass) blockersIn(ctx context.Context, g *graph.Graph) bool {
	own, opts, before := p.Graph, p.opts, len(p.report.Findings)
	p.Graph, p.opts.StuckAfter = g, new(time.Duration)
	p.checkDeletions(ctx)
	p.Graph, p.opts = own, opts
	return len(p.report.Findings) > before
}

// enter returns nil for an object that was reached before.
func (s *search) enter(from *wait, n *graph.Node) *wait {
	if s.visited[n] != nil {
		return nil
	}
	w := &wait{node: n, from: from, root: n}
	if from != nil {
		w.root, w.depth = from.root, from.depth+1
	}
	s.visited[n] = w
	return w
}

func (s *search) found(b blocker) { s.blockers = append(s.blockers, b) }

func (s *search) follow(ctx context.Context, from *wait, n *graph.Node) {
	w := s.enter(from, n)
	if w == nil {
		return
	}
	w.open = true
	defer func() { w.open = false }()
	own := s.ownFinalizers(ctx, n)
	inGrace := n.Type.GroupKind == kinds.Pod && n.Deleted > s.now.Unix()
	for _, finalizer := range own {
		if !inGrace && (finalizer != claimProtection || !s.followUsers(ctx, w)) {
			s.found(blocker{wait: w, obstacle: heldByFinalizer, finalizer: finalizer})
		}
	}
	switch {
	case isContainer(n):
		s.followContents(ctx, w, len(own) > 0)
	case n.Type.GroupKind == kinds.Pod && len(n.Finalizers) == 0 && !inGrace:
		// A dump catches many Pods in their grace period, and does not say when it was made.
		if info := s.Source.Info(); info.Sample && info.Latest < n.Deleted {
			s.unchecked("whether "+n.String()+" is stuck", errors.New("the dump may have been made within its grace period"))
		} else {
			s.found(blocker{wait: w, obstacle: heldByKubelet})
		}
	case n.Type.GroupKind != kinds.Pod && len(n.Finalizers) == 0:
		s.unchecked("why the deletion of "+n.String()+" has not ended", errNoFinalizer)
	}
	switch {
	case from != nil && from.node.Type.GroupKind == kinds.Namespace && n.Namespace == from.node.Name:
		// The namespace controller deletes again in the background, which drops both finalizers below.
	case n.HasFinalizer(metav1.FinalizerDeleteDependents):
		s.followDependents(ctx, w)
	case n.HasFinalizer(metav1.FinalizerOrphanDependents):
		s.found(blocker{wait: w, obstacle: idleCollector, finalizer: metav1.FinalizerOrphanDependents})
	}
}

// followUsers goes on to the Pods that use a claim if all of them are being deleted, and reports whether it did.
func (s *search) followUsers(ctx context.Context, w *wait) bool {
	users, _ := s.claimUsers(ctx, w.node) // The finding reports the error.
	for _, pod := range users {
		if !pod.Terminating() {
			return false
		}
	}
	for _, pod := range users {
		s.follow(ctx, w, cmp.Or(s.Find(pod.UID), &graph.Node{Object: pod}))
	}
	return len(users) > 0
}

func (s *search) followDependents(ctx context.Context, w *wait) {
	var late, idle []*graph.Node
	blocking := 0
	for _, e := range w.node.SortedDependents() {
		d := e.Dependent
		if !e.Blocks() || e.Template() != nil || !d.Type.Collected {
			continue
		}
		isLate := d.Created > w.node.Deleted
		if blocking++; isLate {
			late = append(late, d)
		}
		has := func(l graph.Lookup) bool {
			return slices.ContainsFunc(d.References(), func(e graph.Edge) bool { return e.Lookup == l })
		}
		switch seen := s.visited[d]; {
		case seen != nil && seen.open:
			s.found(blocker{wait: w, obstacle: waitingCycle, edge: e})
		case d.Terminating():
			s.follow(ctx, w, d)
		case has(graph.Unresolvable):
			if frozen := s.enter(w, d); frozen != nil {
				s.found(blocker{wait: frozen, obstacle: frozenDependent, edge: e})
			}
		case has(graph.Unseen):
			s.unchecked("why the collector leaves "+d.String(), errOwnerUnseen)
		case !isLate:
			idle = append(idle, d)
		}
	}
	if late != nil {
		s.found(blocker{wait: w, obstacle: refilled, others: late})
	}
	if idle != nil || blocking == 0 && s.sawEverything(ctx, w) {
		s.found(blocker{wait: w, obstacle: idleCollector, finalizer: metav1.FinalizerDeleteDependents, others: idle})
	}
}

// sawEverything reports whether an empty wait is real, and otherwise says that it is unchecked.
func (s *search) sawEverything(ctx context.Context, w *wait) bool {
	if s.Exhaustive {
		return true
	}
	what := "what the deletion of " + w.node.String() + " waits for"
	if w.node.Type.GroupKind == kinds.Namespace {
		if namespace, err := s.get(ctx, kinds.Namespace, "", w.node.Name, object.Summary); err == nil { // It only adds hints.
			for _, c := range namespace.Conditions() {
				if c.Status == "True" {
					what += fmt.Sprintf(" (%s: %s)", text.Clip(c.Type), text.ClipTo(c.Message, 400))
				}
			}
		}
	}
	s.unchecked(what, errNotAllListed)
	return false
}

func (s *search) followContents(ctx context.Context, w *wait, held bool) {
	var idle []*graph.Node
	going := false
	for _, content := range slices.SortedFunc(slices.Values(s.Contents(w.node)), graph.Compare) {
		if content.Terminating() {
			going = going || len(s.ownFinalizers(ctx, content)) > 0 || content.Type.GroupKind == kinds.Pod || w.node.Type.GroupKind == kinds.CRD
			s.follow(ctx, w, content)
		} else {
			idle = append(idle, content)
		}
	}
	if s.reportOutagesOf(ctx, w.node) || going || held && idle == nil {
		return
	}
	if idle != nil || s.sawEverything(ctx, w) {
		s.found(blocker{wait: w, obstacle: idleContainer, others: idle})
	}
}
