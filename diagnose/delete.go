package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/collector"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
	"github.com/kubectl-owners/kubectl-owners/ownergraph"
)

// SimulateDelete says what deleting the graph's one target would do, with the collector running.
// It deletes nothing, and reports outcomes rather than findings. An empty policy is background.
func SimulateDelete(ctx context.Context, g *ownergraph.Graph, policy metav1.DeletionPropagation, opts Options) (*Report, error) {
	modelled, ok := map[metav1.DeletionPropagation]collector.Policy{
		"": collector.Background, metav1.DeletePropagationBackground: collector.Background,
		metav1.DeletePropagationForeground: collector.Foreground, metav1.DeletePropagationOrphan: collector.Orphan,
	}[policy]
	if !ok {
		return nil, fmt.Errorf("unknown propagation policy %q", policy)
	}
	p, err := newPass(g, opts)
	if err != nil {
		return nil, err
	}
	// The deletion reaches further than a graph loaded for another purpose.
	if q := p.Query; len(p.Targets) == 1 && !q.Contents {
		q.Contents, q.Direction, q.Near = true, graph.Both, false
		wider, err := graph.Load(ctx, p.Source, q)
		if err != nil {
			return nil, err
		}
		return SimulateDelete(ctx, (*ownergraph.Graph)(wider.Handle()), policy, opts)
	}
	p.report.Outcomes = []Outcome{}
	root, err := p.onlyTarget()
	if root == nil {
		return p.finishWith(ctx, err)
	}
	for _, gap := range p.Uncollected() {
		p.report.Unchecked = append(p.report.Unchecked, Unchecked(gap))
	}
	if p.Query.Filter.Narrows() {
		p.unchecked("dependents of other types", errors.New("only some types were asked for"))
	}
	nodes, below := p.affectedBy(root)
	world, index := worldOf(nodes)
	s := simulation{pass: p, nodes: nodes, holds: make([]string, len(nodes))}
	for i, n := range nodes {
		s.hold(ctx, &world[i], i, index)
		for _, content := range p.Contents(n) {
			if at, ok := index[content]; ok {
				world[i].Contents = append(world[i].Contents, at)
			}
		}
		world[i].Defines = n.Type.GroupKind == kinds.CRD
	}
	s.outcomes = world.Delete(0, modelled)
	for i, o := range s.outcomes {
		if i < below || o.Fate != o.Before {
			p.report.Outcomes = append(p.report.Outcomes, s.describe(i, index))
		}
	}
	p.report.Checked.Objects = len(p.report.Outcomes)
	return p.finish(ctx)
}

// affectedBy returns root and what is below it, which are the first below nodes, and then whatever
// else decides their fate.
func (p *pass) affectedBy(root *graph.Node) (nodes []*graph.Node, below int) {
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
		for _, content := range slices.SortedFunc(slices.Values(p.Contents(n)), graph.Compare) {
			add(content)
		}
	}
	for add(root); below < len(nodes); below++ {
		addBelow(nodes[below])
	}
	for i := 0; i < len(nodes); i++ { //nolint:intrange // nodes grows.
		for _, e := range nodes[i].References() {
			add(e.Owner)
		}
		if i >= below && nodes[i].WaitsForOthers() {
			addBelow(nodes[i])
		}
	}
	return nodes, below
}

type simulation struct {
	*pass
	nodes    []*graph.Node
	holds    []string // what keeps a node once it is terminating
	outcomes []collector.Outcome
}

// hold tells the model what would keep node i. Kubernetes' own controllers are taken to be running.
func (s *simulation) hold(ctx context.Context, o *collector.Object, i int, index map[*graph.Node]int) {
	n := s.nodes[i]
	var lasting []string
	for _, finalizer := range s.ownFinalizers(ctx, n) {
		if !builtinFinalizers()[finalizer].prompt {
			lasting = append(lasting, finalizer)
		}
	}
	if lasting != nil {
		s.holds[i] = "finalizer " + text.Clip(text.List(lasting, 2))
	}
	if n.HasFinalizer(claimProtection) {
		users, err := s.claimUsers(ctx, n)
		if err != nil {
			s.unchecked("the Pods that use "+n.String(), err)
		}
		for _, pod := range users {
			if at, ok := index[s.Find(pod.UID)]; ok {
				o.Users = append(o.Users, at)
			} else {
				s.holds[i] = pod.String() + " uses it"
			}
		}
	}
	if failed := s.Catalog.FailedVersions(); n.Type.GroupKind == kinds.Namespace && len(failed) > 0 {
		s.holds[i] = fmt.Sprintf("the API %s does not answer", failed[0])
	}
	o.Held = s.holds[i] != ""
}

func fateWord(f collector.Fate) string {
	return [...]string{collector.Kept: "kept", collector.Deleted: "deleted", collector.Held: "held", collector.Leaked: "leaked"}[f]
}

func (s *simulation) describe(i int, index map[*graph.Node]int) Outcome {
	n, o := s.nodes[i], s.outcomes[i]
	out := Outcome{Object: objectOf(n), Outcome: fateWord(o.Fate), Racy: o.Other != o.Fate, Reason: s.reason(i, index)}
	if o.Fate == collector.Kept && o.Eventually == collector.Deleted {
		out.Reason += "; deleted once finalizers are removed"
	}
	if out.Racy {
		out.Reason += "; may instead be " + fateWord(o.Other)
	}
	precious := n.Type.GroupKind == kinds.Claim || n.Type.GroupKind == kinds.Secret || n.Type.Group == "" && n.Type.Kind == "PersistentVolume"
	out.LosesData = precious && (o.Fate == collector.Held || slices.Contains([]collector.Fate{o.Fate, o.Other, o.Eventually}, collector.Deleted))
	return out
}

func (s *simulation) reason(i int, index map[*graph.Node]int) string {
	n, o := s.nodes[i], s.outcomes[i]
	switch {
	case o.Fate == collector.Held && s.holds[i] != "":
		return s.holds[i]
	case o.Fate == collector.Held:
		return "waits for " + s.nodes[max(o.WaitsFor, 0)].String()
	case o.Fate == collector.Deleted && i == 0:
		return "the target"
	case o.Before == collector.Deleted:
		return "it is going anyway"
	case o.Fate == collector.Deleted && o.By == collector.Outside:
		return "its own deletion can now end"
	case o.Fate == collector.Deleted && !slices.ContainsFunc(n.References(), func(e graph.Edge) bool { return e.Owner == s.nodes[o.By] }):
		return "goes with " + s.nodes[o.By].String()
	case o.Fate == collector.Deleted:
		return "its owner " + s.nodes[o.By].String() + " goes"
	case len(o.Remaining) == 0 && len(n.Refs) > 0:
		return "orphaned: its reference is removed"
	}
	reason := "nothing deletes it"
	for _, j := range o.Remaining {
		switch e := &n.Owners[j]; {
		case e.Lookup == graph.Unresolvable && (o.Fate == collector.Leaked || reason == "nothing deletes it"):
			reason = fmt.Sprintf("frozen: %s %s does not resolve", text.Clip(e.APIVersion), e.Ref)
		case o.Fate == collector.Leaked:
		case e.Lookup == graph.Unseen:
			return fmt.Sprintf("if %s exists, which could not be checked", e.Ref)
		case e.Lookup == graph.Solid && s.outcomes[index[e.Owner]].Fate != collector.Deleted:
			return fmt.Sprintf("its owner %s stays", e.Owner)
		}
	}
	return reason
}
