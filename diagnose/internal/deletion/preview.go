package deletion

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/analysis"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/collector"
	"github.com/kubectl-owners/kubectl-owners/diagnose/internal/references"
	"github.com/kubectl-owners/kubectl-owners/internal/graph"
	"github.com/kubectl-owners/kubectl-owners/internal/kinds"
	"github.com/kubectl-owners/kubectl-owners/internal/text"
)

// Outcome is diagnose.Outcome.
type Outcome struct {
	Object    analysis.Object
	Outcome   string
	Racy      bool
	Reason    string
	LosesData bool
}

// Preview returns what deleting root does to it and to each object below it. The graph must have its contents.
func Preview(ctx context.Context, p *analysis.Pass, root *graph.Node, policy collector.Policy) (outcomes []Outcome) {
	if p.Graph.Query.Filter.Narrows() {
		p.Unchecked("", "dependents of other types", errors.New("only some types were asked for"))
	}
	nodes, below := affectedBy(p.Graph, root)
	snapshot, index := references.Snapshot(nodes)
	ordered := slices.ContainsFunc(nodes, isNamespace) && deletesPodsFirst(ctx, p)
	s := simulation{pass: p, nodes: nodes, holds: make([]string, len(nodes))}
	for i, n := range nodes {
		s.hold(ctx, &snapshot[i], i, index)
		for _, content := range p.Graph.Contents(n) {
			if at, ok := index[content]; ok {
				snapshot[i].Contents = append(snapshot[i].Contents, at)
			}
		}
		snapshot[i].Defines = n.Type.GroupKind == kinds.CRD
		snapshot[i].First = n.Type.GroupKind == kinds.Pod && ordered
	}
	s.outcomes = snapshot.Delete(0, policy)
	for i, o := range s.outcomes {
		if i < below || o.Fate != o.Before {
			outcomes = append(outcomes, s.describe(i, index))
		}
	}
	return outcomes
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

// affectedBy returns root and what is below it, which are the first below nodes, and then whatever
// else decides their fate.
func affectedBy(g *graph.Graph, root *graph.Node) (nodes []*graph.Node, below int) {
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
	pass     *analysis.Pass
	nodes    []*graph.Node
	holds    []string // what keeps a node once it is terminating
	outcomes []collector.Outcome
}

// hold tells the model what would keep node i. Kubernetes' own controllers are taken to be running.
func (s *simulation) hold(ctx context.Context, o *collector.Object, i int, index map[*graph.Node]int) {
	n := s.nodes[i]
	var lasting []string
	for _, finalizer := range ownFinalizers(ctx, s.pass, n) {
		if !builtinFinalizers[finalizer].prompt {
			lasting = append(lasting, finalizer)
		}
	}
	if lasting != nil {
		s.holds[i] = "waits for the finalizer " + text.Clip(text.List(lasting, 2))
	}
	// Unless it is the target, an ephemeral volume is deleted because its Pod is, which then releases it.
	if n.HasFinalizer(pvcProtection) && (i == 0 || !mountsOf(ctx, s.pass, n).ephemeral) {
		for _, pod := range mountsOf(ctx, s.pass, n).scheduled {
			if at, ok := index[s.pass.Graph.Find(pod.UID)]; ok {
				o.Users = append(o.Users, at)
			} else {
				s.holds[i] = pod.String() + " uses it"
			}
		}
	}
	if failed := s.pass.Graph.Catalog.FailedVersions(); n.Type.GroupKind == kinds.Namespace && len(failed) > 0 {
		s.holds[i] = fmt.Sprintf("the API %s is unavailable", failed[0])
	}
	o.Held = s.holds[i] != ""
}

func fateWord(f collector.Fate) string {
	return [...]string{collector.Kept: "kept", collector.Deleted: "deleted", collector.Held: "held", collector.Leaked: "leaked"}[f]
}

func (s *simulation) describe(i int, index map[*graph.Node]int) Outcome {
	n, o := s.nodes[i], s.outcomes[i]
	out := Outcome{Object: analysis.ObjectOf(n.Object), Outcome: fateWord(o.Fate), Racy: o.Other != o.Fate, Reason: s.reason(i, index)}
	if o.Fate == collector.Kept && o.Eventually == collector.Deleted {
		out.Reason += "; it is deleted when the finalizers are removed"
	}
	if out.Racy {
		out.Reason += "; may instead be " + fateWord(o.Other)
	}
	precious := n.Type.GroupKind == kinds.PVC || n.Type.GroupKind == kinds.Secret || n.Type.GroupKind == kinds.PV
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
		return "it is already being deleted"
	case o.Fate == collector.Deleted && o.By == collector.Outside:
		return "its own deletion can now finish"
	case o.Fate == collector.Deleted && !slices.ContainsFunc(n.References(), func(e graph.Edge) bool { return e.Owner == s.nodes[o.By] }):
		return "deleted with " + s.nodes[o.By].String()
	case o.Fate == collector.Deleted:
		return "its owner " + s.nodes[o.By].String() + " is deleted"
	case isNamespace(s.nodes[0]) && n.Namespace == s.nodes[0].Name && s.outcomes[0].WaitsFor != collector.Outside:
		return "the Namespace first waits for " + s.nodes[s.outcomes[0].WaitsFor].String()
	case len(o.Remaining) == 0 && len(n.Refs) > 0:
		return "orphaned: its reference is removed"
	}
	reason := "nothing deletes it"
	for _, j := range o.Remaining {
		switch e := &n.Owners[j]; {
		case e.Lookup == graph.Unresolvable && (o.Fate == collector.Leaked || reason == "nothing deletes it"):
			reason = fmt.Sprintf("the garbage collector cannot resolve its owner %s %s", text.Clip(e.APIVersion), e.Ref)
		case o.Fate == collector.Leaked:
		case e.Lookup == graph.Unseen:
			return fmt.Sprintf("if %s exists, which could not be checked", e.Ref)
		case e.Lookup == graph.Solid && s.outcomes[index[e.Owner]].Fate != collector.Deleted:
			return fmt.Sprintf("its owner %s stays", e.Owner)
		}
	}
	return reason
}
