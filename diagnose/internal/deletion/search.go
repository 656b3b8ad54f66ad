// Package deletion finds what blocks a deletion, and predicts what one would do.
package deletion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/availability"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/object"
	"github.com/kubectl-owners/kubectl-owners/internal/source"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Analyzer follows each deletion that is older than StuckAfter to what blocks it.
var Analyzer = &analysis.Analyzer{
	Name: "deletion", Rules: []analysis.Rule{analysis.DeletionBlocked, analysis.DeletionIgnored, analysis.APIUnavailable},
	Run: run,
}

func run(ctx context.Context, p *analysis.Pass) error {
	findings := Blockers(ctx, p, p.StuckAfter)
	p.Report(findings...)
	for _, n := range p.Graph.Targets {
		if p.Graph.Query.Named() && n.Terminating() && (!p.Outlasted(time.Unix(n.Deleted, 0)) || findings == nil) && !slices.Contains(p.Ignore, analysis.DeletionBlocked) {
			p.Facts.Terminating, p.Facts.Notes = append(p.Facts.Terminating, analysis.ObjectOf(n.Object)), append(p.Facts.Notes, underWay(ctx, p, n))
		}
	}
	return nil
}

// underWay describes a deletion that is not a finding.
func underWay(ctx context.Context, p *analysis.Pass, n *graph.Node) string {
	if left := time.Unix(n.Deleted, 0).Sub(p.Now); left > 0 && p.Timed {
		return fmt.Sprintf("%s is terminating. Its grace period ends in %s.", n, duration.HumanDuration(left))
	}
	awaited := slices.SortedFunc(slices.Values(p.Graph.Contents(n)), graph.Compare)
	if slices.ContainsFunc(awaited, (*graph.Node).Terminating) {
		awaited = slices.DeleteFunc(awaited, func(content *graph.Node) bool { return !content.Terminating() })
	}
	for _, e := range n.SortedDependents() {
		if e.Blocks() && n.WaitsInForeground() {
			awaited = append(awaited, e.Dependent)
		}
	}
	switch {
	case len(awaited) > 0:
		return fmt.Sprintf("%s, waiting for %s.", terminatingFor(p, n), text.Names(awaited, 3))
	case n.HasFinalizer(pvcProtection) && mountsOf(ctx, p, n).scheduled != nil:
		return fmt.Sprintf("%s, and keeps the finalizer %s for as long as it is in use by %s.", terminatingFor(p, n), pvcProtection, text.Names(mountsOf(ctx, p, n).scheduled, 3))
	case len(n.Finalizers) > 0:
		return fmt.Sprintf("%s, waiting for the finalizer %s.", terminatingFor(p, n), text.Clip(text.List(n.Finalizers, 3)))
	}
	return terminatingFor(p, n) + "."
}

func terminatingFor(p *analysis.Pass, n *graph.Node) string {
	return n.String() + " has been terminating" + p.For(time.Unix(n.Deleted, 0))
}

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
	unresolvableDependent
	waitingCycle
	newDependents // they were created after the deletion began
	idleCollector // nothing is left to wait for, or the garbage collector has not acted on it
	idleContainer // the same, for a Namespace's or a CRD's controller
)

type blocker struct {
	*wait
	obstacle  obstacle
	finalizer string
	edge      *graph.Edge   // the reference that blocks
	others    []*graph.Node // the dependents or contents concerned
}

// search follows waits to their ends, visiting each object once.
type search struct {
	pass     *analysis.Pass
	visited  map[*graph.Node]*wait
	blockers []blocker
	outages  []analysis.Finding
}

// Blockers returns what blocks the deletions in scope that are at least that old.
func Blockers(ctx context.Context, p *analysis.Pass, age time.Duration) []analysis.Finding {
	var stuck []*graph.Node
	bystanders := bystanders(p.Graph)
	for _, n := range p.Graph.Scope {
		if n.Terminating() && p.Passed(time.Unix(n.Deleted, 0).Add(age)) && !bystanders[n] {
			stuck = append(stuck, n)
		}
	}
	// Start from the top, so that a chain is told in full: containers, then what no owner waits for.
	rank := func(n *graph.Node) int {
		switch {
		case n.IsContainer():
			return 0
		case slices.ContainsFunc(n.References(), func(e graph.Edge) bool { return e.Blocks() && e.Owner != nil && e.Owner.WaitsInForeground() }):
			return 2
		}
		return 1
	}
	slices.SortFunc(stuck, func(a, b *graph.Node) int { return cmp.Or(rank(a)-rank(b), graph.Compare(a, b)) })
	s := search{pass: p, visited: map[*graph.Node]*wait{}}
	for _, n := range stuck {
		s.follow(ctx, nil, n)
	}
	return append(s.outages, explain(ctx, p, s.blockers)...)
}

// bystanders returns what hangs from a named object's foreground deletion by a reference that does
// not block. It may be stuck too, but it is not why that deletion is. A sweep reports it.
func bystanders(g *graph.Graph) map[*graph.Node]bool {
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
	for _, n := range g.Scope {
		if n.WaitsInForeground() && g.Query.Named() {
			visit(n, false)
		}
	}
	return found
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

func (s *search) unchecked(what, reason string) {
	s.pass.Unchecked(analysis.DeletionBlocked, what, errors.New(reason))
}

func (s *search) follow(ctx context.Context, from *wait, n *graph.Node) {
	w := s.enter(from, n)
	if w == nil {
		return
	}
	w.open = true
	defer func() { w.open = false }()
	own := ownFinalizers(ctx, s.pass, n)
	if slices.Contains(own, pvProtection) { // The other finalizers of Kubernetes wait for the same PVC.
		own = slices.DeleteFunc(own, func(name string) bool { return name != pvProtection && builtinFinalizers[name].remover != "" })
	}
	inGrace := n.Type.GroupKind == kinds.Pod && !s.pass.Passed(time.Unix(n.Deleted, 0))
	for _, finalizer := range own {
		if !inGrace && (finalizer != pvcProtection || !s.followUsers(ctx, w)) {
			s.found(blocker{wait: w, obstacle: heldByFinalizer, finalizer: finalizer})
		}
	}
	switch {
	case n.IsContainer():
		s.followContents(ctx, w, len(own) > 0)
	case n.Type.GroupKind == kinds.Pod && len(n.Finalizers) == 0 && !inGrace:
		// A dump catches many Pods in their grace period, and does not say when it was made.
		if info := s.pass.Read.Info(); info.Sample && s.pass.Now.Unix() < n.Deleted {
			s.unchecked("whether "+n.String()+" is stuck", "the dump may have been made within its grace period")
		} else {
			s.found(blocker{wait: w, obstacle: heldByKubelet})
		}
	case n.Type.GroupKind != kinds.Pod && len(n.Finalizers) == 0:
		s.unchecked("why the deletion of "+n.String()+" has not finished", "it has no finalizer, so only its own API server can be keeping it; delete it again")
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

// followUsers goes on to the Pods that use a PVC if all of them are being deleted, and reports whether it did.
func (s *search) followUsers(ctx context.Context, w *wait) bool {
	users := mountsOf(ctx, s.pass, w.node).scheduled
	if slices.ContainsFunc(users, func(pod *object.Object) bool { return !pod.Terminating() }) {
		return false
	}
	for _, pod := range users {
		n := cmp.Or(s.pass.Graph.Find(pod.UID), &graph.Node{Object: pod})
		if i := slices.IndexFunc(w.node.References(), func(e graph.Edge) bool { return e.Owner == n }); i >= 0 && s.visited[n] != nil && s.visited[n].open {
			s.closeCycle(ctx, s.visited[n], &w.node.Owners[i])
		}
		s.follow(ctx, w, n)
	}
	return len(users) > 0
}

// closeCycle reports an owner and a dependent that wait for each other. A Pod's ephemeral volume only
// seems to: it is released when the kubelet has stopped the containers.
func (s *search) closeCycle(ctx context.Context, owner *wait, e *graph.Edge) {
	switch {
	case e.Dependent.Type.GroupKind != kinds.PVC || !mountsOf(ctx, s.pass, e.Dependent).ephemeral:
		s.found(blocker{wait: owner, obstacle: waitingCycle, edge: e})
	case s.pass.Passed(time.Unix(owner.node.Deleted, 0)):
		s.found(blocker{wait: owner, obstacle: heldByKubelet})
	}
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
			s.closeCycle(ctx, w, e)
		case d.Terminating():
			s.follow(ctx, w, d)
		case has(graph.Unresolvable):
			if next := s.enter(w, d); next != nil {
				s.found(blocker{wait: next, obstacle: unresolvableDependent, edge: e})
			}
		case has(graph.Unseen):
			s.unchecked("why the garbage collector keeps "+d.String(), "one of its owners could not be read")
		case !isLate:
			idle = append(idle, d)
		}
	}
	if late != nil {
		s.found(blocker{wait: w, obstacle: newDependents, others: late})
	}
	if idle != nil || blocking == 0 && s.sawEverything(ctx, w) {
		s.found(blocker{wait: w, obstacle: idleCollector, finalizer: metav1.FinalizerDeleteDependents, others: idle})
	}
}

// sawEverything reports whether an empty wait is real, and otherwise says that it is unchecked.
func (s *search) sawEverything(ctx context.Context, w *wait) bool {
	if s.pass.Graph.Exhaustive {
		return true
	}
	what := "what the deletion of " + w.node.String() + " waits for"
	if namespace, err := s.pass.Read.Get(ctx, analysis.Optional, source.KeyOf(w.node.Object), object.Summary); err == nil && w.node.IsContainer() {
		for _, c := range namespace.Conditions() {
			if c.Status == "True" && w.node.Type.GroupKind != kinds.CRD {
				what += fmt.Sprintf(" (%s: %s)", text.Clip(c.Type), text.ClipTo(c.Message, 400))
			}
		}
	}
	s.unchecked(what, "nothing that was read blocks it, but not every type could be read")
	return false
}

func (s *search) followContents(ctx context.Context, w *wait, held bool) {
	var idle []*graph.Node
	going := false
	for _, content := range slices.SortedFunc(slices.Values(s.pass.Graph.Contents(w.node)), graph.Compare) {
		if content.Terminating() {
			going = going || len(ownFinalizers(ctx, s.pass, content)) > 0 || content.Type.GroupKind == kinds.Pod || w.node.Type.GroupKind == kinds.CRD
			s.follow(ctx, w, content)
		} else {
			idle = append(idle, content)
		}
	}
	outages := availability.OfContainer(ctx, s.pass, w.node)
	if s.outages = append(s.outages, outages...); outages != nil || going || held && idle == nil {
		return
	}
	if idle != nil || s.sawEverything(ctx, w) {
		s.found(blocker{wait: w, obstacle: idleContainer, others: idle})
	}
}
