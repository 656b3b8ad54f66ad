package deletion

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/collector"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/references"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
)

// Outcome is diagnose.Outcome.
type Outcome struct {
	Object                 analysis.Object
	Outcome                string
	Racy                   bool
	Reason                 string
	LosesData              bool
	Size, Volume           string
	Refused, Hangs, Breaks bool
}

// Finalizers are those of operators that a deletion meets.
type Finalizers struct {
	All []string
	// Unattended are those that no workload in the cluster could run.
	Unattended []string
}

// Preview returns what deleting the graph's targets does to them and to each object below them. The
// graph must have their contents and links.
func Preview(ctx context.Context, p *analysis.Pass, policy collector.Policy) (outcomes []Outcome, _ Finalizers) {
	g := p.Graph
	if g.Query.Filter.Narrows() {
		p.Unchecked("", "dependents of other types", errors.New("only some types were asked for"))
	}
	s := simulation{pass: p, policy: policy, removers: map[finalizerOfType]absence{}, reached: map[finalizerOfType]bool{}}
	s.nodes, s.below = affectedBy(g)
	var snapshot collector.Snapshot
	snapshot, s.index = references.Snapshot(s.nodes)
	s.obstacles = make([]obstacles, len(s.nodes))
	ordered := slices.ContainsFunc(s.nodes, isNamespace) && deletesPodsFirst(ctx, p)
	for i, n := range s.nodes {
		if i < s.below || n.Terminating() {
			s.findObstacles(ctx, &snapshot[i], i)
		}
		for _, content := range g.Contents(n) {
			if at, ok := s.index[content]; ok {
				snapshot[i].Contents = append(snapshot[i].Contents, at)
			}
		}
		for _, link := range g.Links(n) {
			switch volume, _ := g.VolumeOf(link.To); {
			case link.Relation == graph.Listed: // A finalizer deletes these first, and waits for them.
				snapshot[i].Contents = append(snapshot[i].Contents, s.index[link.To])
			case link.Follows() && (link.Relation != graph.Volume || volume.Spec.ReclaimPolicy == corev1.PersistentVolumeReclaimDelete):
				snapshot[i].Followers = append(snapshot[i].Followers, s.index[link.To])
			}
		}
		snapshot[i].Defines = n.Type.GroupKind == kinds.CRD
		snapshot[i].First = n.Type.GroupKind == kinds.Pod && ordered
	}
	s.outcomes = snapshot.Delete(len(g.Targets), policy)
	s.noteWebhooks(ctx)
	s.linkedFrom = map[*graph.Node][]tie{}
	for i, n := range s.nodes[:s.below] {
		for _, link := range g.Links(n) {
			s.linkedFrom[link.To] = append(s.linkedFrom[link.To], tie{link.Relation, i})
		}
	}
	allRefused := !slices.ContainsFunc(s.obstacles[:len(g.Targets)], func(o obstacles) bool { return o.refusal == "" })
	for i, o := range s.outcomes {
		if _, touched := s.affectingTie(i); i < len(g.Targets) || !allRefused && (i < s.below || o.Fate != o.Before || touched) {
			outcomes = append(outcomes, s.describe(ctx, i))
		}
		if s.goes(i) && s.outcomes[i].Before == collector.Kept {
			s.finalizers.All = append(s.finalizers.All, s.obstacles[i].finalizers...)
			for _, finalizer := range s.obstacles[i].finalizers {
				s.checkReach(ctx, s.nodes[i], finalizer)
			}
		}
	}
	slices.Sort(s.finalizers.All)
	slices.Sort(s.finalizers.Unattended)
	return outcomes, Finalizers{slices.Compact(s.finalizers.All), slices.Compact(s.finalizers.Unattended)}
}

func isNamespace(n *graph.Node) bool { return n.Type.GroupKind == kinds.Namespace }

// deletesPodsFirst reports whether OrderedNamespaceDeletion is on by default. Files are taken to be recent.
func deletesPodsFirst(ctx context.Context, p *analysis.Pass) bool {
	if ask := p.Read.Info().Version; ask != nil {
		v := ask(ctx)
		return v == nil || v.Minor() >= 33
	}
	return true
}

// affectedBy returns the targets and what is below them, which are the first below nodes, and then whatever
// else decides their fate.
func affectedBy(g *graph.Graph) (nodes []*graph.Node, below int) {
	seen := map[*graph.Node]bool{}
	add := func(n *graph.Node) {
		if n != nil && !seen[n] {
			seen[n], nodes = true, append(nodes, n)
		}
	}
	addBelow := func(n *graph.Node) {
		for _, e := range n.SortedDependents() {
			if e.Template() == nil {
				add(e.Dependent)
			}
		}
		for _, content := range slices.SortedFunc(slices.Values(g.Contents(n)), graph.Compare) {
			add(content)
		}
	}
	for _, target := range g.Targets {
		add(target)
	}
	for ; below < len(nodes); below++ {
		addBelow(nodes[below])
		for _, link := range g.Links(nodes[below]) {
			if link.Follows() {
				add(link.To)
			}
		}
	}
	for i := 0; i < len(nodes); i++ { //nolint:intrange // nodes grows.
		for _, e := range nodes[i].References() {
			add(e.Owner)
		}
		for _, link := range g.Links(nodes[i]) {
			add(link.To)
		}
		if i >= below && nodes[i].WaitsForOthers() {
			addBelow(nodes[i])
		}
	}
	return nodes, below
}

type simulation struct {
	pass   *analysis.Pass
	policy collector.Policy
	// nodes start with the targets. The first below of them are those that the deletion can reach.
	nodes      []*graph.Node
	below      int
	index      map[*graph.Node]int
	obstacles  []obstacles
	outcomes   []collector.Outcome
	linkedFrom map[*graph.Node][]tie
	removers   map[finalizerOfType]absence
	reached    map[finalizerOfType]bool
	finalizers Finalizers
}

// tie is a link, seen from its end.
type tie struct {
	graph.Relation
	from int
}
